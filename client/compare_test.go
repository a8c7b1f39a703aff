package client_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/testutil/clienttest"
)

func TestBeginOptionsSurviveReconnecting(t *testing.T) {
	const begin = `{"type":"begin","match":"m","authority":true,"compare":["trace","input"],"fieldTypes":{"units[].x":"fixed16",` +
		`"units[].mood":["idle","\"angry\""],"ram":[{"offset":0,"size":2,"name":"pc"},{"offset":2,"size":14,"name":"stack"}]}`
	eachClient(t, func(t *testing.T, d *clienttest.Driver) {
		daemon := connect(t, d, "0 0")
		d.Do("begin i i; begin m atif; enter before; flush")
		equal(t, "one word", daemon.line(), `{"type":"begin","match":"i","compare":["input"]}`)
		daemon.expect("end")
		equal(t, "begin", daemon.line(), begin+"}")
		daemon.conn.Close()
		d.Await("disconnected")
		d.Do("enter unseen; entity 1; trace s 1; checkpoint c 1; checkpointstate c w 1")
		pollUntilConnections(d, 2)
		daemon.accept()
		equal(t, "the second begin", daemon.line(), begin+`,"resume":true}`)

		d.Do("trace s 1; tick 1 1; enter a; trace s 1; exitscope; tick 2 1; flush")
		cut, whole := daemon.expect("tick"), daemon.expect("tick")
		equal(t, "the tick whose start was missed", fmt.Sprintf("%t %s", cut.Partial, cut.Trace), "true ")
		equal(t, "the next", fmt.Sprintf("%t %s", whole.Partial, contexts(t, whole.Trace)), "false a#")
		daemon.thaw()
	})
}

func TestComparedTracesAndInputsGoWithEachTickInEveryMode(t *testing.T) {
	eachClient(t, func(t *testing.T, d *clienttest.Driver) {
		daemon := connect(t, d, "0 0")
		for _, streams := range []bool{false, true} {
			if streams {
				daemon.say(welcome + "\n")
				d.Await("connected")
			}
			for _, mode := range []string{"", "p", "n", "rp"} {
				d.Do("begin m ti%s; flush", mode)
				daemon.expect("begin")
				for _, tick := range []string{"state 1; int x 1; send", "tick 2 1", "tick 3 0 0 % % {}", "tick 4 1 0 % % {}"} {
					d.Do("input 7; trace s 1; %s; flush", tick)
					m := daemon.expect("tick")
					equal(t, fmt.Sprint(streams, " ", mode, " ", tick), fmt.Sprintf("%t %s %s", m.Partial, m.Input, m.Trace), `false 7 [{"site":"s","value":1}]`)
				}
				d.Do("end")
				for daemon.parse(daemon.line()).Type != "end" {
					continue // past the states that are handed over
				}
			}
		}
		daemon.thaw()
	})
}

func TestATickHasItsComparedTraceOrSaysThatItIsPartial(t *testing.T) {
	for _, mode := range []string{"t", "tp", "tr"} {
		t.Run(mode, func(t *testing.T) {
			eachClient(t, func(t *testing.T, d *clienttest.Driver) {
				daemon := connect(t, d, fmt.Sprint(smallBuffer, " 0"))
				d.Do("begin m %s", mode)
				traced := func(tick int) string {
					return fmt.Sprintf("trace s %d; state %[1]d; zeros pad 1000; send; flush", tick)
				}
				for tick := 0; d.Stats().ShedTicks == 0; tick++ {
					d.Do("%s", traced(tick))
				}
				if strings.Contains(mode, "r") {
					d.Do("%s", traced(3)) // held back, until End
				}
				d.Ask("end; stats")
				received := daemon.thaw()
				d.Ask("close")
				partial, traceAlone := 0, 0
				for _, m := range received() {
					switch {
					case m.Type != "tick":
					case m.Partial:
						partial++
					case string(m.Trace) != fmt.Sprintf(`[{"site":"s","value":%d}]`, m.Tick):
						t.Fatalf("tick %d is not partial, and has the trace %q", m.Tick, m.Trace)
					case m.Detail == nil:
						traceAlone++
					}
				}
				if partial == 0 || traceAlone == 0 {
					t.Errorf("%d ticks were partial, and %d had their trace without a detail", partial, traceAlone)
				}
			})
		})
	}
}
