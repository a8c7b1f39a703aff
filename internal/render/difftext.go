package render

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/render/term"
)

const (
	furtherFieldsShown = 10
	maxLineSize        = 2048
	maxFindingsSize    = 1 << 20
)

func oneLine(text string) string { return term.Clip(term.Safe(text), maxLineSize) }

// page collects the lines of diff.txt.
type page struct {
	*analysis.Findings
	strings.Builder
	full bool
}

// finding adds a "#" line, which stays one line whatever its arguments hold.
func (p *page) finding(format string, args ...any) {
	if p.Len() < maxFindingsSize {
		p.WriteString("# " + oneLine(fmt.Sprintf(format, args...)) + "\n")
	} else if !p.full {
		p.full = true
		p.WriteString("# further findings are left out; see report.json and sysinfo.txt\n")
	}
}

// DiffText is diff.txt, from the viewpoint of its writer. The findings must be worded.
func DiffText(f *analysis.Findings, absentStates []analysis.Absence) string {
	p, v := page{Findings: f}, AsWriter(f.Report)
	p.finding("desync at tick %d: %s", f.Tick, f.Headline)
	p.writeEnvironment(true)
	p.finding("machine: %s", vote(f.Report))
	p.finding("tick: %s", precision(f.Report))
	p.writeOrigin()
	p.writeHashes()
	p.writeSteps()
	p.writeEnvironment(false)
	p.writeChecks()
	for _, lead := range f.Leads {
		p.finding("lead: %s", Lead(lead))
	}
	for _, borrowed := range f.Borrowed {
		p.finding("note: %s", borrowings[borrowed])
	}
	p.writeFurtherStates()
	for _, absence := range absentStates {
		p.finding("absent: %s: %s", absence.Entry, absence.Reason)
	}
	if f.Fields != nil {
		p.WriteString(f.Fields.Text())
	} else {
		p.finding("no fields to compare: %s", v.whyNoFields(f))
	}
	return p.String() + "# next: " + f.Leads[0].Next + "\n"
}

// Lead is a lead's text, after its kind and confidence.
func Lead(l analysis.Lead) string {
	return oneLine(fmt.Sprintf("(%s, %s) %s", l.Kind, l.Confidence, l.Text))
}

func (p *page) writeOrigin() {
	if o := p.Origin; o != nil {
		since := "and may have earlier"
		if o.Exact {
			since = "and no earlier"
		}
		p.finding("origin: the kept states differ at tick %d, %s, in %s", o.Tick, since, Counted(o.DifferenceCount, "field"))
		for _, change := range o.Differences[:min(len(o.Differences), furtherFieldsShown)] {
			p.finding("  %s", change)
		}
		if len(o.Unhashed) > 0 {
			p.finding("  outside the per-tick hash: %s", strings.Join(o.Unhashed, ", "))
		}
		if o.MetAgain != nil {
			p.finding("  the states were equal again at tick %d", *o.MetAgain)
		} else {
			p.finding("  no kept tick between there and the desync has equal states")
		}
	}
	if p.MetAgain != nil {
		p.finding("afterwards: the states were equal again at tick %d", *p.MetAgain)
	}
}

var borrowings = map[analysis.Borrowing]string{
	analysis.BothStates: "both states come from the other bundle",
	analysis.OurState:   "our state comes from the other bundle; values redacted in both cannot be compared",
	analysis.TheirState: "their state comes from the other bundle; values redacted in both cannot be compared",
}

func precision(r *analysis.Report) string {
	var text string
	switch {
	case r.Exact && r.LastAgreedTick != nil:
		text = fmt.Sprintf("%d exactly; tick %d still agreed", r.Tick, *r.LastAgreedTick)
	case r.Exact:
		text = fmt.Sprintf("%d exactly, the first that both sides have", r.Tick)
	case r.LastAgreedTick != nil:
		text = fmt.Sprintf("a window: the cause lies after tick %d and up to tick %d", *r.LastAgreedTick, r.Tick)
	default:
		text = fmt.Sprintf("%d is the first seen to differ; the cause may lie earlier", r.Tick)
	}
	if r.Rollback {
		text += "; a confirmed tick, not a prediction"
	}
	return text
}

func pairText(p model.HashPair) string {
	show := func(hash *model.Hash) string {
		if hash == nil {
			return "(unknown)"
		}
		return hash.String()
	}
	return show(p.Ours) + " -> " + show(p.Theirs)
}

func (p *page) writeHashes() {
	if p.Engine.Differs && len(p.Differing) == 0 {
		p.finding("engine: %s", pairText(p.Engine))
	}
	for _, component := range p.Components {
		if component.Differs {
			p.finding("component: %s %s", component.Name, pairText(component.HashPair))
		}
	}
	named := false
	for _, contributor := range p.Contributors {
		if contributor.Differs {
			named = true
			p.finding("contributor: %s %s", contributor.Name, pairText(contributor.HashPair))
		}
	}
	switch {
	case !p.Mods.Compared && len(p.Contributors) > 0:
		p.finding("mods: not compared, since the lists of contributors differ")
	case p.Mods.Compared && p.Mods.Differs && !named:
		p.finding("mods: %s", pairText(p.Mods.HashPair))
	}
}

func (p *page) writeSteps() {
	if p.Ours.StepsFrom == nil || p.Theirs.StepsFrom == nil {
		return
	}
	span := fmt.Sprintf("ticks %d..%d", max(*p.Ours.StepsFrom, *p.Theirs.StepsFrom), p.Tick)
	if in := p.Input; in != nil {
		change := in.Ours + " -> " + in.Theirs
		if in.Site != diff.Root {
			change = in.Site + " " + change
		}
		p.finding("inputs: the inputs differ at tick %d: %s%s", in.Tick, change, caveat(in))
	} else if len(p.Ours.Inputs) > 0 && len(p.Theirs.Inputs) > 0 {
		p.finding("inputs: %s", agreement(p.Ours.Inputs, p.Theirs.Inputs, span))
	}
	if t := p.Trace; t != nil {
		p.finding("trace: first difference at tick %d, entry %d%s", t.Tick, t.Index, caveat(t))
		if t.After != "" {
			p.finding("  after:  %s", t.After)
		}
		extra := map[string]string{t.OnlyOn: "  (only on this side)"}
		p.finding("  ours:   %s%s", t.Ours, extra[analysis.Ours])
		p.finding("  theirs: %s%s", t.Theirs, extra[analysis.Theirs])
		if t.System != "" {
			p.finding("checkpoint: the first to differ is the one after %s", t.System)
		}
	} else if len(p.Ours.Trace) > 0 && len(p.Theirs.Trace) > 0 {
		p.finding("trace: no comparable entry of %s points to a cause", span)
	}
}

func agreement(ours, theirs []byte, span string) string {
	if bytes.HasSuffix(ours, theirs) || bytes.HasSuffix(theirs, ours) {
		return "equal in " + span
	}
	return "none of " + span + " points to a cause"
}

func caveat(d *analysis.StepDifference) string {
	if d.Routine {
		return "; but they differed on agreed ticks too, so this may mean nothing"
	}
	return ""
}

// writeEnvironment writes either the differing builds, which lead, or all else.
func (p *page) writeEnvironment(builds bool) {
	for _, e := range p.Settings {
		if (e.Key == "build") != builds {
			continue
		}
		var notes string
		if e.Peer != p.Peer {
			notes = "  (peer " + e.Peer + ")"
		}
		if e.Harmless {
			notes += "  (machines that agree differ in this too)"
		}
		p.finding("environment: %s %s%s", e.Key, shownValue(e.Ours)+diff.Arrow+shownValue(e.Theirs), notes)
	}
}

func (p *page) writeChecks() {
	if p.Correlation != "" {
		p.finding("check: %s", p.Correlation)
	}
	for _, check := range p.Checks {
		for _, reason := range check.Reasons {
			if parts := slices.DeleteFunc([]string{reason.Code, reason.Text}, func(s string) bool { return s == "" }); !check.OK && len(parts) > 0 {
				p.finding("  tick %d: %s", check.Tick, strings.Join(parts, ": "))
			}
		}
	}
}

func (p *page) writeFurtherStates() {
	for i, fields := range p.FurtherFields {
		entry := p.Further[i].Entry
		if fields == nil {
			continue
		}
		var holders []string
		for _, peer := range p.Peers {
			if peer.Detail == entry {
				holders = append(holders, peer.Peer)
			}
		}
		p.finding("also: %s (%s) is a further state, and differs from ours in %s", entry, cmp.Or(strings.Join(holders, ", "), "another peer"), Counted(fields.Total, "field"))
		for _, change := range fields.Changes[:min(len(fields.Changes), furtherFieldsShown)] {
			p.finding("  %s", change.Brief())
		}
	}
}

// Correlation says how the game's own checks relate to the tick of a desync.
func Correlation(checks []model.Check, tick uint32) string {
	if len(checks) == 0 {
		return ""
	}
	first := slices.IndexFunc(checks, func(c model.Check) bool { return !c.OK })
	if first < 0 {
		return fmt.Sprintf("the game's own check has not failed yet; it last passed at tick %d", checks[len(checks)-1].Tick)
	}
	failed := fmt.Sprintf("the game's own check failed at tick %d", checks[first].Tick)
	switch lead := int64(checks[first].Tick) - int64(tick); {
	case lead > 0:
		return fmt.Sprintf("%s; wsxd knew %s earlier", failed, Counted(lead, "tick"))
	case lead < 0:
		return fmt.Sprintf("%s, %s before the hashes differed", failed, Counted(-lead, "tick"))
	}
	return failed + ", the same tick"
}
