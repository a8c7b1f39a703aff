package peer

import (
	"fmt"
	"slices"

	"github.com/wsxd/wsxd/proto"
)

// State is how a member stands with us.
type State string

// The states.
const (
	NoExchange      State = "no exchange"
	VersionMismatch State = "version mismatch"
	Waiting         State = "waiting"
	OtherMatch      State = "other match"
	Exchanging      State = "exchanging"
	Diverged        State = "diverged"
)

// Status is one member in one match. A number that is not known is nil.
type Status struct {
	ID    uint64
	State State
	// Reason explains State to a person.
	Reason                    string
	Left, Extended, Spectator bool
	// Authority says that the member declared itself right by definition.
	Authority bool
	// Ended says that the member's game has ended the match or is gone. Only an extended peer tells.
	Ended bool
	// Instance is the member's Config.Instance, once an extended peer has told it in this match.
	Instance *uint32
	// Protocol is 0 until the member has been heard.
	Protocol int
	// Version, Content and the contributors' names are the member's own text,
	// and need not be UTF-8.
	Version, Content  string
	Contributors      []proto.Contributor
	Environment       []byte
	ContributorsMatch bool
	ModsCompared      bool
	// ModsNote says why the mods hash is not compared.
	ModsNote string
	// Missed counts the ticks that both sides had and that will not be compared.
	Compared, Missed uint64
	// Complete says that the member was compared up to our last tick, with
	// nothing left to repair or decide.
	Complete bool
	// Lossy says that the member's game played ticks that its daemon never got.
	Lossy bool
	// LastCommonTick is the highest tick compared, and TheirTick the member's newest.
	LastCommonTick, TheirTick, DivergedTick *uint32
	// FirstTick is where the member's match starts.
	FirstTick *uint32
	// LagTicks is our newest tick minus the member's. ApartTicks spans from
	// DivergedTick to the last tick that differed, both included.
	LagTicks, ApartTicks *int64
}

// Summary is one match over all members.
type Summary struct {
	Running             bool
	FirstTick, LastTick *uint32
	Ticks               uint64
	Compared, Missed    uint64
	// Diverged is also set by a desync that gets no Verdict.
	Diverged bool
	// Pending says that a mismatch has been seen whose verdict is not out.
	Pending bool
	// Settled says that the match has ended and nobody needs anything more.
	Settled bool
}

func (s *Summary) add(p *remote) {
	s.Compared += p.compared
	s.Missed += p.missed()
	s.Diverged = s.Diverged || p.dispute.finding != nil
	s.Pending = s.Pending || p.dispute.pending() != nil
}

// Summary sums up the latest match, or one that is not closed.
func (d *Detector) Summary(serial int) (Summary, bool) {
	if m := d.matchOf(serial); m != nil {
		return m.summary(), true
	}
	return Summary{}, false
}

func (m *match) summary() Summary {
	s, h := m.forgotten, &m.history
	s.Running, s.Ticks, s.Settled = !m.ended, uint64(h.end), m.settled()
	if h.started() {
		s.FirstTick, s.LastTick = new(h.first), new(h.newest)
	}
	for _, p := range m.remotes {
		s.add(p)
	}
	s.Pending = s.Pending || slices.ContainsFunc(m.votes, func(v *vote) bool { return !v.announced && !v.reported })
	return s
}

// Peers returns the members of the latest match, or of one that is not closed,
// in the order of their arrival and with those that left. For any other serial
// it returns the present members, without figures.
func (d *Detector) Peers(serial int) []Status {
	var statuses []Status
	if m := d.matchOf(serial); m != nil {
		statuses = m.statuses()
	}
	for _, member := range d.present {
		if !slices.ContainsFunc(statuses, func(s Status) bool { return s.ID == member.id }) {
			state, reason := member.idleState()
			statuses = append(statuses, Status{ID: member.id, State: state, Reason: reason, Extended: member.extended})
		}
	}
	return statuses
}

func (m *match) statuses() []Status {
	statuses := make([]Status, len(m.remotes))
	for n, p := range m.remotes {
		statuses[n] = p.status()
	}
	return statuses
}

// idleState is what a member's keys alone say.
func (m *member) idleState() (State, string) {
	switch m.keyValue {
	case "":
		return NoExchange, "it does not exchange hashes"
	case proto.MemberKeyValue:
		return Waiting, "our game is not in a match"
	}
	return VersionMismatch, "its member key " + proto.MemberKey + " names another version of the protocol"
}

func (p *remote) state() State {
	elsewhere := p.dialect.elsewhere()
	switch idle, _ := p.member.idleState(); {
	case p.dispute.finding != nil:
		return Diverged
	case idle != Waiting:
		return idle
	case p.otherProtocol || p.otherHashVersion:
		return VersionMismatch
	case p.established && !elsewhere:
		return Exchanging
	case p.otherKey || elsewhere:
		return OtherMatch
	}
	return Waiting
}

func (p *remote) reason() string {
	state := p.state()
	idle, idleReason := p.member.idleState()
	switch {
	case state == Diverged && p.dispute.finding.repeats:
		return fmt.Sprintf("its game differs from ours at tick %d, through a desync from before one of us joined or restarted", p.dispute.finding.Tick)
	case state == Diverged:
		return fmt.Sprintf("its game differs from ours at tick %d", p.dispute.finding.Tick)
	case !p.member.present:
		return "it has left"
	case idle != Waiting:
		return idleReason
	case p.otherProtocol:
		return fmt.Sprintf("it speaks protocol %d, and we speak %d", p.protocol, proto.Protocol)
	case p.otherHashVersion:
		return fmt.Sprintf("its hash version is %d, and ours is %d", p.hashVersion, p.match.HashVersion)
	case state == OtherMatch:
		return "its game is in another match: the match id and the lobby must be the same on both sides"
	case state == Waiting:
		return "nothing has come from it: its game has not begun the match, or the link is down"
	case p.dispute.pending() != nil:
		return fmt.Sprintf("a mismatch at tick %d is being checked", p.dispute.pending().Tick)
	case p.compared == 0:
		return "no tick has been compared yet"
	case p.modsWhyNot() != "":
		return "the engine hashes agree; mods are not compared (" + p.modsWhyNot() + ")"
	}
	return "every compared tick agrees"
}

func (p *remote) modsWhyNot() string {
	if p.established && !p.listsMatch {
		return "the lists of contributors differ"
	}
	return p.dispute.modsNote
}

func (p *remote) complete() bool {
	return p.compared > 0 && p.lastCommon.index == p.match.history.end-1 && p.dispute.pending() == nil && p.dialect.repaired()
}

func (p *remote) status() Status {
	s := Status{
		ID: p.member.id, State: p.state(), Reason: p.reason(),
		Left: !p.member.present, Extended: p.member.extended, Spectator: p.spectator, Authority: p.authority, Ended: p.theirs.ended,
		Protocol: p.protocol, Version: p.version, Content: p.content,
		Contributors: p.contributors, Environment: p.environment,
		ContributorsMatch: p.listsMatch, ModsCompared: p.established && p.modsCompared(), ModsNote: p.modsWhyNot(),
		Compared: p.compared, Missed: p.missed(), Complete: p.complete(), Lossy: p.lossy,
	}
	if extended, ok := p.dialect.(*extendedPeer); ok && extended.progress.heard {
		s.Instance = new(extended.progress.instance)
	}
	if p.compared > 0 {
		s.LastCommonTick = new(p.lastCommon.tick)
	}
	if p.theirs.firstKnown {
		s.FirstTick = new(p.theirs.first)
	}
	if h := &p.match.history; p.theirs.started {
		s.TheirTick = new(p.dialect.theirTick())
		if h.started() {
			s.LagTicks = new(int64(h.newest) - int64(*s.TheirTick))
		}
	}
	if p.dispute.finding != nil {
		s.DivergedTick = new(p.dispute.finding.Tick)
		s.ApartTicks = new(int64(p.dispute.lastDiffering) - int64(p.dispute.finding.Tick) + 1)
	}
	return s
}
