//go:build linux

package integration

import (
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/testutil/clienttest"
)

func eachClientLanguage(t *testing.T, test func(t *testing.T, start func() *clienttest.Driver)) {
	t.Parallel()
	for _, language := range clienttest.Languages {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			test(t, func() *clienttest.Driver { return clientBuilder(t).Start(t, language) })
		})
	}
}

// openClient opens the driver's client on this daemon, with a BUFFER and WAIT.
func (s *sidecar) openClient(d *clienttest.Driver, options string) {
	d.Do("open %s %s %s", clienttest.Word(s.address.Socket), clienttest.Word(s.address.Token), options)
	d.Await("connected")
}

// predictedTicks runs each tick with a wrong guess, rolls two back, and runs those again.
func predictedTicks(first, last int) string {
	var script strings.Builder
	for tick := first; tick < last; tick += 2 {
		// The short wrong versions may find room where the long right ones do not.
		fmt.Fprintf(&script, "state %d; int x -1; send; state %d; int x -1; send; ", tick, tick+1)
		for again := tick; again <= tick+1; again++ {
			fmt.Fprintf(&script, "input %s; state %d; int x %[2]d; send; ", strings.Repeat("1", 1+again%5*300), again)
		}
		fmt.Fprintf(&script, "confirm %d; flush; ", tick+1)
	}
	return script.String()
}

func TestClientsOutliveAFrozenAndAKilledDaemon(t *testing.T) {
	eachClientLanguage(t, func(t *testing.T, start func() *clienttest.Driver) {
		const buffer, lastTick = 16 << 10, 1000
		witness := startSidecar(t, "--host", "127.0.0.1:0")
		steady := clientBuilder(t).Start(t, "go")
		witness.openClient(steady, "0 1")
		steady.Do("begin m r; %s", predictedTicks(1, lastTick))

		args := []string{"--join", witness.lobbyAddress(), "--socket", "unix:" + filepath.Join(built.dir, filepath.Base(t.Name())+".sock")}
		victim, game := startSidecar(t, args...), start()
		victim.openClient(game, fmt.Sprint(buffer, " 0"))
		comparedUpTo := func(tick uint32) {
			t.Helper()
			now := victim.waitStatus(fmt.Sprint("tick ", tick), func(now *status.Status) bool {
				game.Ask("next 0")
				return len(now.Findings) > 0 || len(now.Peers) == 1 && now.Peers[0].LastCommonTick != nil && *now.Peers[0].LastCommonTick >= tick
			})
			if len(now.Findings) > 0 || now.Totals.BadLines > 0 {
				t.Fatalf("%s; %d bad lines", now.Summary, now.Totals.BadLines)
			}
		}
		freeze := func(first, last int) {
			t.Helper()
			before := game.Stats()
			victim.signalClientDaemon(syscall.SIGSTOP)
			game.Do("%s", predictedTicks(first, last))
			if now := game.Stats(); now.ShedTicks == before.ShedTicks || now.ShedDetails == before.ShedDetails || now.QueuedBytes > buffer {
				t.Errorf("with the daemon frozen: %+v", now)
			}
		}

		game.Do("begin m r; %s", predictedTicks(1, 10))
		comparedUpTo(10)
		freeze(11, 500)
		victim.signalClientDaemon(syscall.SIGCONT)
		waitFor(t, "the queue to empty", func() bool { game.Do("flush"); return game.Stats().QueuedBytes == 0 })
		game.Do("%s", predictedTicks(501, 510))
		comparedUpTo(510)

		freeze(511, lastTick-10)
		victim.kill()
		game.Await("disconnected")
		victim = startSidecar(t, args...)
		game.Await("connected")
		game.Do("%s", predictedTicks(lastTick-9, lastTick))
		comparedUpTo(lastTick)
		if now := witness.status(); len(now.Findings) > 0 {
			t.Errorf("a false alarm: %s", now.Summary)
		}
	})
}

func (s *sidecar) signalClientDaemon(signal syscall.Signal) {
	if err := s.cmd.Process.Signal(signal); err != nil {
		s.t.Fatal(err)
	}
}

// carryPackets plays the network of two games until each has heard of a bundle, and returns their desync events.
func carryPackets(t *testing.T, games [2]*clienttest.Driver) (desyncs [2]string) {
	t.Helper()
	var bundled [2]bool
	waitFor(t, "both bundles", func() bool {
		for i, game := range games {
			for event := game.Ask("next 0"); event != "none"; event = game.Ask("next 0") {
				switch words := strings.Fields(event); words[0] {
				case "packet":
					games[1-i].Do("packet %x %s", i+1, words[3])
				case "desync":
					desyncs[i] = event
				case "bundle":
					bundled[i] = true
				case "error":
					t.Fatal(event)
				}
			}
		}
		return bundled[0] && bundled[1]
	})
	return desyncs
}

// playApart plays a match with pulled details, in which the second game's worm is hurt at tick 40.
func playApart(t *testing.T, games [2]*clienttest.Driver) {
	t.Helper()
	for i, game := range games {
		game.Do("members %x %x other; begin m p rng,worms", i+1, 2-i)
		for tick := 1; tick <= 75; tick++ {
			game.Do("state %d; uint rng %[1]x; array worms; object; int energy %d; pop; pop; send", tick, 100-99*i*min(tick/40, 1))
		}
	}
	for _, desync := range carryPackets(t, games) {
		mustContain(t, desync, "desync 40 true", "other / worms")
	}
}

func TestClientsCarryPacketsAndAnswerForPulledDetails(t *testing.T) {
	eachClientLanguage(t, func(t *testing.T, start func() *clienttest.Driver) {
		games := [2]*clienttest.Driver{start(), start()}
		ours := startSidecar(t, "--transport", "game", "--socket", "tcp:127.0.0.1:0")
		ours.openClient(games[0], "0 0")
		startSidecar(t, "--transport", "game").openClient(games[1], "0 0")
		playApart(t, games)
		mustContain(t, readZip(t, ours.waitBundle())["diff.txt"], "worms[0].energy 100 -> 1")
	})
}
