package dev

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/wsxd/wsxd/internal/daemon"
	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/game"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/rules"
)

// staleAfter is how long a game may play with nothing compared before it counts as unchecked.
const staleAfter = 2 * time.Second

// severity has the verdicts from best to worst.
var severity = []string{status.Idle, status.InSync, status.PartlyCompared, status.NotComparing, status.NothingCompared, status.Desync}

// account is the verdict on a play.
type account struct {
	status.Match
	verdict, summary string
	// title names the play, and remedy says what would let it pass.
	title, remedy string
	// caveats end the summary of a play that is in sync.
	caveats string
}

func (a *account) worseThan(b *account) bool {
	return slices.Index(severity, a.verdict) > slices.Index(severity, b.verdict)
}

// coverage counts each pair's ticks.
func (s *seat) coverage() (c model.Coverage, missed uint64) {
	c = s.Coverage()
	for _, p := range s.pairs {
		c.Compared, missed = c.Compared+uint64(p.Compared), missed+p.missed
	}
	c.Lost += missed
	return c, missed
}

func (s *seat) stale() bool {
	return s.running() && s.ticks > 0 && (!s.common.any || s.common.to < s.last) && s.Played-s.comparedAt > staleAfter
}

// counts is false of a game that was stopped before it played, unless we launched it.
func (s *seat) counts() bool { return s.running() || s.TickLines > 0 || s.client.instance != 0 }

const (
	remedyTogether = "let two or more games play the same match at the same time, to the same last tick."
	remedyVersion  = "give all games the same hashVersion."
	remedyLosses   = "mend the lines that were refused, confirm ticks as they become final, and make the client wait instead of shedding."
)

// shortfall says what keeps a seat from passing, if anything does yet.
func (s *seat) shortfall() (why, remedy string) {
	name := s.client.name
	coverage, _ := s.coverage()
	otherVersion := s.play.names(func(other *seat) bool { return other.counts() && other.Begin.HashVersion != s.Begin.HashVersion })
	switch {
	case otherVersion != "":
		return fmt.Sprintf("%s has another hash version than %s", name, otherVersion), remedyVersion
	case s.ticks == 0 && !s.running():
		return name + " sent no tick that counts", remedyLosses
	case !s.common.any && (s.stale() || !s.running()):
		return fmt.Sprintf("no other game had any of %s's ticks, %d to %d", name, s.first, s.last), remedyTogether
	case !s.common.any:
	case !rules.Passes(coverage):
		return fmt.Sprintf("of %s's ticks, %s", name, daemon.DescribeLoss(coverage)), remedyLosses
	case s.common.to < s.last && (s.stale() || !s.running()):
		return fmt.Sprintf("%s reached tick %d and was compared only up to %d", name, s.last, s.common.to), remedyTogether
	}
	return "", ""
}

func (p *play) account() *account {
	a := &account{Match: p.figures(), title: p.String()}
	var common span
	var shortfalls []string
	for _, s := range p.seats {
		if s.common.any {
			common.add(s.common.from)
			common.add(s.common.to)
		}
		if why, remedy := s.shortfall(); why != "" && s.counts() {
			shortfalls, a.remedy = append(shortfalls, why), remedy
		}
	}
	const most = 3
	if len(shortfalls) > most {
		shortfalls = append(shortfalls[:most], fmt.Sprintf("and so for %d more games", len(shortfalls)-most))
	}
	why := strings.Join(shortfalls, "; ")
	switch {
	case p.desync != "":
		a.verdict, a.summary = status.Desync, "Desync: "+p.desync
	case !common.any && count(p.seats, (*seat).counts) == 1:
		a.verdict, a.summary, a.remedy = status.NothingCompared, fmt.Sprintf("Nothing compared: no game but %s is in this play.", p.names((*seat).counts)), remedyTogether
	case !common.any && why == "":
		a.verdict, a.summary = status.NothingCompared, "Nothing compared: no two games have the same tick yet."
	case !common.any:
		a.verdict, a.summary = status.NothingCompared, "Nothing compared: "+why+"."
	case slices.ContainsFunc(p.seats, (*seat).stale):
		a.verdict, a.summary = status.NotComparing, "A desync would go unseen now: "+why+". What was compared agrees."
	case why != "":
		a.verdict, a.summary = status.PartlyCompared, fmt.Sprintf("Partly compared: what was compared of ticks %d to %d agrees, but %s.", common.from, common.to, why)
	default:
		a.caveats = p.caveats()
		a.verdict, a.summary = status.InSync, p.describeAgreement(common)+a.caveats
	}
	return a
}

// describeAgreement claims no tick for a game that was not compared there.
func (p *play) describeAgreement(common span) string {
	var whole, part []string
	for _, s := range p.seats {
		if s.common.any && s.running() {
			common.to = min(common.to, s.common.to)
		}
	}
	for _, s := range p.seats {
		if s.common.has(common.from) && s.common.has(common.to) {
			whole = append(whole, s.client.name)
		} else if s.common.any {
			part = append(part, fmt.Sprintf("%s (%d to %d)", s.client.name, s.common.from, s.common.to))
		}
	}
	text := fmt.Sprintf("In sync from tick %d to %d", common.from, common.to)
	if len(whole) > 0 {
		text += ": " + listNames(whole)
	}
	if text += "."; len(part) > 0 {
		text += " For a part of that: " + listNames(part) + "."
	}
	if waiting := p.names(func(s *seat) bool { return s.running() && !s.common.any }); waiting != "" {
		text += " Not compared yet: " + waiting + "."
	}
	return text
}

// caveats has a sentence, after a space, for each part of the compared ticks that was left out.
func (p *play) caveats() (text string) {
	anyPair := func(holds func(*pair) bool) bool {
		return slices.ContainsFunc(p.seats, func(s *seat) bool {
			return slices.ContainsFunc(s.pairs, func(both *pair) bool { return both.Compared > 0 && holds(both) })
		})
	}
	if anyPair(func(both *pair) bool { return !both.WithMods }) {
		text += " Not all mods hashes were compared."
	}
	if anyPair(func(both *pair) bool { return !slices.Equal(both.seats[0].Begin.Compare, both.seats[1].Begin.Compare) }) {
		text += ` Traces and inputs were not compared between games with other lists in "compare".`
	}
	if worst := slices.MaxFunc(p.seats, func(a, b *seat) int { return cmp.Compare(a.PartialTicks, b.PartialTicks) }); worst.PartialTicks > 0 {
		text += " " + daemon.DescribePartial(worst.client.name, worst.Match)
	}
	return text
}

func (p *play) figures() status.Match {
	out := status.Match{ID: p.id, Serial: p.number, Running: p.running(), Settled: p.concluded, FailedChecks: []status.FailedCheck{}}
	var played span
	for _, s := range p.seats {
		if s.ticks > 0 {
			played.add(s.first)
			played.add(s.last)
		}
		coverage, missed := s.coverage()
		out.Ticks, out.Compared, out.Missed, out.Lost = max(out.Ticks, s.ticks), out.Compared+coverage.Compared, out.Missed+missed, out.Lost+coverage.Lost-missed
		if out.Recording == "" {
			out.Recording = s.Recorder.Path()
		}
		if len(s.FailedChecks) > 0 {
			check := s.FailedChecks[0]
			out.FailedChecks = append(out.FailedChecks, status.FailedCheck{Tick: check.Tick, Reasons: game.Reasons(check), TicksAfterDesync: s.TicksAfterDesync(check.Tick)})
		}
	}
	// Both seats of a pair have counted its ticks.
	out.Compared, out.Missed = out.Compared/2, out.Missed/2
	if out.Lost += out.Missed; played.any {
		out.FirstTick, out.LastTick = &played.from, &played.to
	}
	return out
}
