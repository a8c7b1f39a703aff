package client_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/testutil/clienttest"
)

func TestATickHasItsComparedTraceOrSaysThatItIsPartial(t *testing.T) {
	eachClient(t, func(t *testing.T, d *clienttest.Driver) {
		for _, mode := range []string{"t", "tp", "tr"} {
			daemon := connect(t, d, fmt.Sprint(smallBuffer, " 0"))
			d.Do("begin m %s", mode)
			traced := func(tick int) string {
				return fmt.Sprintf("trace s %d; state %[1]d; zeros pad 1000; send; flush", tick)
			}
			for tick := 0; tick%20 != 0 || d.Stats().ShedTicks == 0; tick++ {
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
					t.Fatalf("%s: tick %d is not partial, and has the trace %q", mode, m.Tick, m.Trace)
				case m.Detail == nil:
					traceAlone++
				}
			}
			if partial == 0 || traceAlone == 0 {
				t.Errorf("%s: %d ticks were partial, and %d had their trace without a detail", mode, partial, traceAlone)
			}
		}
	})
}
