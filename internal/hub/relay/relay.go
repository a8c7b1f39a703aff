// Package relay is the STUN and TURN server that the hub embeds. pion/turn
// speaks the protocol; this package decides who may use it, for what, and how much.
package relay

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pion/logging"
	pionnet "github.com/pion/transport/v3"
	"github.com/pion/turn/v3"
	"go.uber.org/zap"

	"github.com/wsxd/wsxd/internal/udp"
)

const (
	realm = "wsxd"
	// DefaultMaxAllocations is the usual Config.MaxAllocations.
	DefaultMaxAllocations = 16384
	// DefaultBytesPerSecond is the usual Config.BytesPerSecond.
	DefaultBytesPerSecond = 1 << 20
)

// Config describes a relay.
type Config struct {
	// Listen is the UDP and TCP address, "host:port". An empty or unspecified host means
	// every address that the machine has now, IPv4 and IPv6. Port 0 picks one.
	Listen string
	// SharedPort, if set, is the TCP port that grants name. The caller must pass its listener to Share.
	SharedPort uint16
	// TLS, if set, is spoken on the TCP port too. It must have GetCertificate.
	TLS *tls.Config
	// Host is the name or address that grants give for the relay. It may be empty.
	Host string
	// PublicIPs are where players reach this machine when a NAT maps all its ports. Empty: its own addresses.
	PublicIPs []netip.Addr
	// MinPort and MaxPort bound the ports of allocations. Zero: any port.
	MinPort, MaxPort uint16
	// AllowPrivate lets clients relay to private and loopback addresses. Two
	// clients of this relay reach each other without it.
	AllowPrivate bool
	// MaxAllocations bounds the sockets. A daemon holds one. Zero: DefaultMaxAllocations.
	MaxAllocations int
	// MaxAllocationsPerUser must cover all the daemons that share a user. Zero: 512.
	MaxAllocationsPerUser int
	// BytesPerSecond limits each user, in each direction. Zero: DefaultBytesPerSecond.
	BytesPerSecond int
	// CredentialLife is how long a Grant opens new allocations. Zero: an hour.
	CredentialLife time.Duration
	// Witness and Logger may be nil.
	Witness Witness
	Logger  *zap.Logger
	// Net is the network to use; nil means the machine's.
	Net pionnet.Net
}

// Server is a running relay. Its methods are safe for concurrent use.
type Server struct {
	config Config
	secret [32]byte
	addressPlan
	port     uint16
	turn     *turn.Server
	siblings atomic.Pointer[[]Sibling] // never nil
	// streamPort is the TCP port that grants name, or 0. ctx ends all streams.
	streamPort uint16
	ctx        context.Context
	end        context.CancelFunc
	accepting  sync.WaitGroup

	bytesRelayed atomic.Uint64
	refused      struct{ malformed, requestRate, credentials, allocations, connections, target, bandwidth atomic.Uint64 }
	closeOnce    sync.Once

	mu       sync.RWMutex
	byPort   map[uint16]*allocation
	byClient map[client]*allocation
	users    map[string]*user
	// entering counts each host's streams that have had no allocation yet.
	entering      map[netip.Addr]int
	enteringTotal int
	// revoked and barred say until when a user, and the hosts that it used, are refused.
	revoked map[string]time.Time
	barred  map[netip.Addr]time.Time
}

// Start opens the relay's sockets.
func Start(config Config) (*Server, error) {
	if (config.MinPort == 0) != (config.MaxPort == 0) || config.MinPort > config.MaxPort {
		return nil, fmt.Errorf("relay: %d-%d is not a range of ports", config.MinPort, config.MaxPort)
	}
	if min(config.MaxAllocations, config.MaxAllocationsPerUser, config.BytesPerSecond) < 0 || config.CredentialLife < 0 {
		return nil, errors.New("relay: a limit is negative")
	}
	if config.Host = strings.ToLower(strings.TrimSpace(config.Host)); config.Host != "" && !udp.ValidHost(config.Host) {
		return nil, fmt.Errorf("relay: %q is not a host's name or address; give it without a scheme or a port", config.Host)
	}
	config.MaxAllocations = cmp.Or(config.MaxAllocations, DefaultMaxAllocations)
	config.MaxAllocationsPerUser = cmp.Or(config.MaxAllocationsPerUser, 512)
	config.BytesPerSecond = cmp.Or(config.BytesPerSecond, DefaultBytesPerSecond)
	config.CredentialLife = cmp.Or(config.CredentialLife, time.Hour)
	config.Logger = cmp.Or(config.Logger, zap.NewNop())
	if config.Witness == nil {
		config.Witness = noWitness{}
	}
	s := &Server{
		config: config, byPort: map[uint16]*allocation{}, byClient: map[client]*allocation{}, users: map[string]*user{},
		entering: map[netip.Addr]int{}, revoked: map[string]time.Time{}, barred: map[netip.Addr]time.Time{},
	}
	s.ctx, s.end = context.WithCancel(context.Background())
	rand.Read(s.secret[:])
	s.SetSiblings(nil)
	if err := s.start(); err != nil {
		return nil, fmt.Errorf("relay on %s: %w", config.Listen, err)
	}
	return s, nil
}

func (s *Server) start() error {
	open, err := s.listen()
	if err != nil {
		return err
	}
	s.port, s.streamPort = open.port, s.config.SharedPort
	if s.addressPlan, err = planAddresses(open.ips, s.config); err == nil {
		s.turn, err = s.newTURN(open.udp...)
	}
	if err != nil {
		open.close()
		return err
	}
	for _, lack := range open.lacks {
		s.config.Logger.Warn("the relay goes without a socket", zap.Error(lack))
	}
	for ip, listener := range open.tcp {
		if ip == s.inside {
			s.streamPort = cmp.Or(s.streamPort, s.port)
		}
		s.accepting.Go(func() { s.acceptStreams(listener) })
	}
	return nil
}

func (s *Server) newTURN(listeners ...*listener) (*turn.Server, error) {
	var doors []turn.PacketConnConfig
	for _, l := range listeners {
		doors = append(doors, turn.PacketConnConfig{PacketConn: l, RelayAddressGenerator: l, PermissionHandler: l.permit})
	}
	return turn.NewServer(turn.ServerConfig{
		PacketConnConfigs: doors,
		Realm:             realm,
		AuthHandler:       s.authenticate,
		// It logs an error for each bad packet that anyone sends; Stats counts what matters.
		LoggerFactory: &logging.DefaultLoggerFactory{DefaultLogLevel: logging.LogLevelDisabled},
	})
}

// Port is the port that clients use.
func (s *Server) Port() int { return int(s.port) }

// Loopback reports whether only this machine can use the relay.
func (s *Server) Loopback() bool { return s.inside.IsLoopback() }

// Close frees the port; the allocations end a moment later.
func (s *Server) Close() (err error) {
	s.end()
	s.accepting.Wait()
	s.closeOnce.Do(func() { err = s.turn.Close() })
	return err
}

// Stats is a snapshot of the relay.
type Stats struct {
	Allocations int
	// BytesRelayed is what clients sent through it.
	BytesRelayed uint64
	// Refused counts packets and requests by reason. Every reason is present.
	Refused map[string]uint64
}

// Stats returns a snapshot that the caller owns.
func (s *Server) Stats() Stats {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return Stats{Allocations: len(s.byPort), BytesRelayed: s.bytesRelayed.Load(), Refused: map[string]uint64{
		"malformed":        s.refused.malformed.Load(),
		"request_rate":     s.refused.requestRate.Load(),
		"credentials":      s.refused.credentials.Load(),
		"allocation_limit": s.refused.allocations.Load(),
		"connection_limit": s.refused.connections.Load(),
		"forbidden_target": s.refused.target.Load(),
		"bandwidth":        s.refused.bandwidth.Load(),
	}}
}
