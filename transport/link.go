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
	"golang.org/x/time/rate"
)

const (
	// downAfter is the outage that a link rides out.
	downAfter = 45 * time.Second
	// stepEvery paces probes, and all else that a link repeats while it is not healthy.
	stepEvery = 250 * time.Millisecond
	// downProbeEvery paces the probes that can revive a link with no signalling.
	downProbeEvery = time.Second
	redialPause    = time.Second
	flushTime      = time.Second
	signalQueue    = 16
)

// link is everything about one peer, run by one goroutine. The end with the
// lower id leads: it searches for paths and dials.
type link struct {
	t      *Transport
	peer   Peer
	log    *zap.Logger
	stop   context.CancelFunc
	path   *path
	outbox *outbox
	tls    *tls.Config
	quic   *quic.Transport

	wake       chan struct{}
	signals    chan signal
	handshakes chan handshakeResult
	helpers    sync.WaitGroup

	// These belong to run.
	finder   finder
	lanes    *lanes // nil between connections
	lostAt   time.Time
	probedAt time.Time
	dialing  bool
	dialErr  error
	nextDial time.Time
	serial   uint32
	// outages is the path's count when the last dial began.
	outages int
	// received is how many of the reliable packets of the peer's end, peerTag, were delivered.
	received uint64
	peerTag  tag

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

func newLink(t *Transport, peer Peer, stop context.CancelFunc) *link {
	peer.Key = slices.Clone(peer.Key)
	l := &link{
		t:          t,
		peer:       peer,
		log:        t.config.Logger.With(zap.Uint64("peer", peer.ID)),
		stop:       stop,
		outbox:     newOutbox(&t.drops),
		tls:        tlsConfig(t.certificate, peer.Key),
		wake:       make(chan struct{}, 1),
		signals:    make(chan signal, signalQueue),
		handshakes: make(chan handshakeResult),
		problem:    "starting",
	}
	l.finder = finder{l: l, checkBudget: rate.NewLimiter(checkRate, checkRate)}
	l.path = newPath(t, t.config.ID < peer.ID, l.wake)
	// With this key, a connection that only one end still knows is reset at once.
	var resetKey quic.StatelessResetKey
	rand.Read(resetKey[:])
	l.quic = &quic.Transport{Conn: l.path.mailbox, StatelessResetKey: &resetKey}
	return l
}

func (l *link) run(ctx context.Context) {
	l.t.router.addPath(l.path)
	defer l.shutDown()
	if !l.path.leads {
		listener, err := l.quic.Listen(l.tls, quicConfig())
		if err != nil {
			l.log.Error("cannot accept connections", zap.Error(err))
			return
		}
		l.helpers.Go(func() { l.accept(ctx, listener) })
		l.finder.greet()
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
		case <-l.finder.found():
			l.finder.useResult()
			l.probedAt = time.Time{}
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
	l.finder.step(now, l.path.state())
	state := l.path.state()
	silence := now.Sub(state.answeredAt)
	if l.up && (silence > downAfter || l.lanes == nil && now.Sub(l.lostAt) > downAfter) {
		l.goDown("the peer has not answered for " + downAfter.String())
	}
	unsure := silence >= quietAfter || l.path.leads && !state.confirmed
	probeEvery := stepEvery
	if silence > downAfter && now.Sub(state.routeAt) > searchAfter {
		probeEvery = downProbeEvery
	}
	if state.route.valid() && unsure && now.Sub(l.probedAt) >= probeEvery {
		l.probedAt = now
		l.path.sendProbe(true)
		if silence > searchAfter && (l.up || l.connections > 0) {
			// Our own address may have changed.
			l.t.servers.recheck()
		}
	}
	stale := l.lanes == nil || state.outages != l.outages
	if l.path.leads && stale && state.route.valid() && silence < quietAfter && !l.dialing && !now.Before(l.nextDial) {
		l.startDial(ctx, state)
	}
	if !l.up {
		l.explain(state, silence)
	}
	if l.lanes == nil || unsure || l.finder.search != nil || l.path.leads && stale {
		return stepEvery
	}
	return quietAfter - silence
}

func (l *link) explain(state pathState, silence time.Duration) {
	problem := "connecting"
	if !state.route.valid() || silence > searchAfter && time.Since(state.routeAt) > searchAfter {
		problem = l.finder.problem()
	} else if l.dialErr != nil {
		problem = "the secure handshake failed: " + l.dialErr.Error()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.problem = problem
}

func (l *link) handleSignal(next signal) {
	l.setBadSignal("")
	if l.path.meet(token(next.Token)) {
		l.goDown("the peer started afresh")
		l.finder.forget()
	}
	l.finder.handle(next)
}

func (l *link) startDial(ctx context.Context, state pathState) {
	l.dialing, l.outages, l.nextDial = true, state.outages, time.Now().Add(redialPause)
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
	if overtaken := c.peerTag == l.peerTag && c.serial < l.serial; overtaken || c.peerTag != l.path.peerTag() {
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
		l.log.Debug("link up", zap.Bool("relayed", l.path.state().relayed))
		l.t.config.OnLink(l.peer.ID, true)
	}
	l.lanes = startLanes(l, c)
}

func (l *link) handleEnd() {
	if l.lanes.peerLeft() {
		l.goDown("the peer closed it")
		l.path.use(route{}, false)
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
	l.t.config.OnLink(l.peer.ID, false)
}

func (l *link) shutDown() {
	l.stop()
	l.finder.end()
	if l.lanes != nil && time.Since(l.path.state().answeredAt) < outageAfter {
		l.lanes.flush(flushTime)
	}
	l.path.insist()
	l.closeLanes(codeLeaving)
	l.outbox.discard()
	l.helpers.Wait()
	_ = l.quic.Close()
	l.t.router.removePath(l.path)
}

func (l *link) setBadSignal(problem string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.badSignal = problem
}

func (l *link) stats() LinkStats {
	state := l.path.state()
	l.mu.Lock()
	defer l.mu.Unlock()
	stats := LinkStats{
		Up:            l.up,
		Reconnects:    max(l.connections, 1) - 1,
		BytesSent:     l.path.bytesSent.Load(),
		BytesReceived: l.path.bytesReceived.Load(),
	}
	if !l.up {
		stats.Problem = cmp.Or(l.badSignal, l.problem)
		return stats
	}
	stats.Relayed, stats.Loss = state.relayed, state.loss
	stats.RTT = max(l.current.ConnectionStats().SmoothedRTT, time.Microsecond)
	stats.Silence = min(time.Since(state.answeredAt), downAfter)
	return stats
}
