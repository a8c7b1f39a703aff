package sim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/wsxd/wsxd/peer"
	"github.com/wsxd/wsxd/proto"
)

var lobbyKey = proto.MatchKey(1001, 2002)

// Outcome is what one player's daemons said.
type Outcome struct {
	Matches   []MatchOutcome
	BytesSent int
	// SettledAt is when the last match settled.
	SettledAt time.Duration
}

// MatchOutcome is what they said of one match. After a restart it is what the
// new daemon said.
type MatchOutcome struct {
	// FaultAt is when the game ran the tick of its fault.
	FaultAt  time.Duration
	Verdicts []peer.Verdict
	// VerdictAt is the time of the first verdict.
	VerdictAt time.Duration
	// Reports have the Evidence of a group that was fetched by questions filled in.
	Reports []peer.Report
	Members []peer.Status
	// alarmed says that a verdict was given, be it before a restart.
	alarmed bool
	pinned  []uint32
	// released is the highest tick that the detector has called the oldest needed.
	released uint32
}

// Member returns the final figures for another player.
func (m *MatchOutcome) Member(player int) peer.Status {
	for _, s := range m.Members {
		if s.ID == ID(player) {
			return s
		}
	}
	return peer.Status{}
}

// Tracer is shown each packet as it is sent.
type Tracer func(at time.Duration, from, to int, reliable bool, packet proto.Packet)

type world struct {
	*Scenario
	queue
	Trace    Tracer
	random   *rand.Rand
	decoder  proto.Decoder
	machines []*machine
	links    []link
	failure  error
	// playing counts the games that have not reached their last tick.
	playing int
	// The run ends at stopAt, or while evidence is moving at lastStopAt.
	stopAt, lastStopAt time.Duration
}

// longestTransfer is the protocol's bound on the wait for evidence.
const longestTransfer = 30 * time.Minute

func (w *world) over() bool {
	moving := func(m *machine) bool { return m.detector != nil && m.detector.EvidenceMoving(w.now) }
	if w.now >= w.stopAt && w.now < w.lastStopAt && slices.ContainsFunc(w.machines, moving) {
		w.stopAt = min(w.now+time.Minute, w.lastStopAt)
	}
	return w.now >= w.stopAt
}

// Run plays a scenario and returns each player's outcome. The error is the first
// breach of an invariant that holds on any network; trace may be nil.
func Run(s *Scenario, trace Tracer) ([]Outcome, error) {
	w := &world{Scenario: s, Trace: trace, random: rand.New(rand.NewPCG(s.Seed, 1)), playing: len(s.Players), stopAt: peer.Never}
	w.links = make([]link, len(s.Players)*len(s.Players))
	outcomes := make([]Outcome, len(s.Players))
	for n := range s.Players {
		outcomes[n].Matches = make([]MatchOutcome, s.matches())
		m := &machine{world: w, Player: &s.Players[n], number: n, outcome: &outcomes[n]}
		w.machines = append(w.machines, m)
		m.schedule()
	}
	for _, o := range s.Network.Outages {
		if o.Resets {
			w.at(o.End, func() { w.reconnect(o) })
		}
	}
	for w.failure == nil && !w.over() && len(w.heap) > 0 {
		w.step()
	}
	for _, m := range w.machines {
		if m.detector != nil && !m.Hangs && w.failure == nil && !m.detector.Settled() {
			w.failf("player %d never settled", m.number)
		}
		m.stop()
	}
	if w.failure != nil {
		return outcomes, fmt.Errorf("seed %d: %w", s.Seed, w.failure)
	}
	return outcomes, nil
}

func (w *world) failf(format string, args ...any) {
	if w.failure == nil {
		w.failure = fmt.Errorf(format, args...)
	}
}

// gameOver bounds the run once the last game has stopped: the daemon of a game
// that hangs would otherwise go on for ever.
func (w *world) gameOver() {
	if w.playing--; w.playing == 0 {
		w.stopAt = w.now + max(w.Linger, 2*time.Minute) + time.Second
		w.lastStopAt = w.now + longestTransfer + time.Second
	}
}

func (w *world) beginRematches() {
	if w.Together && slices.ContainsFunc(w.machines, func(m *machine) bool { return !m.between && !m.stopped }) {
		return
	}
	for _, m := range w.machines {
		if m.between {
			m.between = false
			w.at(w.now+w.Pause+m.StartAt, m.begin)
		}
	}
}

func (w *world) reconnect(o Outage) {
	for _, from := range w.machines {
		for _, to := range w.machines {
			if from != to && o.cuts(from.number, to.number) {
				from.linkUp(to)
				to.linkUp(from)
			}
		}
	}
}

// announceMembers tells each daemon who is in the lobby, a moment later.
func (w *world) announceMembers() {
	for _, m := range w.machines {
		w.at(w.now+w.delay(), m.learnMembers)
	}
}
