package sim

import (
	"fmt"
	"io"
	"strings"

	"github.com/wsxd/wsxd/peer"
)

// row is one line of the table, with the published figures of Melange's detector.
type row struct {
	title   string
	melange []string
	format  func(Figures) string
	// bothBatches also shows the figure at WSX1's 25 ticks a batch.
	bothBatches bool
}

func percent(share float64) string {
	if share == 100 {
		return "100"
	}
	return fmt.Sprintf("%.4f", share)
}

var rows = []row{
	{"Lasting desync at its true tick, %", []string{"100", "99.65", "95.67", "86.95", "10.40"},
		func(f Figures) string { return percent(f.TrueTick) }, false},
	{"Worst error, ticks", []string{"0", "10", "59", "85", "234"},
		func(f Figures) string { return fmt.Sprint(f.WorstError) }, false},
	{"One-tick desync noticed, %", []string{"100", "99.70", "95.55", "84.95", "10.55"},
		func(f Figures) string { return percent(f.OneTickNoticed) }, false},
	{"Ticks compared, %", []string{"99.20", "94.40", "81.15", "62.95", "91.37"},
		func(f Figures) string { return percent(f.Compared) }, false},
	{"Desync in the last 24 ticks noticed, %", []string{"43", "", "", "", ""},
		func(f Figures) string { return percent(f.LastTicksNoticed) }, false},
	{"Bundles for one wrong player in eight", []string{"14", "", "", "", ""},
		func(f Figures) string { return fmt.Sprint(f.BundlesInEight) }, false},
	{"Fault to verdict, median / p99 ms", []string{"320 / 560", "340 / 750", "440 / 1295", "640 / 1940", "2900 / 5320"},
		func(f Figures) string { return fmt.Sprintf("%d / %d", f.Median.Milliseconds(), f.P99.Milliseconds()) }, true},
	{"Bytes a second to a peer", []string{"1335", "1336", "1335", "1331", "1335"},
		func(f Figures) string { return fmt.Sprintf("%.0f", f.BytesPerSecond) }, true},
	{"Eight players: fault to verdict, median / p99 ms", nil,
		func(f Figures) string {
			return fmt.Sprintf("%d / %d", f.MedianInEight.Milliseconds(), f.P99InEight.Milliseconds())
		}, true},
	{"Eight players: bytes a second to a peer", nil,
		func(f Figures) string { return fmt.Sprintf("%.0f", f.BytesInEight) }, true},
}

func line(out io.Writer, cells ...string) { fmt.Fprintf(out, "| %s |\n", strings.Join(cells, " | ")) }

func heading(out io.Writer, cells ...string) {
	line(out, cells...)
	fmt.Fprintln(out, strings.Repeat("|---", len(cells))+"|")
}

// PrintAccuracy plays the baseline's matches and prints the results as Markdown,
// beside Melange's.
func PrintAccuracy(out io.Writer, matches int) error {
	titles, measured := []string{"Loss each way", "Detector"}, map[int][]Figures{}
	for _, c := range Conditions() {
		titles = append(titles, c.Name)
		for _, batch := range []int{0, peer.DefaultBatchTicks} {
			f, err := c.Measure(matches, batch)
			if err != nil {
				return err
			}
			measured[batch] = append(measured[batch], f)
		}
	}
	heading(out, titles...)
	for _, r := range rows {
		cells := func(name string, batch int) []string {
			cells := []string{"", name}
			for _, f := range measured[batch] {
				cells = append(cells, r.format(f))
			}
			return cells
		}
		usual, long := cells("wsxd", 0), cells("wsxd, `--batch-ticks 25`", peer.DefaultBatchTicks)
		if r.melange == nil {
			usual[0] = r.title
		} else {
			line(out, append([]string{r.title, "Melange"}, r.melange...)...)
		}
		line(out, usual...)
		if r.bothBatches || strings.Join(usual[2:], " ") != strings.Join(long[2:], " ") {
			line(out, long...)
		}
	}
	return nil
}

// PrintCost measures what a tick costs and prints it as Markdown, beside Melange's cost.
func PrintCost(out io.Writer) {
	heading(out, "Peers", "Ticks played", "Melange, ns a tick", "wsxd, ns a tick", "Allocations in 1,000 ticks", "Heap, MB")
	const full = peer.DefaultHistoryTicks
	for _, c := range []struct {
		peers   int
		kind    Kind
		echo    bool
		ticks   int
		melange string
	}{
		{1, Extended, false, full, "138"}, {1, Plain, false, full, "138"}, {15, Extended, false, full, "1885"}, {15, Plain, false, full, "1885"},
		{15, Extended, true, full, ""}, {150, Extended, true, full, ""}, {15, Extended, true, 10 * full, ""},
	} {
		// Two more chunks of ticks bring the history to its steady state.
		cost, peers := MeasureCost(c.peers, c.kind, c.echo, c.ticks+2048, full), fmt.Sprint(c.peers)
		if c.echo {
			peers += ", echoing"
		} else if c.kind == Plain {
			peers += ", plain"
		}
		line(out, peers, fmt.Sprint(c.ticks), c.melange, fmt.Sprint(cost.PerTick.Nanoseconds()),
			fmt.Sprintf("%.1f", cost.Allocations), fmt.Sprintf("%.1f", float64(cost.Bytes)/1e6))
	}
}
