package analysis

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"

	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/redact"
	"github.com/wsxd/wsxd/internal/render/term"
)

// StepLine is a line of a trace or of the inputs.
type StepLine struct {
	Tick  uint32          `json:"tick"`
	Site  json.RawMessage `json:"site,omitempty"`
	Value json.RawMessage `json:"value,omitempty"`
	Local bool            `json:"local,omitempty"`
	// Scope, Entity and Checkpoint are as the game sent them, if it did.
	Scope      json.RawMessage `json:"scope,omitempty"`
	Entity     json.RawMessage `json:"entity,omitempty"`
	Checkpoint bool            `json:"checkpoint,omitempty"`
	Input      json.RawMessage `json:"input,omitempty"`
}

// byTick reads the comparable lines of an entry, skipping what it cannot read.
func byTick(entry []byte) map[uint32][]StepLine {
	ticks := map[uint32][]StepLine{}
	for text := range bytes.Lines(entry) {
		var line StepLine
		if json.Unmarshal(text, &line) == nil && !line.Local && len(line.Site)+len(line.Value)+len(line.Input) > 0 {
			ticks[line.Tick] = append(ticks[line.Tick], line)
		}
	}
	return ticks
}

// stepComparer finds where two sides' traces and inputs part.
type stepComparer struct {
	*Report
	ours, theirs Side
	otherKeys    bool
}

func (c stepComparer) firstTrace() *StepDifference {
	return c.first(byTick(c.ours.Trace), byTick(c.theirs.Trace), func(a, b []StepLine, agreed bool) (*StepDifference, bool) {
		// A game under load sheds traces with its details, so a missing trace counts only where no detail went missing.
		lostDetail := func(s, other Side) bool { return agreed || s.Detail == nil && other.Detail != nil }
		shed := len(a) == 0 && lostDetail(c.ours, c.theirs) || len(b) == 0 && lostDetail(c.theirs, c.ours)
		return c.traceDifference(a, b), !shed
	})
}

func (c stepComparer) firstInput() *StepDifference {
	return c.first(byTick(c.ours.Inputs), byTick(c.theirs.Inputs), func(a, b []StepLine, _ bool) (*StepDifference, bool) {
		return c.inputDifference(a, b), true
	})
}

// first returns the earliest difference in the ticks that both sides cover.
// If the sides differ as a matter of routine, it is the first since they last agreed.
func (c stepComparer) first(ours, theirs map[uint32][]StepLine, compare func(a, b []StepLine, agreed bool) (found *StepDifference, counts bool)) *StepDifference {
	if c.ours.StepsFrom == nil || c.theirs.StepsFrom == nil {
		return nil
	}
	ticks := slices.AppendSeq(slices.Collect(maps.Keys(ours)), maps.Keys(theirs))
	ticks = slices.DeleteFunc(ticks, func(tick uint32) bool { return tick < max(*c.ours.StepsFrom, *c.theirs.StepsFrom) || tick > c.Tick })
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

func (c stepComparer) traceDifference(a, b []StepLine) *StepDifference {
	i := 0
	for i < min(len(a), len(b)) && c.sameSite(a[i], b[i]) && c.firstChange(a[i].Value, b[i].Value) == nil {
		i++
	}
	if i == len(a) && i == len(b) {
		return nil
	}
	found := &StepDifference{Index: i, Ours: showEntry(a, i), Theirs: showEntry(b, i)}
	if i > 0 {
		found.After = showEntry(a, i-1)
	}
	if i < min(len(a), len(b)) && c.sameSite(a[i], b[i]) {
		found.Site = a[i].site()
		return found
	}
	switch _, onlyIn := diff.FirstEdit(siteKeys(a[i:]), siteKeys(b[i:])); {
	case onlyIn < 0:
		found.Site, found.OnlyOn = b[i].site(), Theirs
	case onlyIn > 0:
		found.Site, found.OnlyOn = a[i].site(), Ours
	default:
		found.Site = min(a[i].site(), b[i].site())
	}
	return found
}

func (c stepComparer) sameSite(a, b StepLine) bool {
	return bytes.Equal(a.Site, b.Site) || redact.MayBeEqual(siteKey(a.site()), siteKey(b.site()), !c.otherKeys)
}

func (c stepComparer) inputDifference(a, b []StepLine) *StepDifference {
	input := func(lines []StepLine) []byte {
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
		found.OnlyOn = Theirs
	case change.Theirs:
		found.OnlyOn = Ours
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

func (l StepLine) site() string {
	var site string
	if json.Unmarshal(l.Site, &site) != nil {
		site = string(l.Site)
	}
	return term.Safe(term.Clip(cmp.Or(site, "(no site)"), 300))
}

func showEntry(entries []StepLine, i int) string {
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

func siteKeys(entries []StepLine) []string {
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
