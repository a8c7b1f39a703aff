package peer

import (
	"slices"
	"time"

	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/rules"
	"github.com/wsxd/wsxd/proto"
)

// dispute leads from the first mismatch with a peer to a finding.
type dispute struct {
	peer *remote
	// engine is the earliest tick whose engine hashes or steps differ, and mods the
	// earliest at which only the mods hashes do. The latter can come to nothing.
	engine, mods *mismatch
	// finding is the mismatch at which the two games parted.
	finding       *mismatch
	lastDiffering uint32
	// modsNote says why the mods hash is no longer compared.
	modsNote        string
	modsUnconfirmed bool
	flagsSent       int
	// earlier holds the peer's states before a mismatch of the mods hash, nil where
	// it has none. They show whether it computed a contributor there.
	earlier map[uint32]*proto.State
	// partedBeforeRestart is the tick of a desync with this peer that an earlier
	// run of our daemon was in.
	partedBeforeRestart *uint32
}

// mismatch is one tick at which a peer's hashes differ from ours.
type mismatch struct {
	rules.Mismatch
	index  index
	known  depth
	seenAt time.Duration
	// doubted: it may come from a plain peer's previous match.
	doubted bool
	// forgotten: the peer no longer has the tick, so no more will be known.
	forgotten bool
	flagged   bool
	retry     backoff
	// proofOf is the earlier tick whose state was last asked for, and proofRetry when to ask again.
	proofOf    uint32
	proofRetry backoff

	// window is set for a finding. repeats marks one that only shows an earlier desync again.
	window  model.Window
	repeats bool
}

// mayBeReused reports a mismatch that is no desync without the peer's contributors.
func (m *mismatch) mayBeReused() bool {
	return m.ModsOnly() && m.known < withContributors && len(m.List) > 0
}

// depth is how much of a peer's state is known.
type depth uint8

const (
	hashesOnly depth = iota
	withComponents
	withContributors
)

func (s *dispute) mismatchAt(i index, theirs proto.State) *mismatch {
	p, h := s.peer, &s.peer.match.history
	m := &mismatch{Mismatch: rules.Mismatch{Tick: h.tick(i), Ours: h.state(i), Theirs: theirs}, index: i, seenAt: p.d.now}
	if p.modsCompared() {
		m.List = p.match.Contributors
	}
	return m
}

// pending returns the earliest mismatch that awaits its verdict.
func (s *dispute) pending() *mismatch {
	if s.mods != nil && (s.engine == nil || s.mods.index < s.engine.index) {
		return s.mods
	}
	return s.engine
}

// at returns the finding, or else a mismatch that is not doubted, at a tick.
func (s *dispute) at(tick uint32) *mismatch {
	for _, m := range []*mismatch{s.finding, s.engine, s.mods} {
		if m != nil && m.Tick == tick && !m.doubted {
			return m
		}
	}
	return nil
}

func (s *dispute) partedAt(tick uint32) bool { return s.finding != nil && s.finding.Tick == tick }
func (s *dispute) partedBy(tick uint32) bool { return s.finding != nil && s.finding.Tick <= tick }

// note takes a differing tick. It reports whether that is still doubted, which
// it is not if it follows one that is certain.
func (s *dispute) note(i index, theirs model.Hashes, doubted bool) bool {
	p, earliest := s.peer, &s.engine
	if !rules.Differ(p.match.history.pair(i), theirs, false) {
		earliest = &s.mods
	}
	switch old := *earliest; {
	case s.finding != nil:
	case old != nil && !old.doubted && i > old.index:
		doubted = false
	case old != nil && doubted && (!old.doubted || i >= old.index):
	default:
		*earliest = s.mismatchAt(i, proto.State{Engine: theirs.Engine, Mods: theirs.Mods, Steps: theirs.Steps})
		(*earliest).doubted = doubted
		p.d.wakeAt(p.d.now)
	}
	if !doubted {
		s.lastDiffering = max(s.lastDiffering, p.match.history.tick(i))
	}
	return doubted
}

// learn takes more of the peer's state at a tick, or nil if it does not have the tick.
func (s *dispute) learn(tick uint32, state *proto.State, known depth) {
	if state != nil {
		state = new(*state)
		state.Contributors = slices.Clone(state.Contributors)
	}
	if s.mods != nil && tick < s.mods.Tick && known == withContributors && len(s.earlier) < maxEarlierStates {
		if s.earlier == nil {
			s.earlier = map[uint32]*proto.State{}
		}
		s.earlier[tick] = state
	}
	for _, m := range []*mismatch{s.engine, s.mods, s.finding} {
		switch {
		case m == nil || m.Tick != tick || known <= m.known:
		case state == nil:
			m.forgotten = true
		case !rules.Differ(model.HashesOf(state), model.HashesOf(&m.Theirs), true):
			m.known, m.Theirs = known, *state
		}
	}
}

// dropDoubted forgets a doubted mismatch at an index, and returns it.
func (s *dispute) dropDoubted(i index) (dropped *mismatch) {
	for _, m := range []**mismatch{&s.engine, &s.mods} {
		if *m != nil && (*m).doubted && (*m).index == i {
			dropped, *m = *m, nil
		}
	}
	return dropped
}

func (s *dispute) repeatNow() {
	for _, m := range []*mismatch{s.engine, s.mods} {
		if m != nil {
			m.retry, m.proofRetry = backoff{}, backoff{}
		}
	}
}

func (s *dispute) service() {
	for m := s.pending(); m != nil; m = s.pending() {
		s.pin(m, false)
		// An earlier tick that is still open may differ in earnest.
		reused := !m.doubted && m.Reused()
		if reused && (!s.peer.member.extended || s.peer.dialect.pursue(m)) {
			s.stopComparingMods(reusedNote, false)
			continue
		}
		if !reused && s.peer.dialect.pursue(m) && s.prove(m) {
			s.conclude(m)
		}
		if s.pending() == m {
			return
		}
	}
}

// giveUp decides with what is known, when no more can be learned.
func (s *dispute) giveUp() {
	for m := s.pending(); m != nil; m = s.pending() {
		switch {
		case m.doubted:
			s.dropDoubted(m.index)
		case m.mayBeReused():
			s.giveUpOnMods()
		case m.Reused():
			s.stopComparingMods(reusedNote, false)
		default:
			s.conclude(m)
		}
	}
}

const reusedNote = "one side reused a contributor's old hash"

func (s *dispute) stopComparingMods(why string, unconfirmed bool) {
	s.mods, s.modsNote, s.modsUnconfirmed = nil, why, unconfirmed
	if s.engine == nil {
		s.lastDiffering = 0
	}
}

func (s *dispute) giveUpOnMods() {
	s.stopComparingMods("unconfirmed: the mods hashes differed, but the contributors' hashes never came", true)
}

func (s *dispute) sendFlag(m *mismatch) {
	const maxFlags = 8
	if !m.flagged && s.flagsSent < maxFlags {
		m.flagged = true
		s.flagsSent++
		s.peer.send(reliable, &proto.Flag{MatchKey: s.peer.dialect.key(), Tick: m.Tick, State: m.Ours})
	}
}

// pin has the evidence secured. A final tick is exempt from the limit.
func (s *dispute) pin(m *mismatch, final bool) {
	match := s.peer.match
	if !slices.Contains(match.pinned, m.Tick) && (final || len(match.pinned) < maxPins) {
		match.pinned = append(match.pinned, m.Tick)
		match.d.emit(Pin{match.serial, m.Tick, s.likelyLastAgreed(m)})
	}
}

// conclude makes a mismatch the finding, and puts its tick to the vote.
func (s *dispute) conclude(m *mismatch) {
	p := s.peer
	m.window = s.window(m, func(uint32) bool { return false })
	s.finding, s.engine, s.mods, s.earlier = m, nil, nil, nil
	if s.partedBeforeRestart != nil && m.window.LastAgreedTick == nil {
		s.finding = &mismatch{Mismatch: rules.Mismatch{Tick: *s.partedBeforeRestart}, index: noIndex, known: withContributors, repeats: true}
		return
	}
	s.pin(m, true)
	if p.live() {
		p.dialect.accuse(m)
	}
	p.match.openVote(p)
}
