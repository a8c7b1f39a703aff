package replay

import "context"

// tryOneSave repeats what one machine did in a match: it goes back to that save, or without a depth loads it in a new process.
func (s *syncTester) tryOneSave(ctx context.Context, tick uint32) error {
	verdict, p := VerdictRollbackDiffers, plan{to: s.playable.last, depth: s.SyncTest.Depth, firstSave: tick, lastSave: tick}
	if p.depth == 0 {
		verdict, p = VerdictLoadDiffers, plan{to: tick}
	}
	t, err := s.try(ctx, p, nil)
	if err == nil && t.difference == nil && p.depth == 0 {
		t, err = s.try(ctx, plan{from: t.lastSave, to: s.playable.last}, nil)
	}
	switch {
	case err != nil:
		return err
	case t.difference != nil:
		return s.prove(ctx, t, verdict)
	case t.script.loads == 0:
		return s.judge(VerdictNotCompared, "The recording lacks the tick of that save.", "Use one that has every tick.")
	}
	return nil
}
