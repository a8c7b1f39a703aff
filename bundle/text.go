package bundle

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/render/term"
)

const (
	furtherFieldsShown = 10
	maxLineSize        = 2048
	maxFindingsSize    = 1 << 20
)

func oneLine(text string) string { return clip(term.Safe(text), maxLineSize) }

// page collects the lines of diff.txt.
type page struct {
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

// text is diff.txt.
func (f *findings) text() string {
	var p page
	p.finding("desync at tick %d: %s", f.Tick, f.Headline)
	f.writeEnvironment(&p, true)
	p.finding("machine: %s", f.verdict())
	p.finding("tick: %s", f.precision())
	f.writeHashes(&p)
	f.writeSteps(&p)
	f.writeEnvironment(&p, false)
	f.writeChecks(&p)
	for _, hint := range f.Hints {
		p.finding("lead: %s", hint)
	}
	for _, note := range f.notes {
		p.finding("note: %s", note)
	}
	f.writeFurtherStates(&p)
	for _, absence := range f.Absent {
		if strings.HasPrefix(absence.Entry, "detail-") && absence.Entry != EntryDetailAgreed {
			p.finding("absent: %s: %s", absence.Entry, absence.Reason)
		}
	}
	if f.fields != nil {
		p.WriteString(f.fields.Text())
	} else {
		p.finding("no fields to compare: %s", f.noFields)
	}
	return p.String() + "# next: " + oneLine(f.next()) + "\n"
}

func (f *findings) next() string {
	for _, lead := range f.leads {
		if lead.next != "" {
			return lead.next
		}
	}
	return "read the code that writes the first field above."
}

func (r *Report) theirName() string {
	if r.Source == SourceReplay {
		return "the recording"
	}
	return strings.TrimSpace("peer " + r.Peer)
}

func (r *Report) sideName(side string) string {
	switch {
	case r.Source == SourceReplay && side == onOurs:
		return "this run"
	case r.Source == SourceReplay:
		return "the recording"
	case side == onOurs:
		return "this machine"
	}
	return "the peer"
}

func (r *Report) verdict() string {
	if r.Source == SourceReplay {
		return "ours is this run, theirs is the recording"
	}
	ours, most := 0, 0
	for _, group := range r.Groups {
		if group.Ours {
			ours += group.Players
		} else {
			most = max(most, group.Players)
		}
	}
	vote := ""
	if ours+most > 0 {
		vote = fmt.Sprintf(": %s had our state, %d another", counted(ours, "player"), most)
	}
	switch r.Suspect {
	case SuspectUs:
		return fmt.Sprintf("this machine (ours) is the suspect%s; theirs is %s", vote, r.theirName())
	case SuspectThem:
		return fmt.Sprintf("%s (theirs) is the suspect%s; ours is this machine", r.theirName(), vote)
	}
	return fmt.Sprintf("no majority says which side is wrong%s; ours is this machine, theirs is %s", vote, r.theirName())
}

// window says when the cause ran.
func (r *Report) window() string {
	switch {
	case r.Exact:
		return fmt.Sprintf("in tick %d", r.Tick)
	case r.LastAgreedTick != nil:
		return fmt.Sprintf("in ticks %d..%d", *r.LastAgreedTick+1, r.Tick)
	}
	return fmt.Sprintf("at or before tick %d", r.Tick)
}

func (r *Report) precision() string {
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

func pairText(p HashPair) string {
	show := func(hash *Hash) string {
		if hash == nil {
			return "(unknown)"
		}
		return hash.String()
	}
	return show(p.Ours) + " -> " + show(p.Theirs)
}

func (f *findings) writeHashes(p *page) {
	if f.Engine.Differs && len(f.Differing) == 0 {
		p.finding("engine: %s", pairText(f.Engine))
	}
	for _, component := range f.Components {
		if component.Differs {
			p.finding("component: %s %s", component.Name, pairText(component.HashPair))
		}
	}
	named := false
	for _, contributor := range f.Contributors {
		if contributor.Differs {
			named = true
			p.finding("contributor: %s %s", contributor.Name, pairText(contributor.HashPair))
		}
	}
	switch {
	case !f.Mods.Compared && len(f.Contributors) > 0:
		p.finding("mods: not compared, since the lists of contributors differ")
	case f.Mods.Compared && f.Mods.Differs && !named:
		p.finding("mods: %s", pairText(f.Mods.HashPair))
	}
}

func (f *findings) writeSteps(p *page) {
	if f.local.stepsFrom == nil || f.peer.stepsFrom == nil {
		return
	}
	span := fmt.Sprintf("ticks %d..%d", max(*f.local.stepsFrom, *f.peer.stepsFrom), f.Tick)
	if in := f.input; in != nil {
		p.finding("inputs: the inputs differ at tick %d: %s%s -> %s%s", in.Tick, strings.TrimPrefix(in.Site+" ", diff.Root+" "), in.Ours, in.Theirs, in.caveat())
	} else if len(f.local.inputs) > 0 && len(f.peer.inputs) > 0 {
		p.finding("inputs: %s", agreement(f.local.inputs, f.peer.inputs, span))
	}
	if t := f.trace; t != nil {
		p.finding("trace: first difference at tick %d, entry %d%s", t.Tick, t.Index, t.caveat())
		if t.After != "" {
			p.finding("  after:  %s", t.After)
		}
		extra := map[string]string{t.OnlyOn: "  (only on this side)"}
		p.finding("  ours:   %s%s", t.Ours, extra[onOurs])
		p.finding("  theirs: %s%s", t.Theirs, extra[onTheirs])
	} else if len(f.local.trace) > 0 && len(f.peer.trace) > 0 {
		p.finding("trace: no comparable entry of %s points to a cause", span)
	}
}

func agreement(ours, theirs []byte, span string) string {
	if bytes.HasSuffix(ours, theirs) || bytes.HasSuffix(theirs, ours) {
		return "equal in " + span
	}
	return "none of " + span + " points to a cause"
}

func (d *StepDifference) caveat() string {
	if d.Routine {
		return "; but they differed on agreed ticks too, so this may mean nothing"
	}
	return ""
}

// writeEnvironment writes either the differing builds, which lead, or all else.
func (f *findings) writeEnvironment(p *page, builds bool) {
	for _, e := range f.environment {
		if (e.key == "build") != builds {
			continue
		}
		var notes string
		if e.peer != f.Peer {
			notes = "  (peer " + e.peer + ")"
		}
		if e.harmless {
			notes += "  (machines that agree differ in this too)"
		}
		p.finding("environment: %s %s%s", e.key, e.values(), notes)
	}
}

func (f *findings) writeChecks(p *page) {
	if f.Correlation != "" {
		p.finding("check: %s", f.Correlation)
	}
	for _, check := range f.Checks {
		for _, reason := range check.Reasons {
			if parts := slices.DeleteFunc([]string{reason.Code, reason.Text}, func(s string) bool { return s == "" }); !check.OK && len(parts) > 0 {
				p.finding("  tick %d: %s", check.Tick, strings.Join(parts, ": "))
			}
		}
	}
}

func (f *findings) writeFurtherStates(p *page) {
	for i, fields := range f.furtherFields {
		entry := f.further[i].entry
		if fields == nil {
			continue
		}
		var holders []string
		for _, peer := range f.Peers {
			if peer.Detail == entry {
				holders = append(holders, peer.Peer)
			}
		}
		p.finding("also: %s (%s) is a further state, and differs from ours in %s", entry, cmp.Or(strings.Join(holders, ", "), "another peer"), counted(fields.Total, "field"))
		for _, change := range fields.Changes[:min(len(fields.Changes), furtherFieldsShown)] {
			p.finding("  %s", change.Brief())
		}
	}
}
