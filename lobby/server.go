package lobby

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/coder/websocket"
	"golang.org/x/time/rate"

	"github.com/wsxd/wsxd/internal/lobbylink"
)

const (
	// maxEntering bounds the connections of one origin that have proved nothing yet.
	maxEntering = 64
	// A member's allowance. The burst covers signalling with a full lobby at once.
	messagesPerSecond = 100
	messageBurst      = 2000
	// bytesPerMessage is what counts as one message; a longer one counts as several.
	bytesPerMessage = 1024
)

// ErrUnavailable in an error of ServerConfig.Authorize means that the answer is
// not known just now. A newcomer is told to try again, and a member keeps its seat.
var ErrUnavailable = errors.New("the server cannot check tokens just now")

var errShuttingDown = errors.New("the server is shutting down")

// ServerConfig configures a Server. Its zero value admits everyone.
type ServerConfig struct {
	// Authorize names the account behind a request, or refuses it with an
	// error whose text the client is shown. It is asked again at each Refresh.
	Authorize func(*http.Request) (account string, err error)
	// ICEServers is asked when a member enters and at each Refresh.
	ICEServers func(r *http.Request, account string) []ICEServer
	// Refresh must be shorter than the life of TURN credentials. Zero means 5 minutes.
	Refresh time.Duration
	// MaxLobbies and MaxConnections bound memory. Zero means 4,096 and 8,192.
	MaxLobbies, MaxConnections int
	// MaxPerAccount bounds one account's connections. Zero means no bound of its own.
	MaxPerAccount int
	// Cluster is for wsxd's own hub, which runs as several servers. Leave it nil.
	Cluster lobbylink.Cluster
}

// Server holds many lobbies and none of their secrets. Mount it at Path.
type Server struct {
	cfg ServerConfig
	// only is set when a daemon serves its one lobby.
	only     *hostedLobby
	handlers sync.WaitGroup

	mu       sync.Mutex
	closed   bool
	visitors map[*visitor]struct{}
	entering map[origin]int
	accounts map[string]int
	rooms    rooms
	// rehomed is closed and replaced by each Rehome.
	rehomed chan struct{}
}

type hostedLobby struct {
	name  string
	owner uint64
	keys  func() lobbyKeys
}

// visitor is one connection. It is a member once it has a room here, or a link to its room.
type visitor struct {
	occupant
	account string
	origin  origin
	out     outbox
	proven  bool
	lobby   string
	link    *link
}

// NewServer returns a server without lobbies. A lobby lasts while it has members.
func NewServer(cfg ServerConfig) *Server {
	cfg.Refresh = cmp.Or(cfg.Refresh, 5*time.Minute)
	cfg.MaxLobbies = cmp.Or(cfg.MaxLobbies, 4096)
	cfg.MaxConnections = cmp.Or(cfg.MaxConnections, 8192)
	if cfg.Cluster == nil {
		cfg.Cluster = alone{}
	}
	s := &Server{
		cfg:      cfg,
		rehomed:  make(chan struct{}),
		visitors: map[*visitor]struct{}{},
		entering: map[origin]int{},
		accounts: map[string]int{},
		rooms:    rooms{byName: map[string][]*room{}, limit: cfg.MaxLobbies},
	}
	cfg.Cluster.Attach(clustered{s})
	return s
}

// ServeHTTP admits one member, whose connection then lasts until it leaves or Close.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// Every browser sends Origin with a WebSocket. Comparing it with Host
	// would admit a page that has rebound its own name to our address.
	if len(r.Header.Values("Origin")) > 0 {
		http.Error(w, "web pages may not join a lobby", http.StatusForbidden)
		return
	}
	account, err := s.authorize(r)
	if errors.Is(err, ErrUnavailable) {
		askToRetry(w, err)
		return
	} else if err != nil {
		w.Header().Set("WWW-Authenticate", "Bearer")
		http.Error(w, err.Error(), http.StatusUnauthorized)
		return
	}
	ctx, hangUp := context.WithCancel(context.WithoutCancel(r.Context()))
	v := &visitor{account: account, origin: originOf(r, account), out: outbox{ctx: ctx, hangUp: hangUp}}
	v.send, v.hangUp = v.out.send, hangUp
	if err := s.arrive(v); err != nil {
		hangUp()
		askToRetry(w, err)
		return
	}
	if v.out.conn, err = websocket.Accept(w, r, nil); err != nil {
		s.depart(v)
		return
	}
	v.out.conn.SetReadLimit(maxMessage)
	if err := s.admit(v, r); err != nil {
		v.refuse(err)
		v.out.flush()
		s.depart(v)
		return
	}
	// A new goroutine leaves behind the request's buffers and the stack that checking signatures grew.
	go s.serve(v, r.WithContext(ctx))
}

func askToRetry(w http.ResponseWriter, reason error) {
	w.Header().Set("Retry-After", "5")
	http.Error(w, reason.Error(), http.StatusServiceUnavailable)
}

func (v *occupant) refuse(reason error) {
	refusal := message{Type: typeRefused, Text: reason.Error()}
	if errors.Is(reason, ErrWrongSecret) {
		refusal.Code = codeWrongSecret
	}
	v.send(encode(refusal))
}

func (s *Server) authorize(r *http.Request) (string, error) {
	if s.cfg.Authorize == nil {
		return "", nil
	}
	return s.cfg.Authorize(r)
}

// origin includes the account, because behind a proxy all visitors may have one address.
type origin struct {
	account string
	network netip.Prefix
}

// originOf takes an IPv6 /64 as one address, since one machine owns all of it.
func originOf(r *http.Request, account string) origin {
	remote, _ := netip.ParseAddrPort(r.RemoteAddr)
	address := remote.Addr().Unmap()
	network, _ := address.Prefix(min(address.BitLen(), 64))
	return origin{account, network}
}

func (s *Server) arrive(v *visitor) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed:
		return errShuttingDown
	case len(s.visitors) >= s.cfg.MaxConnections:
		return fmt.Errorf("the server is at its limit of %d connections", s.cfg.MaxConnections)
	case s.cfg.MaxPerAccount > 0 && s.accounts[v.account]+s.cfg.Cluster.ConnectionsElsewhere(v.account) >= s.cfg.MaxPerAccount:
		return fmt.Errorf("this token is at its limit of %d connections", s.cfg.MaxPerAccount)
	case s.entering[v.origin] >= maxEntering:
		return fmt.Errorf("this address is at its limit of %d connections entering at once", maxEntering)
	}
	s.visitors[v] = struct{}{}
	s.entering[v.origin]++
	s.accounts[v.account]++
	s.cfg.Cluster.CountConnections(v.account, 1)
	s.handlers.Add(1)
	return nil
}

func (s *Server) depart(v *visitor) {
	defer s.handlers.Done()
	v.out.hangUp()
	v.out.flush()
	if v.out.conn != nil {
		_ = v.out.conn.CloseNow() // it may be closed already
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.visitors, v)
	countDown(s.accounts, v.account)
	s.cfg.Cluster.CountConnections(v.account, -1)
	switch {
	case !v.proven:
		countDown(s.entering, v.origin)
	case v.link != nil:
		v.link.leave(v)
	case v.room != nil:
		s.rooms.remove(&v.occupant)
	}
}

func countDown[K comparable](counts map[K]int, key K) {
	if counts[key]--; counts[key] == 0 {
		delete(counts, key)
	}
}

// admit challenges a visitor and seats it.
func (s *Server) admit(v *visitor, r *http.Request) error {
	challenge := randomBytes(32)
	v.out.send(encode(message{Type: typeGreeting, Protocol: protocolVersion, Hub: s.only == nil, Challenge: challenge}))
	entry, err := receive(v.out.ctx, v.out.conn, entryTimeout)
	if err != nil {
		return err
	}
	if err := s.checkEntry(entry, challenge); err != nil {
		return err
	}
	s.mu.Lock()
	v.seat, v.id, v.lobby, v.proven = *entry.Seat, memberID(entry.Seat.Key), entry.Lobby, true
	countDown(s.entering, v.origin)
	s.mu.Unlock()
	s.offerICE(v, r)
	return s.seatAtHome(v, entry.Door)
}

func (s *Server) checkEntry(entry message, challenge []byte) error {
	switch {
	case entry.Type != typeEnter:
		return errMalformed
	case entry.Protocol != protocolVersion:
		return fmt.Errorf("this server speaks lobby protocol %d, not %d; use one version of wsxd on both", protocolVersion, entry.Protocol)
	case !entry.proven(challenge):
		return errors.New("the proof of membership is not valid")
	case s.only == nil:
		return checkLobbyName(entry.Lobby)
	case entry.Lobby != s.only.name:
		return errors.New("the host serves a lobby of another name; give the same --lobby, or use its invite")
	case !bytes.Equal(entry.Door, s.only.keys().doorPublic()):
		return ErrWrongSecret
	}
	return nil
}

func (s *Server) offerICE(v *visitor, r *http.Request) {
	if s.cfg.ICEServers != nil {
		v.out.send(encode(message{Type: typeICE, Servers: s.cfg.ICEServers(r, v.account)}))
	}
}

// serve relays a member's messages. One that exceeds its allowance is read
// more slowly, which loses nothing and costs the others nothing.
func (s *Server) serve(v *visitor, r *http.Request) {
	defer s.depart(v)
	allowance := rate.NewLimiter(messagesPerSecond, messageBurst)
	refreshed := time.Now()
	for {
		m, err := receive(v.out.ctx, v.out.conn, clientSilence)
		if err != nil || allowance.WaitN(v.out.ctx, 1+m.size/bytesPerMessage) != nil {
			return
		}
		switch m.Type {
		case typePing:
			v.out.send(encode(message{Type: typePing, Code: cutText(m.Code, 16)}))
		case typeRelay:
			s.relay(v, m)
		}
		// Members ping, so this comes round without a timer of its own.
		if time.Since(refreshed) >= s.cfg.Refresh {
			if _, err := s.authorize(r); err != nil && !errors.Is(err, ErrUnavailable) {
				return
			}
			s.offerICE(v, r)
			refreshed = time.Now()
		}
	}
}

func (s *Server) relay(from *visitor, m message) {
	// The receiver would hang up on a message that grew past its limit on the way.
	if len(m.Sealed) > maxSealed {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if from.link != nil {
		from.link.carry(&from.occupant, linkMessage{Type: linkRelay, Peer: m.Peer, Sealed: m.Sealed})
	} else {
		from.room.relay(&from.occupant, m.Peer, m.Sealed)
	}
}

// Disconnect ends an account's connections, as after revoking its token.
func (s *Server) Disconnect(account string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for v := range s.visitors {
		if v.account == account {
			v.out.hangUp()
		}
	}
}

// Counts returns the number of lobbies and of members in them.
func (s *Server) Counts() (lobbies, members int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.rooms.count, s.rooms.members
}

// Close ends all connections, waits for their handlers, and refuses new ones.
func (s *Server) Close() {
	s.mu.Lock()
	s.closed = true
	for v := range s.visitors {
		v.out.hangUp()
	}
	s.mu.Unlock()
	s.handlers.Wait()
}

// flush waits until what is queued for members has been sent.
func (s *Server) flush() {
	s.mu.Lock()
	visitors := slices.Collect(maps.Keys(s.visitors))
	s.mu.Unlock()
	for _, v := range visitors {
		v.out.flush()
	}
}
