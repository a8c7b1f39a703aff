package game

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/model"
)

func played(number uint32, engine uint64, input string) *gamesock.Tick {
	message := tick(number, engine)
	if input != "" {
		message.Input = []byte(input)
	}
	return message
}

// span is the ticks from..to, each with the input 0 and the hash 1.
func span(from, to uint32) (ticks []gamesock.Message) {
	for number := from; number <= to; number++ {
		ticks = append(ticks, played(number, 1, "0"))
	}
	return ticks
}

func TestARollbackIsChangedOnlyWhereTheInputsAreKnownToBeTheSame(t *testing.T) {
	shed, cut := played(3, 2, "0"), played(3, 2, "0")
	shed.Shed, cut.Partial = 1, true
	const unchanged = `{"rollbacks":[{"from":3,"to":5}],"rollbacksFrom":1}`
	for name, c := range map[string]struct {
		again []gamesock.Message
		want  string
	}{
		"restored":       {span(3, 5), unchanged},
		"not restored":   {append(span(3, 3), played(4, 2, "0"), played(5, 2, "0")), `{"rollbacks":[{"from":3,"to":5,"changed":4}],"rollbacksFrom":1}`},
		"other input":    {[]gamesock.Message{played(3, 1, "1"), played(4, 2, "0")}, unchanged},
		"no input":       {[]gamesock.Message{played(3, 1, ""), played(4, 2, "0")}, unchanged},
		"a cut input":    {[]gamesock.Message{cut}, unchanged},
		"a skipped tick": {append(span(3, 3), played(5, 2, "0")), unchanged},
		"a shed line":    {[]gamesock.Message{shed}, `{"rollbacks":[{"from":3,"to":5}],"rollbacksFrom":4}`},
	} {
		r := newRig(t, &gamesock.Begin{Match: "a", Rollback: true})
		r.send(slices.Concat(span(1, 5), c.again, []gamesock.Message{&gamesock.Confirm{Tick: 5}})...)
		if got, _ := json.Marshal(r.collect(3).Local.Course); string(got) != c.want {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestTheCourseHasEveryRollbackFromWhereItSaysSo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &Match{finalizer: newFinalizer(&gamesock.Begin{Rollback: true}), firstTick: new(model.Tick(1))}
		last, every := rapid.Uint32Range(20, 900).Draw(t, "ticks"), rapid.Uint32Range(1, 3).Draw(t, "every")
		depth, at := rapid.Uint32Range(0, 3).Draw(t, "depth"), rapid.Uint32Range(10, last).Draw(t, "desync")
		var all []model.Rollback
		for now := uint32(1); now <= last; now++ {
			if _, _ = m.add(played(now, 1, "0")); now%every == 0 && now > depth {
				all = append(all, model.Rollback{From: now - depth, To: now})
				for again := now - depth; again <= now; again++ {
					_, _ = m.add(played(again, 1, "0"))
				}
			}
			m.confirm(now - min(now, depth+1))
		}
		course := m.course(at)
		for _, r := range all {
			if listed := slices.Contains(course.Rollbacks, r); listed && r.From > at || !listed && r.From <= at && r.From >= course.RollbacksFrom {
				t.Fatalf("%v is listed: %t; complete from %d", r, listed, course.RollbacksFrom)
			}
		}
		if len(course.Rollbacks) > model.MaxRollbacks || course.RollbacksFrom > at-min(at-1, 500) {
			t.Fatalf("%d rollbacks, complete from %d", len(course.Rollbacks), course.RollbacksFrom)
		}
	})
}

func TestTheLogOfRollbacksIsBoundedAndSaysWhatItDropped(t *testing.T) {
	var r rollbacks
	for from := range model.Tick(rollbacksKept + 1) {
		r.append(rollback{from: from, to: from})
	}
	if list, from := r.upTo(100); len(r.log) > rollbacksKept || list != nil || from != rollbacksKept/2 {
		t.Errorf("%d are kept; %v, complete from %d", len(r.log), list, from)
	}
}

func TestNotingARollbackAllocatesNothing(t *testing.T) {
	m, now := newFinalizer(&gamesock.Begin{Rollback: true}), uint32(10)
	message := played(0, 1, "0")
	if allocations := testing.AllocsPerRun(2000, func() {
		for now, message.Tick = now+1, now-2; message.Tick <= now; message.Tick++ {
			_, _ = m.add(message)
		}
		m.confirm(now - 3)
	}); allocations > 0 || len(m.rollbacks.log) < 2000 {
		t.Errorf("%v allocations a tick, for %d rollbacks", allocations, len(m.rollbacks.log))
	}
}

func TestALoadNeedsMoreThanAReconnection(t *testing.T) {
	again := &gamesock.Begin{Match: "a", Resume: true}
	back := func(process int) []gamesock.Message {
		return []gamesock.Message{hungUp, &gamesock.Hello{Game: "g", Process: process}, again}
	}
	shed := played(60, 1, "0")
	shed.Shed = 39
	for name, c := range map[string]struct {
		then []gamesock.Message
		want string
	}{
		"a reconnection":         {append(back(7), span(60, 70)...), "[]"},
		"ticks sent again":       {append(back(0), span(15, 70)...), "[]"},
		"another process":        {append(back(8), span(60, 70)...), "[60]"},
		"one that goes back":     {append(back(8), span(15, 70)...), "[15]"},
		"other hashes":           {slices.Concat(back(0), span(15, 17), []gamesock.Message{played(18, 2, "0")}, span(19, 70)), "[15]"},
		"on the same connection": {append([]gamesock.Message{again}, span(21, 70)...), "[21]"},
		"a leap":                 {span(60, 70), "[60]"},
		"a leap by shedding":     {append([]gamesock.Message{shed}, span(61, 70)...), "[]"},
		"a game that skips":      {append(span(22, 40), span(60, 70)...), "[]"},
		"after the desync":       {append(span(21, 70), span(90, 91)...), "[]"},
	} {
		r := newRig(t, &gamesock.Hello{Game: "g", Process: 7}, &gamesock.Begin{Match: "a"})
		r.send(append(span(1, 20), c.then...)...)
		if got := fmt.Sprint(r.collect(60).Local.Course.Loads); got != c.want {
			t.Errorf("%s: the loads are %s, want %s", name, got, c.want)
		}
	}
}
