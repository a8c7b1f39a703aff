package game

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/patch"
	"github.com/wsxd/wsxd/internal/record"
	"github.com/wsxd/wsxd/internal/recording/wsr"
	"github.com/wsxd/wsxd/internal/states"
)

// streamer is both ends of a connection's state stream, and a state in which entities change, come and go.
type streamer struct {
	*rand.Rand
	stream   states.Stream
	base     []byte
	entities []uint64
}

// next returns a new state as the socket would deliver it, or nil if it was damaged, and what it should read as.
func (s *streamer) next(asJSON bool) (state *states.State, want string) {
	switch at := s.IntN(len(s.entities) + 1); {
	case at == len(s.entities) || len(s.entities) < 40:
		s.entities = slices.Insert(s.entities, at, s.Uint64())
	case s.IntN(10) == 0:
		s.entities = slices.Delete(s.entities, at, at+1)
	default:
		s.entities[at] = s.Uint64()
	}
	target := record.Append(nil, record.Array, "entities", 0)
	for _, entity := range s.entities {
		target = record.Append(target, record.Uint, "", entity)
	}
	target = record.Append(record.Append(append(target, byte(record.End)), record.Watch, "", 0), record.Uint, "w", s.Uint64N(3))
	target = append(target, byte(record.End))
	detail, watch, _ := record.JSON(target)
	if want = string(detail) + string(watch); asJSON {
		return s.stream.JSON(detail, watch), want
	}
	change := patch.Make(nil, s.base, target)
	if s.base = target; s.IntN(300) == 0 {
		change[s.IntN(len(change))] ^= 1 << s.IntN(8)
	}
	state, err := s.stream.Patch(change)
	if err != nil && s.IntN(2) == 0 { // want-whole takes a moment to arrive
		s.base = nil
	}
	return state, want
}

func TestEveryStateIsReadBackExactOrAbsent(t *testing.T) {
	for seed := range uint64(24) {
		game := &streamer{Rand: rand.New(rand.NewPCG(seed, 0))}
		rollback, asJSON, limit := seed&1 != 0, seed&2 != 0, []int{12 << 10, 60 << 10, 8 << 20}[seed%3]
		r := newRig(t)
		r.Kept, r.cfg.Recording.States = states.NewHistory(limit), true
		r.send(&gamesock.Begin{Match: "a", Rollback: rollback})
		m, sent, delivered := r.Latest(), map[uint32]string{}, map[uint32]bool{}
		var spans []states.Span
		for at := uint32(1); at < 700; at++ {
			switch game.IntN(40) {
			case 0:
				at += game.Uint32N(5)
			case 1:
				r.Hold(m, m.last-min(m.last, game.Uint32N(100)), game.IntN(4) > 0)
			case 2:
				spans = append(spans, r.History(m))
			case 3:
				if game.IntN(4) == 0 {
					r.send(hungUp, hello, &gamesock.Begin{Match: "a", Resume: true})
					game.stream, game.base = states.Stream{}, nil
				}
			case 4, 5, 6:
				if rollback {
					at = max(m.last+1, at-min(at, game.Uint32N(6)))
				}
			}
			state, want := game.next(asJSON)
			sent[at], delivered[at] = want, state != nil
			if line := tick(at, 1); game.IntN(8) == 0 {
				r.send(line, &gamesock.Detail{Tick: at, State: state})
			} else {
				line.State = state
				r.send(line)
			}
			if rollback && at > 4 {
				r.send(confirm(at - 4))
			}
			if r.Kept.Bytes() > limit {
				t.Fatalf("seed %d: %d bytes are kept", seed, r.Kept.Bytes())
			}
		}
		var final []uint32
		for _, call := range r.calls {
			var at uint32
			if _, err := fmt.Sscanf(call, "tick %d", &at); err == nil && delivered[at] {
				final = append(final, at)
			}
		}
		if kept := r.History(m).Ticks(); len(kept) == 0 || limit > 1<<20 && !slices.Equal(kept, final) {
			t.Errorf("seed %d: %d of %d states are kept", seed, len(kept), len(final))
		}
		for _, span := range append(spans[:3], r.History(m)) {
			for got := range span.Between(0, math.MaxUint32) {
				if string(got.Detail)+string(got.Watch) != sent[got.Tick] || got.Tick%16 == 0 && !bytes.Equal(span.At(got.Tick).Detail, got.Detail) {
					t.Fatalf("seed %d: tick %d is %s%s, want %s", seed, got.Tick, got.Detail, got.Watch, sent[got.Tick])
				}
			}
		}
		recorded := r.statesOnDisk(final...)
		for _, at := range final {
			if got := recorded[at].State; got == nil || !strings.HasPrefix(sent[at], string(got)) {
				t.Fatalf("seed %d: tick %d was recorded as %s, want %s", seed, at, got, sent[at])
			}
		}
	}
}

func (r *rig) statesOnDisk(ticks ...uint32) map[uint32]wsr.Detail {
	r.t.Helper()
	snapshot, err := r.Latest().Recorder.Snapshot(context.Background())
	if err != nil {
		r.t.Fatal(err)
	}
	defer snapshot.Close()
	details, err := wsr.Details(snapshot, ticks...)
	if err != nil {
		r.t.Fatal(err)
	}
	return details
}

func TestOurStatesAreRecordedAtTheMismatch(t *testing.T) {
	for _, pull := range []bool{false, true} {
		r := newRig(t, &gamesock.Begin{Match: "a", Pull: pull})
		for at := range uint32(9) {
			if r.send(tick(at, 1)); !pull {
				r.send(detail(at, fmt.Sprint(at)))
			}
		}
		if r.Secure(r.Latest(), 5, new(uint32(4))); pull {
			r.send(detail(5, "5"), detail(4, "4"))
		}
		if got := r.statesOnDisk(3, 4, 5); len(got) != 2 || string(got[4].State)+string(got[5].State) != "45" {
			t.Errorf("with pull %v: %v", pull, got)
		}
	}
}

func TestAPullOutlastsABreakpoint(t *testing.T) {
	r := newRig(t, &gamesock.Begin{Match: "a", Pull: true}, tick(1, 1), tick(2, 1))
	draft := r.collect(2)
	r.wait(time.Hour)
	r.send(tick(3, 1))
	r.send(detail(2, "2"), detail(1, "1"))
	if string(draft.Local.Detail) != "2" || string(draft.Agreed) != "1" {
		t.Errorf("%+v", draft.Evidence)
	}
}

func TestAGameThatPullsIsToldWhatToKeepAndMayHandItOver(t *testing.T) {
	r := newRig(t, &gamesock.Begin{Match: "a", Pull: true})
	for at := range uint32(60) {
		r.Hold(r.Latest(), min(at, 40), true)
		r.send(tick(at, 1))
		r.wait(keepEvery / 25)
	}
	r.wait(time.Minute)
	if got := repliesOf[gamesock.Keep](r); !slices.Equal(got, []gamesock.Keep{{Tick: 0}, {Tick: 24}, {Tick: 40}}) {
		t.Errorf("got %v", got)
	}
	r.send(detail(42, "42"), detail(41, "41"), detail(40, "40"), end, hungUp)
	if draft := r.collect(41); string(draft.Local.Detail) != "41" || string(draft.Agreed) != "40" {
		t.Errorf("%+v", draft.Evidence)
	}
}

func TestTheStatesOfAMatchThatWasNotTakenAreNotTheOldOnes(t *testing.T) {
	for _, stop := range []bool{false, true} {
		r := newRig(t, &gamesock.Begin{Match: "a", Pull: true}, tick(1, 1), tick(2, 1), end)
		again := &gamesock.Begin{Match: "a"}
		if stop {
			r.Stop()
			again.Match = "b"
		}
		if r.send(again, tick(1, 2), detail(1, "1")); r.History(r.Latest()).Ticks() != nil {
			t.Errorf("with stop %v the state was kept", stop)
		}
	}
}

func TestTheStateOfATickThatWasPlayedAgainIsNotThatOfTheFinalOne(t *testing.T) {
	for name, between := range map[string][]gamesock.Message{
		"reload": nil, "end": {end}, "resume": {hungUp, hello, &gamesock.Begin{Match: "a", Resume: true}},
	} {
		r := newRig(t, &gamesock.Begin{Match: "a"}, tick(1, 1), tick(2, 1), tick(3, 1))
		r.send(between...)
		r.send(tick(1, 1), detail(1, "1"), tick(2, 9), detail(2, "9"))
		if got := r.History(r.Latest()).Ticks(); !slices.Equal(got, []uint32{1}) {
			t.Errorf("after a %s the states of %v are kept", name, got)
		}
	}
}

func TestALargeStateIsRebuiltElsewhere(t *testing.T) {
	large := `"` + strings.Repeat("a", largeState) + `"`
	r := newRig(t, &gamesock.Begin{Match: "a"}, tick(1, 1), detail(1, "1"), tick(2, 1), detail(2, large))
	var later func()
	r.cfg.Background = func(job func() error, done func(error)) { later = func() { done(job()) } }
	draft := r.collect(2)
	if draft.Local.Detail != nil {
		t.Fatal("it was rebuilt at once")
	}
	if later(); string(draft.Local.Detail) != large || string(draft.Agreed) != "1" {
		t.Errorf("%d bytes, and %q", len(draft.Local.Detail), draft.Agreed)
	}
}
