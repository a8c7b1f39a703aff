package sim

import (
	"bytes"
	"time"

	"github.com/wsxd/wsxd/peer"
	"github.com/wsxd/wsxd/proto"
	"github.com/wsxd/wsxd/ratelimit"
)

// environment has about the size of a real daemon's.
var environment = bytes.Repeat([]byte("e"), 400)

// machine plays one player: a game, and a daemon's loop around a detector.
type machine struct {
	*world
	*Player
	number  int
	outcome *Outcome

	detector *peer.Detector
	// known counts the members that the detector has been told of.
	known                int
	inLobby              bool
	hashCap, evidenceCap *ratelimit.Bucket
	fetches              map[peer.Fetch]*fetch
	// serialBase is the number of the match that the detector calls 1.
	serialBase int
	timerAt    time.Duration
	onTimer    func()
	// spins counts the timers that fired at spinAt.
	spinAt time.Duration
	spins  int

	match                     int
	inMatch, between, stopped bool
	nextTick                  uint64
	onTick                    func()
	current                   proto.State
}

func (m *machine) schedule() {
	m.onTick, m.onTimer = m.tick, m.timer
	m.startDaemon()
	m.at(m.JoinAt, func() { m.setInLobby(m.detector != nil) })
	m.at(m.StartAt, m.begin)
	if m.LeaveAt > 0 {
		m.at(m.LeaveAt, m.leave)
	}
	if m.RestartAt > 0 {
		m.at(m.RestartAt, m.restart)
	}
}

func (m *machine) startDaemon() {
	m.detector = peer.New(peer.Config{
		Self: ID(m.number), Instance: m.random.Uint32(), Version: "0.12.0",
		BatchTicks: m.BatchTicks, HistoryTicks: m.HistoryTicks, HashRate: m.HashRate, Linger: m.Linger,
		QuickBatches: m.BatchTicks == 0, Questions: m.Questions,
	})
	m.evidenceCap = ratelimit.NewBucket(peer.DefaultEvidenceRate, peer.DefaultEvidenceRate/4)
	m.fetches = map[peer.Fetch]*fetch{}
	m.serialBase, m.timerAt = m.match, peer.Never
	if m.HashRate > 0 {
		m.hashCap = ratelimit.NewBucket(m.HashRate, m.HashRate)
	}
	for to := range m.Players {
		m.links[m.number*len(m.Players)+to].resetLimits()
	}
}

func (m *machine) setInLobby(in bool) {
	m.inLobby = in
	m.announceMembers()
}

func (m *machine) learnMembers() {
	if m.detector == nil || !m.inLobby || m.Kind == Silent {
		return
	}
	var members []peer.Member
	for _, other := range m.machines {
		if other == m || !other.inLobby {
			continue
		}
		// A plain machine is a detector that never sees the extension's key.
		members = append(members, peer.Member{ID: ID(other.number), Keys: max(other.Kind, m.Kind).keys()})
	}
	m.known = len(members)
	m.detector.SetMembers(m.now, members)
	m.drain()
}

func (m *machine) beginOnDaemon(resumed bool) {
	m.detector.Begin(m.now, peer.Match{
		ID: matchID(m.match), LobbyKey: lobbyKey, HashVersion: proto.DefaultHashVersion, Content: "0123456789abcdef",
		Contributors: m.contributorsOf(m.number), Spectator: m.Spectator, Authority: m.Authority, Resumed: resumed, Environment: environment,
	})
	m.drain()
}

func (m *machine) begin() {
	if m.detector == nil {
		return
	}
	m.inMatch, m.nextTick = true, uint64(m.First)
	m.beginOnDaemon(false)
	m.at(m.now+m.Pace, m.onTick)
}

func (m *machine) tick() {
	if m.detector == nil {
		return
	}
	for m.nextTick <= uint64(m.Last) && !m.plays(m.number, uint32(m.nextTick)) {
		m.nextTick++
	}
	if m.nextTick > uint64(m.Last) {
		m.end()
		return
	}
	if m.WaitsForHeadroom && m.detector.Headroom() == 0 {
		m.at(m.now+time.Millisecond, m.onTick)
		return
	}
	tick := uint32(m.nextTick)
	m.nextTick++
	if m.Fault.Kind != NoFault && tick == m.Fault.Tick {
		m.outcome.Matches[m.match].FaultAt = m.now
	}
	m.state(&m.current, m.number, m.match, tick)
	if !m.detector.Tick(m.now, tick, &m.current) {
		m.failf("player %d: tick %d was refused", m.number, tick)
	}
	m.drain()
	if m.known == len(m.Players)-1 && tick%16 == 0 {
		outcome := &m.outcome.Matches[m.match]
		oldest, _ := m.detector.OldestNeeded(m.match - m.serialBase + 1)
		outcome.released = max(outcome.released, oldest)
	}
	m.at(m.now+m.tickTime(), m.onTick)
}

func (m *machine) tickTime() time.Duration {
	switch {
	case !m.Uneven:
		return m.Pace
	case m.random.IntN(300) == 0:
		return time.Duration(m.random.Int64N(int64(time.Second)))
	}
	return time.Duration(m.random.Int64N(2*int64(m.Pace) + 1))
}

func (m *machine) end() {
	last := m.match == m.matches()-1
	if !last || !m.Hangs {
		m.inMatch = false
		m.detector.End(m.now)
	}
	if last {
		m.stopGame()
	} else {
		m.match++
		m.between = true
		m.beginRematches()
	}
	m.drain()
}

func (m *machine) stopGame() {
	if !m.stopped {
		m.stopped = true
		m.gameOver()
		m.beginRematches()
	}
}

func (m *machine) restart() {
	if m.detector == nil || !m.inMatch || m.stopped {
		return
	}
	m.outcome.Matches[m.match] = MatchOutcome{alarmed: m.outcome.Matches[m.match].alarmed}
	m.startDaemon()
	m.learnMembers()
	m.beginOnDaemon(m.nextTick > uint64(m.First))
}

func (m *machine) leave() {
	m.detector = nil
	m.stopGame()
	m.setInLobby(false)
}

// stop is a daemon's orderly end.
func (m *machine) stop() {
	if d := m.detector; d != nil {
		d.Close(m.now)
		m.detector = nil
		for _, e := range d.Events() {
			m.handle(e)
		}
		for _, f := range m.fetches {
			m.checkAnswered(f)
		}
	}
}

func (m *machine) receive(from *machine, data []byte) {
	if m.detector != nil {
		m.detector.Receive(m.now, ID(from.number), data)
		m.drain()
	}
}

func (m *machine) linkUp(other *machine) {
	if m.detector != nil {
		m.detector.LinkUp(m.now, ID(other.number))
		m.drain()
	}
}

func (m *machine) timer() {
	if m.detector == nil || m.now < m.timerAt {
		return
	}
	if m.spins++; m.spinAt != m.now {
		m.spinAt, m.spins = m.now, 0
	} else if m.spins > 1000 {
		m.failf("player %d's timer spins at %v", m.number, m.now)
	}
	m.timerAt = peer.Never
	m.drain()
}

// drain is one turn of a daemon's loop.
func (m *machine) drain() {
	d := m.detector
	d.Advance(m.now)
	for _, packet := range d.Packets() {
		m.send(m, packet)
	}
	for _, e := range d.Events() {
		m.handle(e)
	}
	if deadline := d.Deadline(); deadline < m.timerAt {
		m.timerAt = deadline
		m.at(deadline, m.onTimer)
	}
	if m.stopped && m.outcome.SettledAt == 0 && d.Settled() {
		m.outcome.SettledAt = m.now
		if m.Exits {
			m.stop()
			// The lobby notices only after the last packets have had their chance.
			m.at(m.now+5*time.Second, m.leave)
		}
	}
}

func (m *machine) handle(e peer.Event) {
	of := func(serial int) (int, *MatchOutcome) {
		match := m.serialBase + serial - 1
		return match, &m.outcome.Matches[match]
	}
	switch e := e.(type) {
	case peer.Pin:
		_, outcome := of(e.Serial)
		outcome.pinned = append(outcome.pinned, e.Tick)
	case peer.Want:
		match, _ := of(e.Serial)
		m.provide(match, e)
	case peer.Fetch:
		m.beginFetch(e)
	case peer.Answer:
		m.takeAnswer(e)
	case peer.Verdict:
		match, outcome := of(e.Serial)
		if len(outcome.Verdicts) == 0 {
			outcome.VerdictAt = m.now
		}
		m.checkVerdict(match, outcome, e)
		outcome.Verdicts, outcome.alarmed = append(outcome.Verdicts, e), true
	case peer.Report:
		match, outcome := of(e.Serial)
		m.addFetched(&e)
		m.checkReport(match, outcome, e)
		outcome.Reports = append(outcome.Reports, e)
	case peer.Closed:
		match, outcome := of(e.Serial)
		outcome.Members = e.Members
		m.checkClosed(match, outcome)
	}
}
