package view

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/laxjson"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/render"
	"github.com/wsxd/wsxd/internal/render/term"
)

const (
	sidesShown   = 6
	fieldsMost   = 32
	checksMost   = 16
	changesMost  = 50
	changesInAll = 20_000
)

// Timeline is what the script draws, as JSON.
type Timeline struct {
	Sides    []string   `json:"sides"`
	Tick     model.Tick `json:"tick"`
	Marks    []mark     `json:"marks"`
	Frames   []frame    `json:"frames"`
	Fields   []field    `json:"fields"`
	Trees    []tree     `json:"trees"`
	Commands []command  `json:"commands"`
	Notes    []string   `json:"notes"`
}

// mark is an event on the axis.
type mark struct {
	Tick model.Tick `json:"tick"`
	Kind string     `json:"kind"`
	Text string     `json:"text"`
}

// frame is one tick. Verdict is "differs", "equal", "hidden" or "unknown", and Summary says it in words.
type frame struct {
	Tick    model.Tick `json:"tick"`
	Verdict string     `json:"verdict"`
	Summary string     `json:"summary"`
	Total   int        `json:"total"`
	Changes []change   `json:"changes"`
	Steps   [2]steps   `json:"steps"`
}

type change struct {
	diff.Change
	// Keys lead to it in our state, or to what would hold it if we lack it.
	Keys  []string `json:"keys"`
	Watch bool     `json:"watch"`
}

// field has a value for each side and frame, which is nil where that side kept no state.
type field struct {
	Path    string      `json:"path"`
	Command string      `json:"command"`
	Values  [][]*string `json:"values"`
}

// tree is both states of a tick, or both watches, gzipped.
type tree struct {
	Tick   model.Tick `json:"tick"`
	Watch  bool       `json:"watch"`
	States [2][]byte  `json:"states"`
}

// Timeline compares every kept tick, which may take seconds.
func (s *Source) Timeline() *Timeline {
	t := &Timeline{Tick: s.report.Tick, Marks: s.marks(), Commands: s.commands()}
	types, err := diff.ParseFieldTypes(s.report.FieldTypes)
	if err != nil {
		t.note("%v", err)
	}
	all := s.sides()
	if len(all) > sidesShown {
		t.note("Only %d of the %d states are plotted.", sidesShown, len(all))
		all = all[:sidesShown]
	}
	var sides []kept
	for _, side := range all {
		moments, err := keep(side, heldMost/len(all))
		if err != nil {
			t.note("Not all ticks of %s are shown: %v", side.Name, err)
		}
		sides, t.Sides = append(sides, moments), append(t.Sides, side.Name)
	}
	traces := s.traces(t)
	ticks := []model.Tick{t.Tick}
	for i := range traces {
		ticks = slices.AppendSeq(slices.AppendSeq(ticks, maps.Keys(sides[i])), maps.Keys(traces[i]))
	}
	slices.Sort(ticks)
	ticks = slices.Compact(ticks)
	for _, tick := range ticks {
		options, most := diff.Options{Types: types, Epsilon: s.report.Epsilon, OtherKeys: s.lender != nil}, min(changesMost, 1+changesInAll/len(ticks))
		if options.ExpectDifference = tick == t.Tick; tick == t.Tick && s.report.LastAgreedTick != nil {
			options.Agreed = sides[0][*s.report.LastAgreedTick].Detail
		}
		if tick == t.Tick || s.report.Origin != nil && tick == s.report.Origin.Tick {
			most = 4 * changesMost
			ours, theirs := sides[0][tick], sides[1][tick]
			t.Trees = append(t.Trees, tree{tick, false, [2][]byte{packed(ours.Detail), packed(theirs.Detail)}},
				tree{tick, true, [2][]byte{packed(diff.WatchOf(ours)), packed(diff.WatchOf(theirs))}})
		}
		f := compare(sides[0][tick], sides[1][tick], options, most)
		f.Tick, f.Steps = tick, [2]steps{traces[0][tick], traces[1][tick]}
		t.Frames = append(t.Frames, f)
	}
	s.plot(t, sides, types)
	return t
}

func (t *Timeline) note(format string, args ...any) {
	t.Notes = append(t.Notes, line(fmt.Sprintf(format, args...)))
}

func line(text string) string { return term.Clip(term.Safe(text), 1000) }

func (s *Source) marks() (marks []mark) {
	r := s.report
	add := func(tick model.Tick, kind, text string) { marks = append(marks, mark{tick, kind, line(text)}) }
	if o := r.Origin; o != nil && o.Exact {
		add(o.Tick, "origin", "Origin: the states first differ")
	} else if o != nil {
		add(o.Tick, "origin", "Origin: the states differ here, and may have earlier")
	}
	if r.LastAgreedTick != nil {
		add(*r.LastAgreedTick, "agreed", "Last agreed hash")
	}
	if r.Exact {
		add(r.Tick, "hash", "First differing hash")
	} else {
		add(r.Tick, "hash", "The hashes differ here, and may have earlier")
	}
	if r.MetAgain != nil {
		add(*r.MetAgain, "agreed", "The states are equal again")
	}
	failed := slices.DeleteFunc(slices.Clone(r.Checks), func(c model.Check) bool { return c.OK })
	for _, check := range failed[:min(len(failed), checksMost)] {
		text := s.Ours + ": the game's own check failed"
		for _, reason := range check.Reasons {
			text += "; " + strings.TrimSpace(reason.Code+" "+reason.Text)
		}
		add(check.Tick, "check", text)
	}
	slices.SortStableFunc(marks, func(a, b mark) int { return cmp.Compare(a.Tick, b.Tick) })
	return marks
}

func compare(ours, theirs model.Moment, options diff.Options, most int) frame {
	var f frame
	var changes []diff.Change
	var compared []string
	hidden, inState := 0, 0
	for _, part := range []struct {
		name         string
		ours, theirs []byte
	}{{"state", ours.Detail, theirs.Detail}, {"watch", diff.WatchOf(ours), diff.WatchOf(theirs)}} {
		if part.ours != nil && part.theirs != nil {
			result, err := diff.Compare(part.ours, part.theirs, options)
			if err != nil {
				return frame{Verdict: "unknown", Summary: line("A " + part.name + " cannot be read: " + err.Error())}
			}
			changes, compared = append(changes, result.Changes...), append(compared, part.name)
			if part.name == "state" {
				inState = len(changes)
			}
			f.Total, hidden = f.Total+result.Total, hidden+result.HiddenTotal
		}
		options.Agreed, options.ExpectDifference = nil, false
	}
	switch {
	case f.Total > 0:
		f.Verdict, f.Summary = "differs", render.Counted(f.Total, "differing field")
	case hidden > 0:
		f.Verdict, f.Summary = "hidden", "No field is seen to differ, but redaction may hide a difference"
	case compared != nil:
		f.Verdict, f.Summary = "equal", "No field of the "+strings.Join(compared, " or the ")+" differs"
	default:
		f.Verdict, f.Summary = "unknown", "Not compared: the state of one side, or of both, was not kept"
	}
	for _, c := range diff.Varied(changes, most) {
		path, _ := diff.ParsePath(c.Path) // One that was cut short is shown at the root.
		if c.Ours == diff.None && len(path) > 0 {
			path = path[:len(path)-1]
		}
		f.Changes = append(f.Changes, change{c, path.Keys(), slices.ContainsFunc(changes[inState:], func(w diff.Change) bool { return w.Path == c.Path })})
	}
	return f
}

// packed returns nil for a state that is missing or is no JSON.
func packed(state []byte) []byte {
	state, err := laxjson.Strict(state)
	if err != nil {
		return nil
	}
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	_, _ = w.Write(state) // A buffer takes everything.
	_ = w.Close()
	return out.Bytes()
}

// plot follows the field that the analysis singles out, and those that differ at the origin, at the desync and then anywhere.
func (s *Source) plot(t *Timeline, sides []kept, types diff.FieldTypes) {
	var paths []diff.Path
	follow := func(text string) {
		path, err := diff.ParsePath(text)
		if err == nil && len(paths) < fieldsMost && !slices.ContainsFunc(t.Fields, func(f field) bool { return f.Path == text }) {
			paths = append(paths, path)
			t.Fields = append(t.Fields, field{text, s.inspectCommand() + " --field " + word(text, "PATH"), make([][]*string, len(sides))})
		}
	}
	followAll := func(changes []diff.Change) {
		if key := analysis.KeyChange(changes); key != nil {
			changes = append([]diff.Change{*key}, diff.Varied(changes, fieldsMost/2)...)
		}
		for _, c := range changes {
			// These paths name a whole list, or a place in it that the other side fills with something else.
			if c.Trait != diff.Order && c.Trait != diff.Renumbered && c.Trait != diff.Moved && (c.Trait != diff.Missing || c.IDPath != "" || !strings.HasSuffix(c.Path, "]")) {
				follow(cmp.Or(c.IDPath, c.Path))
			}
		}
	}
	follow(s.field)
	for _, first := range []bool{true, false} {
		for _, f := range t.Frames {
			if first == slices.ContainsFunc(t.Trees, func(tree tree) bool { return tree.Tick == f.Tick }) {
				var changes []diff.Change
				for _, c := range f.Changes {
					changes = append(changes, c.Change)
				}
				followAll(changes)
			}
		}
	}
	for n, side := range sides {
		for _, f := range t.Frames {
			for i, value := range diff.ValuesAt(side[f.Tick], paths, types) {
				t.Fields[i].Values[n] = append(t.Fields[i].Values[n], value)
			}
		}
	}
}
