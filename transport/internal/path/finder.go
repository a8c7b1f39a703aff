package path

import (
	"crypto/rand"
	"slices"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"
)

const (
	// StepEvery paces probes, and all else that a link repeats while it is not healthy.
	StepEvery = 250 * time.Millisecond
	// downProbeEvery paces the probes that can revive a link with no signalling.
	downProbeEvery = time.Second

	searchTime = 10 * time.Second
	offerEvery = time.Second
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
	upgradeLookEvery  = time.Second
)

// search is one ICE session.
type search struct {
	ours, theirs Signal
	deadline     time.Time
	signalledAt  time.Time
	// checker is nil until the peer's side is known.
	checker *checker
}

// Config is what a Finder needs.
type Config struct {
	Network                 Network
	RelayOnly, LoopbackOnly bool
	Logger                  *zap.Logger
	// OnSignal must get signal to the peer's ParseSignal. It may lose some.
	OnSignal func(signal []byte)
}

// Finder runs a path's searches and probes, on one goroutine. Old and new routes
// do not disturb each other, so a search never costs a working link anything.
type Finder struct {
	config      Config
	path        *Path
	probedAt    time.Time
	checkBudget *rate.Limiter
	search      *search
	// latest numbers the last search begun.
	latest uint32
	// lastHeard is the peer's latest offer or answer.
	lastHeard    Signal
	failures     int
	nextSearch   time.Time
	upgradePause time.Duration
	nextUpgrade  time.Time
}

// NewFinder returns one that does nothing until its first Step.
func NewFinder(p *Path, config Config) *Finder {
	return &Finder{config: config, path: p, checkBudget: rate.NewLimiter(checkRate, checkRate)}
}

// Found is ready when the leader's search has a result.
func (f *Finder) Found() <-chan struct{} {
	if f.search == nil || f.search.checker == nil {
		return nil
	}
	return f.search.checker.found
}

// UseResult moves the path to the route that was Found.
func (f *Finder) UseResult() {
	c := f.search.checker
	f.path.use(c.result, c.isRelayed(c.result))
	f.config.Logger.Debug("found a path", zap.Bool("relayed", c.isRelayed(c.result)))
	f.failures, f.upgradePause = 0, firstUpgradePause
	f.nextUpgrade, f.probedAt = time.Now().Add(f.upgradePause), time.Time{}
	f.End()
}

// Step begins, repeats and ends searches.
func (f *Finder) Step(now time.Time) {
	state := f.path.State()
	if f.path.leads {
		f.lead(now, state)
	} else if s := f.search; s != nil && (now.After(s.deadline) || state.peerFinished >= s.ours.Search) {
		if now.After(s.deadline) && !s.ours.DirectOnly {
			f.failures++
		}
		f.End()
	}
	s := f.search
	if s == nil {
		return
	}
	if s.checker != nil && !slices.Equal(s.checker.exits, f.config.Network.Exits()) {
		f.startChecks()
	}
	repeat := f.path.leads && now.Sub(s.signalledAt) >= offerEvery
	if repeat || !slices.Equal(s.ours.Candidates, f.config.Network.Candidates()) {
		f.signal()
	}
}

// Probe asks for a sign of life if that is due. It reports whether it asked after
// so long a silence that our own address may have changed.
func (f *Finder) Probe(now time.Time, state State) (suspectAddress bool) {
	silence, every := now.Sub(state.AnsweredAt), StepEvery
	if silence > DownAfter && state.Lost(now) {
		every = downProbeEvery
	}
	if !state.route.valid() || !f.unsure(now, state) || now.Sub(f.probedAt) < every {
		return false
	}
	f.probedAt = now
	f.path.sendProbe(true)
	return silence > lostAfter
}

func (f *Finder) unsure(now time.Time, state State) bool {
	return now.Sub(state.AnsweredAt) >= quietAfter || f.path.leads && !state.confirmed
}

// Pause is how long Step and Probe can wait, unless the path has news.
func (f *Finder) Pause(now time.Time, state State) time.Duration {
	switch {
	case f.search != nil || f.unsure(now, state):
		return StepEvery
	case state.Relayed:
		return upgradeLookEvery
	}
	return DownAfter
}

func (f *Finder) lead(now time.Time, state State) {
	lost := state.Lost(now)
	if !lost {
		f.failures, f.nextSearch = 0, time.Time{}
	}
	switch s := f.search; {
	case s == nil:
	case lost == s.ours.DirectOnly:
		f.End()
	case now.After(s.deadline):
		if lost && s.checker != nil {
			f.nextSearch = now.Add(min(time.Second<<min(f.failures, 8), maxSearchPause))
			f.failures++
		}
		f.End()
	}
	mayUpgrade := state.Relayed && !f.lastHeard.RelayOnly && !f.config.RelayOnly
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

func (f *Finder) begin(number uint32, directOnly bool) {
	f.latest = number
	f.search = &search{
		deadline: time.Now().Add(searchTime),
		ours: Signal{
			Token:      f.path.token[:],
			Search:     number,
			Ufrag:      rand.Text()[:8],
			Password:   rand.Text(),
			RelayOnly:  f.config.RelayOnly,
			DirectOnly: directOnly,
		},
	}
}

// End stops the search, if one is running.
func (f *Finder) End() {
	if f.search == nil {
		return
	}
	f.stopChecks()
	if f.path.leads {
		f.path.finish(f.search.ours.Search)
	}
	f.search = nil
}

// Forget drops all that was learnt about the peer's end, which is gone.
func (f *Finder) Forget() {
	f.End()
	f.failures, f.nextSearch = 0, time.Time{}
	if !f.path.leads {
		f.latest = 0
	}
}

// Greet tells the leader that our end exists.
func (f *Finder) Greet() {
	f.config.OnSignal(Signal{Token: f.path.token[:]}.encode())
}

func (f *Finder) signal() {
	f.search.ours.Candidates, f.search.signalledAt = f.config.Network.Candidates(), time.Now()
	f.config.OnSignal(f.search.ours.encode())
}

// Handle takes a signal that the path has met.
func (f *Finder) Handle(theirs Signal) {
	if f.path.leads {
		f.handleAnswer(theirs)
	} else {
		f.handleOffer(theirs)
	}
}

func (f *Finder) handleAnswer(answer Signal) {
	switch s := f.search; {
	case s == nil:
	case answer.Search == 0:
		f.signal()
	case answer.Answers == s.ours.Ufrag:
		f.check(answer)
	}
}

func (f *Finder) handleOffer(offer Signal) {
	if offer.Search > f.latest {
		f.End()
		f.begin(offer.Search, offer.DirectOnly)
		f.search.ours.Answers = offer.Ufrag
	}
	if f.search != nil && f.search.ours.Answers == offer.Ufrag {
		f.check(offer)
		f.signal()
	}
}

func (f *Finder) check(theirs Signal) {
	s := f.search
	s.theirs, f.lastHeard = theirs, theirs
	if s.checker == nil {
		s.deadline = time.Now().Add(searchTime)
		f.startChecks()
	} else {
		s.checker.add(theirs.Candidates)
	}
}

func (f *Finder) startChecks() {
	s := f.search
	f.stopChecks()
	interval := laterCheckEvery
	if f.failures == 0 && !f.path.State().route.valid() {
		interval = firstCheckEvery
	}
	interval = max(interval, time.Duration(f.path.router.Paths())*checkEveryPerPeer)
	var err error
	if s.checker, err = startChecker(f.config.Network.Exits(), s.ours, s.theirs, f.path.leads, interval, f.checkBudget); err != nil {
		f.config.Logger.Warn("cannot look for a path", zap.Error(err))
		return
	}
	f.path.router.addChecker(s.checker)
	s.checker.add(s.theirs.Candidates)
}

func (f *Finder) stopChecks() {
	if c := f.search.checker; c != nil {
		f.path.router.removeChecker(c)
		c.stop()
	}
}

// Problem says why no path is in use.
func (f *Finder) Problem() string {
	relayProblem := f.config.Network.RelayProblem()
	peerOnLoopback := len(f.lastHeard.Candidates) > 0 && f.lastHeard.Candidates[0].Address.Addr().IsLoopback()
	switch {
	case f.config.RelayOnly && relayProblem != "":
		return "relay-only needs a relay, but " + relayProblem
	case f.failures > 0 && f.lastHeard.RelayOnly && len(f.lastHeard.Candidates) == 0:
		return "the peer is relay-only, and has no relay"
	case f.failures > 0 && f.config.LoopbackOnly && !peerOnLoopback:
		return "the lobby's address is loopback, so only peers on this machine can be reached"
	case f.failures > 0 && !f.config.LoopbackOnly && peerOnLoopback:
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
