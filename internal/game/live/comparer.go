// Package live is the back end of a game.Session that compares with other
// machines, through a peer.Detector. How packets travel is the caller's business.
package live

import (
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/internal/game"
	"github.com/wsxd/wsxd/internal/game/content"
	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/recording/wsr"
	"github.com/wsxd/wsxd/internal/redact"
	"github.com/wsxd/wsxd/peer"
)

// testCorruption is what --desync-test flips in the engine hash.
const testCorruption = 0xdeadbeef

const (
	// holdEvery paces UpdateHolds.
	holdEvery = 250 * time.Millisecond
	// firstPeerPatience is how long a match's start is held for a peer that has not even reached the lobby.
	firstPeerPatience = 2 * time.Minute
)

// Network is where the peers are.
type Network interface {
	Send(peer.Packet)
	// LobbyKey is that of the lobby to which a match that begins now belongs.
	LobbyKey(*gamesock.Begin) uint64
	// ExpectsPeers reports whether members may turn up, as opposed to a daemon that only records.
	ExpectsPeers() bool
}

// Privacy decides what may leave the machine.
type Privacy interface {
	// Outbound returns the redactor that all evidence passes on its way to a peer.
	Outbound() *redact.Redactor
	// Keep protects a declared build, which may look like an address.
	Keep(text string)
}

// Config is fixed for the life of a Comparer.
type Config struct {
	Game     game.Config
	Detector *peer.Detector
	Network  Network
	Privacy  Privacy
	// Background runs a slow job elsewhere, and then always calls done on the Session's goroutine.
	Background func(job func() error, done func(error))

	// BatchTicks is the detector's.
	BatchTicks int
	// TestTick, if set, corrupts our engine hash once, at the first tick that reaches it.
	TestTick *uint32
	// Check keeps a match from being finished until ExpectPeers were compared.
	Check       bool
	ExpectPeers int

	// OnVerdict must lead to Session.Announce, and OnReport to Session.BundleDone.
	OnVerdict func(*Match, *peer.Verdict)
	OnReport  func(*Match, *peer.Report)
	// OnClose, if set, is the last look at a match's members.
	OnClose func(*Match, []peer.Status)
	// OnForget is the last look at a match that is not the latest.
	OnForget func(*Match)
}

// Comparer joins a Session and a Detector. Its exported fields are for reading.
type Comparer struct {
	Session *game.Session
	// Matches are the Session's.
	Matches []*Match
	// LastDetail is the size of the latest pushed state.
	LastDetail int
	// Files are ours, for the owner to set once they are hashed.
	Files content.Set

	cfg      Config
	now      func() time.Duration
	log      *zap.Logger
	detector *peer.Detector
	present  []Member
	arrivals arrivals
	tested   bool
	// unflushed counts the bytes of details whose hashes may not have been sent.
	unflushed int
	holdsAt   time.Duration
	// packing holds who waits for the evidence that is being packed.
	packing map[*game.Pin][]peer.Want
	// aftermaths wait for the running match to play on.
	aftermaths []aftermath
	questions
}

// New returns a Comparer with a Session of its own.
func New(cfg Config) *Comparer {
	c := &Comparer{cfg: cfg, now: cfg.Game.Now, log: cfg.Game.Log, detector: cfg.Detector, packing: map[*game.Pin][]peer.Want{}}
	c.Session = game.NewSession(cfg.Game, c)
	return c
}

// Find returns nil for a match that has been forgotten.
func (c *Comparer) Find(serial int) *Match {
	if i := slices.IndexFunc(c.Matches, func(m *Match) bool { return m.Serial == serial }); i >= 0 {
		return c.Matches[i]
	}
	return nil
}

// Latest returns the running match or the last one, or nil.
func (c *Comparer) Latest() *Match {
	if len(c.Matches) == 0 {
		return nil
	}
	return c.Matches[len(c.Matches)-1]
}

// Begin implements game.Comparer. The detector counts its serials as the Session does.
func (c *Comparer) Begin(begun *game.Match) {
	begin, lobbyKey, redactor := begun.Begin, c.cfg.Network.LobbyKey(begun.Begin), c.cfg.Privacy.Outbound()
	c.detector.Begin(c.now(), peer.Match{
		ID: begin.Match, LobbyKey: lobbyKey, HashVersion: begin.HashVersion, Content: redactor.String(begin.Content),
		Contributors: begin.Contributors, Spectator: begin.Spectator, Authority: begin.Authority, Resumed: begin.Resume,
		Environment: packEnvironment(begun.Environment, begin.Compare, c.Files, redactor),
	})
	m := &Match{Match: begun, Members: map[uint64]*Participant{}, LobbyKey: lobbyKey, detector: c.detector, filesTold: c.Files != nil}
	c.Matches = append(c.Matches, m)
	m.enrol(c.present)
	m.Online = len(m.Members) > 0
	c.UpdateHolds()
	c.log.Info("match began", zap.String("match", begin.Match), zap.Int("serial", m.Serial), zap.Int("members", len(m.Members)))
	// The detector may have closed an old match to make room.
	c.Drain()
}

// Tick implements game.Comparer.
func (c *Comparer) Tick(m *game.Match, frame *game.Frame) {
	if at := c.cfg.TestTick; at != nil && !c.tested && frame.Tick >= *at {
		c.tested, c.Latest().testTick = true, new(frame.Tick)
		frame.Engine ^= testCorruption
		c.log.Warn("corrupted our engine hash on purpose (--desync-test)", zap.Uint32("tick", frame.Tick))
	}
	if m.MissedStart {
		c.detector.MissedStart(c.now())
	}
	c.shareLosses(m)
	c.arrivals.note(game.Key{Serial: m.Serial, Tick: frame.Tick}, c.now())
	c.detector.Tick(c.now(), frame.Tick, &frame.State)
	if state := frame.Sent.State; state != nil {
		c.LastDetail = state.Size()
		c.paceDetails(state.Weight())
	}
}

// shareLosses leaves out those after our last tick. Peers see for themselves that
// we stop short, and a game that reconnects may yet make them good.
func (c *Comparer) shareLosses(m *game.Match) {
	if m.HasHoles() {
		c.detector.LostTicks(c.now())
	}
}

// paceDetails sends hashes early when details are so large that they would
// leave the memory before a full batch had been compared.
func (c *Comparer) paceDetails(size int) {
	c.unflushed += size
	if share := c.cfg.Game.DetailMemory / 8; c.unflushed > share {
		if c.unflushed = 0; size*c.cfg.BatchTicks > share {
			c.detector.Flush(c.now())
		}
		c.UpdateHolds()
	}
}

// UpdateHolds tells the Session which ticks peers may still dispute.
func (c *Comparer) UpdateHolds() {
	c.holdsAt = c.now() + holdEvery
	for _, m := range c.Matches {
		if m.TickLines > 0 && !m.Begin.Pull && c.Session.Kept.Bytes() == 0 {
			continue // hashes alone
		}
		from, open := c.detector.OldestNeeded(m.Serial)
		if before, held := m.Held(); open && held && slices.ContainsFunc(m.Peers(), mayReturn) {
			from = min(from, before)
		}
		missing := c.cfg.Check && len(m.Members) < c.cfg.ExpectPeers || len(m.Members) == 0 && m.Played < firstPeerPatience
		if missing && c.cfg.Network.ExpectsPeers() || !open && m.Summary().Ticks == 0 && len(m.Members) > 0 {
			from, open = 0, true
		}
		c.Session.Hold(m.Match, from, open)
	}
}

// mayReturn is true of a member that went in mid-match, perhaps only because its link is down.
func mayReturn(p peer.Status) bool {
	return p.Left && p.Extended && !p.Ended && p.Compared > 0 && p.DivergedTick == nil
}

// End implements game.Comparer.
func (c *Comparer) End(m *game.Match) {
	c.tendAftermaths()
	c.shareLosses(m)
	if m.EndReason == wsr.EndCrash {
		c.detector.Interrupt(c.now())
	} else {
		c.detector.End(c.now())
	}
	c.log.Info("match ended", zap.String("match", m.Begin.Match), zap.String("reason", m.EndReason), zap.Uint64("ticks", c.Latest().Summary().Ticks))
	// The game's next line may begin another match, after which no detail of this one can be pulled.
	c.Drain()
}

// Resume implements game.Comparer.
func (c *Comparer) Resume(*game.Match) {
	m := c.Latest()
	m.comparedToEnd = 0
	c.detector.Resume(c.now())
	m.enrol(c.present)
}

// Forget implements game.Comparer.
func (c *Comparer) Forget(gone *game.Match) {
	c.cfg.OnForget(c.Find(gone.Serial))
	c.Matches = slices.DeleteFunc(c.Matches, func(m *Match) bool { return m.Match == gone })
}

// Rekey moves the running match to the present lobby.
func (c *Comparer) Rekey() {
	if m := c.Session.Running(); m != nil {
		c.Latest().LobbyKey = c.cfg.Network.LobbyKey(m.Begin)
		c.detector.Rekey(c.now(), c.Latest().LobbyKey)
	}
}

// Close ends the comparison of all matches. Verdicts that were still waiting come out with what there is.
func (c *Comparer) Close() {
	c.Drain()
	c.detector.Close(c.now())
	c.Drain()
}

// Advance is Session.Advance, with the detector's turn before and after.
func (c *Comparer) Advance() (impatient bool) {
	c.Drain()
	defer c.Drain()
	if c.now() >= c.holdsAt {
		c.UpdateHolds()
	}
	c.expireQuestions()
	c.tendAftermaths()
	return c.Session.Advance() || len(c.aftermaths) > 0
}

// Drain carries out the detector's effects until it has no more.
func (c *Comparer) Drain() {
	for {
		c.detector.Advance(c.now())
		for _, packet := range c.detector.Packets() {
			c.cfg.Network.Send(packet)
		}
		events := c.detector.Events()
		if len(events) == 0 {
			return
		}
		for _, event := range events {
			c.handle(event)
		}
	}
}

func (c *Comparer) handle(event peer.Event) {
	switch event := event.(type) {
	case peer.Pin:
		if m := c.Find(event.Serial); m != nil {
			c.Session.Secure(m.Match, event.Tick, event.Agreed)
		}
	case peer.Want:
		c.provide(event)
	case peer.Fetch:
		c.beginFetch(event)
	case peer.Answer:
		c.takeAnswer(event)
	case peer.Environment:
		if m := c.Find(event.Serial); m != nil {
			c.learnEnvironment(m, event)
		}
	case peer.Verdict:
		if m := c.Find(event.Serial); m != nil {
			c.cfg.OnVerdict(m, &event)
		}
	case peer.Report:
		if m := c.Find(event.Serial); m != nil {
			c.cfg.OnReport(m, &event)
		}
	case peer.Closed:
		c.forgetQuestions(event.Serial)
		if m := c.Find(event.Serial); m != nil {
			c.release(m, event)
		}
	}
}

func (c *Comparer) release(m *Match, closed peer.Closed) {
	m.summary = closed.Summary
	m.tally(closed.Members)
	if m.summary.Ticks > 0 && m.summary.Compared == 0 && c.cfg.Network.ExpectsPeers() {
		c.log.Warn("nothing was compared in a match", zap.String("match", m.Begin.Match), zap.Uint64("ticks", m.summary.Ticks))
	}
	if c.cfg.OnClose != nil {
		c.cfg.OnClose(m, closed.Members)
	}
	c.Session.Release(m.Match)
}
