package web

import (
	"fmt"
	"slices"
	"time"
)

const (
	// colouredBugs have a colour each in a plot; all others share the next.
	colouredBugs = 5
	// Heights are in pixels. Widths are percentages, so that a plot stretches and its text does not.
	plotTop, plotHeight = 10, 130
	sparkHeight         = 28
)

// span is the stretch of time that a plot covers.
type span struct {
	from          time.Time
	period        time.Duration
	periods       int
	title, layout string
}

// spanFor picks the shortest span that ends now and reaches back to first.
func spanFor(first, now time.Time, incidents int) (s span) {
	const fewEnoughToRead = 5000 // Periods under an hour have no kept counts.
	for _, s = range []span{
		{period: 5 * time.Minute, periods: 24, title: "Last 2 hours, by 5 minutes", layout: "15:04"},
		{period: time.Hour, periods: 24, title: "Last 24 hours, by hour", layout: "15:04"},
		{period: 6 * time.Hour, periods: 28, title: "Last 7 days, by 6 hours", layout: "Jan 2"},
		{period: 24 * time.Hour, periods: 32, title: "Last 32 days, by day", layout: "Jan 2"},
		{period: 72 * time.Hour, periods: 32, title: "Last 96 days, by 3 days", layout: "Jan 2"},
	} {
		s.from = now.UTC().Truncate(s.period).Add(-time.Duration(s.periods-1) * s.period)
		if (first.IsZero() || !first.Before(s.from)) && (s.period >= time.Hour || incidents <= fewEnoughToRead) {
			break
		}
	}
	return s
}

func (s span) start(period int) time.Time { return s.from.Add(time.Duration(period) * s.period) }

type series struct {
	name   string
	counts []int
}

type bar struct {
	X, Width  string
	Y, Height float64
	Series    int
	Title     string
}

type mark struct {
	At   string
	Text string
}

// plot is stacked bars, laid out for an SVG template.
type plot struct {
	Title        string
	Bars         []bar
	Levels, Days []mark
}

func percent(part float64, whole int) string { return fmt.Sprintf("%.2f%%", 100*part/float64(whole)) }

func newPlot(s span, all []int, leading []series) plot {
	rest := series{"Other bugs", slices.Clone(all)}
	for _, one := range leading {
		for i, count := range one.counts {
			rest.counts[i] -= count
		}
	}
	p, top := plot{Title: s.title}, roundUp(slices.Max(all))
	for i := range all {
		y := float64(plotTop + plotHeight)
		stack := func(one series, colour int) {
			if count := one.counts[i]; count > 0 {
				height := float64(count) * plotHeight / float64(top)
				y -= height
				p.Bars = append(p.Bars, bar{percent(float64(i)+0.15, s.periods), percent(0.7, s.periods), y, height, colour,
					fmt.Sprintf("%s from %s UTC: %s", counted(count, "incident"), s.start(i).Format("Jan 2 15:04"), one.name)})
			}
		}
		for colour, one := range leading {
			stack(one, colour)
		}
		stack(rest, colouredBugs)
		if (s.periods-1-i)%4 == 0 {
			p.Days = append(p.Days, mark{percent(float64(i)+0.5, s.periods), s.start(i).Format(s.layout)})
		}
	}
	for half := range 3 {
		p.Levels = append(p.Levels, mark{fmt.Sprint(plotTop + plotHeight - half*plotHeight/2), number(top * half / 2)})
	}
	return p
}

// roundUp returns a round, even top for an axis.
func roundUp(highest int) int {
	for scale := 1; ; scale *= 10 {
		for _, step := range []int{2, 4, 6, 10} {
			if step*scale >= highest {
				return step * scale
			}
		}
	}
}

func sparkline(counts []int) (bars []bar) {
	top := max(1, slices.Max(counts))
	for i, count := range counts {
		if count > 0 {
			height := max(2, float64(count)*sparkHeight/float64(top))
			bars = append(bars, bar{X: percent(float64(i), len(counts)), Width: percent(0.75, len(counts)), Y: sparkHeight - height, Height: height})
		}
	}
	return bars
}
