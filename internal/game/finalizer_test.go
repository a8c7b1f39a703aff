package game

import (
	"errors"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/proto"
)

func tick(number uint32, engine uint64) *gamesock.Tick {
	return &gamesock.Tick{Tick: number, Engine: engine, HasEngine: true}
}

func mustAdd(t *testing.T, m *finalizer, message *gamesock.Tick) []Frame {
	t.Helper()
	frames, err := m.add(message)
	if err != nil {
		t.Fatal(err)
	}
	return frames
}

func TestMissingHashesAreFolded(t *testing.T) {
	m := newFinalizer(&gamesock.Begin{Contributors: []model.Contributor{{Name: "melange.camera", Version: 1}}})
	components := [6]uint64{1, 2}
	frame := mustAdd(t, m, &gamesock.Tick{Tick: 1, NumComponents: 2, Components: components, Contributors: []uint64{0x63cbe1e459320dd7}})[0]
	if frame.Engine != proto.FoldEngine(components) || frame.Mods != 0xbc319f884da39f4a {
		t.Errorf("engine %x, mods %x", frame.Engine, frame.Mods)
	}
	if frame := mustAdd(t, m, tick(2, 5))[0]; frame.Engine != 5 || frame.Mods != proto.FoldMods(m.Begin.Contributors, []uint64{0}) {
		t.Errorf("without contributor hashes: engine %x, mods %x", frame.Engine, frame.Mods)
	}
	if _, err := m.add(&gamesock.Tick{Tick: 3, HasEngine: true, Contributors: []uint64{1, 2}}); err == nil || !strings.Contains(err.Error(), "begin listed 1") {
		t.Errorf("too many contributors: %v", err)
	}
}

func TestATickThatGoesBackwardsNamesRollback(t *testing.T) {
	m := newFinalizer(&gamesock.Begin{})
	mustAdd(t, m, tick(0, 1))
	mustAdd(t, m, tick(7, 1))
	for _, number := range []uint32{7, 3} {
		if _, err := m.add(tick(number, 1)); !errors.Is(err, errBackwards) || !strings.Contains(err.Error(), `"rollback"`) {
			t.Errorf("tick %d: %v", number, err)
		}
	}
}

func TestResumingPassesOverOldTicksOnce(t *testing.T) {
	m := newFinalizer(&gamesock.Begin{})
	mustAdd(t, m, tick(5, 1))
	m.resume()
	if frames := mustAdd(t, m, tick(4, 1)); len(frames) != 0 {
		t.Errorf("an old tick counted: %v", frames)
	}
	mustAdd(t, m, tick(6, 1))
	if _, err := m.add(tick(4, 1)); err == nil {
		t.Error("an old tick is an error again after a new one")
	}
}

func TestOnlyTheLatestVersionOfATickIsConfirmed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newFinalizer(&gamesock.Begin{Rollback: true})
		latest := map[uint32]uint64{}
		var next, firstOpen uint32
		forget := func(from uint32) {
			for number := from; number < next; number++ {
				delete(latest, number)
			}
		}
		for version := range uint64(rapid.IntRange(1, 200).Draw(t, "steps")) {
			number := rapid.Uint32Range(firstOpen, next+1).Draw(t, "tick")
			switch rapid.IntRange(0, 5).Draw(t, "action") {
			case 0:
				for _, frame := range m.confirm(number) {
					if want, open := latest[frame.Tick]; !open || frame.Engine != want || frame.Tick < firstOpen {
						t.Fatalf("confirmed version %d of tick %d; open: %v", frame.Engine, frame.Tick, latest)
					}
					delete(latest, frame.Tick)
					firstOpen = frame.Tick + 1
				}
				for open := range latest {
					if open <= number {
						t.Fatalf("tick %d was not confirmed by %d", open, number)
					}
				}
			case 1:
				m.spoil(&gamesock.BadLine{Type: "tick", Tick: &number})
				forget(number)
			default:
				if frames, err := m.add(tick(number, version)); err != nil || len(frames) > 0 {
					t.Fatalf("Add: %v, %v", frames, err)
				}
				forget(number)
				latest[number], next = version, number+1
			}
		}
	})
}

func TestUnconfirmedTicksAreBounded(t *testing.T) {
	m := newFinalizer(&gamesock.Begin{Rollback: true})
	for number := range uint32(maxUnconfirmed) {
		mustAdd(t, m, tick(number, 1))
	}
	if _, err := m.add(tick(maxUnconfirmed, 1)); err == nil || !strings.Contains(err.Error(), "confirm") {
		t.Errorf("got %v", err)
	}
	if frames := m.confirm(maxUnconfirmed); len(frames) != maxUnconfirmed || frames[0].Tick != 1 {
		t.Errorf("%d frames from tick %d", len(frames), frames[0].Tick)
	}
}

func TestAConfirmAheadOfItsTicksCountsAtTheEnd(t *testing.T) {
	m := newFinalizer(&gamesock.Begin{Rollback: true})
	m.confirm(1<<32 - 1)
	m.confirm(2)
	for number := range uint32(5) {
		mustAdd(t, m, tick(number, 1))
	}
	if frames := m.end(); len(frames) != 3 {
		t.Errorf("got %v", frames)
	}
}

func TestAResumeCannotChangeWhatIsHashed(t *testing.T) {
	m := newFinalizer(&gamesock.Begin{HashVersion: 2, Components: []string{"a"}})
	if err := m.checkResume(&gamesock.Begin{HashVersion: proto.DefaultHashVersion}); err != nil {
		t.Error(err)
	}
	for want, again := range map[string]gamesock.Begin{
		"hashVersion":  {HashVersion: 3},
		"components":   {HashVersion: 2, Components: []string{"b"}},
		"contributors": {HashVersion: 2, Contributors: []model.Contributor{{Name: "c"}}},
		"rollback":     {HashVersion: 2, Rollback: true},
	} {
		if err := m.checkResume(&again); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", want, err)
		}
	}
}
