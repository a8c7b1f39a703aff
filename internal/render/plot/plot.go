// Package plot draws bars and lines as SVG, without scripts or inline styles. A
// page styles the elements, and the classes series-0 and up.
package plot

import (
	_ "embed"
	"fmt"
	"html/template"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/wsxd/wsxd/internal/lazy"
)

// Heights are in pixels. Widths are percentages, so that a plot stretches and its text does not.
const (
	top, height = 10, 130
	sparkHeight = 28
)

//go:embed plot.html
var source string

var templates = lazy.Value[*template.Template]{Make: func() *template.Template {
	return template.Must(template.New("plot").Parse(source))
}}

// picture is laid out for the templates.
type picture struct {
	Name           string
	Bars           []bar
	Lines          []string
	XMarks, YMarks []mark
}

type bar struct {
	Part
	X, Width  string
	Y, Height float64
}

type mark struct{ At, Text string }

func (p picture) draw(name string) template.HTML {
	var svg strings.Builder
	_ = templates.Get().ExecuteTemplate(&svg, name, p) // no picture can make them fail
	return template.HTML(svg.String())
}

// Percent writes a share as an SVG length.
func Percent(part float64, whole int) string { return fmt.Sprintf("%.2f%%", 100*part/float64(whole)) }

// Column is a stack of bars, from the bottom. Its Label may be empty.
type Column struct {
	Label string
	Parts []Part
}

// Part is one bar of a Column. Its Title shows under the pointer.
type Part struct {
	Count, Series int
	Title         string
}

// Bars draws counts. The name is for those who cannot see them.
func Bars(name string, columns []Column) template.HTML {
	highest := 0
	for _, column := range columns {
		sum := 0
		for _, part := range column.Parts {
			sum += max(0, part.Count)
		}
		highest = max(highest, sum)
	}
	y := newAxis(float64(highest), 1)
	p := picture{Name: name, YMarks: y.levels()}
	for i, column := range columns {
		floor := float64(top + height)
		for _, part := range column.Parts {
			if size := height * y.share(float64(part.Count)); size > 0 {
				floor -= size
				p.Bars = append(p.Bars, bar{part, Percent(float64(i)+0.15, len(columns)), Percent(0.7, len(columns)), floor, size})
			}
		}
		if column.Label != "" {
			p.XMarks = append(p.XMarks, mark{Percent(float64(i)+0.5, len(columns)), column.Label})
		}
	}
	return p.draw("plot")
}

// Spark draws counts as small bars without axes.
func Spark(counts []int) template.HTML {
	var p picture
	for i, count := range counts {
		if count > 0 {
			size := max(2, float64(count)*sparkHeight/float64(slices.Max(counts)))
			p.Bars = append(p.Bars, bar{X: Percent(float64(i), len(counts)), Width: Percent(0.75, len(counts)), Y: sparkHeight - size, Height: size})
		}
	}
	return p.draw("spark")
}

// Point is a place on a Curve.
type Point struct{ X, Y float64 }

// Curve is a line. Its Name is for the page's legend.
type Curve struct {
	Name   string
	Points []Point
}

// Lines draws curves from the origin; each one's series is its index.
func Lines(name, xUnit string, curves ...Curve) template.HTML {
	var extent Point
	for _, curve := range curves {
		for _, point := range curve.Points {
			extent = Point{max(extent.X, point.X), max(extent.Y, point.Y)}
		}
	}
	x, y := newAxis(extent.X, 0), newAxis(extent.Y, 0)
	p := picture{Name: name, YMarks: y.levels()}
	for i := range x.steps + 1 {
		p.XMarks = append(p.XMarks, mark{Percent(float64(i), x.steps), x.label(i) + xUnit})
	}
	for _, curve := range curves {
		var points strings.Builder
		for _, point := range curve.Points {
			fmt.Fprintf(&points, "%.2f,%.1f ", 100*x.share(point.X), height*(1-y.share(point.Y)))
		}
		p.Lines = append(p.Lines, points.String())
	}
	return p.draw("plot")
}

// axis runs from 0 in steps of 1, 2 or 5 times a power of ten.
type axis struct {
	step  float64
	steps int
}

func newAxis(extent, leastStep float64) axis {
	const mostSteps = 5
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
	step = max(step, leastStep)
	return axis{step, int(math.Ceil(extent / step))}
}

func (a axis) share(value float64) float64 { return value / (a.step * float64(a.steps)) }

// label rounds, or three steps of 0.1 would be 0.30000000000000004.
func (a axis) label(step int) string {
	return humanize.Commaf(math.Round(a.step*float64(step)*1e6) / 1e6)
}

func (a axis) levels() (marks []mark) {
	for i := range a.steps + 1 {
		marks = append(marks, mark{fmt.Sprint(top + height - i*height/a.steps), a.label(i)})
	}
	return marks
}
