package bundle

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/wsxd/wsxd/internal/diff"
	"github.com/wsxd/wsxd/internal/laxjson"
	"github.com/wsxd/wsxd/internal/redact"
	"github.com/wsxd/wsxd/internal/term"
)

// maxStepsSize bounds one side's traces and inputs together; the oldest ticks go first.
const maxStepsSize = 16 << 20

// Values of StepDifference.OnlyOn.
const (
	onOurs   = "ours"
	onTheirs = "theirs"
)

// steps are one side's traces and inputs, as the JSON Lines of its entries.
type steps struct {
	trace, inputs []byte
	stepsFrom     *uint32
	stepsCut      bool
}

// stepLine is a line of a trace or of the inputs.
type stepLine struct {
	Tick  uint32          `json:"tick"`
	Site  json.RawMessage `json:"site,omitempty"`
	Value json.RawMessage `json:"value,omitempty"`
	Local bool            `json:"local,omitempty"`
	Input json.RawMessage `json:"input,omitempty"`
}

// steps keeps the newest ticks up to the desync that fit and are valid. Leaving
// a hole instead would look like an entry that this side lacks.
func (g *gate) steps(all []Step) steps {
	var kept steps
	var traces, inputs [][]byte
	size := 0
	for _, step := range slices.Backward(all) {
		if step.Tick > g.Tick {
			continue
		}
		trace, input, err := g.stepLines(step)
		if size += len(trace) + len(input); err != nil || size > maxStepsSize {
			kept.stepsCut = true
			break
		}
		traces, inputs, kept.stepsFrom = append(traces, trace), append(inputs, input), &step.Tick
	}
	slices.Reverse(traces)
	slices.Reverse(inputs)
	kept.trace, kept.inputs = slices.Concat(traces...), slices.Concat(inputs...)
	return kept
}

func (g *gate) stepLines(step Step) (trace, input []byte, err error) {
	var entries, inputs []stepLine
	if len(step.Trace) > 0 {
		if entries, err = traceEntries(step.Trace); err != nil {
			return nil, nil, err
		}
	}
	if len(step.Input) > 0 {
		strict, err := laxjson.Strict(step.Input)
		if err != nil {
			return nil, nil, err
		}
		if string(strict) != "null" {
			inputs = []stepLine{{Input: strict}}
		}
	}
	if trace, err = g.lines(step.Tick, entries); err == nil {
		input, err = g.lines(step.Tick, inputs)
	}
	return trace, input, err
}

// traceEntries also takes a bare value for an entry: a string is its site, anything else its value.
func traceEntries(trace []byte) ([]stepLine, error) {
	trace, err := laxjson.Strict(trace)
	var raw []json.RawMessage
	if err == nil {
		err = json.Unmarshal(trace, &raw)
	}
	entries := make([]stepLine, len(raw))
	for i, entry := range raw {
		if entry[0] == '"' {
			entries[i].Site = entry
		} else if json.Unmarshal(entry, &entries[i]) != nil || entries[i].Site == nil && entries[i].Value == nil {
			entries[i] = stepLine{Value: entry}
		}
	}
	return entries, err
}

func (g *gate) lines(tick uint32, lines []stepLine) ([]byte, error) {
	if len(lines) == 0 {
		return nil, nil
	}
	var out bytes.Buffer
	encoder := newEncoder(&out)
	for _, line := range lines {
		line.Tick = tick
		if err := encoder.Encode(line); err != nil {
			return nil, err
		}
	}
	return g.redactor.JSONValues(out.Bytes(), 1)
}

func (g *gate) keepSteps(traceEntry, inputsEntry string, s side) {
	for _, f := range []file{{traceEntry, s.trace}, {inputsEntry, s.inputs}} {
		switch {
		case s.stepsCut:
			g.absent(f.name, fmt.Sprintf("earlier ticks are left out: they were not valid, or beyond the limit of %d MiB", maxStepsSize>>20))
		case len(f.content) > 0:
		case s.stepsFrom == nil:
			g.absent(f.name, g.reason(f.name, "none was supplied"))
		default:
			g.absent(f.name, g.reason(f.name, "the game sent none for these ticks"))
		}
		if len(f.content) > 0 {
			g.keep(f.name, f.content)
		}
	}
}

// byTick reads the comparable lines of an entry, skipping what it cannot read.
func byTick(entry []byte) map[uint32][]stepLine {
	ticks := map[uint32][]stepLine{}
	for text := range bytes.Lines(entry) {
		var line stepLine
		if json.Unmarshal(text, &line) == nil && !line.Local {
			ticks[line.Tick] = append(ticks[line.Tick], line)
		}
	}
	return ticks
}

// stepComparer finds where two sides' traces and inputs part.
type stepComparer struct {
	*Report
	ours, theirs side
	otherKeys    bool
}

func (c stepComparer) firstTrace() *StepDifference {
	return c.first(byTick(c.ours.trace), byTick(c.theirs.trace), func(a, b []stepLine, agreed bool) (*StepDifference, bool) {
		// A game under load sheds traces with its details, so a whole missing trace counts only beside a detail.
		shed := len(a) == 0 && (agreed || c.ours.detail == nil) || len(b) == 0 && (agreed || c.theirs.detail == nil)
		return c.traceDifference(a, b), !shed
	})
}

func (c stepComparer) firstInput() *StepDifference {
	return c.first(byTick(c.ours.inputs), byTick(c.theirs.inputs), func(a, b []stepLine, _ bool) (*StepDifference, bool) {
		return c.inputDifference(a, b), true
	})
}

// first returns the earliest difference in the ticks that both sides cover.
// If the sides differ as a matter of routine, it is the first since they last agreed.
func (c stepComparer) first(ours, theirs map[uint32][]stepLine, compare func(a, b []stepLine, agreed bool) (found *StepDifference, counts bool)) *StepDifference {
	if c.ours.stepsFrom == nil || c.theirs.stepsFrom == nil {
		return nil
	}
	ticks := slices.AppendSeq(slices.Collect(maps.Keys(ours)), maps.Keys(theirs))
	ticks = slices.DeleteFunc(ticks, func(tick uint32) bool { return tick < max(*c.ours.stepsFrom, *c.theirs.stepsFrom) || tick > c.Tick })
	slices.Sort(ticks)

	var earliest, sinceAgreed *StepDifference
	agreedTicks, differed, fromTheStart := 0, 0, false
	for i, tick := range slices.Compact(ticks) {
		agreed := c.LastAgreedTick != nil && tick <= *c.LastAgreedTick
		found, counts := compare(ours[tick], theirs[tick], agreed)
		if agreed {
			agreedTicks++
		}
		if found == nil {
			continue
		}
		found.Tick = tick
		if agreed {
			differed++
			fromTheStart = fromTheStart || i < 2
		}
		if counts {
			earliest = cmp.Or(earliest, found)
		}
		if counts && !agreed {
			sinceAgreed = found
			break
		}
	}
	if routine := fromTheStart && differed >= 3 && 2*differed >= agreedTicks; !routine {
		return earliest
	}
	if sinceAgreed != nil {
		sinceAgreed.Routine = true
	}
	return sinceAgreed
}

func (c stepComparer) traceDifference(a, b []stepLine) *StepDifference {
	for i := range max(len(a), len(b)) {
		found := &StepDifference{Index: i, Ours: showEntry(a, i), Theirs: showEntry(b, i)}
		if i < len(a) && i < len(b) && c.sameSite(a[i], b[i]) {
			if c.firstChange(a[i].Value, b[i].Value) == nil {
				continue
			}
			found.Site = a[i].site()
			return found
		}
		switch _, onlyIn := diff.FirstEdit(siteKeys(a[i:]), siteKeys(b[i:])); {
		case onlyIn < 0:
			found.Site, found.OnlyOn = b[i].site(), onTheirs
		case onlyIn > 0:
			found.Site, found.OnlyOn = a[i].site(), onOurs
		default:
			found.Site = min(a[i].site(), b[i].site())
		}
		return found
	}
	return nil
}

func (c stepComparer) sameSite(a, b stepLine) bool {
	return bytes.Equal(a.Site, b.Site) || redact.MayBeEqual(siteKey(a.site()), siteKey(b.site()), !c.otherKeys)
}

func (c stepComparer) inputDifference(a, b []stepLine) *StepDifference {
	input := func(lines []stepLine) []byte {
		if len(lines) == 0 {
			return nil
		}
		return lines[0].Input
	}
	change := c.firstChange(input(a), input(b))
	if change == nil {
		return nil
	}
	found := &StepDifference{Site: change.Path, Ours: change.Ours, Theirs: change.Theirs}
	switch diff.None {
	case change.Ours:
		found.OnlyOn = onTheirs
	case change.Theirs:
		found.OnlyOn = onOurs
	}
	return found
}

// firstChange compares two values, either of which may be missing.
func (c stepComparer) firstChange(a, b []byte) *diff.Change {
	if bytes.Equal(a, b) {
		return nil
	}
	if len(a) == 0 || len(b) == 0 {
		return &diff.Change{Path: diff.Root, Ours: diff.Show(a), Theirs: diff.Show(b)}
	}
	result, err := diff.Compare(a, b, diff.Options{OtherKeys: c.otherKeys, KeepLocal: true})
	if err != nil {
		return nil
	}
	for _, change := range result.Changes {
		if change.Trait != diff.Spelling {
			return &change
		}
	}
	return nil
}

func (l stepLine) site() string {
	var site string
	if json.Unmarshal(l.Site, &site) != nil {
		site = string(l.Site)
	}
	return term.Safe(clip(cmp.Or(site, "(no site)"), 300))
}

func showEntry(entries []stepLine, i int) string {
	switch {
	case i >= len(entries):
		return diff.None
	case entries[i].Value == nil:
		return entries[i].site()
	}
	return entries[i].site() + " = " + diff.Show(entries[i].Value)
}

var sourceFolder = regexp.MustCompile(`(?:[A-Za-z]:)?(?:[^\s/\\(]*[/\\])+([^/\\]+\.\w+[:(]\d+)`)

// siteKey drops the folder of a source file, which differs with where a build was made.
func siteKey(site string) string { return sourceFolder.ReplaceAllString(site, "$1") }

func siteKeys(entries []stepLine) []string {
	keys, known := make([]string, len(entries)), map[string]string{}
	for i, entry := range entries {
		key, ok := known[string(entry.Site)]
		if !ok {
			key = siteKey(entry.site())
			known[string(entry.Site)] = key
		}
		keys[i] = key
	}
	return keys
}
