package path

import (
	"bytes"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// end is one of two machines on a wire of 10 ms, and runs its Finder as a link would.
type end struct {
	*Path
	news    chan struct{}
	other   *end
	signals chan Signal

	mu      sync.Mutex
	address netip.AddrPort
	cut     bool
	problem string
}

func (e *end) Exits() []Exit        { return []Exit{e} }
func (e *end) Relays() bool         { return false }
func (e *end) RelayProblem() string { return "there is no relay" }

func (e *end) Candidates() []Candidate {
	e.mu.Lock()
	defer e.mu.Unlock()
	return []Candidate{{Host, e.address}}
}

func (e *end) Send(to netip.AddrPort, packet []byte) error {
	from, there, packet := e.Candidates()[0].Address, e.other.Candidates()[0].Address, bytes.Clone(packet)
	e.mu.Lock()
	defer e.mu.Unlock()
	if to == there && !e.cut {
		time.AfterFunc(10*time.Millisecond, func() { e.other.router.Deliver(e.other, from, packet) })
	}
	return nil
}

func (e *end) locked(change func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	change()
}

func (e *end) run(stop <-chan struct{}) {
	f := NewFinder(e.Path, Config{Network: e, Logger: zap.NewNop(), OnSignal: func(encoded []byte) {
		select {
		case e.other.signals <- must(ParseSignal(encoded)):
		default:
		}
	}})
	defer e.router.Remove(e.Path)
	defer f.End()
	for {
		now := time.Now()
		f.Step(now)
		f.Probe(now, e.State())
		problem := f.Problem()
		e.locked(func() { e.problem = problem })
		select {
		case theirs := <-e.signals:
			e.Meet(theirs)
			f.Handle(theirs)
		case <-f.Found():
			f.UseResult()
		case <-e.news:
		case <-time.After(f.Pause(now, e.State())):
		case <-stop:
			return
		}
	}
}

// onWire also checks that closed paths leave nothing in their routers.
func onWire(t *testing.T, cut bool, test func(t *testing.T, leader, led *end)) {
	synctest.Test(t, func(t *testing.T) {
		newEnd := func(leads bool, address string) *end {
			e := &end{news: make(chan struct{}, 1), signals: make(chan Signal, 16), address: netip.MustParseAddrPort(address), cut: cut}
			e.Path = NewRouter().Open(leads, func() {
				select {
				case e.news <- struct{}{}:
				default:
				}
			})
			return e
		}
		leader, led := newEnd(true, "192.0.2.1:9"), newEnd(false, "192.0.2.2:9")
		leader.other, led.other = led, leader
		var running sync.WaitGroup
		stop := make(chan struct{})
		running.Go(func() { leader.run(stop) })
		running.Go(func() { led.run(stop) })
		test(t, leader, led)
		close(stop)
		running.Wait()
		time.Sleep(time.Second)
		for _, r := range []*Router{leader.router, led.router} {
			if left := len(r.byRoute) + len(r.byTag) + len(r.checkers); left > 0 {
				t.Errorf("%d routing entries are left", left)
			}
		}
	})
}

func expectPassage(t *testing.T, from, to *end) {
	t.Helper()
	sent, got := []byte("\x40 like a QUIC packet"), make([]byte, maxUDPPacket)
	must(from.Conn().WriteTo(sent, PeerAddr))
	_ = to.Conn().SetReadDeadline(time.Now().Add(time.Second))
	if n, source, err := to.Conn().ReadFrom(got); err != nil || source != PeerAddr || !bytes.Equal(got[:n], sent) {
		t.Errorf("got %q from %v: %v", got[:n], source, err)
	}
}

func TestARouteIsFoundAndFollowsAnEndThatMoves(t *testing.T) {
	onWire(t, false, func(t *testing.T, leader, led *end) {
		time.Sleep(time.Second)
		expectPassage(t, leader, led)
		expectPassage(t, led, leader)
		led.locked(func() { led.address = netip.MustParseAddrPort("192.0.2.3:9") })
		time.Sleep(2500 * time.Millisecond) // too short for a search: only probes can tell
		expectPassage(t, leader, led)
	})
}

func TestAnOutageIsSeenAndCounted(t *testing.T) {
	onWire(t, false, func(t *testing.T, leader, led *end) {
		time.Sleep(time.Second)
		before := leader.State()
		led.locked(func() { led.cut = true })
		time.Sleep(5 * time.Second)
		if state := leader.State(); !state.Lost(time.Now()) || state.Working(time.Now()) {
			t.Errorf("during the outage: %+v", state)
		}
		led.locked(func() { led.cut = false })
		time.Sleep(time.Second)
		if state := leader.State(); state.Lost(time.Now()) || state.Outages != before.Outages+1 {
			t.Errorf("before %+v, after %+v", before, state)
		}
	})
}

func TestAFailedSearchIsExplained(t *testing.T) {
	onWire(t, true, func(t *testing.T, leader, led *end) {
		time.Sleep(time.Minute)
		for _, e := range []*end{leader, led} {
			e.locked(func() {
				if !strings.Contains(e.problem, "no direct path") || !strings.HasSuffix(e.problem, e.RelayProblem()) {
					t.Error(e.problem)
				}
			})
		}
	})
}
