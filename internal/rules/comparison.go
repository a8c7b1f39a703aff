package rules

import (
	"fmt"
	"slices"

	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/proto"
)

// Comparison judges two runs whose common ticks come in rising order, as they do
// from files. The live detector, whose ticks come in any order, applies the same
// Mismatch to its history.
type Comparison struct {
	// List is the contributors of both runs, and Components what the game calls its components.
	List       []model.Contributor
	Components []string
	// WithMods says that the mods hashes count. A reused hash ends that, and sets Reused.
	WithMods, Reused bool
	// Starts holds the first tick of each run that is known to have missed none before it.
	Starts []model.Tick

	Compared, Matched int64
	// Divergence is nil while the runs agree. Mismatch holds its hashes.
	Divergence *model.Divergence
	Mismatch   Mismatch

	// agreed has the engine's last agreement, then two for each contributor.
	agreed []agreement
}

type agreement struct {
	tick model.Tick
	seen bool
}

func (s Source) slot() int {
	if s.byPeriod {
		return 2*s.contributor - 1
	}
	return 2 * s.contributor
}

// Add compares one tick, and reports whether it is the first to differ. It keeps neither state.
func (c *Comparison) Add(tick model.Tick, ours, theirs *model.State) (first bool) {
	if c.agreed == nil {
		c.agreed = make([]agreement, 1+2*len(c.List))
	}
	c.Compared++
	if Differ(model.HashesOf(ours), model.HashesOf(theirs), c.WithMods) {
		if c.Divergence != nil {
			return false
		}
		c.Mismatch = Mismatch{Tick: tick, Ours: *ours, Theirs: *theirs}
		if c.WithMods {
			c.Mismatch.List = c.List
		}
		if !c.Mismatch.Reused() {
			c.diverge()
			return true
		}
		c.WithMods, c.Reused = false, true
	}
	c.Matched++
	c.agreed[Engine.slot()] = agreement{tick, true}
	for i := 0; i < len(c.List) && c.WithMods; i++ {
		for _, source := range [...]Source{{contributor: i + 1}, {contributor: i + 1, byPeriod: true}} {
			if source.ComputedIn(c.List, tick, ours) && source.ComputedIn(c.List, tick, theirs) {
				c.agreed[source.slot()] = agreement{tick, true}
			}
		}
	}
	return false
}

func (c *Comparison) diverge() {
	m := &c.Mismatch
	m.Ours.Contributors, m.Theirs.Contributors = slices.Clone(m.Ours.Contributors), slices.Clone(m.Theirs.Contributors)
	past := func(source Source) *model.Tick {
		if last := c.agreed[source.slot()]; last.seen {
			return &last.tick
		}
		return nil
	}
	c.Divergence = &model.Divergence{
		Window:    m.Window(past, slices.Contains(c.Starts, m.Tick)),
		Engine:    model.NewHashPair(m.Ours.Engine, m.Theirs.Engine),
		Mods:      model.ModsPair{HashPair: model.NewHashPair(m.Ours.Mods, m.Theirs.Mods), Compared: c.WithMods},
		Differing: append(DifferingComponents(c.Components, m.ComponentMask()), DifferingSteps(m.Ours.Steps, m.Theirs.Steps)...),
		Contrib:   m.Contributor(),
	}
	c.Divergence.Mods.Differs = c.Divergence.Mods.Differs && c.WithMods
}

// ComponentName returns the game's name for a component. A game that names none has Melange's.
func ComponentName(declared []string, i int) string {
	switch {
	case i < len(declared):
		return declared[i]
	case len(declared) == 0 && i < proto.NumComponents:
		return proto.DefaultComponents()[i]
	}
	return fmt.Sprintf("component %d", i+1)
}

// DifferingComponents names the components whose bit is set in mask.
func DifferingComponents(declared []string, mask uint8) []string {
	differing := []string{}
	for i := range proto.NumComponents {
		if mask&(1<<i) != 0 {
			differing = append(differing, ComponentName(declared, i))
		}
	}
	return differing
}
