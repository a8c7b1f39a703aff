package peer

import (
	"slices"
	"time"

	"github.com/wsxd/wsxd/proto"
)

// dispute leads from the first mismatch with a peer to a finding.
type dispute struct {
	// engine is the earliest tick whose engine hashes differ, and mods the
	// earliest at which only the mods hashes do. The latter can come to nothing.
	engine, mods *mismatch
	// finding is the mismatch at which the two games parted.
	finding       *mismatch
	lastDiffering uint32
	// modsNote says why the mods hash is no longer compared.
	modsNote        string
	modsUnconfirmed bool
	flagsSent       int
}

// mismatch is one tick at which a peer's hashes differ from ours.
type mismatch struct {
	index        index
	tick         uint32
	ours, theirs proto.State
	known        depth
	seenAt       time.Duration
	// doubted: it may come from a plain peer's previous match.
	doubted bool
	flagged bool
	retry   backoff

	// These are set for a finding.
	lastAgreed       *uint32
	exact, fromStart bool
}

func (m *mismatch) modsOnly() bool { return m.ours.Engine == m.theirs.Engine }

func (m *mismatch) learn(state *proto.State, known depth) {
	if known > m.known && state.Engine == m.theirs.Engine && state.Mods == m.theirs.Mods {
		m.known, m.theirs = known, *state
		m.theirs.Contributors = slices.Clone(state.Contributors)
	}
}

// differingContributors is meaningful only if both sides list the same ones.
func (m *mismatch) differingContributors() (differing []int) {
	if len(m.ours.Contributors) == len(m.theirs.Contributors) {
		for c, hash := range m.ours.Contributors {
			if hash != m.theirs.Contributors[c] {
				differing = append(differing, c)
			}
		}
	}
	return differing
}

// suspect returns the earliest mismatch that awaits its verdict.
func (p *pair) suspect() *mismatch {
	if p.mods != nil && (p.engine == nil || p.mods.index < p.engine.index) {
		return p.mods
	}
	return p.engine
}

// noteMismatch reports whether the tick counts as compared.
func (p *pair) noteMismatch(i index, theirs proto.Pair, fresh bool) bool {
	h := &p.match.history
	tick := h.tick(i)
	undecidedPlain := !p.member.extended && p.finding == nil
	if undecidedPlain {
		p.plain.mismatchedAny = true
		if p.plain.astray = p.isOldMatch(i, theirs) || p.isNextMatch(i, fresh); p.plain.astray {
			return false
		}
	}
	doubted := undecidedPlain && p.plain.doubt && !fresh
	earliest, outcome := &p.engine, differed
	if h.pair(i).Engine == theirs.Engine {
		earliest, outcome = &p.mods, agreed
	}
	switch old := *earliest; {
	case p.finding != nil:
	case old != nil && !old.doubted && i > old.index:
		doubted = false
	case old != nil && doubted && (!old.doubted || i >= old.index):
	default:
		*earliest = &mismatch{
			index: i, tick: tick, ours: h.state(i), theirs: proto.State{Engine: theirs.Engine, Mods: theirs.Mods},
			seenAt: p.d.now, doubted: doubted,
		}
		p.d.wakeAt(p.d.now)
	}
	if doubted {
		p.doubtTick(i, outcome)
		return false
	}
	p.lastDiffering = max(p.lastDiffering, tick)
	p.bearOut(i)
	return true
}

func (p *pair) serviceDispute() {
	for m := p.suspect(); m != nil; m = p.suspect() {
		p.pin(m, false)
		if m.modsOnly() && m.known == withContributors && !m.doubted && p.reusedOldValue(m) {
			p.stopComparingMods("one side reused a contributor's old hash", false)
			continue
		}
		if p.member.extended && p.pursueExtended(m) || !p.member.extended && p.pursuePlain(m) {
			p.conclude(m)
		}
		if p.suspect() == m {
			return
		}
	}
}

// reusedOldValue reports whether the mods hashes differ only because one side
// did not compute a contributor and folded in an old value. If it left the
// contributor out of the fold instead, the contributor failed there.
func (p *pair) reusedOldValue(m *mismatch) bool {
	folds := func(s *proto.State) bool { return s.Mods == proto.FoldMods(p.match.Contributors, s.Contributors) }
	differing := m.differingContributors()
	if len(differing) == 0 {
		// Neither side computed it, and only one left it out.
		return slices.Equal(m.ours.Contributors, m.theirs.Contributors) &&
			slices.Contains(m.ours.Contributors, 0) && folds(&m.ours) != folds(&m.theirs)
	}
	for _, c := range differing {
		side := &m.ours
		if m.theirs.Contributors[c] == 0 {
			side = &m.theirs
		}
		if side.Contributors[c] != 0 || folds(side) {
			return false
		}
	}
	return true
}

func (p *pair) stopComparingMods(why string, unconfirmed bool) {
	p.mods, p.modsNote, p.modsUnconfirmed = nil, why, unconfirmed
	if p.engine == nil {
		p.lastDiffering = 0
	}
}

func (p *pair) giveUpOnMods() {
	p.stopComparingMods("unconfirmed: the mods hashes differed, but the contributors' hashes never came", true)
}

// giveUpDispute decides with what is known, when no more can be learned.
func (p *pair) giveUpDispute() {
	for m := p.suspect(); m != nil; m = p.suspect() {
		switch {
		case m.doubted:
			p.refute(m.index)
		case !m.modsOnly():
			p.conclude(m)
		case m.known < withContributors && len(p.match.Contributors) > 0:
			p.giveUpOnMods()
		case p.reusedOldValue(m):
			p.stopComparingMods("one side reused a contributor's old hash", false)
		default:
			p.conclude(m)
		}
	}
}

// pursueExtended reports whether the mismatch is ripe for a verdict: the peer's
// state is in, and nothing before it is open.
func (p *pair) pursueExtended(m *mismatch) bool {
	d := p.d
	p.sendFlag(m)
	if m.retry.tries == 0 || m.known < withContributors && d.due(m.retry.at) {
		p.sendClaim(m.tick, &m.ours, m.known < withContributors, m.retry.tries == 0)
		m.retry.arm(d.now, retryAfter, probeAfter)
		d.wakeAt(m.retry.at)
	}
	if m.known == withContributors && p.frontier > m.index && p.progress.heard {
		return true
	}
	if m.modsOnly() && m.known < withContributors && len(p.match.Contributors) > 0 {
		return false // a silent link is no reason to stop comparing mods
	}
	movedAt := m.seenAt
	if p.frontier < m.index {
		movedAt = max(movedAt, p.fetcher.movedAt)
	}
	return d.due(min(movedAt+gapPatience, m.seenAt+gapDeadline))
}

func (p *pair) sendFlag(m *mismatch) {
	const maxFlags = 8
	if !m.flagged && p.flagsSent < maxFlags {
		m.flagged = true
		p.flagsSent++
		p.send(reliable, &proto.Flag{MatchKey: p.key(), Tick: m.tick, State: m.ours})
	}
}

// sendClaim sends our state, or nil for none, within the limit on replies.
func (p *pair) sendClaim(tick uint32, state *proto.State, reply, bothLanes bool) bool {
	if !p.member.replies.Take(p.d.now, 1) {
		return false
	}
	claim := &proto.Claim{MatchKey: p.key(), Tick: tick, Have: state != nil, Reply: reply}
	if state != nil {
		claim.State = *state
	}
	p.send(unreliable, claim)
	if bothLanes {
		p.send(reliable, claim)
	}
	return true
}

func (p *pair) onClaim(claim *proto.Claim) {
	if claim.Have {
		p.takeState(claim.Tick, &claim.State, withContributors, true)
	} else {
		p.takeAbsence(claim.Tick)
	}
	h := &p.match.history
	if !claim.Reply || !h.started() || claim.Tick > h.newest {
		return
	}
	var ours *proto.State
	if i, found := h.find(claim.Tick); found {
		state := h.state(i)
		ours = &state
		if claim.Have && p.finding != nil && (state.Engine != claim.State.Engine || p.modsCompared() && state.Mods != claim.State.Mods) {
			// The peer is taking a vote, and will want our evidence for it.
			p.pin(&mismatch{index: i, tick: claim.Tick, ours: state, theirs: claim.State}, false)
		}
	}
	p.count(requestState, p.sendClaim(claim.Tick, ours, false, true))
}

// pin has the evidence secured. A final tick is exempt from the limit.
func (p *pair) pin(m *mismatch, final bool) {
	match := p.match
	if !slices.Contains(match.pinned, m.tick) && (final || len(match.pinned) < maxPins) {
		match.pinned = append(match.pinned, m.tick)
		p.d.emit(Pin{match.serial, m.tick, p.tickOrNil(p.lastAgreed(m))})
	}
}

func (p *pair) tickOrNil(i index) *uint32 {
	if i == noIndex {
		return nil
	}
	return new(p.match.history.tick(i))
}

// lastAgreed returns the last earlier index at which both sides computed the
// hash that differs in m, and agreed.
func (p *pair) lastAgreed(m *mismatch) index {
	differing := m.differingContributors()
	for i := m.index; ; {
		if i = p.marks.lastAgreed(p.match.history.base, i); i == noIndex || p.witnesses(i, m, differing) {
			return i
		}
	}
}

// witnesses reports whether the hash that differs in m was computed at index i.
func (p *pair) witnesses(i index, m *mismatch, differing []int) bool {
	if !m.modsOnly() {
		return true
	}
	h, list := &p.match.history, p.match.Contributors
	dueAt := func(c int, tick uint32) bool { return list[c].Every <= 1 || tick%list[c].Every == 0 }
	if len(differing) == 0 {
		// Any contributor that was due at the mismatch may be the one.
		for c := range list {
			if dueAt(c, m.tick) && !dueAt(c, h.tick(i)) {
				return false
			}
		}
		return true
	}
	hashes := h.contributors(i)
	return slices.ContainsFunc(differing, func(c int) bool {
		return hashes == nil && dueAt(c, h.tick(i)) || hashes != nil && hashes[c] != 0
	})
}

// conclude makes a mismatch the finding, and hands it to the inquiry into its tick.
func (p *pair) conclude(m *mismatch) {
	p.finding, p.engine, p.mods = m, nil, nil
	m.lastAgreed = p.tickOrNil(p.lastAgreed(m))
	theirsStarts := p.theirs.firstKnown && !p.theirs.resumed && p.theirs.first == m.tick
	m.fromStart = m.lastAgreed == nil && (m.index == 0 && !p.match.Resumed || theirsStarts)
	m.exact = m.fromStart || m.lastAgreed != nil && *m.lastAgreed == m.tick-1
	p.pin(m, true)
	if !p.member.extended && p.live() {
		p.accusePlain(m)
	}
	p.match.inquire(p)
}
