package web

import (
	"fmt"
	"html/template"
	"time"

	"github.com/wsxd/wsxd/internal/render/plot"
)

// colouredBugs have a colour each in a plot; all others share the next.
const colouredBugs = 5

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

// chart is the plot of incidents over a span.
type chart struct {
	Title string
	SVG   template.HTML
}

func newChart(s span, all []int, leading []series) chart {
	columns := make([]plot.Column, len(all))
	for i, rest := range all {
		stack := func(name string, count, colour int) {
			title := fmt.Sprintf("%s from %s UTC: %s", counted(count, "incident"), s.start(i).Format("Jan 2 15:04"), name)
			columns[i].Parts = append(columns[i].Parts, plot.Part{Count: count, Series: colour, Title: title})
		}
		for colour, one := range leading {
			stack(one.name, one.counts[i], colour)
			rest -= one.counts[i]
		}
		stack("Other bugs", rest, colouredBugs)
		if (s.periods-1-i)%4 == 0 {
			columns[i].Label = s.start(i).Format(s.layout)
		}
	}
	return chart{s.title, plot.Bars("Incidents over time", columns)}
}
