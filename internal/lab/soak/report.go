package soak

import (
	_ "embed"
	"html/template"
	"io"
	"slices"

	"github.com/wsxd/wsxd/internal/render/plot"
)

//go:embed report.html
var reportPage string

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
		Plots                    []chart
	}{r, word, advice, r.conditions(), r.figures(), r.plots()})
}

// chart is a plot, and what its caption says.
type chart struct {
	Title, Unit string
	Curves      []plot.Curve
	SVG         template.HTML
}

func newChart(title, unit, xUnit string, curves ...plot.Curve) chart {
	return chart{title, unit, curves, plot.Lines(title, xUnit, curves...)}
}

func (r *Result) plots() []chart {
	timeUnit, perUnit := " s", 1.0
	if r.Seconds > 3*3600 {
		timeUnit, perUnit = " h", 3600
	} else if r.Seconds > 180 {
		timeUnit, perUnit = " min", 60
	}
	overTime := func(name string, value func(Sample) float64) plot.Curve {
		c := plot.Curve{Name: name}
		for _, sample := range r.Samples {
			c.Points = append(c.Points, plot.Point{X: sample.Seconds / perUnit, Y: value(sample)})
		}
		if len(c.Points) == 1 { // which would draw nothing, so it becomes a dash
			c.Points = slices.Insert(c.Points, 0, plot.Point{X: 0.95 * c.Points[0].X, Y: c.Points[0].Y})
		}
		return c
	}
	spread := func(title, unit string, scale float64, of func(Sample) Spread) chart {
		return newChart(title, unit, timeUnit,
			overTime("mean daemon", func(s Sample) float64 { return of(s).Mean / scale }),
			overTime("largest", func(s Sample) float64 { return of(s).Max / scale }))
	}
	// The last match is often settled too soon after a sample for another.
	compared := overTime("in settled matches", func(s Sample) float64 { return float64(s.Compared) / 1e3 })
	end := plot.Point{X: r.Seconds / perUnit, Y: float64(r.Compared) / 1e3}
	for _, point := range compared.Points {
		end.X = max(end.X, point.X) // r.Seconds is rounded
	}
	compared.Points = slices.Concat([]plot.Point{{}}, compared.Points, []plot.Point{end})
	return []chart{
		newChart("Time from the faulty tick", "% done within", " s", r.TimeToVerdict.curve("verdicts"), r.TimeToBundle.curve("bundles")),
		newChart("Ticks compared", "thousands", timeUnit, compared),
		spread("CPU", "% of a core", 1, func(s Sample) Spread { return s.CPUPercent }),
		spread("Sent on the wire", "kB/s", 1e3, func(s Sample) Spread { return s.WireBytesPerSecond }),
		spread("Resident memory", "MB", 1e6, func(s Sample) Spread { return s.MemoryBytes }),
		spread("Heap in use", "MB", 1e6, func(s Sample) Spread { return s.HeapBytes }),
		spread("Goroutines", "", 1, func(s Sample) Spread { return s.Goroutines }),
		spread("Open descriptors", "", 1, func(s Sample) Spread { return s.Descriptors }),
	}
}

func (p *Percentiles) curve(name string) plot.Curve {
	c := plot.Curve{Name: name}
	for percent := 0; p != nil && percent <= 100; percent++ {
		c.Points = append(c.Points, plot.Point{X: p.at(percent) / 1000, Y: float64(percent)})
	}
	return c
}
