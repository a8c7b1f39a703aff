package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/hub/blobs"
)

// joinedIncident is an incident as worked out from its bundles.
type joinedIncident struct {
	Incident
	traits   []Trait
	akin     string
	places   string
	culprits culprits
	analyses analyses
	// addresses are the signatures that its bundles came with, and heirTo the bugs that it is regrouped from.
	addresses, heirTo []string
}

// join works an incident out from its most telling bundles, of count in all.
func (s *Store) join(ctx context.Context, id string, rows []indexed, count int) (joinedIncident, error) {
	sortByRank(rows)
	return s.joinWith(ctx, id, rows, count, otherSide(rows))
}

// joinWith takes the rows by rank. It opens no zip unless there is another side for the first.
func (s *Store) joinWith(ctx context.Context, id string, rows []indexed, count int, other string) (joinedIncident, error) {
	lead := rows[0].summary
	incident := Incident{
		ID: id, Game: lead.Game, Match: lead.Match, Tick: lead.Tick, Exact: lead.Exact,
		Unheard: lead.Unheard, SuspectTesters: []string{}, Testers: []string{},
		Seen: lead.Seen, BundleCount: count, BothSides: lead.OwnSide && lead.PeerSide,
	}
	found := lead.finding
	var joint *bundle.Analysis
	if queued := slices.IndexFunc(rows, func(row indexed) bool { return row.formerBug != "" }); queued >= 0 {
		// Only regrouping moves it, since that takes the mark along.
		found.Signature, found.Akin, incident.BothSides = rows[queued].formerBug, "", incident.BothSides || other != ""
	} else if other != "" {
		if both, err := s.Analyze(ctx, rows[0].id, other); err == nil {
			found, incident.BothSides, joint = findingOf(both.Report), true, both
		} else if !isDamage(err) {
			return joinedIncident{}, err
		}
	}
	incident.Signature, incident.Title, incident.Headline, incident.Cause = found.Signature, found.Title, found.Headline, found.Cause
	for _, row := range rows {
		incident.Expected = max(incident.Expected, row.summary.Expected)
		incident.Suspect = incident.Suspect || row.summary.Machines[0].Role != analysis.RoleUnknown
		incident.Unheard = min(incident.Unheard, row.summary.Unheard)
		incident.Test = incident.Test || row.summary.Test
		incident.Builds = append(incident.Builds, row.summary.Build)
		if (Machine{Tester: row.tester}).HasTester() {
			incident.Testers = append(incident.Testers, row.tester)
		}
		if row.summary.Seen.Before(incident.Seen) {
			incident.Seen = row.summary.Seen
		}
	}
	slices.Sort(incident.Testers)
	incident.Testers = slices.Compact(incident.Testers)
	slices.Sort(incident.Builds)
	incident.Builds, incident.Seen = slices.Compact(incident.Builds), incident.Seen.UTC()
	for _, m := range reporters(rows) {
		if incident.Reported++; m.Role == analysis.RoleSuspect && m.HasTester() {
			incident.SuspectTesters = append(incident.SuspectTesters, m.Tester)
		}
	}
	incident.Complete = incident.Reported >= incident.Expected
	joined := joinedIncident{Incident: incident, traits: []Trait{}, akin: found.Akin, places: found.Places, culprits: culpritsOf(incident, rows)}
	joined.analyses = analysesOf(rows, other, joint)
	if incident.Suspect || incident.Unheard == 0 { // Else it is no tie, and sets no side apart.
		joined.traits = traitsOf(joined.analyses.view.Machines)
	}
	for _, row := range rows {
		if signed := row.summary.Signed; signed != "" && analysis.IsCurrent(found.Signature) && !slices.Contains(joined.addresses, signed) {
			joined.addresses = append(joined.addresses, signed)
		}
	}
	return joined, nil
}

func sortByRank(rows []indexed) {
	slices.SortFunc(rows, func(a, b indexed) int {
		return cmp.Or(cmp.Compare(a.summary.rank(), b.summary.rank()), byArrival(a, b))
	})
}

// otherSide returns a bundle that has the state which the first one lacks, if it lacks one.
func otherSide(rows []indexed) string {
	lead := rows[0].summary
	if !lead.OwnSide || lead.PeerSide {
		return ""
	}
	for _, row := range rows[1:] {
		if row.summary.OwnSide && row.summary.Machines[0].State != lead.Machines[0].State {
			return row.id
		}
	}
	return ""
}

// reporters returns the machines that wrote the bundles. One that was packed
// again, by a chat program say, still has its token and counts once.
func reporters(rows []indexed) (machines []Machine) {
	for _, row := range rows {
		self := row.summary.Machines[0]
		self.Tester, self.Bundle = row.tester, row.id
		if !slices.ContainsFunc(machines, func(m Machine) bool { return m.Token == self.Token && m.State == self.State }) {
			machines = append(machines, self)
		}
	}
	return withRoles(machines, rows)
}

// withRoles completes the vote of machines that did not hear all of it, from a bundle that did.
func withRoles(machines []Machine, rows []indexed) []Machine {
	decided := slices.IndexFunc(rows, func(row indexed) bool { return row.summary.Machines[0].Role != analysis.RoleUnknown })
	if decided < 0 {
		return machines
	}
	voters := rows[decided].summary.Machines
	for i, m := range machines {
		if same := slices.IndexFunc(voters, func(v Machine) bool { return v.State == m.State }); same >= 0 && m.State != "" && m.Role == analysis.RoleUnknown {
			machines[i].Role = voters[same].Role
		}
	}
	return machines
}

// machinesIn lists an incident's machines. Tokens differ from bundle to bundle,
// so the lists cannot be merged: it takes the reporters, unless one bundle knows more.
func machinesIn(rows []indexed) []Machine {
	machines := reporters(rows)
	for _, row := range rows {
		known := slices.DeleteFunc(slices.Clone(row.summary.Machines), func(m Machine) bool { return m.State == "" })
		if len(known) > len(machines) && row.summary.Machines[0].State != "" {
			known[0].Tester, known[0].Bundle = row.tester, row.id
			machines = withRoles(withReporters(known, reporters(rows)), rows)
		}
	}
	return machines
}

// withReporters puts each machine that sent a bundle in the place of the nameless one with its state that is most like it.
func withReporters(known, reporters []Machine) []Machine {
	for _, reporter := range reporters {
		if slices.ContainsFunc(known, func(m Machine) bool { return m.Token == reporter.Token && m.Bundle != "" }) {
			continue
		}
		best, most := -1, -1
		for i, m := range known {
			alike := 0
			for key, value := range m.Environment {
				if reporter.Environment[key] == value {
					alike++
				}
			}
			if m.Bundle == "" && m.State == reporter.State && m.Spectator == reporter.Spectator && m.Authority == reporter.Authority && alike > most {
				best, most = i, alike
			}
		}
		if best >= 0 {
			known[best] = reporter
		}
	}
	return known
}

// save replaces the incident in the index; one without bundles leaves it.
func (j joinedIncident) save(t *transaction) outcome {
	before := filingOf(t, j.ID)
	j.saveAnalyses(t)
	if j.BundleCount == 0 {
		removeIncident(t, before)
		return outcome{from: before.signature}
	}
	own := fileUnder(t, j.Signature, j.akin, before)
	j.Signature = mergedInto(t, own)
	inherits := len(j.heirTo) > 0
	for _, former := range j.heirTo {
		noteHeir(t, former, own)
	}
	for _, address := range j.addresses {
		if address != own && noteAddress(t, address, own, before) {
			inherits = true
		}
	}
	scopes := []string{Filter{}.scope(), Filter{Game: j.Game}.scope()}
	for _, build := range j.Builds {
		scopes = append(scopes, Filter{Build: build}.scope(), Filter{Game: j.Game, Build: build}.scope())
	}
	slices.Sort(scopes)
	after := filing{j.ID, j.Signature, j.Seen.UnixMicro(), slices.Compact(scopes), j.traits}
	t.exec(`INSERT INTO incidents VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (id) DO UPDATE SET signature = ?2, seen = ?3, facts = ?4, scopes = ?5, traits = ?6`,
		j.ID, j.Signature, after.seen, toJSON(j.Incident), toJSON(after.scopes), toJSON(after.traits))
	counts := newTally()
	counts.replace(t, before, after)
	counts.apply(t)
	j.saveTerms(t, own, before)
	reopened := reopen(t, j.Signature, j.culprits)
	if inherits {
		inheritMark(t, own)
	}
	return outcome{from: before.signature, to: j.Signature, merged: own != j.Signature, reopened: reopened}
}

var errNoAnalysis = errors.New("analysing a bundle")

// isDamage tells a zip that is lost or of no use from a failure that may pass, and so must decide nothing.
func isDamage(err error) bool {
	if errors.Is(err, blobs.ErrUnavailable) {
		return errors.Is(err, fs.ErrPermission) // of one file
	}
	return slices.ContainsFunc([]error{ErrNotFound, bundle.ErrInvalid, bundle.ErrTooLarge, fs.ErrPermission, errNoAnalysis},
		func(kind error) bool { return errors.Is(err, kind) })
}

// Analyze diffs one stored bundle afresh, with others supplying the sides that it lacks.
// A signature of another rule is replaced.
func (s *Store) Analyze(ctx context.Context, ids ...string) (_ *bundle.Analysis, failure error) {
	var zips []*bundle.Bundle
	for _, id := range ids {
		zip, err := s.OpenBundle(ctx, id)
		if err != nil {
			return nil, err
		}
		defer func() { failure = cmp.Or(zip.Blob.Err(), failure); zip.Close() }()
		zips = append(zips, zip.Bundle)
	}
	return s.analyze(zips[0], zips[1:]...)
}

func (s *Store) analyze(zip *bundle.Bundle, others ...*bundle.Bundle) (_ *bundle.Analysis, err error) {
	s.analysing.Lock()
	defer s.analysing.Unlock()
	// A stored zip is read again at each start, so one must never be able to end the process.
	defer func() {
		if cause := recover(); cause != nil {
			s.log.Error("analysing a bundle failed", zap.Any("cause", cause), zap.Stack("stack"))
			err = fmt.Errorf("%v", cause)
		}
		if err != nil {
			err = fmt.Errorf("%w: %w", errNoAnalysis, err)
		}
	}()
	if stored := zip.Report.Signature; !analysis.IsCurrent(stored) {
		zip.Report.Signature = ""
		defer func() { zip.Report.Signature = stored }()
	}
	return bundle.Analyze(cmp.Or(zip.Report.Epsilon, bundle.DefaultEpsilon), zip, others...)
}
