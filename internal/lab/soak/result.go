package soak

import (
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/wsxd/wsxd/internal/daemon/panel"
	"github.com/wsxd/wsxd/internal/render/term"
	"github.com/wsxd/wsxd/internal/version"
)

// Result is what `wsxd soak --json` prints. Counts are sums over daemons and their peers.
type Result struct {
	Format      int       `json:"format"`
	Version     string    `json:"version"`
	Passed      bool      `json:"passed"`
	Interrupted bool      `json:"interrupted"`
	StartedAt   time.Time `json:"startedAt"`
	Peers       int       `json:"peers"`
	Speed       float64   `json:"speed"`
	Impair      string    `json:"impair"`
	Seed        uint64    `json:"seed"`
	Seconds     float64   `json:"seconds"`
	Matches     int       `json:"matches"`
	// Ticks is what each game played.
	Ticks    uint64 `json:"ticks"`
	Restarts int    `json:"restarts"`

	Compared    uint64 `json:"compared"`
	Missed      uint64 `json:"missed"`
	FalseAlarms uint64 `json:"falseAlarms"`
	// A fault is found when every daemon that had its tick named exactly that tick.
	Injected       int    `json:"injected"`
	FoundExact     int    `json:"foundExact"`
	Bundles        uint64 `json:"bundles"`
	BundlesMissing uint64 `json:"bundlesMissing"`
	// The times run from when both sides had the faulty tick. They are null without a verdict.
	TimeToVerdict *Percentiles `json:"timeToVerdictMs"`
	TimeToBundle  *Percentiles `json:"timeToBundleMs"`

	WireBytes uint64 `json:"wireBytes"`
	// CPUPercent is of one core, for the mean daemon; PeakMemoryBytes is of the largest.
	CPUPercent      float64 `json:"cpuPercent"`
	PeakMemoryBytes uint64  `json:"peakMemoryBytes"`

	Problems []string `json:"problems"`
	// Trouble is what ended the soak early, other than an interrupt.
	Trouble string `json:"trouble"`
	// Dir holds the daemons' logs and bundles, if they were kept.
	Dir     string   `json:"dir"`
	Report  string   `json:"report"`
	Samples []Sample `json:"samples"`
}

// Percentiles sum up times, in milliseconds.
type Percentiles struct {
	Count  int     `json:"count"`
	Median float64 `json:"median"`
	P90    float64 `json:"p90"`
	P99    float64 `json:"p99"`
	Max    float64 `json:"max"`
	sorted []time.Duration
}

func (t timings) percentiles() *Percentiles {
	if t.count == 0 {
		return nil
	}
	p := &Percentiles{Count: t.count, sorted: slices.Sorted(slices.Values(t.kept))}
	p.Median, p.P90, p.P99, p.Max = p.at(50), p.at(90), p.at(99), p.at(100)
	return p
}

// at is the nearest-rank percentile.
func (p *Percentiles) at(percent int) float64 {
	rank := max(1, (percent*len(p.sorted)+99)/100)
	return float64(p.sorted[rank-1].Milliseconds())
}

func (s *soak) result() *Result {
	j, seconds := &s.judge, time.Since(s.started).Seconds()
	return &Result{
		Format: 1, Version: version.Number, StartedAt: s.started.UTC().Truncate(time.Second), Seconds: math.Round(seconds*10) / 10,
		Passed: len(j.problems) == 0 && j.compared > 0 && j.injected > 0,
		Peers:  s.Peers, Speed: s.Speed, Impair: s.Impair.String(), Seed: s.Seed,
		Matches: j.matches, Ticks: j.ticks, Restarts: j.restarts,
		Compared: j.compared, Missed: j.missed, FalseAlarms: j.falseAlarms,
		Injected: j.injected, FoundExact: j.foundExact, Bundles: j.bundles, BundlesMissing: j.bundlesMissing,
		TimeToVerdict: j.toVerdict.percentiles(), TimeToBundle: j.toBundle.percentiles(),
		WireBytes:       uint64(s.sampler.wireBytes),
		CPUPercent:      100 * s.sampler.cpuSeconds / seconds / float64(s.Peers),
		PeakMemoryBytes: uint64(s.sampler.peakMemory),
		Problems:        append([]string{}, j.problems...), Samples: append([]Sample{}, s.sampler.samples...),
	}
}

// figure is a row of the table, on the terminal and in the report.
type figure struct {
	Label, Value, Note string
	Bad                bool
}

func (r *Result) figures() []figure {
	perLink := float64(r.WireBytes) / max(r.Seconds, 0.1) / float64(r.Peers*(r.Peers-1))
	return []figure{
		{Label: "Ticks compared", Value: grouped(r.Compared), Note: "over all daemons and their peers"},
		{Label: "Ticks missed", Value: grouped(r.Missed), Bad: r.Missed > 0},
		{Label: "False alarms", Value: grouped(r.FalseAlarms), Bad: r.FalseAlarms > 0},
		{Label: "Faults found", Value: fmt.Sprintf("%d of %d", r.FoundExact, r.Injected), Note: "at their exact tick, by every daemon", Bad: r.FoundExact < r.Injected},
		{Label: "Bundles", Value: grouped(r.Bundles), Note: grouped(r.BundlesMissing) + " missing", Bad: r.BundlesMissing > 0},
		r.TimeToVerdict.figure("Time to verdict"),
		r.TimeToBundle.figure("Time to bundle"),
		{Label: "On the wire", Value: bytesText(float64(r.WireBytes)), Note: bytesText(perLink) + "/s to each peer"},
		{Label: "CPU", Value: fmt.Sprintf("%.1f%%", r.CPUPercent), Note: "of a core, for the mean daemon"},
		{Label: "Memory", Value: bytesText(float64(r.PeakMemoryBytes)), Note: "at the peak of the largest daemon"},
	}
}

func (p *Percentiles) figure(label string) figure {
	if p == nil {
		return figure{Label: label, Value: "-"}
	}
	return figure{Label: label, Value: millisText(p.Median), Note: fmt.Sprintf("median; 99%% within %s, worst %s", millisText(p.P99), millisText(p.Max))}
}

func (r *Result) conditions() string {
	speed, network := fmt.Sprintf("speed %g", r.Speed), r.Impair
	if r.Speed == 0 {
		speed = "flat out"
	}
	if network == "" {
		network = "no impairment"
	}
	took := time.Duration(r.Seconds * float64(time.Second)).Round(time.Second)
	return fmt.Sprintf("%d peers, %s, %s, seed %d. Matches: %d (%s ticks in %s). Restarts: %d.",
		r.Peers, speed, network, r.Seed, r.Matches, grouped(r.Ticks), took, r.Restarts)
}

// verdict returns a word, and a sentence that says what to do next.
func (r *Result) verdict() (word, advice string) {
	switch {
	case r.Trouble != "":
		return "Stopped", fmt.Sprintf("It could not go on, as %s. Read the logs in %s.", r.Trouble, r.Dir)
	case len(r.Problems) > 0:
		return "Failed", fmt.Sprintf("Read the logs and bundles in %s; --seed %d plans the same faults again.", r.Dir, r.Seed)
	case r.Passed:
		return "Passed", "Every tick was compared and every fault found at its tick. Next, try a longer --duration, more loss or --restart-every."
	}
	return "Interrupted", "The matches that were finished show no miss. Let a soak run to its end for a verdict."
}

// Print writes the result as a table.
func (r *Result) Print(w io.Writer, colours term.Palette) {
	const problemsShown = 10
	fmt.Fprintf(w, "%s\n\n", r.conditions())
	figures, table := r.figures(), panel.Table{Right: []int{1}}
	for _, f := range figures {
		table.Rows = append(table.Rows, []string{f.Label, f.Value, f.Note})
	}
	for i, line := range table.Lines() {
		if figures[i].Bad {
			line = colours.Red(line)
		}
		fmt.Fprintln(w, line)
	}
	fmt.Fprintln(w)
	for _, problem := range r.Problems[:min(len(r.Problems), problemsShown)] {
		fmt.Fprintln(w, colours.Red(term.Safe(problem)))
	}
	if len(r.Problems) > problemsShown {
		fmt.Fprintln(w, "The report and --json list more problems.")
	}
	if r.Report != "" {
		fmt.Fprintln(w, "Plots:", colours.Cyan(term.Safe(r.Report)))
	}
	word, advice := r.verdict()
	fmt.Fprintln(w, colours.Bold(word+"."), term.Safe(advice))
}

func grouped(n uint64) string { return humanize.Comma(int64(n)) }

func bytesText(n float64) string { return humanize.SIWithDigits(math.Round(n), 1, "B") }

func millisText(ms float64) string {
	if ms >= 1000 {
		return fmt.Sprintf("%.1f s", ms/1000)
	}
	return fmt.Sprintf("%.0f ms", ms)
}
