package turn

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pion/stun/v2"
)

var rightKey = stun.NewLongTermIntegrity("ann", "test", "right")

func TestAServerWithoutSTUNStillRelays(t *testing.T) {
	for _, refuses := range []bool{false, true} {
		withServer(t, func(t *testing.T, s *fakeServer) {
			s.meddle = func(_ netip.AddrPort, request, answer *stun.Message) []*stun.Message {
				switch {
				case request.Type != stun.BindingRequest:
					return []*stun.Message{answer}
				case refuses:
					return []*stun.Message{reply(request, stun.ClassErrorResponse, stun.CodeUnauthorized)}
				}
				return nil
			}
			s.logIn("right")
			s.expectAllocation(t, 1)
			time.Sleep(2 * allocationLife)
			s.expectAllocation(t, 1)
		})
	}
}

func alternate(to netip.AddrPort) stun.Setter {
	return &stun.AlternateServer{IP: to.Addr().AsSlice(), Port: int(to.Port())}
}

func TestForgedAnswersAreIgnored(t *testing.T) {
	forged := relayedAddress{IP: net.IP{192, 0, 2, 66}, Port: 666}
	for name, c := range map[string]struct {
		class      stun.MessageClass
		attributes []stun.Setter
	}{
		"unsigned":          {stun.ClassSuccessResponse, []stun.Setter{forged}},
		"another key":       {stun.ClassSuccessResponse, []stun.Setter{forged, stun.NewShortTermIntegrity("guess")}},
		"short signature":   {stun.ClassSuccessResponse, []stun.Setter{forged, stun.RawAttribute{Type: stun.AttrMessageIntegrity}}},
		"unsigned redirect": {stun.ClassErrorResponse, []stun.Setter{stun.CodeTryAlternate, alternate(peerAt)}},
	} {
		for _, alone := range []bool{false, true} {
			withServer(t, func(t *testing.T, s *fakeServer) {
				s.meddle = func(_ netip.AddrPort, request, answer *stun.Message) []*stun.Message {
					if !request.Contains(stun.AttrMessageIntegrity) {
						return []*stun.Message{answer}
					}
					if alone {
						s.locked(func() { s.allocated = false })
						return []*stun.Message{reply(request, c.class, c.attributes...)}
					}
					return []*stun.Message{reply(request, c.class, c.attributes...), answer}
				}
				s.logIn("right")
				time.Sleep(requestTries * requestEvery)
				if problem := s.pool.RelayProblem(); !alone {
					s.expectAllocation(t, 1)
				} else if !strings.Contains(problem, "integrity check") {
					t.Errorf("%s: %q", name, problem)
				}
			})
		}
	}
}

func TestWhatFollowsTheSignatureIsNotRead(t *testing.T) {
	answer := stun.MustBuild(stun.TransactionID, stun.NewType(stun.MethodAllocate, stun.ClassSuccessResponse), rightKey, relayedAddress{IP: net.IP{192, 0, 2, 66}})
	if !authenticate(answer, rightKey) || answer.Contains(stun.AttrXORRelayedAddress) {
		t.Error(answer.Attributes)
	}
}

func TestRedirects(t *testing.T) {
	for _, c := range []struct{ to, problem string }{
		{"192.0.2.9:3478", ""},
		{serverAt.String(), "after 3 redirects"},
		{"127.0.0.1:3478", "another kind of network"},
		{"192.168.1.1:3478", "another kind of network"},
		{"224.0.0.1:3478", "TURN error 300"},
	} {
		for _, signed := range []bool{false, true} {
			withServer(t, func(t *testing.T, s *fakeServer) {
				next := netip.MustParseAddrPort(c.to)
				s.meddle = func(to netip.AddrPort, request, answer *stun.Message) []*stun.Message {
					if to == serverAt && request.Type.Method == stun.MethodAllocate && request.Contains(stun.AttrMessageIntegrity) == signed {
						s.locked(func() { s.allocated, s.allocations = false, 0 })
						answer = reply(request, stun.ClassErrorResponse, stun.CodeTryAlternate, alternate(next), rightKey)
					}
					return []*stun.Message{answer}
				}
				s.logIn("right")
				time.Sleep(time.Minute)
				problem := s.pool.RelayProblem()
				s.locked(func() {
					followed := slices.ContainsFunc(s.asked, func(to netip.AddrPort) bool { return to != serverAt })
					if !strings.Contains(problem, c.problem) || followed != (c.problem == "") || followed != (problem == "") || len(s.asked) > 120 {
						t.Errorf("to %s: %q after %d requests; followed: %v", c.to, problem, len(s.asked), followed)
					}
				})
			})
		}
	}
}

// onLoopback is the socket of a daemon whose lobby is on loopback. It sends nothing.
type onLoopback struct{ *fakeServer }

func (onLoopback) Resolve(context.Context, string) ([]netip.Addr, error) {
	return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
}

func TestNoRedirectLeadsOffLoopback(t *testing.T) {
	withServer(t, func(t *testing.T, s *fakeServer) {
		s.pool.Socket = onLoopback{s}
		s.meddle = func(_ netip.AddrPort, request, _ *stun.Message) []*stun.Message {
			return []*stun.Message{reply(request, stun.ClassErrorResponse, stun.CodeTryAlternate, alternate(serverAt))}
		}
		s.logIn("right")
		problem := s.pool.RelayProblem()
		s.locked(func() {
			if slices.Contains(s.asked, serverAt) || !strings.Contains(problem, "another kind of network") {
				t.Errorf("asked %v: %s", s.asked, problem)
			}
		})
	})
}

// unresolvedStreams lets a stream's client show that it has started, without a connection.
type unresolvedStreams struct{ *fakeServer }

func (u unresolvedStreams) Resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	if host == "stream.test" {
		return nil, &net.DNSError{Err: "tried", Name: host}
	}
	return u.fakeServer.Resolve(ctx, host)
}

func TestAStreamIsUsedOnlyOnceUDPFails(t *testing.T) {
	withServer(t, func(t *testing.T, s *fakeServer) {
		s.pool.Socket = unresolvedStreams{s}
		blockAt := time.Now().Add(time.Minute)
		s.meddle = func(_ netip.AddrPort, _, answer *stun.Message) []*stun.Message {
			if time.Now().After(blockAt) {
				return nil
			}
			return []*stun.Message{answer}
		}
		s.pool.Set([]Server{{URL{TURN: true, Host: "turn.test"}, "ann", "right"}, {URL{TURN: true, TCP: true, Host: "stream.test"}, "ann", "right"}})
		for _, want := range []bool{false, true} {
			time.Sleep(45 * time.Second)
			if problem := s.pool.Clients()[1].lastProblem(); strings.Contains(problem, "tried") != want {
				t.Errorf("UDP blocked: %v, but %s", want, problem)
			}
		}
	})
}

func FuzzAnswer(f *testing.F) {
	f.Add(stun.MustBuild(stun.BindingError, stun.CodeTryAlternate, alternate(serverAt), rightKey, stun.Fingerprint).Raw)
	f.Fuzz(func(t *testing.T, packet []byte) {
		message := &stun.Message{Raw: packet}
		if message.Decode() != nil {
			return
		}
		_, _ = addressAttribute(message, stun.AttrAlternateServer)
		if authenticate(message, stun.NewShortTermIntegrity("unknown")) && message.Type.Class != stun.ClassErrorResponse {
			t.Error("a success passed without the key")
		}
	})
}
