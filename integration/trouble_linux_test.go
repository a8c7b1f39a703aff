package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/wsxd/wsxd/internal/testutil/clienttest"
)

const (
	// troubleTick is the first tick at which the second game is wrong.
	troubleTick  = 60
	troubleFrame = 20 * time.Millisecond
	// troublePad makes a state's JSON larger than the socket's buffer.
	troublePad = 110_000
)

// troubleGame is a client with its daemon, which also launched a process that stands for the game.
type troubleGame struct {
	*player
	*clienttest.Driver
	machine namespace
	// launched is the pipe that this process reads. Closing it ends the process.
	launched *os.File
	wrong    bool
	// frames is nil if the game runs flat out.
	frames <-chan time.Time
	tick   int
}

// troubles each strike the first game. Both have played up to the tick before the desync.
var troubles = []struct {
	name   string
	strike func(first, second *troubleGame)
}{
	{"lag", func(first, second *troubleGame) {
		playFor(time.Minute, first)
		playFor(time.Second, first, second)
	}},
	{"blackout", func(first, second *troubleGame) {
		first.machine.filter(`iifname "eth0" counter drop`)
		second.machine.filter(`iifname "eth0" counter drop`)
		playFor(20*time.Second, first, second)
		waitFor(first.machine.t, "lost packets", func() bool { return first.machine.filtered() > 0 && second.machine.filtered() > 0 })
		first.machine.filter("")
		second.machine.filter("")
	}},
	{"breakpoint", func(first, second *troubleGame) {
		playFor(troubleFrame, first, second)
		playFor(30*time.Second, second)
	}},
	{"crash", func(first, second *troubleGame) {
		first.Do("%s", first.nextState())
		first.Kill()
		first.exit()
		playFor(time.Second, second)
	}},
	{"exit", func(first, second *troubleGame) {
		if whole := first.Ask("%s; end; close", first.nextState()); whole != "true" {
			first.machine.t.Errorf("close says %q: the client lost something", whole)
		}
		first.exit()
		playFor(time.Second, second)
	}},
}

func (g *troubleGame) exit() { g.launched.Close(); g.launched = nil }

func (g *troubleGame) nextState() string {
	g.tick++
	energy := g.tick
	if g.wrong && g.tick >= troubleTick {
		energy++
	}
	return fmt.Sprintf("state %d; zeros pad %d; int energy %d; send", g.tick, troublePad, energy)
}

// poll takes all events, as a game does once a frame.
func (g *troubleGame) poll() {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		event := g.Ask("next 0")
		if strings.HasPrefix(event, "error") {
			g.machine.t.Fatalf("at tick %d: %s", g.tick, event)
		}
		if event == "none" && g.Stats().QueuedBytes == 0 {
			return
		}
	}
	g.machine.t.Fatalf("at tick %d, the daemon no longer reads", g.tick)
}

func playFor(length time.Duration, games ...*troubleGame) {
	for range length / troubleFrame {
		if frames := games[0].frames; frames != nil {
			<-frames
		}
		for _, g := range games {
			g.Do("%s", g.nextState())
			g.poll()
		}
	}
}

func startTroubleGame(machine namespace, driver *clienttest.Driver, args ...string) *troubleGame {
	t, pipe := machine.t, filepath.Join(machine.t.TempDir(), "game")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	launched, err := os.OpenFile(pipe, os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { launched.Close() })
	g := &troubleGame{player: machine.playerWithoutGame(nil, append(args, "--", "cat", pipe)...), Driver: driver, machine: machine, launched: launched}
	// This gives the socket buffer that Linux long allowed. The client's own is then as small, which is harder than its default.
	g.openClient(driver, "212992 0")
	return g
}

// eachTrouble calls run for each case, with what plays it and demands all three states in both bundles.
func eachTrouble(run func(name string, play func(t testing.TB, frames <-chan time.Time))) {
	for _, trouble := range troubles {
		for _, language := range clienttest.Languages {
			for mode, details := range map[string]string{"default": "%", "pull": "p"} {
				if trouble.name == "crash" && (mode == "pull" || language == "go") {
					continue // a crash loses pulled states, and Go's driver runs inside the test
				}
				run(trouble.name+"/"+language+"/"+mode, func(t testing.TB, frames <-chan time.Time) {
					l, builder := newLab(t), clientBuilder(t)
					first := startTroubleGame(l.host(), builder.Start(t, language), "--host", ":9401")
					second := startTroubleGame(l.host(), builder.Start(t, "go"), "--join", first.machine.v4()+":9401")
					first.frames, second.frames, second.wrong = frames, frames, true
					first.Do("begin m %s", details)
					second.Do("begin m %s", details)
					playFor((troubleTick-1)*troubleFrame, first, second)
					waitFor(t, "a comparison", func() bool {
						peers := first.peers()
						return len(peers) == 1 && peers[0].Compared > 0
					})
					trouble.strike(first, second)
					demandAllStates(t, first, second)
				})
			}
		}
	}
}

func demandAllStates(t testing.TB, first, second *troubleGame) {
	waitFor(t, "both bundles", func() bool {
		if second.poll(); first.launched != nil {
			first.poll()
		}
		return len(first.bundles()) > 0 && len(second.bundles()) > 0
	})
	pad := `"pad":"` + strings.Repeat("00", troublePad) + `"`
	for i, g := range []*troubleGame{first, second} {
		entries := readZip(t, g.bundles()[0])
		for name, energy := range map[string]int{"detail-agreed.json": troubleTick - 1, "detail-local.json": troubleTick + i, "detail-peer.json": troubleTick + 1 - i} {
			state := entries[name]
			if want := fmt.Sprintf(`"energy":%d}`, energy); !strings.Contains(state, pad) || !strings.HasSuffix(state, want) {
				t.Errorf("game %d's %s has %d bytes and ends in %q, want %s\n%s", i+1, name, len(state), state[max(0, len(state)-30):], want, entries["report.json"])
			}
		}
	}
}

// The games run flat out, so a trouble lasts its ticks and not its time. peer's scripts cover the time.
func TestBundlesHoldAllThreeStatesAfterTrouble(t *testing.T) {
	t.Parallel()
	eachTrouble(func(name string, play func(testing.TB, <-chan time.Time)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			play(t, nil)
		})
	})
}

// BenchmarkTrouble plays the same cases in real time.
func BenchmarkTrouble(b *testing.B) {
	eachTrouble(func(name string, play func(testing.TB, <-chan time.Time)) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				play(b, time.Tick(troubleFrame))
			}
		})
	})
}
