package diff

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/wsxd/wsxd/internal/model"
)

// A side is read no further once its states, or the values that are held, reach these.
const (
	trackReadMost = 4 << 30
	trackHeldMost = 128 << 20
	sampleCost    = 64
)

// Side is one machine's kept ticks. They may come in any order, and are read more than once.
type Side struct {
	Name    string
	Moments iter.Seq2[model.Moment, error]
}

// TrackOptions tune Path.Track.
type TrackOptions struct {
	Types FieldTypes
	// The path's indexes are those at Tick on the side with the index Side, if it has the path.
	Tick model.Tick
	Side int
}

// Track is one field over time.
type Track struct {
	// Path has ids in place of indexes, where the entities have them.
	Path  string   `json:"path"`
	Type  string   `json:"type,omitempty"`
	Sides []string `json:"sides"`
	Runs  []Run    `json:"runs"`
	// Comparisons holds each further side against the first.
	Comparisons []Comparison `json:"comparisons"`
	Notes       []string     `json:"notes"`
}

// Run is a stretch of kept ticks in which no side's value changed.
type Run struct {
	From  model.Tick `json:"from"`
	To    model.Tick `json:"to"`
	Ticks int        `json:"ticks"`
	// Values has one for each side: None if it lacks the field, and nil if it did not keep these ticks.
	Values  []*string `json:"values"`
	Differs bool      `json:"differs"`
}

// Comparison says when a side's value differed from ours, in the ticks that both kept.
type Comparison struct {
	Side     string `json:"side"`
	Compared int    `json:"compared"`
	// Hidden counts the ticks at which redaction leaves it open. They are not among Compared.
	Hidden int `json:"hidden"`
	// LastEqual is the last before First, and MetAgain the first after it, at which the values are equal.
	LastEqual    *model.Tick `json:"lastEqual"`
	First        *model.Tick `json:"first"`
	MetAgain     *model.Tick `json:"metAgain"`
	DiffersAtEnd bool        `json:"differsAtEnd"`
	// Differences are those at First.
	Differences []Change `json:"differences"`
}

// sample is a field's value, which is nil if the state lacks it. Ticks with equal values share one.
type sample struct {
	value []byte
	hash  uint64
	types typeScope
}

type tracker struct {
	path Path
	TrackOptions
	track Track
	found bool
	// miss explains the lookup that came furthest, which took missAt-1 steps.
	miss   error
	missAt int
	// missed is the path with the ids that this lookup passed.
	missed Path
}

// Track follows the field through the ticks of all sides, of which the first is ours.
// A path that begins with watch reads the watch.
func (p Path) Track(sides []Side, options TrackOptions) (*Track, error) {
	if slices.ContainsFunc(p, func(s pathStep) bool { return s.kind == everyElement }) {
		return nil, fmt.Errorf("%s stands for all elements: pick one, as with [3] or [id=54]", p)
	}
	t := tracker{path: p, TrackOptions: options, track: Track{Runs: []Run{}, Comparisons: []Comparison{}, Notes: []string{}}}
	t.pin(sides)
	samples := make([]map[model.Tick]*sample, len(sides))
	for i, side := range sides {
		samples[i], t.track.Sides = t.read(side), append(t.track.Sides, side.Name)
	}
	var elsewhere Path
	if !t.found {
		elsewhere = t.inOtherPart(sides)
	}
	switch {
	case t.found:
	case elsewhere != nil:
		return nil, fmt.Errorf("no kept state has %s; try %s", p, elsewhere)
	case t.miss != nil:
		return nil, fmt.Errorf("no kept state has %s: %w", p, t.miss)
	case len(t.track.Notes) > 0:
		return nil, errors.New(t.track.Notes[0])
	case p.isWatch():
		return nil, errors.New("it holds no watch")
	default:
		return nil, ErrNoStates
	}
	t.track.Path = t.path.String()
	t.fold(samples)
	return &t.track, nil
}

// ErrNoStates is Track's error for sides that kept no state at all.
var ErrNoStates = errors.New("it holds no states")

const watchKey = "watch"

func (p Path) isWatch() bool { return len(p) > 0 && p[0].kind == byKey && p[0].key == watchKey }

// stateOf returns the text in which the path is to be looked up, or nil.
func (p Path) stateOf(m model.Moment) []byte {
	if !p.isWatch() {
		return m.Detail
	} else if m.Watch == nil {
		return nil
	}
	return slices.Concat([]byte(`{"watch":`), m.Watch, []byte(`}`))
}

// inOtherPart returns the path with or without its leading watch, if some tick has that, and else nil.
func (t *tracker) inOtherPart(sides []Side) Path {
	// Ids go first, since the watch may list the entities in other places.
	for _, p := range slices.CompactFunc([]Path{t.missed, t.path}, slices.Equal) {
		other := tracker{path: slices.Concat(Path{{key: watchKey}}, p)}
		if p.isWatch() {
			other.path = p[1:]
		}
		if len(p) == 0 || len(other.path) == 0 {
			continue
		}
		for _, side := range sides {
			for m := range other.moments(side, func(string) {}) {
				if places, _ := other.path.follow(other.path.stateOf(m), t.Types); len(places) > len(other.path) {
					return other.path
				}
			}
		}
	}
	return nil
}

// pin replaces the path's indexes with ids: those at the options' tick, or else in the first state that has the path.
func (t *tracker) pin(sides []Side) {
	if len(sides) == 0 || !slices.ContainsFunc(t.path, func(s pathStep) bool { return s.kind == byIndex }) {
		return
	}
	first := min(t.Side, len(sides)-1)
	for _, anyTick := range []bool{false, true} {
		for _, side := range slices.Concat(sides[first:], sides[:first]) {
			for m := range t.moments(side, func(string) {}) {
				if !anyTick && m.Tick != t.Tick {
					continue
				}
				if pinned, ok := t.path.pinned(t.path.stateOf(m), t.Types); ok {
					if !slices.Equal(pinned, t.path) {
						t.note("%s is followed by the id that it has at tick %d (%s)", t.path, m.Tick, side.Name)
					}
					t.path = pinned
					return
				}
			}
		}
	}
}

func (t *tracker) note(format string, args ...any) {
	t.track.Notes = append(t.track.Notes, fmt.Sprintf(format, args...))
}

// moments yields those that have the path's part, and says why if some are left out.
func (t *tracker) moments(side Side, problem func(string)) iter.Seq[model.Moment] {
	return func(yield func(model.Moment) bool) {
		var read int64
		for m, err := range side.Moments {
			switch read += int64(len(m.Detail) + len(m.Watch) + sampleCost); {
			case err != nil:
				problem(err.Error())
			case read > trackReadMost:
				problem(fmt.Sprintf("the states from tick %d on are beyond the limit of %d GiB", m.Tick, trackReadMost>>30))
				return
			case t.path.stateOf(m) != nil && !yield(m):
				return
			}
		}
	}
}

func (t *tracker) read(side Side) map[model.Tick]*sample {
	problem := func(why string) { t.note("not all of %s can be read: %s", side.Name, why) }
	samples, byHash, absent, held := map[model.Tick]*sample{}, map[uint64]*sample{}, new(sample), 0
	for m := range t.moments(side, problem) {
		if held += sampleCost; held > trackHeldMost {
			problem(fmt.Sprintf("the values from tick %d on are beyond the limit of %d MiB; name a smaller field", m.Tick, trackHeldMost>>20))
			break
		}
		places, err := t.path.follow(t.path.stateOf(m), t.Types)
		if err != nil || samples[m.Tick] != nil {
			continue
		}
		if len(places) <= len(t.path) {
			if samples[m.Tick] = absent; len(places) > t.missAt || len(places) == t.missAt && m.Tick == t.Tick {
				t.miss, t.missAt = fmt.Errorf("at tick %d, %w", m.Tick, t.path.whyNot(places)), len(places)
				passed, _ := t.path[:len(places)-1].pinned(t.path.stateOf(m), t.Types)
				t.missed = slices.Concat(passed, t.path[len(passed):])
			}
			continue
		}
		at := places[len(t.path)]
		if byHash[at.node.hash] == nil {
			byHash[at.node.hash], held = &sample{bytes.Clone(at.text()), at.node.hash, at.types}, held+len(at.text())
		}
		samples[m.Tick], t.found, t.track.Type = byHash[at.node.hash], true, at.types.declared.name
	}
	return samples
}

func (t *tracker) fold(samples []map[model.Tick]*sample) {
	var ticks []model.Tick
	for _, side := range samples {
		ticks = slices.AppendSeq(ticks, maps.Keys(side))
	}
	slices.Sort(ticks)
	var rows [][]*sample
	for _, tick := range slices.Compact(ticks) {
		row := make([]*sample, len(samples))
		for i, side := range samples {
			row[i] = side[tick]
		}
		if len(rows) == 0 || !slices.Equal(row, rows[len(rows)-1]) {
			rows, t.track.Runs = append(rows, row), append(t.track.Runs, Run{From: tick, Values: showRow(row)})
		}
		run := &t.track.Runs[len(rows)-1]
		if run.Ticks == 0 && strings.HasPrefix(t.track.Type, TypeFixed) {
			padDecimals(run.Values...)
		}
		run.To, run.Ticks = tick, run.Ticks+1
	}
	for side := 1; side < len(samples); side++ {
		c := Comparison{Side: t.track.Sides[side], Differences: []Change{}}
		for i, row := range rows {
			if row[0] != nil && row[side] != nil {
				c.add(&t.track.Runs[i], t.compare(row[0], row[side]))
			}
		}
		t.track.Comparisons = append(t.track.Comparisons, c)
	}
}

func showRow(row []*sample) []*string {
	values := make([]*string, len(row))
	for i, s := range row {
		if s != nil && s.value == nil {
			values[i] = new(None)
		} else if s != nil {
			values[i] = new(s.types.declared.show(s.value))
		}
	}
	return values
}

// compare diffs two values as the field that they are.
func (t *tracker) compare(ours, theirs *sample) *Result {
	if ours.value == nil != (theirs.value == nil) {
		shown := showRow([]*sample{ours, theirs})
		return &Result{Total: 1, Changes: []Change{{Path: t.track.Path, Ours: *shown[0], Theirs: *shown[1], Kind: Structural, Trait: Missing, Notes: []string{}}}}
	}
	if ours.hash == theirs.hash {
		return &Result{}
	}
	within := within{path: t.path, types: ours.types}
	result, _ := Compare(ours.value, theirs.value, Options{KeepLocal: true, within: within}) // both were parsed before
	return result
}

func (c *Comparison) add(run *Run, result *Result) {
	differs := result.Total > 0
	if !differs && result.HiddenTotal > 0 {
		c.Hidden += run.Ticks
		return
	}
	c.Compared, c.DiffersAtEnd, run.Differs = c.Compared+run.Ticks, differs, run.Differs || differs
	switch {
	case c.First == nil && differs:
		c.First, c.Differences = new(run.From), result.Changes
	case c.First == nil:
		c.LastEqual = new(run.To)
	case c.MetAgain == nil && !differs:
		c.MetAgain = new(run.From)
	}
}
