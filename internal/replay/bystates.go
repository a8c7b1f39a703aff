package replay

import (
	"bytes"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/game"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/recording/compare"
	"github.com/wsxd/wsxd/internal/recording/wsr"
	"github.com/wsxd/wsxd/internal/render"
	"github.com/wsxd/wsxd/internal/rules"
)

// stateCheck compares two runs by their states. Two builds may describe one state
// in two ways, so a difference is the game's only if the states were equal before,
// and a field that one side alone has shows nothing.
type stateCheck struct {
	options diff.Options
	// oneSided has the fields that one side lacks from the start, and is true for those that ours lacks.
	oneSided map[string]bool

	from            model.Tick
	compared, equal int64
	// differing is the first tick that does, after which no more are compared.
	lastEqual, differing *model.Tick
	diff                 *diff.Result
}

// add reports whether the tick is the first to differ. One that is neither that nor equal is in doubt.
func (c *stateCheck) add(tick model.Tick, ours, theirs []byte) bool {
	if c.differing != nil || ours == nil || theirs == nil {
		return false
	}
	if bytes.Equal(ours, theirs) {
		c.addEqual(tick)
		return false
	}
	result, err := diff.Compare(ours, theirs, c.options)
	if err != nil {
		return false
	}
	if c.compared == 0 {
		c.learnFields(result)
	}
	explained := 0
	for _, row := range result.Paths {
		_, known := c.oneSided[row.Path]
		switch {
		case row.Trait == diff.Spelling || row.Trait == diff.Missing && known:
			explained += row.Count
		case !isLoneField(row):
			c.differing, c.diff = &tick, result
		}
	}
	if explained == result.Total && result.HiddenTotal == 0 {
		c.addEqual(tick)
	} else {
		c.count(tick)
	}
	return c.differing != nil
}

func (c *stateCheck) count(tick model.Tick) {
	if c.compared++; c.compared == 1 {
		c.from = tick
	}
}

func (c *stateCheck) addEqual(tick model.Tick) {
	if c.differing == nil {
		c.count(tick)
		c.equal, c.lastEqual = c.equal+1, &tick
	}
}

// isLoneField tells a member that one side lacks from an entity that it lacks.
func isLoneField(row diff.PathCount) bool {
	return row.Trait == diff.Missing && !strings.HasSuffix(row.Path, "[]") && !strings.HasSuffix(strings.TrimSuffix(row.Path, `"]`), "*")
}

func (c *stateCheck) learnFields(result *diff.Result) {
	c.oneSided = map[string]bool{}
	for _, row := range result.Paths {
		if isLoneField(row) {
			c.oneSided[row.Path] = !slices.ContainsFunc(result.Changes, func(change diff.Change) bool {
				return change.Pattern == row.Path && change.Theirs == diff.None
			})
		}
	}
}

// parted reports a difference that is the game's own.
func (c *stateCheck) parted() bool { return c.differing != nil && c.lastEqual != nil }

func (c *stateCheck) window() model.Window {
	return rules.WindowAfter(c.lastEqual, *c.differing, false)
}

// doubt says why states that have not parted are not shown to be equal on so many ticks, or is "".
func (c *stateCheck) doubt(ticks int64) string {
	switch {
	case c.compared == 0:
		return "there is no tick with a state on both sides"
	case c.differing != nil:
		return fmt.Sprintf("the states differ at tick %d and were never equal, so they may only be described in another way", *c.differing)
	case c.equal < c.compared:
		return fmt.Sprintf("%d of the %d states have fields that only one side shows", c.compared-c.equal, c.compared)
	case c.equal < ticks:
		return fmt.Sprintf("only %d of the %d ticks have a state on both sides, and those are equal", c.equal, ticks)
	case len(c.leftOut(true)) > 0:
		return "the states are equal, but the game's lack " + listed(c.leftOut(true))
	}
	return ""
}

// leftOut lists the fields that ours lacks, or those that theirs does.
func (c *stateCheck) leftOut(oursLacks bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.oneSided)), func(path string) bool { return c.oneSided[path] != oursLacks })
}

func listed(paths []string) string {
	const shown = 5
	if more := len(paths) - shown; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(paths[:shown], ", "), more)
	}
	return strings.Join(paths, ", ")
}

func (a *attempt) noteOneSided(c *stateCheck) {
	if len(c.oneSided) > 0 {
		a.note("Only one side's states have %s, which was not compared.", listed(slices.Sorted(maps.Keys(c.oneSided))))
	}
}

// States is how the game's states relate to the recorded ones, where the hash versions differ.
type States struct {
	Compared      int64        `json:"compared"`
	Equal         int64        `json:"equal"`
	DifferingTick *uint32      `json:"differingTick"`
	Diff          *diff.Result `json:"diff"`
}

// keptStates reads a recording's states as the game goes.
type keptStates struct {
	stateCheck
	next func() (model.Moment, error, bool)
	stop func()
	// ahead holds those read too early, since a file's states are only roughly in order.
	ahead map[model.Tick][]byte
}

func newKeptStates(recording *compare.Recording, epsilon float64) *keptStates {
	k := &keptStates{ahead: map[model.Tick][]byte{}}
	k.options = diff.Options{Epsilon: epsilon, OtherKeys: recording.Header.Redacted}
	k.next, k.stop = iter.Pull2(wsr.States(recording.Reader()))
	return k
}

// take returns nil if the tick has no state. Ticks must rise.
func (k *keptStates) take(tick model.Tick) []byte {
	const mostAhead = 16
	defer maps.DeleteFunc(k.ahead, func(t model.Tick, _ []byte) bool { return t <= tick })
	for k.ahead[tick] == nil && len(k.ahead) < mostAhead {
		m, err, more := k.next()
		if !more || err != nil {
			break
		}
		if m.Tick >= tick && m.Detail != nil {
			k.ahead[m.Tick] = slices.Clone(m.Detail)
		}
	}
	return k.ahead[tick]
}

func (a *attempt) checkByState(tick model.Tick) {
	if k := a.byStates; k.differing == nil {
		if recorded := k.take(tick); recorded != nil {
			a.withState(tick, func(ours *game.Pin) { k.add(tick, ours.Detail, recorded) })
		}
	}
}

func (a *attempt) judgeByStates() (verdict, summary, next string) {
	k := a.byStates
	a.result.States = &States{Compared: k.compared, Equal: k.equal, DifferingTick: k.differing, Diff: k.diff}
	a.note("States were compared instead of hashes: the recording has hash version %d, and the game has %d.", a.summary.Header.HashVersion, a.match.Begin.HashVersion)
	a.noteOneSided(&k.stateCheck)
	if k.parted() {
		return VerdictDiverged, "The states of the game and the recording differ " + render.Where(k.window()) + ".", "Name a good build with --reference, for a bundle and its leads."
	}
	if doubt := k.doubt(a.playable.ticks); doubt != "" {
		return VerdictNotCompared, "Cannot tell: the hash versions differ, and " + doubt + ".", "Record with --record-states, or name a good build with --reference."
	}
	return a.judgeAgreement(fmt.Sprintf("The game's states equal the recorded ones on all %d ticks.", a.playable.ticks))
}
