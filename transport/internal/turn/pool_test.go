package turn

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pion/stun/v2"
	"go.uber.org/zap"

	"github.com/wsxd/wsxd/internal/udp"
)

var (
	serverAt = netip.MustParseAddrPort("192.0.2.1:3478")
	mappedAt = netip.MustParseAddrPort("192.0.2.2:1000")
	peerAt   = netip.MustParseAddrPort("192.0.2.3:2000")
)

// fakeServer is a Socket with a TURN server behind it, whose peers all echo.
type fakeServer struct {
	pool *Pool

	mu              sync.Mutex
	password, nonce string
	allocated       bool
	allocations     int
	echoes          []string
	asked           []netip.AddrPort
	// meddle gives the answers that arrive in place of the server's own.
	meddle func(to netip.AddrPort, request, answer *stun.Message) []*stun.Message
}

func (*fakeServer) Resolve(context.Context, string) ([]netip.Addr, error) {
	return []netip.Addr{serverAt.Addr()}, nil
}

func (s *fakeServer) Send(to netip.AddrPort, packet []byte) error {
	if _, _, isData := udp.CutChannelData(packet); isData {
		s.pool.Receive(to, packet)
		return nil
	}
	request := &stun.Message{Raw: slices.Clone(packet)}
	if err := request.Decode(); err != nil {
		return err
	}
	class, attributes := s.answer(request)
	s.locked(func() {
		if s.asked = append(s.asked, to); class == stun.ClassSuccessResponse {
			attributes = append(attributes, stun.NewLongTermIntegrity("ann", "test", s.password))
		}
	})
	answers := []*stun.Message{reply(request, class, attributes...)}
	if s.meddle != nil {
		answers = s.meddle(to, request, answers[0])
	}
	for _, answer := range answers {
		s.pool.Receive(to, answer.Raw)
	}
	return nil
}

func reply(request *stun.Message, class stun.MessageClass, attributes ...stun.Setter) *stun.Message {
	return stun.MustBuild(append([]stun.Setter{request, stun.NewType(request.Type.Method, class)}, attributes...)...)
}

type relayedAddress stun.XORMappedAddress

func (a relayedAddress) AddTo(message *stun.Message) error {
	return stun.XORMappedAddress(a).AddToAs(message, stun.AttrXORRelayedAddress)
}

func (s *fakeServer) answer(request *stun.Message) (stun.MessageClass, []stun.Setter) {
	s.mu.Lock()
	defer s.mu.Unlock()
	refuse := func(code stun.ErrorCode) (stun.MessageClass, []stun.Setter) {
		return stun.ClassErrorResponse, []stun.Setter{code, stun.NewRealm("test"), stun.NewNonce(s.nonce)}
	}
	mapped := &stun.XORMappedAddress{IP: mappedAt.Addr().AsSlice(), Port: int(mappedAt.Port())}
	nonce, _ := request.Get(stun.AttrNonce)
	life, _ := request.Get(stun.AttrLifetime)
	switch method := request.Type.Method; {
	case method == stun.MethodBinding:
		return stun.ClassSuccessResponse, []stun.Setter{mapped}
	case stun.NewLongTermIntegrity("ann", "test", s.password).Check(request) != nil:
		return refuse(stun.CodeUnauthorized)
	case string(nonce) != s.nonce:
		return refuse(stun.CodeStaleNonce)
	case s.allocated == (method == stun.MethodAllocate):
		return refuse(stun.CodeAllocMismatch)
	case method == stun.MethodAllocate:
		s.allocated = true
		s.allocations++
		return stun.ClassSuccessResponse, []stun.Setter{relayedAddress{IP: net.IP{192, 0, 2, 1}, Port: s.allocations}, mapped}
	case method == stun.MethodRefresh:
		s.allocated = !slices.Equal(life, lifetime(0).Value)
	}
	return stun.ClassSuccessResponse, nil
}

func (s *fakeServer) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *fakeServer) logIn(password string) {
	s.pool.Set([]Server{{URL{TURN: true, Host: "turn.test", Port: serverAt.Port()}, "ann", password}})
	time.Sleep(2 * checkGap)
}

// expectAllocation checks that the client uses the server's nth allocation.
func (s *fakeServer) expectAllocation(t *testing.T, nth uint16) {
	t.Helper()
	if mapped, relayed := s.pool.Clients()[0].Addresses(); mapped != mappedAt || relayed.Port() != nth || s.pool.RelayProblem() != "" {
		t.Errorf("mapped %v, relayed %v, want allocation %d: %s", mapped, relayed, nth, s.pool.RelayProblem())
	}
}

func withServer(t *testing.T, test func(*testing.T, *fakeServer)) {
	synctest.Test(t, func(t *testing.T) {
		s := &fakeServer{password: "right", nonce: "first"}
		s.pool = &Pool{Config: Config{Socket: s, Logger: zap.NewNop(), OnChange: func() {}, OnPacket: func(_ *Client, from netip.AddrPort, packet []byte) {
			s.locked(func() { s.echoes = append(s.echoes, fmt.Sprintf("%v %s", from, packet)) })
		}}}
		test(t, s)
		if s.pool.Close(); s.allocated {
			t.Error("closing left the allocation behind")
		}
	})
}

func TestPacketsPassOnceTheChannelIsBound(t *testing.T) {
	withServer(t, func(t *testing.T, s *fakeServer) {
		s.logIn("right")
		client := s.pool.Clients()[0]
		early := client.Send(peerAt, []byte("early"))
		synctest.Wait()
		if err := client.Send(peerAt, []byte("hi")); early == nil || err != nil || !slices.Equal(s.echoes, []string{"192.0.2.3:2000 hi"}) {
			t.Errorf("got %q; errors %v and %v", s.echoes, early, err)
		}
	})
}

func TestAnAllocationIsKeptOrReplaced(t *testing.T) {
	withServer(t, func(t *testing.T, s *fakeServer) {
		s.allocated = true // by an earlier run on this port
		s.logIn("right")
		s.expectAllocation(t, 1)

		s.locked(func() { s.password, s.nonce = "newer", "second" })
		s.logIn("newer")
		time.Sleep(allocationLife)
		s.expectAllocation(t, 1)

		s.locked(func() { s.allocated = false })
		time.Sleep(checkEvery)
		s.expectAllocation(t, 2)
	})
}

func TestAWrongPasswordIsExplainedUntilItIsMended(t *testing.T) {
	withServer(t, func(t *testing.T, s *fakeServer) {
		s.logIn("wrong")
		if problem := s.pool.RelayProblem(); !strings.HasPrefix(problem, "turn:turn.test:3478: it refused the user name or password") {
			t.Error(problem)
		}
		s.logIn("right")
		s.expectAllocation(t, 1)
	})
}

func TestTURNServersComeFirstAndServeForSTUN(t *testing.T) {
	a, b := Server{URL: URL{Host: "a"}}, Server{URL: URL{Host: "b"}}
	relay := Server{URL: URL{Host: "b", TURN: true}}
	if got := choose([]Server{a, b, relay, a}); !slices.Equal(got, []Server{relay, a}) {
		t.Errorf("chose %v", got)
	}
}
