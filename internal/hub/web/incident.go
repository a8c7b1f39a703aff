package web

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/hub/store"
	"github.com/wsxd/wsxd/internal/redact"
	"github.com/wsxd/wsxd/internal/render"
	"github.com/wsxd/wsxd/internal/render/term"
)

const (
	shownBundles = 32
	shownRows    = 50
	shownLogs    = 8
	shownText    = 32 << 10
)

type incidentPage struct {
	store.Incident
	store.View
	findings
	Borrowed    bool
	Compared    bool
	Groups      []group
	Environment []environmentRow
	Traces      traces
	Text        string
	Logs        []logEnd
	Entries     []bundle.Entry
}

// group is the machines that shared one state.
type group struct {
	State, Role string
	Machines    []machine
}

type machine struct {
	store.Machine
	Name string
}

type environmentRow struct {
	Key     string
	Cells   []environmentCell
	Differs bool
}

type environmentCell struct {
	Value string
	// Telling marks a value that no machine with another state has.
	Telling bool
	// Withheld marks a setting that the machine did not share.
	Withheld bool
}

func (p *Pages) incident(v *visit) (err error) {
	var page incidentPage
	if page.Incident, err = p.Store.Incident(v.r.Context(), v.r.PathValue("id")); err != nil {
		return err
	}
	if page.View, err = p.viewOf(v.r.Context(), page.ID, v.r.URL.Query().Get("from")); err != nil {
		return err
	}
	zip, err := p.Store.OpenBundle(v.r.Context(), page.Bundle)
	if err != nil {
		return err
	}
	defer zip.Close()
	page.Report, page.Entries, page.Logs = zip.Report, zip.Entries, logEnds(zip.Bundle)
	page.Text = beginning(zip.Bundle, bundle.EntryDiff)
	theirTrace := source{zip.Bundle, bundle.EntryTracePeer}
	if fresh := p.reanalyze(v.r.Context(), page.View, zip.Report); fresh != nil {
		if page.Report, page.Borrowed = fresh.Report, page.OtherSide != ""; page.Borrowed || page.Text == "" {
			page.Text = term.Clip(fresh.Text, shownText)
		}
	}
	if other, err := p.Store.OpenBundle(v.r.Context(), page.OtherSide); err == nil {
		defer other.Close()
		theirTrace = source{other.Bundle, bundle.EntryTraceLocal}
	}
	page.Traces = sideBySide(page.Report, source{zip.Bundle, bundle.EntryTraceLocal}, theirTrace)
	page.findings = newFindings(page.Report, page.Own)
	page.Compared = analysis.Reported(page.Report).Fields != nil
	page.Groups = groups(page.Machines)
	page.Environment = environments(page.Groups)
	page.Bundles = page.Bundles[:min(len(page.Bundles), shownBundles)]
	page.Report.Differences = diff.Varied(page.Report.Differences, shownRows)
	return v.render(http.StatusOK, "incident", fmt.Sprintf("Desync at tick %d", page.Tick), page)
}

// RightSide heads the machines that the vote proves right.
func (p incidentPage) RightSide() string { return rightSide(p.Report) }

// HasRecording reports whether the bundle shown holds one.
func (p incidentPage) HasRecording() bool {
	return slices.ContainsFunc(p.Entries, func(e bundle.Entry) bool { return e.Name == bundle.EntryRecording })
}

// AuthoritiesDisagree is why such a vote has no suspect.
func (p incidentPage) AuthoritiesDisagree() bool { return analysis.Authorities(p.Report) > 1 }

func rightSide(report *bundle.Report) string {
	name := render.RightSide(report)
	return strings.ToUpper(name[:1]) + name[1:]
}

func sideNames(report *bundle.Report, own store.Machine) (ours, theirs string) {
	switch ourRole, theirRole := analysis.Roles(report); {
	case report.Source == bundle.SourceReplay:
		return "The replay", "The recording"
	case ourRole == analysis.RoleMajority:
		ours, theirs = rightSide(report), "Suspect"
	case theirRole == analysis.RoleMajority:
		ours, theirs = "Suspect", rightSide(report)
	case ourRole == analysis.RoleSuspect && theirRole == analysis.RoleSuspect:
		ours, theirs = "Suspect", "Another suspect"
	case ourRole == analysis.RoleSuspect:
		ours, theirs = "Suspect", "Other side"
	default:
		ours, theirs = "This side", "Other side"
	}
	if own.HasTester() {
		ours += " (" + own.Tester + ")"
	}
	return ours, theirs
}

// groups sorts machines by state, the suspects first.
func groups(machines []store.Machine) (all []group) {
	for n, m := range machines {
		i := slices.IndexFunc(all, func(c group) bool { return c.State == m.State })
		if i < 0 {
			i, all = len(all), append(all, group{State: m.State, Role: m.Role})
		}
		name := fmt.Sprint("Machine ", n+1)
		if m.HasTester() {
			name = m.Tester
		}
		all[i].Machines = append(all[i].Machines, machine{m, name})
	}
	order := []string{analysis.RoleSuspect, analysis.RoleMajority, analysis.RoleUnknown}
	slices.SortStableFunc(all, func(a, b group) int { return slices.Index(order, a.Role) - slices.Index(order, b.Role) })
	return all
}

// environments has a column for each machine, and the rows that differ first.
func environments(groups []group) (rows []environmentRow) {
	var machines []machine
	keys := map[string]string{}
	for _, c := range groups {
		for _, m := range c.Machines {
			machines = append(machines, m)
			maps.Copy(keys, m.Environment)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		row := environmentRow{Key: key}
		for _, m := range machines {
			value := m.Environment[key]
			differs, shared := false, false
			for _, other := range machines {
				if len(m.Environment) > 0 && len(other.Environment) > 0 && analysis.BothShare(key, m.Environment, other.Environment) {
					same := redact.MayBeEqual(value, other.Environment[key], false)
					differs, shared = differs || !same, shared || same && other.State != m.State
				}
			}
			row.Differs = row.Differs || differs
			row.Cells = append(row.Cells, environmentCell{value, differs && !shared && m.Role != analysis.RoleMajority, !analysis.BothShare(key, m.Environment, m.Environment)})
		}
		rows = append(rows, row)
	}
	weight := func(row environmentRow) int {
		if row.Differs {
			return -1
		}
		return strings.Count(row.Key, ".") // The game's own keys come last.
	}
	slices.SortStableFunc(rows, func(a, b environmentRow) int { return cmp.Compare(weight(a), weight(b)) })
	return rows[:min(len(rows), 2*shownRows)]
}
