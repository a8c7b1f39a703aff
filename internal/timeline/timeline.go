// Package timeline picks the ticks that tell most about a desync, and stores
// them as changes. Bundles hold that form, and peers send it to each other.
package timeline

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/wsxd/wsxd/internal/model"
)

const (
	// RunUp kept ticks come before the first differing one.
	RunUp = 120
	// Aftermath kept ticks follow the verdict's.
	Aftermath = 10
	// MaxText bounds the JSON of a stretch, unless its essential ticks alone have more.
	MaxText = 32 << 20
	// MaxTicks bounds its ticks.
	MaxTicks = 1 << 14
)

// Kept is what one machine has of a match.
type Kept interface {
	// Ticks lists those with a state or a watch, rising.
	Ticks() []model.Tick
	At(model.Tick) model.Moment
}

// History is one side's past, as evidence.
type History struct {
	Kept Kept
	// Search is nil for our own side, and where there was none.
	Search *model.Search
	// Cut says why Kept has less than that machine kept of the stretch.
	Cut string
}

// List is Kept as moments whose ticks rise.
type List []model.Moment

// Ticks implements Kept.
func (l List) Ticks() []model.Tick {
	ticks := make([]model.Tick, len(l))
	for i, m := range l {
		ticks[i] = m.Tick
	}
	return ticks
}

// At implements Kept.
func (l List) At(tick model.Tick) model.Moment {
	if i, found := l.search(tick); found {
		return l[i]
	}
	return model.Moment{Tick: tick}
}

// With returns a copy that has m in place of anything else of its tick.
func (l List) With(m model.Moment) List {
	i, found := l.search(m.Tick)
	if found {
		return slices.Concat(l[:i], List{m}, l[i+1:])
	}
	return slices.Concat(l[:i], List{m}, l[i:])
}

func (l List) search(tick model.Tick) (int, bool) {
	return slices.BinarySearchFunc(l, tick, func(m model.Moment, tick model.Tick) int { return cmp.Compare(m.Tick, tick) })
}

// Layers is Kept from several sources. A tick comes from the first that has a state or a watch for it.
type Layers []Kept

// Ticks implements Kept.
func (l Layers) Ticks() (ticks []model.Tick) {
	for _, layer := range l {
		ticks = append(ticks, layer.Ticks()...)
	}
	slices.Sort(ticks)
	return slices.Compact(ticks)
}

// At implements Kept.
func (l Layers) At(tick model.Tick) (m model.Moment) {
	for _, layer := range l {
		if m = layer.At(tick); m.Detail != nil || m.Watch != nil {
			break
		}
	}
	return m
}

func partsOf(m *model.Moment) []*[]byte { return []*[]byte{&m.Detail, &m.Watch, &m.Trace, &m.Input} }

// Size is the length of a moment's JSON.
func Size(m model.Moment) int { return len(m.Detail) + len(m.Watch) + len(m.Trace) + len(m.Input) }

// Redacted passes each part through redact. A part that it refuses is left out.
func Redacted(m model.Moment, redact func([]byte) ([]byte, error)) model.Moment {
	m.NoDetail = ""
	for _, part := range partsOf(&m) {
		if len(*part) == 0 {
			continue
		}
		var err error
		if *part, err = redact(*part); err != nil {
			*part = nil
		}
	}
	return m
}

// Stretch is the part of a history that was picked.
type Stretch struct {
	// ranked has the most telling first, and begins with the essential ones.
	ranked    []model.Moment
	essential int
	// Wanted counts the kept ticks from the run-up to the aftermath.
	Wanted int
	// invalid and tooLarge count those that were loaded and refused.
	invalid, tooLarge int
	// outOfText says that MaxText ended the gathering.
	outOfText bool
}

// Gather loads the ticks from the run-up to the aftermath, as far as MaxText allows.
// The verdict's, the first differing one and the one before that are essential; the others
// follow by their distance from those, so that a long stretch loses its middle.
func Gather(kept []model.Tick, first, verdict model.Tick, load func(model.Tick) model.Moment) Stretch {
	start, _ := slices.BinarySearch(kept, min(first, verdict))
	end, hasVerdict := slices.BinarySearch(kept, verdict)
	past := end
	if hasVerdict {
		past++
	}
	distance := func(i int) int {
		const runUpWeight = 4 // it shows no difference
		switch {
		case kept[i] == first || kept[i] == verdict || i == start-1:
			return 0
		case i < start:
			return runUpWeight * (start - 1 - i)
		case i >= past:
			return i - past + 1
		}
		return max(1, min(i-start, end-i))
	}
	var places []int
	for i := max(0, start-RunUp); i < min(len(kept), past+Aftermath); i++ {
		places = append(places, i)
	}
	slices.SortStableFunc(places, func(a, b int) int { return distance(a) - distance(b) })

	s, total, latest := Stretch{Wanted: len(places)}, 0, 0
	for _, i := range places[:min(len(places), MaxTicks)] {
		essential := distance(i) == 0
		if s.outOfText = !essential && total+latest > MaxText; s.outOfText {
			break // spares loading what is unlikely to fit
		}
		m := load(kept[i])
		latest = Size(m)
		total += latest
		if s.outOfText = !essential && total > MaxText; s.outOfText {
			break
		}
		if m.Detail == nil && m.Watch == nil {
			s.invalid++
			continue
		} else if latest+len(partsOf(&m)) > MaxMoment {
			s.tooLarge++
			continue
		}
		if s.ranked = append(s.ranked, m); essential {
			s.essential++
		}
	}
	return s
}

// WhyFewer says why Store, given that limit, kept only so many of the wanted ticks.
func (s Stretch) WhyFewer(stored, limit int) string {
	var reasons []string
	add := func(count int, format string, args ...any) {
		if count > 0 {
			reasons = append(reasons, fmt.Sprint(count, " ")+fmt.Sprintf(format, args...))
		}
	}
	if unread := s.Wanted - len(s.ranked) - s.invalid - s.tooLarge; s.outOfText {
		add(unread, "beyond the limit of %d MiB of JSON", MaxText>>20)
	} else {
		add(unread, "beyond the limit of %d ticks", MaxTicks)
	}
	add(len(s.ranked)-stored, "beyond the limit of %d MiB of changes", limit>>20)
	add(s.tooLarge, "above the limit of %d MiB for one tick", MaxMoment>>20)
	add(s.invalid, "no longer kept or not valid JSON")
	return strings.Join(reasons, ", ")
}

// LimitMet names the limit that most likely cut a stretch of which only the stored ticks are known.
func (l List) LimitMet(changesLimit int) string {
	total, largest := 0, 0
	for _, m := range l {
		total, largest = total+Size(m), max(largest, Size(m))
	}
	switch {
	case len(l) >= MaxTicks:
		return fmt.Sprintf("%d ticks", MaxTicks)
	case total+2*largest > MaxText: // the tick that did not fit may have been larger than any
		return fmt.Sprintf("%d MiB of JSON", MaxText>>20)
	}
	return fmt.Sprintf("%d MiB of changes", changesLimit>>20)
}

// Moments returns them rising.
func (s Stretch) Moments() []model.Moment { return byTick(s.ranked) }

func byTick(moments []model.Moment) []model.Moment {
	return slices.SortedFunc(slices.Values(moments), func(a, b model.Moment) int { return cmp.Compare(a.Tick, b.Tick) })
}

// Store returns the stored form and its ticks. It leaves out the least telling until
// that is within limit bytes, or only the essential ones are left.
func (s Stretch) Store(base []byte, limit int) (stored []byte, ticks []model.Tick) {
	for count := len(s.ranked); ; {
		rising := byTick(s.ranked[:count])
		if stored = encode(base, rising); len(stored) <= limit || count == s.essential {
			return stored, List(rising).Ticks()
		}
		// Aiming lower than in proportion keeps the attempts few.
		count = max(s.essential, int(0.8*float64(count)*float64(limit)/float64(len(stored))))
	}
}
