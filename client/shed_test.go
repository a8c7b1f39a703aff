package client_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/testutil/clienttest"
)

const smallBuffer = 16 << 10

// fill sends ticks, each with a detail and an input, until whole ticks are shed. It returns how many it sent.
func fill(t *testing.T, d *clienttest.Driver) (ticks int) {
	for stats := d.Stats(); stats.ShedTicks == 0; stats = d.Stats() {
		if stats.QueuedBytes > smallBuffer {
			t.Fatalf("%d bytes are queued", stats.QueuedBytes)
		}
		for range 20 {
			d.Do("input 7; state %d; zeros pad 1000; send; flush", ticks)
			ticks++
		}
	}
	return ticks
}

func TestDetailsAreShedBeforeHashesAndAllIsCounted(t *testing.T) {
	eachClient(t, func(t *testing.T, d *clienttest.Driver) {
		daemon := connect(t, d, fmt.Sprint(smallBuffer, " 0"))
		d.Do("begin m")
		sent := fill(t, d)
		d.Do("log dropped; end")
		stats := d.Stats()
		received := daemon.thaw()
		equal(t, "close", d.Ask("close"), "false")

		messages, bare := received(), 0
		ticks := messages[1 : len(messages)-1]
		for i, tick := range ticks {
			if tick.Tick != i || string(tick.Input) != "7" {
				t.Fatalf("line %d is tick %d with input %s", i, tick.Tick, tick.Input)
			}
			if tick.Detail == nil {
				bare++
			}
		}
		equal(t, "last message", messages[len(messages)-1].Type, "end")
		equal(t, "shed ticks", stats.ShedTicks, sent-len(ticks))
		equal(t, "shed ticks that end tells of", messages[len(messages)-1].Shed, stats.ShedTicks)
		equal(t, "shed details", stats.ShedDetails, bare)
		equal(t, "shed logs", stats.ShedOther, 1)
		if bare < 30 {
			t.Errorf("only %d ticks went out without their details", bare)
		}
	})
}

// rollbackGame simulates ticks again and again, each version with a new hash.
type rollbackGame struct {
	random          *rand.Rand
	next, confirmed int
	versions        int
	latest          map[int]string
}

func (g *rollbackGame) frames(n int) string {
	var script strings.Builder
	for range n {
		end := g.next + 1
		if g.random.IntN(2) == 0 {
			g.next = max(g.confirmed+1, g.next-g.random.IntN(7))
		}
		for ; g.next < end; g.next++ {
			g.versions++
			g.latest[g.next] = fmt.Sprintf("%016x", g.versions)
			// Lines differ in size, so that a short one finds room after a long one was shed.
			fmt.Fprintf(&script, "input %s; tick %d %x; ", strings.Repeat("1", 1+g.random.IntN(2)*g.random.IntN(2000)), g.next, g.versions)
		}
		g.confirmed = max(g.confirmed, g.next-1-g.random.IntN(8))
		fmt.Fprintf(&script, "confirm %d; flush; ", g.confirmed)
	}
	return script.String()
}

// finalTicks applies the daemon's rules to the lines of one connection.
func finalTicks(messages []message) map[int]string {
	pending, final := map[int]string{}, map[int]string{}
	for _, m := range messages {
		switch m.Type {
		case "tick":
			maps.DeleteFunc(pending, func(tick int, _ string) bool { return tick >= m.Tick })
			pending[m.Tick] = m.Engine
		case "confirm":
			for tick, hash := range pending {
				if tick <= m.Tick {
					final[tick] = hash
					delete(pending, tick)
				}
			}
		}
	}
	return final
}

// The daemon reads in fits, ending anywhere within a line, and then dies.
func TestSheddingNeverConfirmsAnOldVersion(t *testing.T) {
	eachClient(t, func(t *testing.T, d *clienttest.Driver) {
		game := rollbackGame{random: rand.New(rand.NewPCG(7, 7)), next: 1, latest: map[int]string{}}
		daemon := connect(t, d, fmt.Sprint(smallBuffer, " 0"))
		d.Do("begin m r")
		for connection := 1; connection <= 2; connection++ {
			var text []byte
			for range 150 {
				for shed := d.Stats().ShedTicks; d.Stats().ShedTicks == shed; {
					d.Do("%s", game.frames(3))
				}
				text = append(text, daemon.readSome(1+game.random.IntN(12000))...)
			}
			if connection == 1 {
				d.Do("%s", game.frames(200))
				daemon.conn.Close()
				pollUntilConnections(d, 2)
				daemon.accept()
			}
			final := finalTicks(daemon.parseAll(text))
			for tick, hash := range final {
				equal(t, "final hash of tick "+strconv.Itoa(tick), hash, game.latest[tick])
			}
			if len(final) < 100 {
				t.Errorf("only %d ticks became final", len(final))
			}
		}
		daemon.thaw()
	})
}

func (f *fakeDaemon) readSome(n int) []byte {
	text := make([]byte, n)
	n, err := f.lines.Read(text)
	if err != nil {
		f.t.Fatal(err)
	}
	return text[:n]
}

// Whatever allocation fails, the sanitizers stay silent and every line is whole.
func TestCWithoutMemory(t *testing.T) {
	t.Parallel()
	d := builder.Start(t, "c")
	daemon := listen(t, "unix", socketPath(t))
	for _, flags := range []string{"r", "rp"} {
		for period := 1; period <= 24; period++ {
			d.Do("starve 0; open %s; starve %d", clienttest.Word(daemon.address), period)
			daemon.accept()
			daemon.say([]string{eventLines(t)[0], welcome}[period%2] + "\n")
			received := daemon.thaw()
			d.Do("%s; begin m %s a", everyCall, flags)
			for tick := range 12 {
				d.Do("inputbytes %s; tracehere 1; state %d; zeros a %d; send; confirm %[2]d", strings.Repeat("i", 1+50*tick), tick, 1<<tick)
			}
			d.Ask("next 0")
			d.Ask("close")
			for _, m := range received() {
				if m.Type == "tick" && m.Tick > 2 && len(m.Input) != 4+100*m.Tick {
					t.Errorf("tick %d came with input %s", m.Tick, m.Input)
				}
			}
		}
	}
}
