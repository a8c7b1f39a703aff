package live

import (
	"cmp"
	"slices"
	"time"

	"github.com/wsxd/wsxd/internal/game"
	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/peer"
)

const (
	// A very short game can end before the others have reached the lobby. They are
	// expected until the clock reads settleAge, or for lonelyAge if nothing was compared.
	settleAge = 1500 * time.Millisecond
	lonelyAge = 10 * time.Second
)

// Match is a Session's match, with what peers have added to it.
type Match struct {
	*game.Match
	// Members also holds those that left.
	Members map[uint64]*Participant
	// LobbyKey is the one under which it is compared now.
	LobbyKey uint64

	detector *peer.Detector
	summary  peer.Summary
	// comparedToEnd is the most peers that were compared to our last tick.
	comparedToEnd int
	// missed counts the ticks that extended peers had too, and that were not compared.
	missed uint64
	// lossyPeer names the first player found to lack an unknown number of the ticks that its game played.
	lossyPeer string
	testTick  *uint32
	// filesTold says that our files were hashed in time to go with our environment.
	filesTold bool
}

// Summary returns the match's figures, which outlast the detector's memory of it.
func (m *Match) Summary() peer.Summary {
	if summary, known := m.detector.Summary(m.Serial); known {
		m.summary = summary
	}
	return m.summary
}

// Peers returns how each member stands in the match.
func (m *Match) Peers() []peer.Status { return m.detector.Peers(m.Serial) }

// ComparedToEnd counts, for an ended match, the peers that were compared, tick by tick, to its end.
func (m *Match) ComparedToEnd() int {
	m.tally(m.Peers())
	return m.comparedToEnd
}

// tally forgives plain peers their gaps, since they only sample.
func (m *Match) tally(peers []peer.Status) {
	complete, missed := 0, uint64(0)
	for _, p := range peers {
		if p.Lossy && !p.Spectator && m.lossyPeer == "" {
			m.lossyPeer = cmp.Or(m.Participant(p.ID).Name, "a peer")
		}
		if p.Extended && p.Missed > 0 {
			missed += p.Missed
		} else if p.Complete && p.Compared > 0 {
			complete++
		}
	}
	if m.missed = max(m.missed, missed); m.EndReason != "" {
		m.comparedToEnd = max(m.comparedToEnd, complete)
	}
}

// Coverage is how much of the match its verdict rests on.
func (m *Match) Coverage() model.Coverage {
	m.tally(m.Peers())
	coverage := m.Match.Coverage()
	coverage.Compared, coverage.Lost = m.Summary().Compared, coverage.Lost+m.missed
	coverage.LostBy = m.lossyPeer
	return coverage
}

// Authority says which of a verdict's sides has declared itself one: "us", "them", "both" or "".
func (m *Match) Authority(v *peer.Verdict) string {
	theirs := slices.ContainsFunc(m.Peers(), func(p peer.Status) bool { return p.Authority && slices.Contains(v.Peers, p.ID) })
	return gamesock.Authority(m.Begin.Authority, theirs)
}

// CausedByTest reports whether --desync-test struck within the verdict's window.
func (m *Match) CausedByTest(v *peer.Verdict) bool {
	return m.testTick != nil && *m.testTick <= v.Tick && (v.LastAgreed == nil || *v.LastAgreed < *m.testTick)
}

// Stage implements game.Comparer.
func (c *Comparer) Stage(ended *game.Match) game.Stage {
	m := c.Find(ended.Serial)
	switch summary := m.Summary(); {
	case summary.Pending:
		return game.Deciding
	case !summary.Settled:
		return game.Working
	case summary.Ticks > 0 && c.cfg.Network.ExpectsPeers() && c.peersMayCome(m):
		return game.Expecting
	}
	return game.Finished
}

func (c *Comparer) peersMayCome(m *Match) bool {
	heard := 0
	for _, p := range m.Peers() {
		if p.Compared > 0 {
			heard++
		}
	}
	switch {
	case c.cfg.Check && c.cfg.ExpectPeers > 0:
		// A peer that stops short may have a game that is about to reconnect.
		short := !m.summary.Diverged && m.ComparedToEnd() < c.cfg.ExpectPeers
		return heard < c.cfg.ExpectPeers || short && c.now()-m.EndedAt < game.ReconnectGrace
	case m.summary.Compared > 0:
		return c.now() < settleAge
	case c.cfg.Check || c.Session.Stopped():
		// Here the wait holds up the game or the exit, so it is spent only once.
		return c.now() < lonelyAge
	}
	return c.now()-m.EndedAt < lonelyAge
}
