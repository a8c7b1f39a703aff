package view

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/render"
)

const (
	sidesShown   = 6
	changesMost  = 50
	changesInAll = 10_000
)

// Timeline is what the script draws, as JSON. Wherever it has a value for each side, ours is the first.
type Timeline struct {
	Sides []string `json:"sides"`
	// TheirsFirst is the order in which the first two are shown.
	TheirsFirst bool       `json:"theirsFirst"`
	Tick        model.Tick `json:"tick"`
	Marks       []mark     `json:"marks"`
	Checks      []string   `json:"checks"`
	Frames      []frame    `json:"frames"`
	Fields      []field    `json:"fields"`
	Commands    []command  `json:"commands"`
	Notes       []string   `json:"notes"`
	// Texts are the states and watches that the frames name, as patches in the gzipped States.
	Texts  []stored `json:"texts"`
	States []byte   `json:"-"`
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
	// State and Watch are indexes of Texts, or none.
	State [2]int `json:"state"`
	Watch [2]int `json:"watch"`

	plotted []string
}

type change struct {
	Row
	// Keys lead to it in each side's state, or to what would hold it there.
	Keys  [2][]string `json:"keys"`
	Watch bool        `json:"watch,omitempty"`
}

// Timeline compares every kept tick, which may take seconds. It holds the states of only one tick and the one before.
func (s *Source) Timeline() *Timeline {
	t := &Timeline{Tick: s.Tick, TheirsFirst: s.Sides.TheirsFirst, Commands: s.commands()}
	s.addMarks(t)
	types, err := diff.ParseFieldTypes(s.file.Report.FieldTypes)
	if err != nil {
		t.note("%v", err)
	}
	sides := s.sides()
	if len(sides) > sidesShown {
		t.note("Only %d of the %d states are plotted.", sidesShown, len(sides))
		sides = sides[:sidesShown]
	}
	for _, side := range sides {
		t.Sides = append(t.Sides, side.Name)
	}
	s.addFrames(t, sides, types)
	s.plot(t, sides, types)
	return t
}

func (s *Source) isEssential(tick model.Tick) bool {
	return tick == s.Tick || s.Origin != nil && tick == s.Origin.Tick
}

// addFrames makes one for the desync, and for each tick of which a side has a state, a watch, a trace or an input.
func (s *Source) addFrames(t *Timeline, sides []diff.Side, types diff.FieldTypes) {
	var texts packer
	var agreed []byte
	frames, room := map[model.Tick]frame{}, changesInAll
	lastState, lastWatch := base{index: none}, base{index: none}
	add := func(tick model.Tick, ours, theirs model.Moment) {
		s.Pause()
		options, most := diff.Options{Types: types, Epsilon: s.file.Report.Epsilon, OtherKeys: s.lender != nil}, min(changesMost, 1+room/100)
		if s.isEssential(tick) {
			most = 4 * changesMost
		}
		if tick == s.Tick {
			options.ExpectDifference, options.Agreed, agreed = true, agreed, nil
		} else if s.LastAgreedTick != nil && tick == *s.LastAgreedTick {
			agreed = ours.Detail
		}
		f := s.compare(ours, theirs, options, most)
		f.State = texts.add(&lastState, [2][]byte{ours.Detail, theirs.Detail}, s.isEssential(tick))
		f.Watch = texts.add(&lastWatch, [2][]byte{diff.WatchOf(ours), diff.WatchOf(theirs)}, s.isEssential(tick))
		f.Tick, room = tick, max(0, room-len(f.Changes))
		frames[tick] = f
	}
	inStep(sides[0], sides[1], add, t.noteUnread)
	traces := s.traces(t)
	for _, tick := range slices.Concat([]model.Tick{s.Tick}, slices.Collect(maps.Keys(traces[0])), slices.Collect(maps.Keys(traces[1]))) {
		if _, known := frames[tick]; !known {
			add(tick, model.Moment{}, model.Moment{})
		}
	}
	for _, tick := range slices.Sorted(maps.Keys(frames)) {
		f := frames[tick]
		f.Steps = [2]steps{traces[0][tick], traces[1][tick]}
		t.Frames = append(t.Frames, f)
	}
	if t.Texts, t.States = texts.texts, texts.finish(); texts.leftOut {
		t.note("The state tree has no room for some ticks; the bundle has them.")
	}
}

func (t *Timeline) note(format string, args ...any) {
	t.Notes = append(t.Notes, line(fmt.Sprintf(format, args...)))
}

func (t *Timeline) noteUnread(side diff.Side, err error) {
	t.note("%s: not all ticks are shown: %v", side.Name, err)
}

func (t *Timeline) mark(tick model.Tick, kind, text string) {
	t.Marks = append(t.Marks, mark{tick, kind, line(text)})
}

func (s *Source) addMarks(t *Timeline) {
	if o := s.Origin; o != nil && o.Exact {
		t.mark(o.Tick, "origin", "Origin: the states first differ")
	} else if o != nil {
		t.mark(o.Tick, "origin", "Origin: the states differ here, and may have earlier")
	}
	if s.LastAgreedTick != nil {
		t.mark(*s.LastAgreedTick, "agreed", "Last agreed hash")
	}
	if s.Input != nil && !s.Input.Routine {
		t.mark(s.Input.Tick, "origin", "The inputs differ")
	}
	if s.Trace != nil && !s.Trace.Routine && s.Trace.Tick != s.Tick {
		t.mark(s.Trace.Tick, "origin", "The traces part")
	}
	if s.Exact {
		t.mark(s.Tick, "hash", "First differing hash")
	} else {
		t.mark(s.Tick, "hash", "The hashes differ here, and may have earlier")
	}
	if s.MetAgain != nil {
		t.mark(*s.MetAgain, "agreed", "The states are equal again")
	}
	t.addChecks(s.Checks)
	slices.SortStableFunc(t.Marks, func(a, b mark) int { return cmp.Compare(a.Tick, b.Tick) })
}

func (s *Source) compare(ours, theirs model.Moment, options diff.Options, most int) frame {
	var f frame
	var changes []diff.Change
	var compared []string
	hidden, inState := 0, 0
	options.Keys = true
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
	case ours.Detail != nil || theirs.Detail != nil:
		f.Verdict, f.Summary = "unknown", "Not compared: only one side's state is at hand"
	default:
		f.Verdict, f.Summary = "unknown", "Not compared: neither side's state is at hand"
	}
	shown := diff.Varied(changes, most)
	for _, c := range shown {
		f.Changes = append(f.Changes, change{rowOf(c, s.Sides), diff.KeysOf(c), slices.ContainsFunc(changes[inState:], func(w diff.Change) bool { return w.Path == c.Path })})
	}
	f.plotted = worthPlotting(shown)
	return f
}
