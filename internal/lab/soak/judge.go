package soak

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/wsxd/wsxd/internal/daemon/status"
)

const (
	maxProblems = 100
	gapsShown   = 3
	// recentMatches stay open for late verdicts; up to openMatches, for late bundles.
	recentMatches, openMatches = 4, 256
	// maxTimings bounds the times kept for percentiles; later ones overwrite the oldest.
	maxTimings = 100_000
)

// judge holds the daemons' accounts against the plans.
type judge struct {
	open []*matchRecord

	begun, matches, restarts, injected, foundExact int
	ticks, compared, missed                        uint64
	falseAlarms, bundles, bundlesMissing           uint64
	toVerdict, toBundle                            timings
	problems                                       []string
}

// matchRecord is a plan, and what came of it.
type matchRecord struct {
	*plan
	faultTick  uint32
	killed     bool
	skipsTicks bool
	// comparedBeforeKill is what each daemon had compared with one that was killed.
	comparedBeforeKill map[int]uint64
	counted            bool
	// names and witnesses are set once counted. A witness had the faulty tick, and owes a verdict on it.
	names     []string
	witnesses []int
	findings  map[findingKey]heardFinding
}

type heardFinding struct {
	status.Finding
	// excused means that the soak stopped the daemon before its bundle was written.
	excused bool
}

type findingKey struct {
	node int
	tick uint32
}

// account is one daemon's view of a match.
type account struct {
	name   string
	status *status.Status
	match  *status.Match // nil if it never began there
	// sent is how many final ticks its game sent.
	sent uint64
}

func (a account) hasTicks() bool {
	return a.match != nil && a.match.FirstTick != nil && a.match.LastTick != nil
}

func (j *judge) problem(m *matchRecord, format string, args ...any) {
	if len(j.problems) < maxProblems {
		j.problems = append(j.problems, fmt.Sprintf("match %d: ", m.number)+fmt.Sprintf(format, args...))
	}
}

func (j *judge) begin(p *plan) *matchRecord {
	j.begun++
	// Closing early shows a problem while the soak still runs.
	for len(j.open) == openMatches || len(j.open) > recentMatches && j.open[0].bundled() {
		j.close(j.open[0])
		j.open = j.open[1:]
	}
	m := &matchRecord{plan: p, findings: map[findingKey]heardFinding{}}
	j.open = append(j.open, m)
	return m
}

// hear notes a daemon's findings, which its status keeps only for a while.
func (j *judge) hear(node int, s *status.Status) {
	for _, finding := range s.Findings {
		if at := slices.IndexFunc(j.open, func(m *matchRecord) bool { return m.id == finding.Match }); at >= 0 {
			j.open[at].findings[findingKey{node, finding.Tick}] = heardFinding{Finding: finding}
		}
	}
}

// forget excuses a daemon that the soak stops from the bundles that it has yet to write.
func (j *judge) forget(node int) {
	for _, m := range j.open {
		for key, finding := range m.findings {
			if key.node == node && finding.pending() {
				finding.excused = true
				m.findings[key] = finding
			}
		}
	}
}

// common is the least number of ticks that both daemons hold: the span that
// they share, less those that either skipped. Two that skip alike share all.
func common(a, b account) uint64 {
	if !a.hasTicks() || !b.hasTicks() {
		return 0
	}
	x, y := a.match, b.match
	if *x.FirstTick == *y.FirstTick && *x.LastTick == *y.LastTick && x.Ticks == y.Ticks {
		return x.Ticks
	}
	shared := int64(min(*x.LastTick, *y.LastTick)) - int64(max(*x.FirstTick, *y.FirstTick)) + 1
	return uint64(max(0, shared-skipped(x)-skipped(y)))
}

func skipped(m *status.Match) int64 {
	return int64(*m.LastTick) - int64(*m.FirstTick) + 1 - int64(m.Ticks)
}

// outstanding does not take a daemon's word for what it missed.
func (m *matchRecord) outstanding(accounts []account, node, other int) (compared, missed uint64) {
	ours, theirs := accounts[node], accounts[other]
	if peer := findPeer(ours.status, theirs.name); peer != nil && ours.match != nil {
		compared, missed = peer.Compared, peer.Missed
	}
	owed := common(ours, theirs)
	if m.wasKilled(other) && !m.restartsGame && ours.match != nil {
		// It is the same member again, and took its last ticks with it.
		owed, missed = min(owed+m.comparedBeforeKill[node], ours.match.Ticks), 0
	}
	return compared, max(missed, owed-min(owed, compared))
}

func (m *matchRecord) wasKilled(node int) bool { return m.killed && node == m.restarted }

// notTakenIn counts ticks that a game sent and its daemon lacks. A killed daemon takes some with it.
func (m *matchRecord) notTakenIn(node int, a account) uint64 {
	switch {
	case m.wasKilled(node) && !m.restartsGame:
		return 0
	case a.match == nil:
		return a.sent
	}
	return a.sent - min(a.sent, a.match.Ticks)
}

func (m *matchRecord) witnessesAmong(accounts []account) (witnesses []int) {
	if m.culprit == nobody {
		return nil
	}
	for node, a := range accounts {
		sawIt := a.hasTicks() && *a.match.FirstTick <= m.faultTick && m.faultTick <= *a.match.LastTick
		if !m.wasKilled(node) || sawIt {
			witnesses = append(witnesses, node)
		}
	}
	return witnesses
}

// settled reports whether nothing but bundles is still to come.
func (m *matchRecord) settled(accounts []account) bool {
	for node, ours := range accounts {
		if m.notTakenIn(node, ours) > 0 {
			return false
		}
		for other := range accounts {
			if _, missed := m.outstanding(accounts, node, other); other != node && missed > 0 {
				return false
			}
		}
	}
	return !slices.ContainsFunc(m.witnessesAmong(accounts), func(node int) bool { return len(m.findingsOf(node)) == 0 })
}

func (m *matchRecord) findingsOf(node int) (found []heardFinding) {
	for key, finding := range m.findings {
		if key.node == node {
			found = append(found, finding)
		}
	}
	slices.SortFunc(found, func(a, b heardFinding) int { return cmp.Compare(a.Tick, b.Tick) })
	return found
}

// count adds a match's ticks, which the daemons show only until the next begins.
func (j *judge) count(m *matchRecord, accounts []account) {
	m.counted, m.witnesses = true, m.witnessesAmong(accounts)
	j.matches++
	var longest uint64
	var gaps []string
	for node, ours := range accounts {
		m.names = append(m.names, ours.name)
		longest = max(longest, ours.sent)
		m.skipsTicks = m.skipsTicks || ours.hasTicks() && !m.wasKilled(node) && skipped(ours.match) > 0
		if lost := m.notTakenIn(node, ours); lost > 0 {
			j.missed += lost * uint64(len(accounts)-1)
			j.problem(m, "%s did not take in %d of its game's %d ticks", ours.name, lost, ours.sent)
		}
		for other, theirs := range accounts {
			if other == node {
				continue
			}
			compared, missed := m.outstanding(accounts, node, other)
			j.compared, j.missed = j.compared+compared, j.missed+missed
			if missed > 0 {
				gaps = append(gaps, fmt.Sprintf("%s compared %d ticks with %s and missed %d", ours.name, compared, theirs.name, missed))
			}
		}
	}
	// One bad match of a large lobby must not crowd all else out of the list.
	if len(gaps) > gapsShown {
		gaps = append(gaps[:gapsShown], fmt.Sprintf("and %d more like it", len(gaps)-gapsShown))
	}
	if len(gaps) > 0 {
		j.problem(m, "%s", strings.Join(gaps, "; "))
	}
	j.ticks += longest
}

func (m *matchRecord) bundled() bool {
	for _, finding := range m.findings {
		if finding.pending() {
			return false
		}
	}
	return true
}

func (f heardFinding) pending() bool { return f.Bundle == "" && f.Error == "" && !f.excused }

func (j *judge) allBundled() bool {
	return !slices.ContainsFunc(j.open, func(m *matchRecord) bool { return !m.bundled() })
}

// closeAll judges the verdicts of all matches that were played to their end.
func (j *judge) closeAll() {
	for _, m := range j.open {
		if m.counted {
			j.close(m)
		}
	}
	j.open = nil
}

func (j *judge) close(m *matchRecord) {
	for node, name := range m.names {
		for _, finding := range m.findingsOf(node) {
			if m.isFalseAlarm(node, finding) {
				j.falseAlarms++
				j.problem(m, "false alarm: %s reported tick %d with %s", name, finding.Tick, strings.Join(finding.Peers, ", "))
			}
			switch {
			case finding.Bundle != "":
				j.bundles++
			case !finding.excused:
				j.bundlesMissing++
				j.problem(m, "%s wrote no bundle for tick %d. %s", name, finding.Tick, finding.Error)
			}
		}
	}
	if m.culprit != nobody {
		j.injected++
		if j.judgeWitnesses(m) {
			j.foundExact++
		}
	}
}

// isFalseAlarm reports a finding between games that agreed at its tick.
func (m *matchRecord) isFalseAlarm(node int, finding heardFinding) bool {
	if m.culprit == nobody || finding.Tick < m.faultTick {
		return true
	}
	return node != m.culprit && slices.ContainsFunc(finding.Peers, func(name string) bool { return name != m.names[m.culprit] })
}

// judgeWitnesses reports whether each of them named the faulty tick as the first.
func (j *judge) judgeWitnesses(m *matchRecord) bool {
	all := true
	for _, node := range m.witnesses {
		finding, found := m.findings[findingKey{node, m.faultTick}]
		// A game that skips ticks leaves a window that nothing can narrow.
		if !found || !finding.Exact && !m.skipsTicks {
			all = false
			j.problem(m, "the fault was at tick %d, but %s reported %s", m.faultTick, m.names[node], describe(m.findingsOf(node)))
			continue
		}
		// After a kill the time says how long the restart took.
		if finding.TickAt == nil || m.wasKilled(node) {
			continue
		}
		since := m.bothHadTheTick(node, *finding.TickAt)
		j.toVerdict.add(finding.VerdictAt.Sub(since))
		if finding.BundleAt != nil {
			j.toBundle.add(finding.BundleAt.Sub(since))
		}
	}
	return all
}

// bothHadTheTick is when a verdict became possible: one game may run behind another.
func (m *matchRecord) bothHadTheTick(node int, ours time.Time) time.Time {
	var theirs []time.Time
	for _, other := range m.witnesses {
		at := m.findings[findingKey{other, m.faultTick}].TickAt
		if at != nil && (node == m.culprit) != (other == m.culprit) {
			theirs = append(theirs, *at)
		}
	}
	if len(theirs) > 0 {
		if first := slices.MinFunc(theirs, time.Time.Compare); first.After(ours) {
			return first
		}
	}
	return ours
}

func describe(findings []heardFinding) string {
	switch {
	case len(findings) == 0:
		return "nothing"
	case findings[0].Exact:
		return fmt.Sprintf("tick %d", findings[0].Tick)
	}
	return fmt.Sprintf("a window up to tick %d", findings[0].Tick)
}

type timings struct {
	kept  []time.Duration
	count int
}

func (t *timings) add(took time.Duration) {
	if len(t.kept) < maxTimings {
		t.kept = append(t.kept, took)
	} else {
		t.kept[t.count%maxTimings] = took
	}
	t.count++
}
