package soak

import (
	"encoding/hex"
	"fmt"
	"math"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/render/term"
)

// perfectMatch is three daemons' accounts of 100 ticks in which p0 went wrong at tick 40.
func perfectMatch() (*plan, []account) {
	p := &plan{number: 1, id: "m", ticks: 100, culprit: 0, restarted: nobody}
	var accounts []account
	for node := range 3 {
		s := &status.Status{Match: &status.Match{ID: "m", FirstTick: new(uint32(1)), LastTick: new(uint32(100)), Ticks: 100}}
		var against []string
		for other := range 3 {
			if other != node {
				s.Peers = append(s.Peers, status.Peer{Name: fmt.Sprint("p", other), Compared: 100})
			}
			if (node == 0) != (other == 0) {
				against = append(against, fmt.Sprint("p", other))
			}
		}
		at := time.Unix(0, 0)
		s.Findings = []status.Finding{{
			Match: "m", Tick: 40, Exact: true, Peers: against, Bundle: "b.zip",
			TickAt: &at, VerdictAt: at.Add(time.Duration(node+1) * 100 * time.Millisecond), BundleAt: new(at.Add(time.Second)),
		}}
		accounts = append(accounts, account{name: fmt.Sprint("p", node), status: s, match: s.Match, sent: 100})
	}
	return p, accounts
}

func judged(spoil func(*matchRecord, []account)) (result *Result, settled bool) {
	p, accounts := perfectMatch()
	s := &soak{Config: Config{Peers: 3}, sampler: new(sampler), started: time.Now().Add(-time.Second)}
	record := s.judge.begin(p)
	record.faultTick = 40
	spoil(record, accounts)
	for node, a := range accounts {
		s.judge.hear(node, a.status)
	}
	settled = record.settled(accounts)
	s.judge.count(record, accounts)
	s.judge.closeAll()
	return s.result(), settled
}

// killedAfter restarts p2's daemon at tick 21, with p0 having compared so many of its ticks by the kill and in all.
func killedAfter(before, inAll uint64) func(*matchRecord, []account) {
	return func(m *matchRecord, a []account) {
		m.killed, m.restarted, m.comparedBeforeKill = true, 2, map[int]uint64{0: before}
		a[2].match.FirstTick, a[2].match.Ticks = new(uint32(21)), 80
		a[0].status.Peers[1].Compared, a[0].status.Peers[1].Missed = inAll, 5
	}
}

func TestEveryKindOfMissFailsTheSoak(t *testing.T) {
	finding := func(a []account, node int) *status.Finding { return &a[node].status.Findings[0] }
	for name, c := range map[string]struct {
		spoil func(*matchRecord, []account)
		want  string
	}{
		"nothing wrong":             {func(*matchRecord, []account) {}, "passed settled missed=0 false=0 found=1"},
		"an admitted miss":          {func(_ *matchRecord, a []account) { a[1].status.Peers[0].Missed = 2 }, "missed=2 false=0 found=1"},
		"a miss that is kept quiet": {func(_ *matchRecord, a []account) { a[1].status.Peers[0].Compared = 93 }, "missed=7 false=0 found=1"},
		"a peer never met":          {func(_ *matchRecord, a []account) { a[1].status.Peers = a[1].status.Peers[:1] }, "missed=100 false=0 found=1"},
		"ticks not taken in":        {func(_ *matchRecord, a []account) { a[2].sent = 105 }, "missed=10 false=0 found=1"},
		"no verdict":                {func(_ *matchRecord, a []account) { a[2].status.Findings = nil }, "missed=0 false=0 found=0"},
		"a late tick":               {func(_ *matchRecord, a []account) { finding(a, 2).Tick = 41 }, "settled missed=0 false=0 found=0"},
		"an early tick":             {func(_ *matchRecord, a []account) { finding(a, 2).Tick = 39 }, "settled missed=0 false=1 found=0"},
		"a window":                  {func(_ *matchRecord, a []account) { finding(a, 2).Exact = false }, "settled missed=0 false=0 found=0"},
		"a healthy peer blamed":     {func(_ *matchRecord, a []account) { finding(a, 2).Peers = []string{"p0", "p1"} }, "settled missed=0 false=1 found=1"},
		"no bundle":                 {func(_ *matchRecord, a []account) { finding(a, 2).Bundle = "" }, "settled missed=0 false=0 found=1"},
		"alarms in a clean match":   {func(m *matchRecord, _ []account) { m.culprit = nobody }, "settled missed=0 false=3 found=0"},
		"back only after the fault": {func(m *matchRecord, a []account) {
			m.killed, m.restarted = true, 2
			a[2].match.FirstTick, a[2].match.Ticks, finding(a, 2).Tick = new(uint32(51)), 50, 51
		}, "passed settled missed=0 false=0 found=1"},
		"ticks that died with a daemon": {killedAfter(10, 90), "passed settled missed=0 false=0 found=1"},
		"a miss after a daemon is back": {killedAfter(10, 87), "missed=3 false=0 found=1"},
		"back before the fault, and silent": {func(m *matchRecord, a []account) {
			m.killed, m.restarted = true, 2
			a[2].match.FirstTick, a[2].match.Ticks, a[2].status.Findings = new(uint32(21)), 80, nil
		}, "missed=0 false=0 found=0"},
	} {
		r, settled := judged(c.spoil)
		got := fmt.Sprintf("missed=%d false=%d found=%d", r.Missed, r.FalseAlarms, r.FoundExact)
		if settled {
			got = "settled " + got
		}
		if r.Passed {
			got = "passed " + got
		}
		if got != c.want || r.Passed != (len(r.Problems) == 0) {
			t.Errorf("%s: got %q, want %q; problems: %q", name, got, c.want, r.Problems)
		}
	}
}

func TestAVerdictIsTimedFromWhenBothSidesHadTheTick(t *testing.T) {
	r, _ := judged(func(_ *matchRecord, a []account) { a[0].status.Findings[0].TickAt = new(time.UnixMilli(50)) })
	if got := r.TimeToVerdict; got.Median != 150 || got.Max != 250 {
		t.Fatalf("got %+v", got)
	}
}

func TestThePlotOfTicksEndsAtTheTotal(t *testing.T) {
	for _, samples := range [][]Sample{nil, {{Seconds: 1, Compared: 1000}, {Seconds: 2.02, Compared: 2000}}} {
		points := (&Result{Seconds: 2, Compared: 3000, Samples: samples}).plots()[1].Curves[0].Points
		if last := len(points) - 1; last < 1 || points[last].Y != 3 || points[last].X < points[last-1].X {
			t.Errorf("got %v", points)
		}
	}
}

func TestASingleSampleIsDrawn(t *testing.T) {
	for _, chart := range (&Result{Seconds: 1, Samples: []Sample{{Seconds: 1}}}).plots()[1:] {
		if points := chart.Curves[0].Points; points[0] == points[len(points)-1] {
			t.Errorf("%s is a line without length", chart.Title)
		}
	}
}

func TestTheLegendCanBeRead(t *testing.T) {
	luminance := func(color string) (sum float64) {
		if len(color) == 3 {
			color = string([]byte{color[0], color[0], color[1], color[1], color[2], color[2]})
		}
		channels, _ := hex.DecodeString(color)
		for i, weight := range []float64{0.2126, 0.7152, 0.0722} {
			sum += weight * math.Pow((float64(channels[i])/255+0.055)/1.055, 2.4)
		}
		return sum + 0.05
	}
	colors := func(name string) [][]string {
		return regexp.MustCompile("--"+name+`: #(\w+)`).FindAllStringSubmatch(reportPage, -1)
	}
	for _, name := range []string{"first", "second", "muted"} {
		for scheme := range 2 {
			ink, card := luminance(colors(name)[scheme][1]), luminance(colors("card")[scheme][1])
			if contrast := max(ink/card, card/ink); contrast < 4.5 {
				t.Errorf("%s has a contrast of %.1f", colors(name)[scheme][0], contrast)
			}
		}
	}
}

func TestTableAndReport(t *testing.T) {
	r, _ := judged(func(_ *matchRecord, a []account) { a[2].status.Findings[0].Peers = []string{"<script>\x1b"} })
	r.Samples = []Sample{{Seconds: 0}, {Seconds: 1, Goroutines: Spread{Mean: 30, Max: 60}}}
	var table, page strings.Builder
	r.Print(&table, term.Palette{})
	for _, want := range []string{"200 ms  median; 99% within 300 ms", `<script>\u001b`, "Failed."} {
		if !strings.Contains(table.String(), want) {
			t.Errorf("%q is not in\n%s", want, table.String())
		}
	}
	err := r.WriteReport(&page)
	if html := page.String(); err != nil || strings.Contains(html, "<script") || strings.Contains(html, "://") || !strings.Contains(html, `points="0.00,130.0 100.00,65.0 "`) {
		t.Fatal(err, html)
	}
}
