package sim

import (
	"bytes"
	"slices"

	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/rules"
	"github.com/wsxd/wsxd/peer"
	"github.com/wsxd/wsxd/proto"
)

// These invariants hold whatever the network does, and are checked as it runs.

// differ reports whether two players' states differ in a way that they can see.
func (s *Scenario) differ(a, b, match int, tick uint32) bool {
	pa, pb := &s.Players[a], &s.Players[b]
	if pa.Fault == pb.Fault {
		return false
	}
	var ours, theirs proto.State
	s.state(&ours, a, match, tick)
	s.state(&theirs, b, match, tick)
	return ours.Engine != theirs.Engine || ours.Mods != theirs.Mods && !pa.OtherMods && !pb.OtherMods ||
		pa.Compares == pb.Compares && ours.Steps != 0 && theirs.Steps != 0 && ours.Steps != theirs.Steps
}

// overlap counts the ticks that two players both run, and finds the first at
// which they differ.
func (s *Scenario) overlap(a, b, match int) (common uint64, firstDiffering *uint32) {
	pa, pb := &s.Players[a], &s.Players[b]
	faultless := (pa.Fault.Kind == NoFault || pa.Fault.Match != match) && (pb.Fault.Kind == NoFault || pb.Fault.Match != match)
	for n := uint64(max(pa.First, pb.First)); n <= uint64(min(pa.Last, pb.Last)); n++ {
		if tick := uint32(n); s.plays(a, tick) && s.plays(b, tick) {
			common++
			if firstDiffering == nil && !faultless && s.differ(a, b, match, tick) {
				firstDiffering = new(tick)
			}
		}
	}
	return common, firstDiffering
}

func (m *machine) checkVerdict(match int, outcome *MatchOutcome, v peer.Verdict) {
	if len(outcome.Verdicts) == 3 || slices.ContainsFunc(outcome.Verdicts, func(old peer.Verdict) bool { return old.Tick == v.Tick }) {
		m.failf("player %d has one verdict too many, at tick %d", m.number, v.Tick)
	}
	if !slices.Contains(outcome.pinned, v.Tick) {
		m.failf("player %d did not pin the evidence of tick %d", m.number, v.Tick)
	}
	// A member that restarts or plays a rematch as Melange does can reopen any tick.
	if m.Kind == Extended && m.Players[playerOf(v.Peers[0])].steady() && v.Tick < outcome.released {
		m.failf("player %d let go of the ticks before %d, and has a verdict at %d", m.number, outcome.released, v.Tick)
	}
	m.checkTruth(match, v)
}

func (m *machine) checkTruth(match int, v peer.Verdict) {
	for _, id := range v.Peers {
		if !m.differ(m.number, playerOf(id), match, v.Tick) {
			m.failf("false alarm at %v: player %d against %d in match %d at tick %d", m.now, m.number, playerOf(id), match, v.Tick)
		}
	}
	other := playerOf(v.Peers[0])
	inMods := v.Ours.Engine == v.Theirs.Engine && !rules.StepsDiffer(v.Ours.Steps, v.Theirs.Steps)
	if v.LastAgreed != nil && (*v.LastAgreed >= v.Tick || m.differ(m.number, other, match, *v.LastAgreed) && v.Ours.Engine == v.Theirs.Engine) {
		m.failf("player %d did not agree with %d at tick %d, before %d", m.number, other, *v.LastAgreed, v.Tick)
	}
	if v.LastAgreed != nil && inMods && (m.reuses(m.number, *v.LastAgreed) || m.reuses(other, *v.LastAgreed)) {
		m.failf("player %d takes a reused hash at tick %d for agreement with %d", m.number, *v.LastAgreed, other)
	}
	// A blip can hide in an old gap; a lasting difference cannot.
	if m.Fault.Kind == OneTick || m.Players[other].Fault.Kind == OneTick || m.Fault.Kind == InTrace || m.Players[other].Fault.Kind == InTrace ||
		v.Ours.Engine != v.Theirs.Engine && (m.Fault.Kind == InMods || m.Players[other].Fault.Kind == InMods) {
		return
	}
	_, first := m.overlap(m.number, other, match)
	if first != nil && (v.Exact && v.Tick != *first || v.LastAgreed != nil && *v.LastAgreed >= *first) {
		m.failf("player %d parted from %d at tick %d, but says %d (exact: %v)", m.number, other, *first, v.Tick, v.Exact)
	}
}

func (m *machine) checkReport(match int, outcome *MatchOutcome, r peer.Report) {
	m.checkTruth(match, r.Verdict)
	if !slices.ContainsFunc(outcome.Verdicts, func(v peer.Verdict) bool { return v.Tick == r.Tick }) {
		m.failf("player %d reports tick %d without a verdict", m.number, r.Tick)
	}
	for _, old := range outcome.Reports {
		if old.Tick == r.Tick || slices.ContainsFunc(r.Peers, func(id uint64) bool { return slices.Contains(old.Peers, id) }) {
			m.failf("player %d reports a tick or a peer twice, at tick %d", m.number, r.Tick)
		}
	}
	if len(r.Groups) < 2 || !r.Groups[0].Ours || !slices.Contains(r.Groups[1].Members, r.Peers[0]) {
		m.failf("player %d's groups at tick %d are out of order", m.number, r.Tick)
	}
	for _, g := range r.Groups {
		m.checkGroup(match, r.Tick, g)
	}
	m.checkBlame(match, r)
}

// checkBlame holds a suspect to the vote of all who play the tick, heard or not.
// It needs a lobby in which everyone is known to everyone and hashes alike.
func (m *machine) checkBlame(match int, r peer.Report) {
	unknown := func(p Player) bool { return !p.steady() || p.JoinAt > 0 || p.OtherMods }
	if r.Suspect == model.SuspectUnknown || m.matches() > 1 || slices.ContainsFunc(m.Players, unknown) {
		return
	}
	// The vote is on what the players did, even where one of them cannot show it.
	differ := func(a, b int) bool {
		x, y := m.Players[a].Fault, m.Players[b].Fault
		struck := func(f Fault) bool { return f.Kind == InTrace && f.Tick == r.Tick }
		return m.differ(a, b, match, r.Tick) || x != y && (struck(x) || struck(y))
	}
	authorities := 0
	for n, p := range m.Players {
		// A plain player knows of no authority.
		if p.Authority && m.Kind == Extended && m.plays(n, r.Tick) {
			if authorities++; differ(m.number, n) != (r.Suspect == model.SuspectUs) {
				m.failf("player %d suspects %q at tick %d, against the authority %d", m.number, r.Suspect, r.Tick, n)
			}
		}
	}
	if authorities > 0 {
		return
	}
	votes := func(with int) (count int) {
		for n, p := range m.Players {
			if !p.Spectator && m.plays(n, r.Tick) && !differ(n, with) {
				count++
			}
		}
		return count
	}
	strongestOther := 0
	for n := range m.Players {
		if m.plays(n, r.Tick) && differ(m.number, n) {
			strongestOther = max(strongestOther, votes(n))
		}
	}
	if ours := votes(m.number); ours == strongestOther || (ours > strongestOther) != (r.Suspect == model.SuspectThem) {
		m.failf("player %d suspects %q at tick %d, with %d votes against %d", m.number, r.Suspect, r.Tick, ours, strongestOther)
	}
}

func (m *machine) checkGroup(match int, tick uint32, g peer.Group) {
	// Nothing in WSX1 says which match a plain peer's word is about.
	trusted := func(id uint64) bool {
		return m.matches() == 1 || m.Kind == Extended && m.Players[playerOf(id)].Kind == Extended
	}
	var truth proto.State
	for _, id := range g.Members {
		if m.state(&truth, playerOf(id), match, tick); truth.Engine != g.Engine && trusted(id) {
			m.failf("player %d puts %d in the wrong group at tick %d", m.number, playerOf(id), tick)
		}
	}
	switch {
	case g.Ours:
	case (g.Evidence == nil) == (g.Absent == ""):
		m.failf("player %d has evidence and a reason for its absence, or neither", m.number)
	case g.Evidence != nil && trusted(g.From) && !bytes.Equal(g.Evidence, m.evidence(playerOf(g.From), match, tick)):
		m.failf("player %d has the wrong evidence from %d", m.number, playerOf(g.From))
	}
}

func (m *machine) checkClosed(match int, outcome *MatchOutcome) {
	if len(outcome.Reports) != len(outcome.Verdicts) {
		m.failf("player %d has %d verdicts and %d reports", m.number, len(outcome.Verdicts), len(outcome.Reports))
	}
	for _, s := range outcome.Members {
		other := playerOf(s.ID)
		if s.DivergedTick != nil && !m.differ(m.number, other, match, *s.DivergedTick) {
			m.failf("false alarm: player %d shows %d as diverged at tick %d of match %d", m.number, other, *s.DivergedTick, match)
		}
		if common, _ := m.overlap(m.number, other, match); s.Compared > common && s.Extended {
			m.failf("player %d compared %d ticks with %d, of %d in common", m.number, s.Compared, other, common)
		}
	}
}
