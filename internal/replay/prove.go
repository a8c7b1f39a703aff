package replay

import (
	"context"
	"fmt"
	"io"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/game"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/recording/compare"
	"github.com/wsxd/wsxd/internal/render"
)

// controls is how often a difference must come again while plain play shows none. With the first
// of each, a toss of a coin at that tick gets through once in a thousand.
const controls = 4

// prove repeats a drill that differs in turn with plain play, and gives the verdict.
func (s *syncTester) prove(ctx context.Context, found *drill, verdict string) error {
	d, again := found.difference, found.script.plan
	again.stop = &d.moment
	collect := func(t *drill) { t.evidenceOf = &d.Window }
	s.notify("repeating that %d times, in turn with plain play", controls)
	var loaded, plain *drill
	for range controls {
		var err error
		if plain, err = s.try(ctx, plan{to: d.tick, stop: &moment{tick: d.tick}}, collect); err != nil {
			return err
		}
		if plain.difference != nil {
			return s.byChance(plain.difference, "two plain runs differ "+render.Where(plain.difference.Window))
		}
		if loaded, err = s.try(ctx, again, collect); err != nil {
			return err
		}
		if loaded.difference == nil || loaded.difference.moment != d.moment {
			return s.byChance(d, fmt.Sprintf("tick %d differed from plain play, and the same saves and loads then went another way", d.tick))
		}
	}
	s.describe(loaded, plain)
	what, next := "the hash", "Send the state as the tick's detail, so that the field can be named."
	if s.tested.Field != "" {
		what = s.tested.Field
		next = fmt.Sprintf("Look at how %s, and what it is computed from, is saved, restored and rebuilt; then run this again.", what)
	} else if s.result.Divergence.Diff != nil {
		next = "The states are equal, so look at what is hashed but not described."
	}
	where := render.Where(d.Window)
	if d.loads == 0 {
		return s.judge(verdict, fmt.Sprintf("Saving changes the game: with saves and no load, %s differs from plain play %s.", what, where), "Make saving leave the game's state as it is.")
	}
	if s.tested.Save = &d.save; verdict == VerdictLoadDiffers {
		return s.judge(verdict, fmt.Sprintf("A new process does not play on from the save of tick %d as the game did: %s differs %s.", d.save, what, where), next)
	}
	return s.judge(verdict, fmt.Sprintf("State is not restored on rollback: after going back to the save of tick %d, %s differs %s.", d.save, what, where), next)
}

func (s *syncTester) byChance(d *difference, seen string) error {
	s.result.Divergence = &Divergence{Divergence: d.Divergence}
	return s.judge(VerdictNondeterministic, "The game is not deterministic, so its snapshots cannot be judged: "+seen+".",
		"Run `wsxd replay` with --repeat 50 for the fields that vary, and look for threads, clocks, addresses and memory that is never set.")
}

// describe compares the two drills' evidence, and writes the bundle.
func (s *syncTester) describe(loaded, plain *drill) {
	d := &Divergence{Divergence: loaded.difference.Divergence}
	s.result.Divergence = d
	ours, theirs := loaded.draft, plain.draft
	if ours == nil || theirs == nil {
		return
	}
	if ours.Local.Detail != nil && theirs.Local.Detail != nil {
		types := compare.FieldTypes(loaded.match.Begin.FieldTypes)
		if fields, err := diff.Compare(ours.Local.Detail, theirs.Local.Detail, diff.Options{Epsilon: s.Epsilon, Types: types}); err == nil {
			d.DiffTick, d.Diff = &d.Tick, fields
			if key := analysis.KeyChange(fields.Changes); key != nil {
				s.tested.Field = key.Path
			}
		}
	}
	if s.unbundled {
		return
	}
	s.completeDraft(loaded, ours, theirs)
	loaded.result.Notes = nil
	loaded.writeBundle(ours, &loaded.difference.mismatch, d, bundle.Member{
		Side: theirs.Local, State: analysis.StateReference, Version: theirs.Version, Content: plain.match.Begin.Content, Compared: uint64(plain.hashes.Compared),
	})
	s.result.Notes = append(s.result.Notes, loaded.result.Notes...)
	if d.report != nil && len(d.report.Leads) > 0 && d.report.Leads[0].RestsOn.Field != nil {
		s.tested.Field = d.report.Leads[0].RestsOn.Field.Path
	}
}

// completeDraft gives our side its course, and what it shares with plain play.
func (s *syncTester) completeDraft(loaded *drill, ours, theirs *game.Draft) {
	d, course := loaded.difference, &model.Course{RollbacksFrom: loaded.difference.save}
	switch {
	case d.loads == 0:
	case loaded.script.from != nil:
		course.Loads, course.Proven = []model.Tick{d.save + 1}, true
	default:
		course.Rollbacks, course.Proven = []model.Rollback{{From: d.save + 1, To: min(d.newest, d.save+uint32(loaded.script.depth))}}, true
	}
	ours.Local.Course, ours.Local.FirstTick = course, theirs.Local.FirstTick
	if ours.Agreed = theirs.Agreed; ours.Agreed != nil {
		delete(ours.Reasons, bundle.EntryDetailAgreed)
	}
	// That of plain play serves to run the synctest again.
	if recording, err := io.ReadAll(io.LimitReader(s.plain.Reader(), bundle.MaxSize+1)); err == nil {
		ours.Recording = recording
	}
}
