package analysis

import (
	"cmp"
	"slices"

	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/model"
)

// The causes here come from what a machine went through: its start, a load or a rollback.

const (
	// A rollback counts as recent for this many ticks.
	recentRollback = 120
	// A coincidence of one in notable puts a cause first, and one in hardlyChance makes it likely.
	notable, hardlyChance = 3, 20
)

func (p *pair) test() *cause {
	if !p.Test {
		return nil
	}
	found := suggest(Test, Shown, Grounds{Observation: TestedOnPurpose})
	if p.key == nil {
		return found.signed(ByTest)
	}
	found.Confidence = Likely // a real bug shows as well
	return found
}

// syncTested rests on an experiment, which only a replay on this machine can have made.
func (p *pair) syncTested() *cause {
	course := p.ours.course
	if p.Source != SourceReplay || course == nil || !course.Proven {
		return nil
	}
	if n := len(course.Rollbacks); n > 0 {
		last := course.Rollbacks[n-1]
		return suggest(Rollback, Shown, Grounds{Observation: TriedByLoading, Side: Ours, From: last.From, To: last.To})
	}
	if n := len(course.Loads); n > 0 {
		return suggest(Load, Shown, Grounds{Observation: TriedByLoading, Side: Ours, From: course.Loads[n-1], Field: p.badlyLoaded(p.theirs)})
	}
	return nil
}

// beganAt reports whether a tick is the first that both sides played.
func (p *pair) beganAt(tick model.Tick) bool {
	is := func(first *model.Tick) bool { return first != nil && *first == tick }
	return is(p.ours.firstTick) || is(p.theirs.firstTick)
}

// lastLoad returns when a machine last took over a saved state that the other did not, up to the given tick.
func (p *pair) lastLoad(m machine, upTo model.Tick) (tick model.Tick, found bool) {
	other := p.other(m)
	if m.firstTick != nil && other.firstTick != nil && *m.firstTick > *other.firstTick && *m.firstTick <= upTo {
		tick, found = *m.firstTick, true
	}
	if m.course != nil {
		for _, load := range m.course.Loads {
			if load <= upTo && load >= tick && (other.course == nil || !slices.Contains(other.course.Loads, load)) {
				tick, found = load, true
			}
		}
	}
	return tick, found
}

func (p *pair) joinedAt(tick model.Tick) bool {
	return slices.ContainsFunc([]machine{p.ours, p.theirs}, func(m machine) bool {
		load, found := p.lastLoad(m, tick)
		return found && load == tick
	})
}

// fromTheStart needs proof. That a side's first known tick differs is none: it may have shed ticks, or its daemon restarted.
func (p *pair) fromTheStart() *cause {
	proven := WindowOf(p.Report).FromStart() || p.tick < p.Tick
	if p.Test {
		return nil
	}
	for _, m := range []machine{p.ours, p.theirs} {
		if load, found := p.lastLoad(m, p.tick); found && load == p.tick && (proven || p.agreedAt(load-1)) {
			field := p.badlyLoaded(p.other(m))
			found := suggest(Load, Likely, Grounds{Observation: DiffersFromJoin, Side: m.name, Field: field})
			if field == nil {
				return found.signed(ByFirstTick)
			}
			return found.signed(ByFirstTick, withoutAxis(field.Pattern))
		}
	}
	if !proven || !p.beganAt(p.tick) || p.tick < p.Tick {
		return nil
	}
	return suggest(FirstTick, Likely, Grounds{Observation: DiffersFromStart, Settings: p.settings.about(maybeSetup, preference)})
}

// badlyLoaded prefers a field that the other side left alone in this tick: those that it
// computed may differ only by the one tick that the joiner has played since its load.
func (p *pair) badlyLoaded(other machine) *diff.Change {
	if other.Past == nil || len(other.Detail) > mostRecompared {
		return p.key
	}
	moments := other.Past.Moments()
	at := slices.IndexFunc(moments, func(m model.Moment) bool { return m.Tick == p.tick })
	if at < 1 {
		return p.key
	}
	played, err := diff.Compare(moments[at-1].Detail, moments[at].Detail, p.options(nil))
	if err != nil {
		return p.key
	}
	return cmp.Or(KeyChange(slices.DeleteFunc(slices.Clone(p.changes), func(c diff.Change) bool {
		return slices.ContainsFunc(played.Paths, func(row diff.PathCount) bool { return row.Path == c.Pattern })
	})), p.key)
}

// hasRival reports whether something explains the desync without any load or rollback.
func (p *pair) hasRival() bool {
	if p.rival == nil {
		p.rival = new(p.findRival())
	}
	return *p.rival
}

func (p *pair) findRival() bool {
	arithmetic := p.rounding() != nil || p.reordered() != nil
	return arithmetic && p.settings.about(toolchain) != nil || p.settings.outvoted(preference) != nil ||
		slices.ContainsFunc([]func(*pair) *cause{
			(*pair).contributorAlone, (*pair).machineValue, (*pair).localeFits, (*pair).nonFinite, (*pair).overflow, (*pair).unusualCall,
			(*pair).platformFits, (*pair).localEntry, (*pair).eachItsOwn,
		}, func(rule func(*pair) *cause) bool {
			found := rule(p)
			return found != nil && found.Confidence != Possible
		})
}

// loaded finds a suspect that loaded, and says whether the vote or the timing points to that.
func (p *pair) loaded() (found *cause, telling bool) {
	for _, m := range p.suspects() {
		load, ok := p.lastLoad(m, p.tick)
		if !ok || load == p.tick && !p.agreedAt(load) && !p.Exact {
			continue
		}
		began := load
		if first := p.other(m).firstTick; first != nil {
			began = min(*first, load)
		}
		within := func(share uint64) bool { return share*uint64(p.tick-load) <= uint64(p.tick-began) }
		outvoted := m.role == RoleSuspect && p.Exact && !p.aJoinerAgrees()
		sure := within(hardlyChance) || within(notable) && outvoted
		return suggest(Load, likelyIf(sure), Grounds{Observation: JoinedEarlier, Side: m.name, From: load}), within(notable) || outvoted
	}
	return nil, false
}

// aJoinerAgrees reports whether one of the majority joined late as well.
func (p *pair) aJoinerAgrees() bool {
	var starts []model.Tick
	if p.ours.role == RoleMajority && p.FirstTick != nil {
		starts = append(starts, *p.FirstTick)
	}
	for _, peer := range p.Peers {
		if peer.FirstTick != nil && RoleOf(p.Report, peer.Engine, peer.Mods) == RoleMajority {
			starts = append(starts, *peer.FirstTick)
		}
	}
	return len(starts) > 0 && slices.Min(starts) != slices.Max(starts)
}

func (p *pair) tellingLoad() *cause {
	found, telling := p.loaded()
	if !telling || p.hasRival() {
		return nil
	}
	return found
}

func (p *pair) anyLoad() *cause {
	found, _ := p.loaded()
	if found == nil || p.hasRival() {
		return nil
	}
	return found
}

// rareRollback is one that would hardly be so near the desync by chance, or that changed a tick's result.
func (p *pair) rareRollback() *cause {
	for _, m := range p.suspects() {
		latest, earlier := p.rollbacksOf(m)
		if latest == nil || p.hasRival() {
			continue
		}
		grounds := Grounds{Observation: RolledBack, Side: m.name, From: latest.From, To: latest.To}
		// A game that sends only some of the inputs has such changes all the time.
		changed := func(r model.Rollback) bool { return r.Changed != nil && *r.Changed >= p.tick }
		harmlessly := func(r model.Rollback) bool { return r.Changed != nil && *r.Changed < p.tick }
		if all := append(earlier, *latest); slices.ContainsFunc(all, changed) && !slices.ContainsFunc(all, harmlessly) {
			if at := all[slices.IndexFunc(all, changed)]; *at.Changed == p.tick {
				grounds.Observation, grounds.From, grounds.To = ChangedWhenRedone, at.From, at.To
				return suggest(Rollback, Likely, grounds)
			}
		}
		if gap := p.tick - min(latest.To, p.tick); gap <= recentRollback && notable*p.ticksNear(m, gap) <= p.ticksKnown(m) {
			grounds.Alike = p.settings.alike(p.Report)
			return suggest(Rollback, likelyIf(hardlyChance*p.ticksNear(m, gap) <= p.ticksKnown(m)), grounds)
		}
	}
	return nil
}

// rollbacksOf returns a machine's last rollback that began by the tick, and those before it.
func (p *pair) rollbacksOf(m machine) (latest *model.Rollback, earlier []model.Rollback) {
	if m.course == nil {
		return nil, nil
	}
	all := slices.DeleteFunc(slices.Clone(m.course.Rollbacks), func(r model.Rollback) bool { return r.From > p.tick || r.To < r.From })
	if len(all) == 0 {
		return nil, nil
	}
	return &all[len(all)-1], all[:len(all)-1]
}

func (p *pair) ticksKnown(m machine) int64 {
	from := m.course.RollbacksFrom
	if m.firstTick != nil {
		from = max(from, *m.firstTick)
	}
	return int64(p.tick) - int64(from) + 1
}

// ticksNear counts the ticks up to the desync that lie in a rollback of any suspect, or at most gap after one.
func (p *pair) ticksNear(m machine, gap model.Tick) (near int64) {
	var all []model.Rollback
	for _, suspect := range p.suspects() {
		if latest, earlier := p.rollbacksOf(suspect); latest != nil {
			all = append(append(all, earlier...), *latest)
		}
	}
	slices.SortFunc(all, func(a, b model.Rollback) int { return int(int64(a.From) - int64(b.From)) })
	next := int64(p.tick) + 1 - p.ticksKnown(m)
	for _, r := range all {
		from, to := max(int64(r.From), next), min(int64(r.To)+int64(gap), int64(p.tick))
		if to >= from {
			near, next = near+to-from+1, to+1
		}
	}
	return near
}

// redoneTick is a rollback over the tick or just before it, in a game in which that is common.
func (p *pair) redoneTick() *cause {
	const justBefore = 8
	for _, m := range p.suspects() {
		if latest, _ := p.rollbacksOf(m); latest != nil && p.tick-min(latest.To, p.tick) <= justBefore && !p.hasRival() {
			return suggest(Rollback, Possible, Grounds{Observation: RolledBack, Side: m.name, From: latest.From, To: latest.To, Alike: p.settings.alike(p.Report)})
		}
	}
	return nil
}

// usesRollback is left out where it is known that no suspect ever rolled back.
func (p *pair) usesRollback() *cause {
	mayHave := slices.ContainsFunc(p.suspects(), func(m machine) bool {
		latest, _ := p.rollbacksOf(m)
		return m.course == nil || latest != nil
	})
	if !p.Rollback || !mayHave || p.key == nil || p.hasRival() {
		return nil
	}
	return suggest(Rollback, Possible, Grounds{Observation: UsesRollback, Field: p.key})
}
