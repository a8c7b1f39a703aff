package transport

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/quic-go/quic-go"
	"go.uber.org/zap"

	"github.com/wsxd/wsxd/transport/internal/path"
)

const (
	redialPause = time.Second
	flushTime   = time.Second
	signalQueue = 16
)

// link is everything about one peer, run by one goroutine. The end with the
// lower id leads: it searches for paths and dials.
type link struct {
	config  *Config
	network *network
	leads   bool
	peer    Peer
	log     *zap.Logger
	stop    context.CancelFunc
	path    *path.Path
	outbox  *outbox
	tls     *tls.Config
	quic    *quic.Transport

	wake       chan struct{}
	signals    chan path.Signal
	handshakes chan handshakeResult
	helpers    sync.WaitGroup

	// These belong to run.
	finder   *path.Finder
	lanes    *lanes // nil between connections
	lostAt   time.Time
	dialing  bool
	dialErr  error
	nextDial time.Time
	serial   uint32
	// outages is the path's count when the last dial began.
	outages int
	// received is how many of the reliable packets of the peer's end, peerTag, were delivered.
	received uint64
	peerTag  path.Tag

	// These are written by run and read by stats.
	mu          sync.Mutex
	up          bool
	current     *connection
	connections uint64
	problem     string
	badSignal   string
}

type handshakeResult struct {
	connection *connection
	err        error
}

func newLink(config *Config, network *network, certificate tls.Certificate, peer Peer, stop context.CancelFunc) *link {
	peer.Key = slices.Clone(peer.Key)
	l := &link{
		config:     config,
		network:    network,
		leads:      config.ID < peer.ID,
		peer:       peer,
		log:        config.Logger.With(zap.Uint64("peer", peer.ID)),
		stop:       stop,
		outbox:     newOutbox(network.drops),
		tls:        tlsConfig(certificate, peer.Key),
		wake:       make(chan struct{}, 1),
		signals:    make(chan path.Signal, signalQueue),
		handshakes: make(chan handshakeResult),
		problem:    "starting",
	}
	l.path = network.router.Open(l.leads, func() { notify(l.wake) })
	l.finder = path.NewFinder(l.path, path.Config{
		Network: network, RelayOnly: config.RelayOnly, LoopbackOnly: config.LoopbackOnly, Logger: l.log,
		OnSignal: func(signal []byte) { config.OnSignal(peer.ID, signal) },
	})
	// With this key, a connection that only one end still knows is reset at once.
	var resetKey quic.StatelessResetKey
	rand.Read(resetKey[:])
	l.quic = &quic.Transport{Conn: l.path.Conn(), StatelessResetKey: &resetKey}
	return l
}

func (l *link) run(ctx context.Context) {
	defer l.shutDown()
	if !l.leads {
		listener, err := l.quic.Listen(l.tls, quicConfig())
		if err != nil {
			l.log.Error("cannot accept connections", zap.Error(err))
			return
		}
		l.helpers.Go(func() { l.accept(ctx, listener) })
		l.finder.Greet()
	}
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		var ended <-chan struct{}
		if l.lanes != nil {
			ended = l.lanes.Context().Done()
		}
		select {
		case <-ctx.Done():
			return
		case next := <-l.signals:
			l.handleSignal(next)
		case <-l.finder.Found():
			l.finder.UseResult()
		case result := <-l.handshakes:
			l.handleHandshake(result)
		case <-ended:
			l.handleEnd()
		case <-l.wake:
		case <-timer.C:
		}
		timer.Reset(l.step(ctx, time.Now()))
	}
}

// step does what is due and returns how long nothing else will be.
func (l *link) step(ctx context.Context, now time.Time) time.Duration {
	l.finder.Step(now)
	state := l.path.State()
	silence := now.Sub(state.AnsweredAt)
	if l.up && (silence > path.DownAfter || l.lanes == nil && now.Sub(l.lostAt) > path.DownAfter) {
		l.goDown("the peer has not answered for " + path.DownAfter.String())
	}
	if l.finder.Probe(now, state) && l.connections > 0 {
		l.network.Recheck()
	}
	stale := l.lanes == nil || state.Outages != l.outages
	if l.leads && stale && state.Working(now) && !l.dialing && !now.Before(l.nextDial) {
		l.startDial(ctx, state)
	}
	if !l.up {
		l.explain(now, state)
	}
	if l.lanes == nil || l.leads && stale {
		return path.StepEvery
	}
	return l.finder.Pause(now, state)
}

func (l *link) explain(now time.Time, state path.State) {
	problem := "connecting"
	if state.Lost(now) {
		problem = l.finder.Problem()
	} else if l.dialErr != nil {
		problem = "the secure handshake failed: " + l.dialErr.Error()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.problem = problem
}

func (l *link) handleSignal(next path.Signal) {
	l.setBadSignal("")
	if l.path.Meet(next) {
		l.goDown("the peer started afresh")
		l.finder.Forget()
	}
	l.finder.Handle(next)
}

func (l *link) startDial(ctx context.Context, state path.State) {
	l.dialing, l.outages, l.nextDial = true, state.Outages, time.Now().Add(redialPause)
	l.serial++
	serial := l.serial
	l.helpers.Go(func() {
		c, err := l.dial(ctx, serial)
		l.report(ctx, handshakeResult{c, err})
	})
}

func (l *link) report(ctx context.Context, result handshakeResult) {
	select {
	case l.handshakes <- result:
	case <-ctx.Done():
		if result.connection != nil {
			result.connection.close(codeLeaving)
		}
	}
}

func (l *link) handleHandshake(result handshakeResult) {
	l.dialing, l.dialErr = false, result.err
	c := result.connection
	if c == nil {
		l.outages = -1 // the old connection, if any, is still stale
		l.log.Debug("handshake failed", zap.Error(result.err))
		return
	}
	_, peerTag := l.path.Tags()
	if overtaken := c.peerTag == l.peerTag && c.serial < l.serial; overtaken || c.peerTag != peerTag {
		c.close(codeReplaced)
		return
	}
	l.closeLanes(codeReplaced)
	if c.peerTag != l.peerTag {
		l.peerTag, l.received = c.peerTag, 0
	}
	l.serial = c.serial
	wasUp := l.up
	l.mu.Lock()
	l.up, l.current, l.problem = true, c, ""
	l.connections++
	l.mu.Unlock()
	l.outbox.open()
	if wasUp {
		l.log.Debug("link reconnected")
	} else {
		l.log.Debug("link up", zap.Bool("relayed", l.path.State().Relayed))
		l.config.OnLink(l.peer.ID, true)
	}
	l.lanes = startLanes(c, l.outbox, l.received, func(packet []byte, reliable bool) { l.config.OnPacket(l.peer.ID, packet, reliable) })
}

func (l *link) handleEnd() {
	if l.lanes.peerLeft() {
		l.goDown("the peer closed it")
		l.path.Abandon()
		return
	}
	if cause := context.Cause(l.lanes.Context()); !errors.Is(cause, context.Canceled) {
		l.log.Debug("connection lost", zap.Error(cause))
	}
	l.closeLanes(codeReplaced)
}

func (l *link) closeLanes(code quic.ApplicationErrorCode) {
	if l.lanes != nil {
		l.received = l.lanes.stop(code)
		l.lanes, l.lostAt = nil, time.Now()
	}
}

func (l *link) goDown(reason string) {
	l.closeLanes(codeReplaced)
	if !l.up {
		return
	}
	l.outbox.discard()
	l.mu.Lock()
	l.up, l.current, l.problem = false, nil, reason
	l.mu.Unlock()
	l.log.Debug("link down", zap.String("reason", reason))
	l.config.OnLink(l.peer.ID, false)
}

func (l *link) shutDown() {
	l.stop()
	l.finder.End()
	if l.lanes != nil && time.Since(l.path.State().AnsweredAt) < path.OutageAfter {
		l.lanes.flush(flushTime)
	}
	l.path.Insist()
	l.closeLanes(codeLeaving)
	l.outbox.discard()
	l.helpers.Wait()
	_ = l.quic.Close()
	l.network.router.Remove(l.path)
}

func (l *link) setBadSignal(problem string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.badSignal = problem
}

func (l *link) stats() LinkStats {
	state := l.path.State()
	l.mu.Lock()
	defer l.mu.Unlock()
	stats := LinkStats{
		Up:            l.up,
		Reconnects:    max(l.connections, 1) - 1,
		BytesSent:     l.path.BytesSent.Load(),
		BytesReceived: l.path.BytesReceived.Load(),
	}
	if !l.up {
		stats.Problem = cmp.Or(l.badSignal, l.problem)
		return stats
	}
	stats.Relayed, stats.Loss = state.Relayed, state.Loss
	stats.RTT = max(l.current.ConnectionStats().SmoothedRTT, time.Microsecond)
	stats.Silence = min(time.Since(state.AnsweredAt), path.DownAfter)
	return stats
}
