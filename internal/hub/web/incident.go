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
	"github.com/wsxd/wsxd/internal/hub/store"
	"github.com/wsxd/wsxd/internal/redact"
)

const (
	shownBundles  = 32
	shownSettings = 100
	shownCells    = 1000
	shownLogs     = 8
)

type incidentPage struct {
	store.Incident
	Found       findings
	Groups      []group
	Environment []environmentRow
	// Settings counts those that Environment has, and those that it has no room for.
	Settings int
	Logs     []bundle.Entry
}

// group is the machines that shared one state.
type group struct {
	State, Role string
	// Name is its part in the vote, and Side what the findings call it, if that is something else.
	Name, Side string
	Machines   []machine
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
	if page.Found.View, err = p.Store.View(v.r.Context(), page.ID, v.r.URL.Query().Get("from")); err != nil {
		return err
	}
	page.Groups = page.Found.groups()
	page.Environment, page.Settings = environments(page.Groups)
	page.Bundles = page.Bundles[:min(len(page.Bundles), shownBundles)]
	for _, entry := range page.Found.Entries {
		if strings.HasPrefix(entry.Name, "logs/") && len(page.Logs) < shownLogs {
			page.Logs = append(page.Logs, entry)
		}
	}
	return v.render(http.StatusOK, "incident", fmt.Sprintf("Desync at tick %d", page.Tick), page)
}

// Holds reports whether the bundle shown has an entry.
func (p incidentPage) Holds(name string) bool {
	return slices.ContainsFunc(p.Found.Entries, func(e bundle.Entry) bool { return e.Name == name })
}

// groups sorts machines by state, in the order of the findings: those that are right come first.
func (f findings) groups() (all []group) {
	for n, m := range f.Machines {
		i := slices.IndexFunc(all, func(c group) bool { return c.State == m.State })
		if i < 0 {
			i, all = len(all), append(all, f.groupOf(m))
		}
		name := fmt.Sprint("Machine ", n+1)
		if m.HasTester() {
			name = m.Tester
		}
		all[i].Machines = append(all[i].Machines, machine{m, name})
	}
	order := []string{analysis.RoleMajority, analysis.RoleSuspect, analysis.RoleUnknown}
	slices.SortStableFunc(all, func(a, b group) int {
		return cmp.Or(slices.Index(order, a.Role)-slices.Index(order, b.Role), cmp.Compare(a.Name, b.Name))
	})
	return all
}

func (f findings) groupOf(m store.Machine) group {
	g := group{State: m.State, Role: m.Role}
	if side := slices.Index(f.States[:], m.State); side >= 0 && m.State != "" {
		g.Side = f.Sides.Heads()[side]
	}
	switch {
	case m.Role == analysis.RoleSuspect:
		g.Name = "Suspect"
	case m.Role == analysis.RoleMajority && f.Authorities > 0:
		g.Name = "Authority"
	case m.Role == analysis.RoleMajority:
		g.Name = "Majority"
	default:
		g.Name = cmp.Or(g.Side, "Third side")
	}
	if m.State == "" && g.Name == "Third side" {
		g.Name = "Not heard"
	}
	if g.Side == g.Name {
		g.Side = ""
	}
	return g
}

// environments has a column for each machine, and the rows that differ first.
func environments(groups []group) (rows []environmentRow, total int) {
	var machines []machine
	holders := map[string]int{}
	for _, c := range groups {
		for _, m := range c.Machines {
			machines = append(machines, m)
			for key := range m.Environment {
				holders[key]++
			}
		}
	}
	depth := func(key string) int { return strings.Count(key, ".") } // The game's own keys come last.
	keys := slices.SortedFunc(maps.Keys(holders), func(a, b string) int { return cmp.Or(depth(a)-depth(b), cmp.Compare(a, b)) })
	for _, key := range keys[:min(len(keys), shownSettings)] {
		rows = append(rows, settingRow(key, machines))
	}
	differing := slices.DeleteFunc(slices.Clone(rows), func(row environmentRow) bool { return !row.Differs })
	rows = append(differing, slices.DeleteFunc(rows, func(row environmentRow) bool { return row.Differs })...)
	return rows[:min(len(rows), shownCells/max(len(machines), 1))], len(keys)
}

func settingRow(key string, machines []machine) environmentRow {
	row := environmentRow{Key: key}
	// Redacted values are slow to compare. In a larger lobby they are held against the first machine's only, and else may be equal.
	const weighedMost = 8
	known, redacted := make([]bool, len(machines)), make([]bool, len(machines))
	for i, m := range machines {
		value := m.Environment[key]
		withheld := !analysis.BothShare(key, m.Environment, m.Environment)
		row.Cells = append(row.Cells, environmentCell{Value: value, Withheld: withheld})
		known[i], redacted[i] = len(m.Environment) > 0 && !withheld, redact.HasPlaceholder(value)
	}
	for i, m := range machines {
		differs, shared := false, false
		for j, other := range machines {
			if a, b := row.Cells[i].Value, row.Cells[j].Value; known[i] && known[j] {
				weighed := len(machines) <= weighedMost || i == 0 || j == 0
				same := a == b || (redacted[i] || redacted[j]) && (!weighed || redact.MayBeEqual(a, b, false))
				differs, shared = differs || !same, shared || same && other.State != m.State
			}
		}
		row.Differs, row.Cells[i].Telling = row.Differs || differs, differs && !shared && m.Role != analysis.RoleMajority
	}
	return row
}
