package transport

import (
	"crypto/rand"
	"slices"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"
)

const (
	// searchAfter is the silence after which the leader looks for another path, while probing the old one.
	searchAfter = 3 * time.Second
	searchTime  = 10 * time.Second
	offerEvery  = time.Second
	// A link's first search is brisk. Later ones often meet a dead network, and must not flood it.
	firstCheckEvery = 100 * time.Millisecond
	laterCheckEvery = 250 * time.Millisecond
	// checkEveryPerPeer slows the checks of a large lobby, whose searches all run at once.
	checkEveryPerPeer = 10 * time.Millisecond
	// checkRate bounds, in bytes a second, what a peer can make us send to addresses of its choosing.
	checkRate      = 32 << 10
	maxSearchPause = 15 * time.Second
	// A relayed link looks for a direct path after a pause that grows from the first to the last.
	firstUpgradePause = 5 * time.Second
	lastUpgradePause  = 10 * time.Minute
)

// search is one ICE session.
type search struct {
	ours, theirs signal
	deadline     time.Time
	signalledAt  time.Time
	// checker is nil until the peer's side is known.
	checker *checker
}

// finder runs a link's searches, on the link's goroutine. Old and new paths do
// not disturb each other, so a search never costs a working link anything.
type finder struct {
	l           *link
	checkBudget *rate.Limiter
	search      *search
	// latest numbers the last search begun.
	latest uint32
	// lastHeard is the peer's latest offer or answer.
	lastHeard    signal
	failures     int
	nextSearch   time.Time
	upgradePause time.Duration
	nextUpgrade  time.Time
}

// found is ready when the leader's search has a result.
func (f *finder) found() <-chan struct{} {
	if f.search == nil || f.search.checker == nil {
		return nil
	}
	return f.search.checker.found
}

func (f *finder) useResult() {
	c := f.search.checker
	f.l.path.use(c.result, c.isRelayed(c.result))
	f.l.log.Debug("found a path", zap.Bool("relayed", c.isRelayed(c.result)))
	f.failures, f.upgradePause = 0, firstUpgradePause
	f.nextUpgrade = time.Now().Add(f.upgradePause)
	f.end()
}

// step begins, repeats and ends searches.
func (f *finder) step(now time.Time, state pathState) {
	if f.l.path.leads {
		f.lead(now, state)
	} else if s := f.search; s != nil && (now.After(s.deadline) || state.peerFinished >= s.ours.Search) {
		if now.After(s.deadline) && !s.ours.DirectOnly {
			f.failures++
		}
		f.end()
	}
	s := f.search
	if s == nil {
		return
	}
	if s.checker != nil && !slices.Equal(s.checker.exits, f.l.t.exits()) {
		f.startChecks()
	}
	repeat := f.l.path.leads && now.Sub(s.signalledAt) >= offerEvery
	if repeat || !slices.Equal(s.ours.Candidates, f.l.t.candidates()) {
		f.signal()
	}
}

func (f *finder) lead(now time.Time, state pathState) {
	lost := !state.route.valid() || now.Sub(state.answeredAt) > searchAfter && now.Sub(state.routeAt) > searchAfter
	if !lost {
		f.failures, f.nextSearch = 0, time.Time{}
	}
	switch s := f.search; {
	case s == nil:
	case lost == s.ours.DirectOnly:
		f.end()
	case now.After(s.deadline):
		if lost && s.checker != nil {
			f.nextSearch = now.Add(min(time.Second<<min(f.failures, 8), maxSearchPause))
			f.failures++
		}
		f.end()
	}
	mayUpgrade := state.relayed && !f.lastHeard.RelayOnly && !f.l.t.config.RelayOnly
	switch {
	case f.search != nil:
	case lost && !now.Before(f.nextSearch):
		f.begin(f.latest+1, false)
	case !lost && mayUpgrade && now.After(f.nextUpgrade):
		f.upgradePause = min(6*max(f.upgradePause, firstUpgradePause), lastUpgradePause)
		f.nextUpgrade = now.Add(f.upgradePause)
		f.begin(f.latest+1, true)
	}
}

func (f *finder) begin(number uint32, directOnly bool) {
	f.latest = number
	f.search = &search{
		deadline: time.Now().Add(searchTime),
		ours: signal{
			Token:      f.l.path.token[:],
			Search:     number,
			Ufrag:      rand.Text()[:8],
			Password:   rand.Text(),
			RelayOnly:  f.l.t.config.RelayOnly,
			DirectOnly: directOnly,
		},
	}
}

func (f *finder) end() {
	if f.search == nil {
		return
	}
	if f.search.checker != nil {
		f.search.checker.stop()
	}
	if f.l.path.leads {
		f.l.path.finish(f.search.ours.Search)
	}
	f.search = nil
}

// forget drops all that was learnt about the peer's end, which is gone.
func (f *finder) forget() {
	f.end()
	f.failures, f.nextSearch = 0, time.Time{}
	if !f.l.path.leads {
		f.latest = 0
	}
}

func (f *finder) greet() {
	f.l.t.config.OnSignal(f.l.peer.ID, signal{Token: f.l.path.token[:]}.encode())
}

func (f *finder) signal() {
	f.search.ours.Candidates, f.search.signalledAt = f.l.t.candidates(), time.Now()
	f.l.t.config.OnSignal(f.l.peer.ID, f.search.ours.encode())
}

func (f *finder) handle(theirs signal) {
	if f.l.path.leads {
		f.handleAnswer(theirs)
	} else {
		f.handleOffer(theirs)
	}
}

func (f *finder) handleAnswer(answer signal) {
	switch s := f.search; {
	case s == nil:
	case answer.Search == 0:
		f.signal()
	case answer.Answers == s.ours.Ufrag:
		f.check(answer)
	}
}

func (f *finder) handleOffer(offer signal) {
	if offer.Search > f.latest {
		f.end()
		f.begin(offer.Search, offer.DirectOnly)
		f.search.ours.Answers = offer.Ufrag
	}
	if f.search != nil && f.search.ours.Answers == offer.Ufrag {
		f.check(offer)
		f.signal()
	}
}

func (f *finder) check(theirs signal) {
	s := f.search
	s.theirs, f.lastHeard = theirs, theirs
	if s.checker == nil {
		s.deadline = time.Now().Add(searchTime)
		f.startChecks()
	} else {
		s.checker.add(theirs.Candidates)
	}
}

func (f *finder) startChecks() {
	s := f.search
	if s.checker != nil {
		s.checker.stop()
	}
	interval := laterCheckEvery
	if f.failures == 0 && !f.l.path.state().route.valid() {
		interval = firstCheckEvery
	}
	interval = max(interval, time.Duration(f.l.t.peerCount())*checkEveryPerPeer)
	var err error
	if s.checker, err = startChecker(f.l, s.ours, s.theirs, interval); err != nil {
		f.l.log.Warn("cannot look for a path", zap.Error(err))
		return
	}
	s.checker.add(s.theirs.Candidates)
}

// problem says why no path is in use.
func (f *finder) problem() string {
	relayProblem := f.l.t.servers.relayProblem()
	peerOnLoopback := len(f.lastHeard.Candidates) > 0 && f.lastHeard.Candidates[0].Address.Addr().IsLoopback()
	switch {
	case f.l.t.config.RelayOnly && relayProblem != "":
		return "relay-only needs a relay, but " + relayProblem
	case f.failures > 0 && f.lastHeard.RelayOnly && len(f.lastHeard.Candidates) == 0:
		return "the peer is relay-only, and has no relay"
	case f.failures > 0 && f.l.t.config.LoopbackOnly && !peerOnLoopback:
		return "the lobby's address is loopback, so only peers on this machine can be reached"
	case f.failures > 0 && !f.l.t.config.LoopbackOnly && peerOnLoopback:
		return "the peer joined by a loopback address, so only its own machine can reach it"
	case f.failures > 0 && relayProblem != "":
		return "no direct path to the peer (a firewall or a strict NAT?), and " + relayProblem
	case f.failures > 0:
		return "no path to the peer, direct or relayed"
	case f.search != nil && f.search.checker != nil:
		return "looking for a path"
	}
	return "waiting to hear from the peer through the lobby"
}
