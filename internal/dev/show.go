package dev

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/daemon/panel"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/render"
)

// longAfter is a gap between two begins that pressing Play in both does not explain.
const longAfter = 30 * time.Second

// showVerdict prints one line for a tick, however many games are told of it.
func (p *play) showVerdict(s, lead *seat, others []string, window model.Window) {
	if slices.Contains(p.announced, window.Tick) {
		return
	}
	p.announced = append(p.announced, window.Tick)
	p.desk.host.Print(fmt.Sprintf("DESYNC in %s: %s disagrees with %s %s.", p, s.client.name, listNames(others), render.Where(window)))
	if s.begunAt > lead.begunAt {
		s, lead = lead, s
	}
	gap := lead.begunAt - s.begunAt
	atBreakpoint := window.LastAgreedTick == nil && s.tickAt+sameBreath < lead.begunAt
	if (gap > longAfter || atBreakpoint) && lead.first <= s.first && s.client.instance == 0 {
		p.desk.host.Print(fmt.Sprintf("  %s began %s before %s. If it is left over from an earlier Play, start both again.", s.client.name, gap.Round(time.Second), lead.client.name))
	}
}

// show prints the first finding of a tick in full, and of the others only their bundles.
func (p *play) show(name, blame, path string, report *bundle.Report) {
	say := p.desk.host.Print
	// With instances, the page ends when they do.
	if address := p.desk.host.Address().HTTP; address != "" && len(p.desk.instances) == 0 {
		defer say("  Timeline: " + panel.TimelineURL(address, path))
	}
	if strings.ContainsAny(path, " \t") {
		path = `"` + path + `"`
	}
	if slices.Contains(p.shown, report.Tick) {
		say(fmt.Sprintf("  %s's bundle: %s", name, path))
		return
	}
	p.shown = append(p.shown, report.Tick)
	say(fmt.Sprintf("As %s sees it: %s", name, report.Headline))
	say("  Suspect: " + blame)
	if len(report.Leads) > 0 {
		lead := report.Leads[0]
		say(fmt.Sprintf("  Lead (%s): %s", lead.Confidence, lead.Text))
		say("  Next: " + lead.Next)
	}
	say("  Read it: wsxd inspect " + path)
	say("  As a page: wsxd inspect " + path + " --html desync.html")
}
