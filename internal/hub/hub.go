// Package hub is the server for a playtest: lobbies, STUN and TURN, and testers' bundles.
package hub

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/net/netutil"

	"github.com/wsxd/wsxd/internal/hub/cluster"
	"github.com/wsxd/wsxd/internal/hub/index"
	"github.com/wsxd/wsxd/internal/hub/relay"
	"github.com/wsxd/wsxd/internal/hub/store"
	"github.com/wsxd/wsxd/internal/udp"
	"github.com/wsxd/wsxd/lobby"
)

const (
	// RelayOff is the Config.Relay.Listen that serves neither STUN nor TURN.
	RelayOff = "off"
	// webConnections are open to uploads and pages beyond those of lobby members.
	webConnections = 2048
	// relayedPerSeat is bytes a second. A player takes 1.5 KB and headers for each peer, and may have 31.
	relayedPerSeat = 64 << 10
	shutdownGrace  = 5 * time.Second
	// sharedGrace is longer, since other hubs serve meanwhile.
	sharedGrace = 20 * time.Second
	// startPatience lets a small store be whole before the hub serves.
	startPatience = 2 * time.Second
)

// Config describes a hub.
type Config struct {
	Listen string
	// AdminToken, if empty, is the shared database's, or else made up and kept in the store's folder.
	AdminToken string
	Store      store.Config
	Retention  store.Retention
	Limits     Limits
	// TLSCert and TLSKey are PEM files, read again when they change.
	TLSCert, TLSKey string
	// BehindProxy trusts the last entry of X-Forwarded-For.
	BehindProxy bool
	// MetricsListen, if set, serves /metrics there without a token.
	MetricsListen string
	// Webhook is told of new and reopened bugs. It is a secret.
	Webhook string
	// PublicURL is the hub's address in the webhook's links and the pages' files for testers.
	PublicURL string
	// ClusterAddress is the HOST:PORT at which other hubs reach this one, if not that of Listen.
	ClusterAddress string
	// DrainNotice is how long Close serves on, though not ready, if there are other hubs.
	// DrainTime is what running requests get after that; zero means the default.
	DrainNotice, DrainTime time.Duration
	// Relay.Listen is by default the address and port number of Listen.
	Relay relay.Config
	Log   *zap.Logger
}

// Limits bound what testers can ask of a hub. Zero turns a tester's limit off,
// and leaves the others at the lobby server's defaults.
type Limits struct {
	// TesterRate is uploads a second; a tester may save up twenty seconds' worth.
	TesterRate float64
	// TesterQuota is bytes stored in 24 hours.
	TesterQuota int64
	// TesterSeats is places in lobbies held at once.
	TesterSeats      int
	Lobbies, Members int
}

// seats is how many daemons one token is meant for. A tester's limits that have no flag grow with it.
func (l Limits) seats() int { return cmp.Or(l.TesterSeats, l.Members) }

// relayedBytes is what one tester may relay in a second, each way.
func (l Limits) relayedBytes() int {
	const mostSeats = math.MaxInt32 / relayedPerSeat // An int may have 32 bits.
	return max(relay.DefaultBytesPerSecond, relayedPerSeat*min(l.seats(), mostSeats))
}

// uploadsAtOnce is for one tester, and leaves connections for the others and the pages.
func (l Limits) uploadsAtOnce() int64 {
	return int64(min(max(maxUploadsAtOnce, l.seats()/2), webConnections/2))
}

// Hub is a running hub.
type Hub struct {
	config      Config
	log         *zap.Logger
	store       *store.Store
	identity    string
	public      *url.URL
	lobbies     *lobby.Server
	relay       *relay.Server
	metrics     *metrics
	matches     *matches
	guesses     guessLimiter
	uploadRates uploadRates
	admin       atomic.Pointer[store.AdminKey]
	cluster     *cluster.Cluster
	// roll is nil unless the database is shared.
	roll  *store.Roll
	ready readiness

	address netip.AddrPort
	servers []*http.Server
	failed  chan error
	// requests is read-locked by each request, so that Close can wait for the last one.
	requests   sync.RWMutex
	prune      chan struct{}
	stop       context.CancelFunc
	background sync.WaitGroup
}

// Start returns once the hub serves.
func Start(config Config) (*Hub, error) {
	ctx, stop := context.WithCancel(context.Background())
	h := &Hub{config: config, log: cmp.Or(config.Log, zap.NewNop()), failed: make(chan error, 1), prune: make(chan struct{}, 1), stop: stop}
	h.cluster = cluster.New()
	if err := h.start(ctx); err != nil {
		return nil, errors.Join(err, h.Close())
	}
	return h, nil
}

func (h *Hub) start(ctx context.Context) (err error) {
	secure, err := tlsConfig(h.config.TLSCert, h.config.TLSKey)
	if err != nil {
		return err
	}
	if h.public, err = publicURL(h.config.PublicURL); err != nil {
		return err
	}
	sender, err := newSender(h.config, h.public)
	if err != nil {
		return err
	}
	h.config.Store.Events = sender != nil
	h.config.Store.Log, h.config.Store.Patience = h.log, cmp.Or(h.config.Store.Patience, startPatience)
	h.config.Store.Retention = h.config.Retention
	if h.store, err = store.Open(ctx, h.config.Store); err != nil {
		return err
	}
	if h.identity, err = h.store.Identity(ctx); err != nil {
		return err
	}
	listener, err := h.listen(secure)
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			listener.Close()
		}
	}()
	h.lobbies = lobby.NewServer(lobby.ServerConfig{
		Authorize: h.lobbyAccount, ICEServers: h.iceServers, Cluster: h.cluster,
		MaxLobbies: h.config.Limits.Lobbies, MaxConnections: h.config.Limits.Members, MaxPerAccount: h.config.Limits.TesterSeats,
	})
	h.matches = newMatches(h)
	h.metrics = newMetrics(h)
	if err := h.serveMetrics(); err != nil {
		return err
	}
	urls, err := h.ownURLs()
	if err != nil {
		return err
	}
	// This changes the token of all hubs, so it comes after all that a wrong flag can fail.
	admin, err := h.settleAdminToken(ctx)
	if err != nil {
		return err
	}
	h.admin.Store(&admin)
	if h.shared() {
		if err := h.joinCluster(ctx, urls); err != nil {
			return err
		}
	}
	if sender != nil {
		h.startSender(ctx, sender, secure)
	}
	connections := cmp.Or(h.config.Limits.Members, 8192) + webConnections
	switch {
	case h.relay != nil && h.sharedPort() != 0:
		listener = h.relay.Share(netutil.LimitListener(listener, connections+relay.DefaultMaxAllocations))
	case secure != nil:
		listener = tls.NewListener(netutil.LimitListener(listener, connections), secure)
	default:
		listener = netutil.LimitListener(listener, connections)
	}
	if h.relay != nil && h.relay.Loopback() && h.config.BehindProxy {
		h.log.Warn("testers cannot reach a relay on loopback, and a proxy does not carry it; see --relay-listen")
	}
	h.serve(listener, h.routes())
	h.background.Go(func() { h.keepWithinRetention(ctx) })
	h.background.Go(func() { h.keepCaughtUp(ctx) })
	h.background.Go(func() { h.matches.keepPruned(ctx) })
	return nil
}

func (h *Hub) serveMetrics() error {
	if h.config.MetricsListen == "" {
		return nil
	}
	listener, err := net.Listen("tcp", h.config.MetricsListen)
	if err != nil {
		return fmt.Errorf("--metrics-listen: %w", err)
	}
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", h.tracked(h.metrics))
	h.serve(netutil.LimitListener(listener, 64), routes)
	return nil
}

// listen binds the TCP port and the relay's UDP port.
func (h *Hub) listen(secure *tls.Config) (net.Listener, error) {
	_, port, _ := net.SplitHostPort(h.config.Listen)
	for tries := 0; ; tries++ {
		listener, err := net.Listen("tcp", h.config.Listen)
		if err != nil {
			return nil, fmt.Errorf("cannot listen on %s: %w; choose another --listen HOST:PORT", h.config.Listen, err)
		}
		bound := listener.Addr().(*net.TCPAddr).AddrPort()
		h.address = netip.AddrPortFrom(bound.Addr().Unmap(), bound.Port())
		config := h.config.Relay
		if config.Listen == RelayOff {
			return listener, nil
		}
		config.Listen, config.Logger = cmp.Or(config.Listen, h.address.String()), h.log
		config.TLS, config.SharedPort, config.Witness = secure, h.sharedPort(), h.cluster
		// A seat holds up to two allocations, over UDP and TCP, and as many again while it reconnects.
		config.MaxAllocationsPerUser = 4 * h.config.Limits.seats()
		config.BytesPerSecond = h.config.Limits.relayedBytes()
		if h.relay, err = relay.Start(config); err == nil {
			return listener, nil
		}
		listener.Close()
		// A TCP port that the system picked may be taken for UDP.
		if port != "0" || h.config.Relay.Listen != "" || tries == 10 {
			return nil, fmt.Errorf("cannot serve STUN and TURN on UDP %s: %w; see --relay-listen and --relay-host", config.Listen, err)
		}
	}
}

// sharedPort is the hub's own TCP port if the relay's clients can reach that, or else 0.
func (h *Hub) sharedPort() uint16 {
	host, port, _ := net.SplitHostPort(cmp.Or(h.config.Relay.Listen, h.address.String()))
	sameHost := h.address.Addr().IsUnspecified() || host == h.address.Addr().String()
	if sameHost && (!h.config.BehindProxy || port == strconv.Itoa(int(h.address.Port()))) {
		return h.address.Port()
	}
	return 0
}

func (h *Hub) serve(listener net.Listener, handler http.Handler) {
	// Scanners and broken handshakes would flood the log at a higher level.
	errorLog, _ := zap.NewStdLogAt(h.log, zap.DebugLevel)
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: 16 << 10, ErrorLog: errorLog}
	h.servers = append(h.servers, server)
	h.background.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			select {
			case h.failed <- err:
			default:
			}
		}
	})
}

// URL is where the hub listens.
func (h *Hub) URL() string {
	scheme, host := "http://", h.address.Addr().String()
	if h.config.TLSCert != "" {
		scheme = "https://"
	}
	if asked, _, _ := net.SplitHostPort(h.config.Listen); h.address.Addr().IsUnspecified() {
		host = cmp.Or(asked, "0.0.0.0")
	}
	return scheme + net.JoinHostPort(host, strconv.Itoa(int(h.address.Port())))
}

// Loopback reports whether only this machine can connect.
func (h *Hub) Loopback() bool { return h.address.Addr().IsLoopback() }

// Failed delivers the error with which serving stopped by itself.
func (h *Hub) Failed() <-chan error { return h.failed }

// Close hands over to the other hubs, gives running uploads their time, then ends everything.
func (h *Hub) Close() (err error) {
	h.handOver()
	h.stop()
	grace := shutdownGrace
	if h.shared() {
		grace = sharedGrace
	}
	ctx, cancel := context.WithTimeout(context.Background(), cmp.Or(h.config.DrainTime, grace))
	defer cancel()
	for _, server := range h.servers {
		if server.Shutdown(ctx) != nil {
			server.Close()
		}
	}
	if h.lobbies != nil {
		h.lobbies.Close()
	}
	if h.relay != nil {
		err = h.relay.Close()
	}
	h.cluster.Close()
	h.background.Wait()
	if h.roll != nil {
		err = errors.Join(err, h.roll.Close())
	}
	h.requests.Lock()
	defer h.requests.Unlock()
	if h.store != nil {
		err = errors.Join(err, h.store.Close())
	}
	return err
}

func (h *Hub) keepWithinRetention(ctx context.Context) {
	for ctx.Err() == nil {
		removed, err := h.store.PruneOne(ctx, time.Now(), h.config.Retention)
		if removed {
			h.metrics.pruned.Inc()
			continue
		}
		if err != nil {
			h.log.Warn("cannot remove an old bundle", zap.Error(err))
		}
		select {
		case <-ctx.Done():
		case <-h.prune:
		case <-time.After(time.Minute):
		}
	}
}

func (h *Hub) keepCaughtUp(ctx context.Context) {
	for retry := time.Minute; ctx.Err() == nil; {
		wait := 24 * time.Hour
		if err := h.store.CatchUp(ctx); errors.Is(err, index.ErrHeld) {
			wait = time.Minute // The hub that is at it may die, or have listed the zips before a --reindex.
		} else if err != nil && ctx.Err() == nil {
			h.log.Warn("cannot bring the index up to date", zap.Stringer("again in", retry), zap.Error(err))
			wait, retry = retry, min(2*retry, time.Hour) // Each try lists all zips, and one of them may fail for ever.
		} else {
			retry = time.Minute
		}
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
}

func account(tester store.Tester) string { return strconv.FormatInt(tester.ID, 10) }

// peerKey holds a request's own RemoteAddr in its context.
type peerKey struct{}

// serveLobby shows the lobby server each client's own address. Else all who
// share a token would, behind a proxy, share one address's limit too.
func (h *Hub) serveLobby(w http.ResponseWriter, r *http.Request) {
	r = r.WithContext(context.WithValue(r.Context(), peerKey{}, r.RemoteAddr))
	r.RemoteAddr = netip.AddrPortFrom(h.clientOf(r).Addr(), 0).String()
	h.lobbies.ServeHTTP(w, r)
}

func (h *Hub) iceServers(r *http.Request, account string) (servers []lobby.ICEServer) {
	if h.relay == nil {
		return nil
	}
	grant := h.relay.Grant(account, h.relayHost(r))
	for _, url := range grant.URLs {
		servers = append(servers, lobby.ICEServer{URL: url, Username: grant.Username, Password: grant.Password})
	}
	return servers
}

// relayHost is the name by which the client reached the hub, unless that leads to another
// machine than the relay's. A client that only claims a proxy changes nothing but its own offer.
func (h *Hub) relayHost(r *http.Request) string {
	var proxy netip.AddrPort
	if h.config.BehindProxy || r.Header.Get("X-Forwarded-For") != "" {
		peer, _ := r.Context().Value(peerKey{}).(string)
		proxy, _ = netip.ParseAddrPort(peer)
	}
	via, _ := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	if !h.relay.NamedBy(udp.AddrPort(via).Addr(), proxy.Addr()) {
		return ""
	}
	return cmp.Or(h.forwarded(r, "X-Forwarded-Host"), r.Host)
}
