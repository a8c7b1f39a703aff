package transport

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/pion/stun/v2"
)

// allocationLife is short, so that a server soon forgets a client that was killed.
const allocationLife = 3 * time.Minute

var (
	relayUDP    = stun.RawAttribute{Type: stun.AttrRequestedTransport, Value: []byte{17, 0, 0, 0}}
	relayOnIPv6 = stun.RawAttribute{Type: stun.AttrRequestedAddressFamily, Value: []byte{2, 0, 0, 0}}
)

func lifetime(d time.Duration) stun.RawAttribute {
	return stun.RawAttribute{Type: stun.AttrLifetime, Value: binary.BigEndian.AppendUint32(nil, uint32(d.Seconds()))}
}

// allocation is our address on a TURN server (RFC 8656). The server's lock guards it.
type allocation struct {
	address netip.AddrPort
	// ctx ends with the allocation.
	ctx         context.Context
	end         context.CancelFunc
	byPeer      map[netip.AddrPort]*channel
	byNumber    map[uint16]*channel
	lastChannel uint16
}

// refusal is a TURN server's error response.
type refusal struct{ code stun.ErrorCode }

func (r refusal) Error() string {
	switch r.code {
	case stun.CodeBadRequest, stun.CodeUnauthorized, stun.CodeWrongCredentials:
		return fmt.Sprintf("it refused the user name or password (TURN error %d)", r.code)
	case stun.CodeAllocQuotaReached, stun.CodeInsufficientCapacity:
		return fmt.Sprintf("it has no room for another allocation (TURN error %d)", r.code)
	}
	return fmt.Sprintf("it answered with TURN error %d", r.code)
}

func (s *server) keepAllocation(ctx context.Context) error {
	if s.currentAllocation() != nil {
		_, err := s.request(ctx, stun.MethodRefresh, lifetime(allocationLife))
		if err == nil || ctx.Err() != nil {
			return err
		}
		// Silence proves nothing, but some servers say nothing about an allocation that they lost.
		if !errors.Is(err, errNoAnswer) {
			s.setAllocation(nil)
		}
	}
	err := s.allocate(ctx)
	if !errors.Is(err, refusal{stun.CodeAllocMismatch}) {
		return err
	}
	if s.currentAllocation() != nil {
		return nil
	}
	// One is left over from an earlier run on this port, or from an answer that was lost.
	_, _ = s.request(ctx, stun.MethodRefresh, lifetime(0))
	return s.allocate(ctx)
}

func (s *server) allocate(ctx context.Context) error {
	response, err := s.request(ctx, stun.MethodAllocate, relayUDP, lifetime(allocationLife))
	if errors.Is(err, refusal{stun.CodeAddrFamilyNotSupported}) {
		response, err = s.request(ctx, stun.MethodAllocate, relayUDP, lifetime(allocationLife), relayOnIPv6)
	}
	if err != nil {
		return err
	}
	address, err := addressAttribute(response, stun.AttrXORRelayedAddress)
	if err != nil {
		return err
	}
	a := &allocation{address: address, byPeer: map[netip.AddrPort]*channel{}, byNumber: map[uint16]*channel{}}
	a.ctx, a.end = context.WithCancel(ctx)
	s.setAllocation(a)
	s.t.wakeLinks()
	return nil
}

// release frees the allocation without waiting to hear of it.
func (s *server) release() {
	if s.currentAllocation() == nil {
		return
	}
	if request, err := s.build(stun.MethodRefresh, lifetime(0)); err == nil {
		_ = s.send(request.Raw)
	}
}

func (s *server) currentAllocation() *allocation {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.allocation
}

func (s *server) setAllocation(a *allocation) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.allocation != nil {
		s.allocation.end()
	}
	s.allocation = a
}

// request runs one authenticated transaction, fetching a nonce if need be.
func (s *server) request(ctx context.Context, method stun.Method, attributes ...stun.Setter) (*stun.Message, error) {
	for try := 0; ; try++ {
		request, err := s.build(method, attributes...)
		if err != nil {
			return nil, err
		}
		response, err := s.exchange(ctx, request)
		if err != nil || response.Type.Class == stun.ClassSuccessResponse {
			return response, err
		}
		var code stun.ErrorCodeAttribute
		_ = code.GetFrom(response) // without one, the code is 0
		challenged := code.Code == stun.CodeUnauthorized || code.Code == stun.CodeStaleNonce
		if !challenged || try == 2 || !s.learnNonce(response) {
			return nil, refusal{code.Code}
		}
	}
}

func (s *server) learnNonce(challenge *stun.Message) bool {
	var realm stun.Realm
	var nonce stun.Nonce
	if challenge.Parse(&realm, &nonce) != nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.realm, s.nonce = realm, nonce
	return true
}

func (s *server) build(method stun.Method, attributes ...stun.Setter) (*stun.Message, error) {
	parts := append([]stun.Setter{stun.TransactionID, stun.NewType(method, stun.ClassRequest)}, attributes...)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.nonce != nil {
		parts = append(parts, stun.NewUsername(s.username), s.realm, s.nonce,
			stun.NewLongTermIntegrity(s.username, s.realm.String(), s.password))
	}
	return stun.Build(append(parts, stun.Fingerprint)...)
}
