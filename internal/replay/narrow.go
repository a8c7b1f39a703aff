package replay

import (
	"context"
	"sort"
)

// This file looks for the first save behind a drill's difference, which may show long after its cause.
// It halves, so where good and bad saves take turns it finds the start of one bad stretch.

// search keeps the earliest drill that differs. It gives up at the first that shows nothing.
type search struct {
	*syncTester
	found *drill
	// stuck is set once a launch failed, and err if the synctest cannot go on.
	stuck bool
	err   error
}

func (s *search) attempt(ctx context.Context, p plan) *drill {
	if s.stuck {
		return nil
	}
	t, err := s.launch(ctx, p, nil)
	if s.stuck, s.err = err != nil || t.failure != nil, err; !s.stuck {
		return t
	}
	if err == nil && t.halt == haltedByUser {
		s.err = s.failed(t)
	} else if err == nil {
		s.result.Notes = append(s.result.Notes, "The search for an earlier save was given up: "+t.failure.why+".")
	}
	return nil
}

func (s *search) differs(ctx context.Context, p plan) bool {
	t := s.attempt(ctx, p)
	if t == nil || t.difference == nil {
		return false
	}
	s.found = t
	return true
}

// narrowRollback leaves out the later rollbacks for as long as the difference stays, and then the earlier ones.
func (s *syncTester) narrowRollback(ctx context.Context, t *drill) (*drill, error) {
	d, depth, first := t.difference, s.SyncTest.Depth, s.playable.first
	if d.loads == 0 {
		return t, nil
	}
	s.notify("tick %d differs; looking for the first save that leads to that", d.tick)
	look := search{syncTester: s, found: t}
	upTo := func(last uint32) bool { return look.differs(ctx, plan{to: d.newest, depth: depth, lastSave: last}) }
	culprit := d.save
	if culprit > first && upTo(culprit-1) {
		culprit = first + uint32(sort.Search(int(culprit-1-first), func(i int) bool { return upTo(first + uint32(i)) }))
	}
	if !look.differs(ctx, plan{to: d.newest, depth: depth, firstSave: culprit, lastSave: culprit}) && !look.stuck {
		s.result.Notes = append(s.result.Notes, "That rollback alone shows nothing: it takes earlier ones too.")
	}
	return look.found, look.err
}

// narrowLoad tries the saves of plain play, first from the one that was tried before the drill's.
func (s *syncTester) narrowLoad(ctx context.Context, t *drill, from uint32) (*drill, error) {
	if t.script.from == nil {
		return t, nil
	}
	s.notify("tick %d differs; looking for the first save that leads to that", t.difference.tick)
	look, until := search{syncTester: s, found: t}, t.difference.tick
	differs := func(saved *save) bool { return look.differs(ctx, plan{from: saved, to: until}) }
	for earlierGood := from == s.playable.first; from < look.found.script.from.tick; earlierGood = true {
		to := look.found.script.from.tick - 1
		kept := &shelf{stride: (to-from)/shelfSaves + 1}
		saver := look.attempt(ctx, plan{to: to, firstSave: from, lastSave: to, shelf: kept})
		if saver == nil || saver.difference != nil || len(kept.saves) == 0 {
			break
		}
		if !earlierGood && differs(kept.saves[0]) {
			from = s.playable.first
			continue
		}
		good := sort.Search(len(kept.saves), func(i int) bool { return differs(kept.saves[i]) })
		if good == 0 {
			break
		}
		from = kept.saves[good-1].tick + 1
	}
	return look.found, look.err
}
