package transport

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/pion/stun/v2"
	"go.uber.org/zap"
)

const (
	// serverCheckEvery also keeps a NAT's mapping open.
	serverCheckEvery = 15 * time.Second
	// serverCheckGap is the least time between two checks.
	serverCheckGap = time.Second
	// A request is repeated without back-off, to get through 50% loss each way 99 times in 100.
	requestEvery = 250 * time.Millisecond
	requestTries = 16
	// maxWarnings is for one spell of trouble, whose wording may change each time.
	maxWarnings = 3
)

var errNoAnswer = errors.New("no answer")

// server is our client of one STUN or TURN server, shared by all peers.
// pion/turn's client cannot serve: it blocks its caller while it asks for a
// permission, speaks IPv4 only, and does not recover a lost allocation.
type server struct {
	t       *Transport
	target  serverTarget
	stop    context.CancelFunc
	wake    chan struct{}
	helpers sync.WaitGroup

	// These belong to run.
	attempts int
	warnings int
	heardAt  time.Time

	mu                 sync.Mutex
	username, password string
	realm              stun.Realm
	nonce              stun.Nonce
	address            netip.AddrPort // invalid until resolved
	stream             *serverStream  // for TCP and TLS
	pending            map[[stun.TransactionIDSize]byte]chan *stun.Message
	mapped             netip.AddrPort
	allocation         *allocation
	problem            string
}

func newServer(t *Transport, choice serverChoice, stop context.CancelFunc) *server {
	return &server{
		t:        t,
		target:   choice.target,
		stop:     stop,
		wake:     make(chan struct{}, 1),
		username: choice.Username,
		password: choice.Password,
		pending:  map[[stun.TransactionIDSize]byte]chan *stun.Message{},
		problem:  "no answer yet",
	}
}

func (s *server) run(ctx context.Context) {
	retry := serverCheckGap
	for ctx.Err() == nil {
		pause := serverCheckEvery
		if err := s.check(ctx); err != nil && ctx.Err() == nil {
			s.setProblem(err.Error())
			pause, retry = retry, min(2*retry, serverCheckEvery)
		} else {
			s.setProblem("")
			retry = serverCheckGap
		}
		sleep(ctx, serverCheckGap, nil)
		sleep(ctx, pause-serverCheckGap, s.wake)
	}
	s.release()
	s.disconnect()
	s.helpers.Wait()
}

func sleep(ctx context.Context, duration time.Duration, wake <-chan struct{}) {
	timer := time.NewTimer(duration)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-wake:
	case <-ctx.Done():
	}
}

// check learns our public address, and gets or keeps an allocation.
func (s *server) check(ctx context.Context) error {
	if err := s.connect(ctx); err != nil {
		return err
	}
	if !s.target.tcp {
		if err := s.askAddress(ctx); err != nil {
			// An allocation is worth waiting for; otherwise try the name's next address.
			if s.currentAllocation() == nil || time.Since(s.heardAt) > downAfter {
				s.disconnect()
			}
			return err
		}
	}
	if !s.target.turn {
		return nil
	}
	err := s.keepAllocation(ctx)
	if s.target.tcp && errors.Is(err, errNoAnswer) {
		s.disconnect()
	}
	return err
}

func (s *server) connect(ctx context.Context) error {
	s.mu.Lock()
	connected := s.address.IsValid() && (s.stream == nil || !s.stream.broken())
	s.mu.Unlock()
	if connected {
		return nil
	}
	s.disconnect()
	ips, err := s.resolve(ctx)
	if err != nil {
		return err
	}
	address := netip.AddrPortFrom(ips[s.attempts%len(ips)], s.target.port)
	s.attempts++
	var stream *serverStream
	if s.target.tcp {
		if stream, err = dialStream(ctx, s, address); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.address, s.stream = address, stream
	return nil
}

// resolve returns the addresses that we may contact, IPv4 first: that is where a NAT needs STUN.
func (s *server) resolve(ctx context.Context) ([]netip.Addr, error) {
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", s.target.host)
	if err != nil {
		return nil, err
	}
	for i := range ips {
		ips[i] = ips[i].Unmap()
	}
	ips = slices.DeleteFunc(ips, func(ip netip.Addr) bool { return !s.t.socket.reaches(ip) })
	if len(ips) == 0 {
		return nil, errBeyondLoopback
	}
	slices.SortFunc(ips, netip.Addr.Compare)
	return ips, nil
}

func (s *server) disconnect() {
	s.setAllocation(nil)
	s.mu.Lock()
	stream := s.stream
	s.address, s.mapped, s.stream, s.nonce = netip.AddrPort{}, netip.AddrPort{}, nil, nil
	s.mu.Unlock()
	if stream != nil {
		stream.close()
	}
}

func (s *server) askAddress(ctx context.Context) error {
	response, err := s.exchange(ctx, stun.MustBuild(stun.TransactionID, stun.BindingRequest, stun.Fingerprint))
	if err != nil {
		return err
	}
	s.heardAt = time.Now()
	// A TURN server may refuse plain STUN, and still relay.
	mapped, err := addressAttribute(response, stun.AttrXORMappedAddress)
	if err != nil && !s.target.turn {
		return err
	}
	s.mu.Lock()
	moved := mapped != s.mapped
	s.mapped = mapped
	s.mu.Unlock()
	if moved {
		// An allocation belongs to the address that asked for it.
		s.setAllocation(nil)
		s.t.wakeLinks()
	}
	return nil
}

// exchange sends request until it is answered.
func (s *server) exchange(ctx context.Context, request *stun.Message) (*stun.Message, error) {
	answer := make(chan *stun.Message, 1)
	s.mu.Lock()
	s.pending[request.TransactionID] = answer
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.pending, request.TransactionID)
	}()
	ticker := time.NewTicker(requestEvery)
	defer ticker.Stop()
	for try := range requestTries {
		if try == 0 || !s.target.tcp {
			if err := s.send(request.Raw); err != nil {
				return nil, fmt.Errorf("%w: %w", errNoAnswer, err)
			}
		}
		select {
		case response := <-answer:
			return response, nil
		case <-ticker.C:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return nil, errNoAnswer
}

func (s *server) send(packet []byte) error {
	s.mu.Lock()
	address, stream := s.address, s.stream
	s.mu.Unlock()
	switch {
	case stream != nil:
		return stream.send(packet)
	case address.IsValid():
		return s.t.socket.send(address, packet)
	}
	return net.ErrClosed
}

func (s *server) isAt(address netip.AddrPort) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.target.tcp && s.address == address
}

// receive does not keep packet.
func (s *server) receive(packet []byte) {
	if isChannelData(packet) {
		s.receiveChannelData(packet)
		return
	}
	message := &stun.Message{Raw: bytes.Clone(packet)}
	if message.Decode() != nil || message.Type.Class == stun.ClassRequest {
		return
	}
	if message.Type == stun.NewType(stun.MethodData, stun.ClassIndication) {
		s.receiveIndication(message)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case s.pending[message.TransactionID] <- message:
	default:
	}
}

// addresses returns our candidates from this server; either may be invalid.
func (s *server) addresses() (mapped, relayed netip.AddrPort) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.allocation != nil {
		relayed = s.allocation.address
	}
	return s.mapped, relayed
}

func (s *server) setCredentials(username, password string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if username != s.username || password != s.password {
		s.username, s.password = username, password
		notify(s.wake)
	}
}

func (s *server) setProblem(problem string) {
	s.mu.Lock()
	changed := problem != s.problem
	s.problem = problem
	s.mu.Unlock()
	if problem == "" {
		s.warnings = 0
	} else if changed && s.warnings < maxWarnings {
		s.warnings++
		s.t.config.Logger.Warn("cannot use an ICE server", zap.Stringer("server", s.target), zap.String("reason", problem))
	}
}

func (s *server) lastProblem() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return cmp.Or(s.problem, "no allocation yet")
}

// addressAttribute returns the first usable address of that kind: coturn puts
// an empty IPv4 one before an IPv6 allocation's.
func addressAttribute(message *stun.Message, kind stun.AttrType) (netip.AddrPort, error) {
	for _, raw := range message.Attributes {
		// pion/stun reads past the end of a value that is too short.
		if raw.Type != kind || len(raw.Value) != 4+net.IPv4len && len(raw.Value) != 4+net.IPv6len {
			continue
		}
		var decoded stun.XORMappedAddress
		err := decoded.GetFromAs(&stun.Message{TransactionID: message.TransactionID, Attributes: stun.Attributes{raw}}, kind)
		if address := addrPortOf(&net.UDPAddr{IP: decoded.IP, Port: decoded.Port}); err == nil && usableAddress(address.Addr()) {
			return address, nil
		}
	}
	return netip.AddrPort{}, fmt.Errorf("its answer has no usable %s", kind)
}
