package samplegame

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/client"
	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/states"
)

// heard is what a daemon would keep of a match.
type heard struct {
	begin     *gamesock.Begin
	ticks     []*gamesock.Tick
	resent    int
	failedAt  []uint32
	snapshots []*gamesock.Snapshot
	// script, if set, takes the place of the inputs in a replay.
	script []gamesock.Reply
}

// play runs the game against the real socket. With a recording, it replays that.
func play(t *testing.T, options Options, recording *heard) *heard {
	t.Helper()
	server, err := gamesock.Listen(gamesock.Config{})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	options.Address, options.Token, options.Out = server.Address(), server.Token(), io.Discard
	played := make(chan error, 1)
	go func() { played <- Play(t.Context(), options) }()

	match := new(heard)
	for batch := range server.Batches() {
		for _, message := range batch.Messages {
			switch m := message.(type) {
			case *gamesock.Hello:
				recording.feed(batch.Conn)
			case *gamesock.Begin:
				match.begin = m
			case *gamesock.Tick:
				for len(match.ticks) > 0 && match.ticks[len(match.ticks)-1].Tick >= m.Tick {
					match.ticks, match.resent = match.ticks[:len(match.ticks)-1], match.resent+1
				}
				match.ticks = append(match.ticks, m)
			case *gamesock.Snapshot:
				match.snapshots = append(match.snapshots, m)
			case *gamesock.Check:
				if !m.OK {
					match.failedAt = append(match.failedAt, m.Tick)
				}
			case *gamesock.BadLine:
				t.Errorf("line %d: %v", m.Line, m.Err)
			case *gamesock.Closed:
				batch.Conn.Close()
				if err := <-played; err != nil {
					t.Fatal(err)
				}
				return match
			}
		}
	}
	return nil
}

func (h *heard) feed(conn *gamesock.Conn) {
	if h == nil {
		return
	}
	conn.Send(gamesock.Replay{Match: h.begin.Match, Setup: h.begin.Setup, FirstTick: h.ticks[0].Tick, LastTick: h.ticks[len(h.ticks)-1].Tick})
	script := h.script
	if script == nil {
		script = inputsOf(h.ticks)
	}
	for _, reply := range script {
		conn.Send(reply)
	}
	conn.Send(gamesock.ReplayEnd{})
}

func inputsOf(ticks []*gamesock.Tick) (inputs []gamesock.Reply) {
	for _, tick := range ticks {
		inputs = append(inputs, gamesock.Input{Tick: tick.Tick, Input: tick.Input})
	}
	return inputs
}

// firstDifference is 0 if b, which may start later, agrees with a.
func firstDifference(t *testing.T, a, b *heard) uint32 {
	t.Helper()
	if len(b.ticks) == 0 || a.ticks[len(a.ticks)-1].Tick != b.ticks[len(b.ticks)-1].Tick {
		t.Fatal("the matches do not end together")
	}
	for _, theirs := range b.ticks {
		ours := a.ticks[theirs.Tick-a.ticks[0].Tick]
		if ours.Engine != theirs.Engine || ours.Components != theirs.Components || !slices.Equal(ours.Contributors, theirs.Contributors) {
			return theirs.Tick
		}
	}
	return 0
}

func TestCleanGamesAgreeHoweverTheyRun(t *testing.T) {
	base := Options{Seed: 7, Players: 3, LastTick: 300}
	first := play(t, base, nil)
	for name, change := range map[string]func(*Options){
		"another player": func(o *Options) { o.Player = 2 },
		"late spectator": func(o *Options) { o.FirstTick, o.Spectator, o.Player = 133, true, 5 },
		"rollback":       func(o *Options) { o.Rollback = true },
		"pulled":         func(o *Options) { o.Details = client.PullDetails },
		"checkpoints":    func(o *Options) { o.Checkpoints = true },
		"paced":          func(o *Options) { o.Speed, o.Wait = 200, true },
	} {
		options := base
		change(&options)
		other := play(t, options, nil)
		if tick := firstDifference(t, first, other); tick != 0 || len(other.failedAt) > 0 {
			t.Errorf("%s: differs at tick %d, own check failed at %v", name, tick, other.failedAt)
		}
		if options.Rollback != (other.resent > 0) {
			t.Errorf("%s: %d ticks were sent again", name, other.resent)
		}
	}
	base.Seed++
	if firstDifference(t, first, play(t, base, nil)) != 1 {
		t.Error("another seed gives the same match")
	}
}

func TestEachBugStrikesAtItsTick(t *testing.T) {
	t.Setenv("LC_ALL", "sv_SE.UTF-8")
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 12 {
		options := Options{Seed: random.Uint64(), Players: 1 + round%4, LastTick: 100, BugTick: 1 + uint32(round*8), Rollback: round%3 == 2}
		clean := play(t, options, nil)
		for _, known := range Bugs {
			want := options.BugTick
			if options.Bug = known.Bug; known.Bug == Race {
				continue
			} else if known.Bug == BlindSpot {
				want = (want + terrainEvery - 1) / terrainEvery * terrainEvery
			}
			if got := firstDifference(t, clean, play(t, options, nil)); got != want {
				t.Errorf("%+v: first differs at tick %d, want %d", options, got, want)
			}
		}
	}
}

func TestItsOwnCheckNoticesLater(t *testing.T) {
	match := play(t, Options{Seed: 1, Players: 3, LastTick: 300, Bug: StaleValue}, nil)
	if !slices.Equal(match.failedAt, []uint32{150}) {
		t.Errorf("failed at %v", match.failedAt)
	}
}

func TestAReplayMatchesOnlyWithTheSameBug(t *testing.T) {
	t.Setenv("LC_ALL", "sv_SE.UTF-8")
	for _, known := range Bugs[:len(Bugs)-1] {
		if known.Bug == RollbackLeak || known.Bug == BadLoad {
			continue // these need a load
		}
		t.Setenv("WSXD_REPLAY", "")
		recording := play(t, Options{Seed: 99, Players: 2, LastTick: 160, Bug: known.Bug}, nil)
		t.Setenv("WSXD_REPLAY", "1")
		withBug := play(t, Options{Players: 3, Bug: known.Bug}, recording)
		if tick := firstDifference(t, recording, withBug); tick != 0 || !bytes.Equal(withBug.begin.Setup, recording.begin.Setup) {
			t.Errorf("%s: with the bug, differs at tick %d with setup %s", known.Bug, tick, withBug.begin.Setup)
		}
		want := uint32(DefaultBugTick)
		switch known.Bug {
		case BlindSpot:
			want = 150
		case LostInput:
			want = 0 // the recording holds the loss
		}
		if tick := firstDifference(t, recording, play(t, Options{Players: 3}, recording)); tick != want {
			t.Errorf("%s: without the bug, differs at tick %d, want %d", known.Bug, tick, want)
		}
	}
}

func TestRaceEndsDifferentlyFromRunToRun(t *testing.T) {
	options := Options{Seed: 1, Players: 2, LastTick: 10, Bug: Race, BugTick: 3}
	first := play(t, options, nil)
	for range 200 {
		if firstDifference(t, first, play(t, options, nil)) != 0 {
			return
		}
	}
	t.Error("all runs agree")
}

func TestStateBytesPadsTheState(t *testing.T) {
	const want = 100_000
	match := play(t, Options{Seed: 1, Players: 8, LastTick: 50, StateBytes: want}, nil)
	detail, _, _ := new(states.Reader).JSON(match.ticks[49].State)
	if got := len(detail); got < want*0.98 || got > want*1.02 {
		t.Errorf("the state has %d bytes", got)
	}
}

func TestItPlaysWithoutADaemon(t *testing.T) {
	t.Setenv("WSXD_SOCKET", "")
	t.Setenv("WSXD_ADDRESS_FILE", os.DevNull)
	var out strings.Builder
	err := Play(context.Background(), Options{Seed: 1, Players: 3, LastTick: 1000, Out: &out})
	if err != nil || !strings.Contains(out.String(), "no daemon found") || !strings.Contains(out.String(), "match over at tick 1000") {
		t.Errorf("%v: %s", err, &out)
	}
}

func TestBugNames(t *testing.T) {
	if bug, err := ParseBug(" Stale_Value"); bug != StaleValue || err != nil {
		t.Errorf("got %q, %v", bug, err)
	}
	if _, err := ParseBug("typo"); err == nil || !strings.Contains(err.Error(), "mod-global") {
		t.Errorf("got %v", err)
	}
}

func TestTheFirstDifferingTraceEntryNamesTheFaultySystem(t *testing.T) {
	type entry struct {
		Site       string
		Value      json.RawMessage
		Checkpoint bool
		Scope      []string
	}
	lastTrace := func(bug Bug) (entries []entry) {
		ticks := play(t, Options{Seed: 7, Players: 3, LastTick: 20, BugTick: 20, Bug: bug, Checkpoints: true}, nil).ticks
		if err := json.Unmarshal(ticks[len(ticks)-1].Trace, &entries); err != nil {
			t.Fatal(err)
		}
		return entries
	}
	clean := lastTrace("")
	for bug, want := range map[Bug]string{FloatDrift: "after crawl", StaleValue: "after sting", ModGlobal: "after weather", ExtraDraw: "in dust"} {
		got := "nowhere"
		for i, e := range lastTrace(bug) {
			if e.Site != clean[i].Site || !bytes.Equal(e.Value, clean[i].Value) {
				if got = "in " + strings.Join(e.Scope, "/"); e.Checkpoint {
					got = "after " + e.Site
				}
				break
			}
		}
		if got != want {
			t.Errorf("%s: the traces part %s, want %s", bug, got, want)
		}
	}
}
