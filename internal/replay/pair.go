package replay

import (
	"bytes"
	"slices"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/game"
	"github.com/wsxd/wsxd/internal/laxjson"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/recording/compare"
	"github.com/wsxd/wsxd/internal/render"
	"github.com/wsxd/wsxd/internal/rules"
	"github.com/wsxd/wsxd/internal/states"
	"github.com/wsxd/wsxd/internal/timeline"
)

// maxLead is how many ticks one build may be ahead of the other.
const maxLead = 32

// pair keeps the game and its reference in step, and compares them until they part.
type pair struct {
	ours, theirs *runner
	// lead shrinks for large states, so that the one ahead still has the tick at which they part.
	lead int
	// ticks counts those that both have played.
	ticks int64
	// closed says that nothing more is compared.
	closed bool

	// byHashes is false for two hash versions. Otherwise the states and the watch only show the origin.
	byHashes      bool
	hashes        rules.Comparison
	states, watch stateCheck
	// origin is the first tick whose states or watch differ, and before the last equal one.
	origin, before *model.Tick
	divergence     *Divergence
}

// runner is one side of a pair.
type runner struct {
	*attempt
	// waiting are the final ticks that the other side has yet to play.
	waiting []*finalTick
	reader  states.Reader
	// early holds the ticks at the origin, which the history may lose before the hashes differ.
	early timeline.List
}

type finalTick struct {
	tick   model.Tick
	hashes model.State
	state  *states.State
	// pending is set while the game may yet send the state.
	pending bool
}

func newPair(ours, theirs *attempt) *pair {
	p := &pair{ours: &runner{attempt: ours}, theirs: &runner{attempt: theirs}, lead: maxLead}
	p.states.options, p.watch.options = diff.Options{Epsilon: ours.Epsilon}, diff.Options{KeepLocal: true}
	return p
}

func (p *pair) sides(a *attempt) (own, other *runner) {
	if a == p.ours.attempt {
		return p.ours, p.theirs
	}
	return p.theirs, p.ours
}

// mayFeed holds back the inputs of the side that is ahead.
func (p *pair) mayFeed(a *attempt) bool {
	own, other := p.sides(a)
	return p.closed || other.finished || p.holds(other.attempt) || own.feeder.place < other.feeder.answered()+int64(p.lead)
}

// holds reports a side that is not read for now, since it is far ahead without its inputs.
func (p *pair) holds(a *attempt) bool {
	own, other := p.sides(a)
	return !other.finished && len(own.waiting) > 2*p.lead && !own.waiting[0].pending
}

func (p *pair) take(a *attempt, frame *game.Frame) {
	if p.closed {
		return
	}
	own, _ := p.sides(a)
	t := &finalTick{tick: frame.Tick, hashes: frame.State, state: frame.Sent.State, pending: !frame.Sent.State.HasDetail()}
	t.hashes.Contributors = slices.Clone(t.hashes.Contributors)
	own.waiting = append(own.waiting, t)
	arrived := func() {
		p.lead = max(1, min(p.lead, detailMemory/8/max(1, t.state.Size())))
		p.compare()
	}
	if !t.pending {
		arrived()
		return
	}
	a.withState(t.tick, func(*game.Pin) {
		t.state, _ = a.session.Kept.State(game.Key{Serial: a.match.Serial, Tick: t.tick})
		t.pending = false
		arrived()
	})
}

// compare takes the ticks that are complete on both sides.
func (p *pair) compare() {
	a, b := p.ours, p.theirs
	for !p.closed && len(a.waiting) > 0 && len(b.waiting) > 0 && !a.waiting[0].pending && !b.waiting[0].pending {
		ours, theirs := a.waiting[0], b.waiting[0]
		if ours.tick <= theirs.tick {
			a.waiting[0], a.waiting = nil, a.waiting[1:]
		}
		if theirs.tick <= ours.tick {
			b.waiting[0], b.waiting = nil, b.waiting[1:]
		}
		if ours.tick == theirs.tick {
			p.compareTick(ours, theirs)
		}
	}
	if p.closed = p.closed || a.finished && len(a.waiting) == 0 || b.finished && len(b.waiting) == 0; p.closed {
		a.waiting, b.waiting = nil, nil
	}
}

func (p *pair) begin() {
	ours, theirs := p.ours.match, p.theirs.match
	p.byHashes = ours.Begin.HashVersion == theirs.Begin.HashVersion
	p.hashes.List, p.hashes.Components = ours.Begin.Contributors, ours.Components()
	p.hashes.WithMods = compare.SameContributors(ours.Begin.Contributors, theirs.Begin.Contributors)
	p.hashes.Starts = slices.Concat(p.ours.checker.Starts, p.theirs.checker.Starts)
}

func (p *pair) compareTick(ours, theirs *finalTick) {
	if p.ticks++; p.ticks == 1 {
		p.begin()
	}
	tick := ours.tick
	if p.origin == nil {
		p.compareStates(tick, ours.state, theirs.state)
	}
	if p.ours.checker.inputsGiven {
		ours.hashes.Steps, theirs.hashes.Steps = rules.WithoutInput(ours.hashes.Steps, theirs.hashes.Steps)
	}
	switch {
	case p.byHashes && p.hashes.Add(tick, &ours.hashes, &theirs.hashes):
		p.diverge(*p.hashes.Divergence, &p.hashes.Mismatch)
	case !p.byHashes && p.states.parted():
		m := &rules.Mismatch{Tick: tick, Ours: p.ours.hashOfState(ours.state), Theirs: p.theirs.hashOfState(theirs.state)}
		p.diverge(model.Divergence{Window: p.states.window(), Engine: model.NewHashPair(m.Ours.Engine, m.Theirs.Engine), Differing: []string{}}, m)
	case !p.byHashes && p.states.differing != nil:
		p.closed = true
	}
}

// hashOfState stands in for hashes that cannot be compared.
func (r *runner) hashOfState(state *states.State) model.State {
	detail, _, _ := r.reader.JSON(state) // it has just been compared
	hash, _ := laxjson.Hash(detail)
	return model.State{Engine: hash}
}

func (p *pair) compareStates(tick model.Tick, ours, theirs *states.State) {
	if !ours.HasDetail() || !theirs.HasDetail() {
		return
	}
	a, errA := p.ours.reader.Text(ours)
	b, errB := p.theirs.reader.Text(theirs)
	if errA != nil || errB != nil {
		return
	}
	if p.before = p.states.lastEqual; a.Record == b.Record && bytes.Equal(a.Bytes, b.Bytes) {
		p.states.addEqual(tick)
		return
	}
	// A text that cannot be read gives no JSON, and is passed over.
	ourDetail, ourWatch, _ := a.JSON()
	theirDetail, theirWatch, _ := b.JSON()
	if p.states.add(tick, ourDetail, theirDetail) || p.byHashes && p.watch.add(tick, ourWatch, theirWatch) {
		p.origin = &tick
		for _, r := range []*runner{p.ours, p.theirs} {
			r.early = slices.Collect(r.session.History(r.match).Between(tick-min(tick, 1), tick))
		}
	}
}

// diverge writes the bundle once both sides' evidence is in.
func (p *pair) diverge(found model.Divergence, m *rules.Mismatch) {
	a, b, d := p.ours, p.theirs, &Divergence{Divergence: found}
	p.closed, p.divergence = true, d
	a.notify("the game and the reference differ %s; the replay goes on", render.Where(d.Window))
	a.session.Collect(a.match, d.Window, &m.Ours, func(ours *game.Draft) {
		b.session.Collect(b.match, d.Window, &m.Theirs, func(theirs *game.Draft) {
			if ours.Local.Detail != nil && theirs.Local.Detail != nil {
				if result, err := diff.Compare(ours.Local.Detail, theirs.Local.Detail, diff.Options{Epsilon: a.Epsilon}); err == nil {
					d.DiffTick, d.Diff = &d.Tick, result
				}
			}
			if !p.byHashes {
				ours.Components, ours.Contributors = nil, nil
				ours.Local.Hashes.Components, theirs.Local.Hashes.Components = nil, nil
			}
			ours.Local.History.Kept = timeline.Layers{ours.Local.History.Kept, a.early}
			theirs.Local.History = &timeline.History{Kept: timeline.Layers{theirs.Local.History.Kept, b.early}, Search: p.search(d.Tick)}
			a.writeBundle(ours, m, d, bundle.Member{
				Side: theirs.Local, State: analysis.StateReference, Version: theirs.Version, Content: b.match.Begin.Content, Compared: uint64(p.ticks),
			})
		})
	})
}

// search tells the analysis from where on the states differ, since every tick before the desync was looked at.
func (p *pair) search(desync model.Tick) *model.Search {
	c := &p.states
	if c.compared == 0 {
		return nil
	}
	doubted := c.compared - c.equal
	if c.differing != nil {
		doubted--
	}
	s := &model.Search{LastEqual: p.before, Proven: doubted == 0, Compared: int(c.compared), From: c.from}
	if p.origin != nil && *p.origin < desync {
		s.First = p.origin
	}
	return s
}
