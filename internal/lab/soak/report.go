package soak

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"math"
	"strconv"
	"strings"
)

//go:embed report.html
var reportPage string

// The area of a plot within its picture of 520 by 210.
const (
	plotLeft, plotRight = 46.0, 500.0
	plotTop, plotBottom = 10.0, 184.0
)

// WriteReport writes the result as one HTML page, without scripts or outside files.
func (r *Result) WriteReport(w io.Writer) error {
	page, err := template.New("report").Parse(reportPage)
	if err != nil {
		return err
	}
	word, advice := r.verdict()
	return page.Execute(w, struct {
		*Result
		Word, Advice, Conditions string
		Figures                  []figure
		Plots                    []plot
	}{r, word, advice, r.conditions(), r.figures(), r.plots()})
}

type point struct{ x, y float64 }

type curve struct {
	name   string
	points []point
}

// plot is ready for SVG.
type plot struct {
	Title, Unit    string
	Lines          []plotLine
	XMarks, YMarks []mark
}

type plotLine struct{ Name, Points string }

type mark struct {
	At   int
	Text string
}

func (r *Result) plots() []plot {
	timeUnit, perUnit := " s", 1.0
	if r.Seconds > 3*3600 {
		timeUnit, perUnit = " h", 3600
	} else if r.Seconds > 180 {
		timeUnit, perUnit = " min", 60
	}
	overTime := func(name string, value func(Sample) float64) curve {
		c := curve{name: name}
		for _, sample := range r.Samples {
			c.points = append(c.points, point{sample.Seconds / perUnit, value(sample)})
		}
		return c
	}
	spread := func(title, unit string, scale float64, of func(Sample) Spread) plot {
		return newPlot(title, unit, timeUnit,
			overTime("mean daemon", func(s Sample) float64 { return of(s).Mean / scale }),
			overTime("largest", func(s Sample) float64 { return of(s).Max / scale }))
	}
	return []plot{
		newPlot("Time from the faulty tick", "% done within", " s", r.TimeToVerdict.curve("verdicts"), r.TimeToBundle.curve("bundles")),
		newPlot("Ticks compared", "thousands", timeUnit, overTime("in settled matches", func(s Sample) float64 { return float64(s.Compared) / 1e3 })),
		spread("CPU", "% of a core", 1, func(s Sample) Spread { return s.CPUPercent }),
		spread("Sent on the wire", "kB/s", 1e3, func(s Sample) Spread { return s.WireBytesPerSecond }),
		spread("Resident memory", "MB", 1e6, func(s Sample) Spread { return s.MemoryBytes }),
		spread("Heap in use", "MB", 1e6, func(s Sample) Spread { return s.HeapBytes }),
		spread("Goroutines", "", 1, func(s Sample) Spread { return s.Goroutines }),
		spread("Open descriptors", "", 1, func(s Sample) Spread { return s.Descriptors }),
	}
}

func (p *Percentiles) curve(name string) curve {
	c := curve{name: name}
	for percent := 0; p != nil && percent <= 100; percent++ {
		c.points = append(c.points, point{p.at(percent) / 1000, float64(percent)})
	}
	return c
}

func newPlot(title, unit, xUnit string, curves ...curve) plot {
	var extent point
	for _, c := range curves {
		for _, p := range c.points {
			extent = point{max(extent.x, p.x), max(extent.y, p.y)}
		}
	}
	x, y := newAxis(extent.x, plotLeft, plotRight), newAxis(extent.y, plotBottom, plotTop)
	out := plot{Title: title, Unit: unit, XMarks: x.marks(xUnit), YMarks: y.marks("")}
	for _, c := range curves {
		var points strings.Builder
		for _, p := range c.points {
			fmt.Fprintf(&points, "%.1f,%.1f ", x.place(p.x), y.place(p.y))
		}
		out.Lines = append(out.Lines, plotLine{c.name, points.String()})
	}
	return out
}

// axis runs from 0 in steps of 1, 2 or 5 times a power of ten.
type axis struct {
	step     float64
	steps    int
	from, to float64
}

func newAxis(extent, from, to float64) axis {
	const mostSteps = 6
	if extent <= 0 {
		extent = 1
	}
	power := math.Pow(10, math.Floor(math.Log10(extent/mostSteps)))
	step := 10 * power
	for _, factor := range []float64{5, 2, 1} {
		if factor*power*mostSteps >= extent {
			step = factor * power
		}
	}
	return axis{step, int(math.Ceil(extent / step)), from, to}
}

func (a axis) place(value float64) float64 {
	return a.from + (a.to-a.from)*value/(a.step*float64(a.steps))
}

func (a axis) marks(unit string) (marks []mark) {
	for i := range a.steps + 1 {
		value := a.step * float64(i)
		marks = append(marks, mark{int(math.Round(a.place(value))), strconv.FormatFloat(value, 'f', -1, 32) + unit})
	}
	return marks
}
