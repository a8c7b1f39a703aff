package fetch

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/timeline"
)

var errStopped = errors.New("the fetch was stopped")

// Result is what has come of a peer's evidence so far. A copy never changes.
type Result struct {
	// State is the verdict's tick, and Notes what goes with it. Err says why there is none, once that is known.
	State *model.Moment
	Notes []byte
	Err   error
	// History has no Kept before State has come.
	History timeline.History
}

// Fetcher gets one peer's evidence: first its state at the verdict, then its history.
type Fetcher struct {
	Result
	ours *Side
	// oldest is the first tick that the peer kept.
	oldest model.Tick
	kept   timeline.List

	yield     func([]byte) bool
	next      func() ([]byte, bool)
	stop      func()
	answer    []byte
	answerErr error
}

// New returns a Fetcher that must be stopped.
func New(ours *Side, withHistory bool) *Fetcher {
	f := &Fetcher{ours: ours}
	f.next, f.stop = iter.Pull(func(yield func([]byte) bool) {
		f.yield = yield
		f.run(withHistory)
	})
	return f
}

// Step takes the answer to the last question, or why there is none, and returns the next question, or nil at the end.
func (f *Fetcher) Step(answer []byte, absent error) (question []byte) {
	f.answer, f.answerErr = answer, absent
	question, _ = f.next()
	return question
}

// Stop is quick.
func (f *Fetcher) Stop() { f.stop() }

func (f *Fetcher) ask(question []byte) ([]byte, error) {
	if !f.yield(question) {
		return nil, errStopped
	}
	if f.answerErr != nil {
		return nil, f.answerErr
	}
	return openAnswer(f.answer)
}

func (f *Fetcher) run(withHistory bool) {
	text, state, err := f.fetch(f.ours.Tick)
	if f.Err = err; err != nil {
		return
	}
	f.add(state)
	f.State, f.History.Cut = &state, "only a few peers are asked for their history"
	if !withHistory {
		return
	}
	f.History.Cut = "the rest did not come in time"
	err = f.fetchHistory(text)
	if f.History.Cut = ""; err != nil {
		f.History.Cut = "ticks are missing: " + err.Error()
	}
}

func (f *Fetcher) add(m model.Moment) {
	if m.Detail != nil || m.Watch != nil {
		f.kept = f.kept.With(m)
	}
	f.History.Kept = f.kept
}

// fetch rebuilds the peer's document of a tick from ours.
func (f *Fetcher) fetch(tick model.Tick) (text []byte, m model.Moment, err error) {
	answer, err := f.ask(question(askManifest, tick))
	if err != nil {
		return nil, m, err
	}
	in := reader{rest: answer}
	f.oldest = in.number()
	listed, err := in.manifest()
	if err != nil {
		return nil, m, err
	}
	missing := func(chosen []byte) ([]byte, error) { return f.ask(append(question(askChunks, tick), chosen...)) }
	if text, err = listed.rebuild(f.ours.document(tick), missing); errors.Is(err, errChecksum) {
		// Two chunks may share a digest.
		text, err = listed.rebuild(new(document), missing)
	}
	if err != nil {
		return nil, m, err
	}
	notes, m, err := parseDocument(tick, text)
	if err == nil && tick == f.ours.Tick {
		f.Notes = notes
	}
	return text, m, err
}

// fetchHistory is given the peer's document of the verdict's tick.
func (f *Fetcher) fetchHistory(atVerdict []byte) error {
	first, base, err := f.findFirst(atVerdict)
	if err != nil {
		return err
	}
	// Where only the essential ticks would fit, they cost less by their difference from ours.
	err = fmt.Errorf("the states are too large for more within the limit of %d MiB of JSON", timeline.MaxText>>20)
	if 4*len(base) <= timeline.MaxText {
		if err = f.fetchStretch(first, base); err == nil || len(f.kept) > 2 {
			return err
		}
	}
	ticks := f.ours.ticks()
	if at, _ := slices.BinarySearch(ticks, first); at > 0 && ticks[at-1] >= f.oldest && !errors.Is(err, errStopped) {
		_, before, err := f.fetch(ticks[at-1])
		if err != nil {
			return err
		}
		f.add(before)
	}
	return err
}

// findFirst returns the first differing tick, or else the verdict's, and the peer's document of it.
// A difference is believed only once that document shows it.
func (f *Fetcher) findFirst(atVerdict []byte) (first model.Tick, text []byte, err error) {
	for _, blind := range []bool{false, true} {
		found, err := f.search(blind)
		if err != nil || found == nil || found.First == nil {
			f.History.Search = found
			return f.ours.Tick, atVerdict, err
		}
		first, text, theirs := *found.First, atVerdict, *f.State
		if first != f.ours.Tick {
			if text, theirs, err = f.fetch(first); err != nil {
				return 0, nil, err
			}
		}
		if f.ours.reallyDiffer(theirs) {
			f.add(theirs)
			f.History.Search = found
			return first, text, nil
		}
	}
	return f.ours.Tick, atVerdict, nil
}

func (f *Fetcher) fetchStretch(first model.Tick, base []byte) error {
	answer, err := f.ask(question(askStretch, first))
	if err != nil {
		return err
	}
	in := reader{rest: answer}
	wanted := in.number()
	var stretch timeline.List
	for m, err := range timeline.Read(in.rest, base) {
		if err != nil {
			return fmt.Errorf("the peer's history cannot be read: %w", err)
		}
		stretch = append(stretch, m)
	}
	count, limit := uint32(len(stretch)), stretch.LimitMet(maxStretch)
	for _, m := range f.kept {
		stretch = stretch.With(m)
	}
	if f.kept, f.History.Kept = stretch, stretch; count < wanted {
		return fmt.Errorf("the peer left out %d of %d, to keep within %s", wanted-count, wanted, limit)
	}
	return nil
}
