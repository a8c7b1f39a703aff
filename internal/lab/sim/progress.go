package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/wsxd/wsxd/peer"
)

// Check plays a scenario, and adds to Run's invariants those that extended
// players who stay to the end are owed. They assume that the network heals, and
// that the linger and the history cover the players' lag.
func Check(s *Scenario, trace Tracer) ([]Outcome, error) {
	outcomes, err := Run(s, trace)
	for match := 0; err == nil && match < s.matches(); match++ {
		if err = s.checkMatch(outcomes, match); err != nil {
			err = fmt.Errorf("seed %d: match %d: %w", s.Seed, match, err)
		}
	}
	return outcomes, err
}

func (p *Player) steady() bool { return p.Kind == Extended && p.LeaveAt == 0 && p.RestartAt == 0 }

// briefOutages reports whether the network is never down for so long that a
// verdict rightly stops waiting.
func (s *Scenario) briefOutages() bool {
	var total time.Duration
	for _, o := range s.Network.Outages {
		total += o.End - o.Start
	}
	return total <= 6*time.Second
}

func (s *Scenario) checkMatch(outcomes []Outcome, match int) error {
	incidents := map[uint32]string{}
	alarmed := slices.ContainsFunc(outcomes, func(o Outcome) bool { return o.Matches[match].alarmed })
	for a := range s.Players {
		outcome := &outcomes[a].Matches[match]
		for _, r := range outcome.Reports {
			if known, ok := incidents[r.Tick]; ok && known != r.Incident {
				return fmt.Errorf("tick %d has two incidents", r.Tick)
			}
			incidents[r.Tick] = r.Incident
		}
		for b := range s.Players {
			if !alarmed && s.sawDesync(outcome, a, b, match) {
				return fmt.Errorf("players %d and %d differ, and no machine gave a verdict", a, b)
			}
			if a == b || !s.Players[a].steady() || !s.Players[b].steady() {
				continue
			}
			if err := s.checkPair(outcome, a, b, match); err != nil {
				return fmt.Errorf("player %d against %d: %w", a, b, err)
			}
		}
	}
	return nil
}

// sawDesync reports whether the last tick that two players compared differs. One
// restart may cost a machine its verdict, but never the whole lobby.
func (s *Scenario) sawDesync(outcome *MatchOutcome, a, b, match int) bool {
	pa, pb, last := &s.Players[a], &s.Players[b], outcome.Member(b).LastCommonTick
	return last != nil && pa.steady() && pb.Kind == Extended && pb.LeaveAt == 0 && s.differ(a, b, match, *last)
}

func (s *Scenario) checkPair(outcome *MatchOutcome, a, b, match int) error {
	status := outcome.Member(b)
	common, first := s.overlap(a, b, match)
	switch {
	case status.Compared != common || status.Missed != 0:
		return fmt.Errorf("compared %d and missed %d of %d ticks", status.Compared, status.Missed, common)
	case first == nil:
		return nil
	case status.DivergedTick == nil:
		return fmt.Errorf("the desync at tick %d went unnoticed", *first)
	case s.briefOutages() && *status.DivergedTick != *first:
		return fmt.Errorf("the desync at tick %d was put at %d", *first, *status.DivergedTick)
	}
	at := slices.IndexFunc(outcome.Reports, func(r peer.Report) bool { return r.Tick == *status.DivergedTick })
	if at < 0 {
		if s.briefOutages() && len(outcome.Reports) < 3 && !s.joinedAfterDesync(a, b, match, *first) && !s.joinedAfterDesync(b, a, match, *first) {
			return fmt.Errorf("the desync at tick %d was not reported", *first)
		}
		return nil
	}
	return s.checkEvidence(outcome.Reports[at], b)
}

// joinedAfterDesync reports whether a newcomer is on the side of an older player
// that the veteran has parted from, which those two report.
func (s *Scenario) joinedAfterDesync(newcomer, veteran, match int, tick uint32) bool {
	for w := range s.Players {
		if max(s.firstTick(w), s.firstTick(veteran)) < s.firstTick(newcomer) && s.plays(w, tick) && s.differ(w, veteran, match, tick) {
			return true
		}
	}
	return false
}

func (s *Scenario) firstTick(player int) uint32 {
	tick := s.Players[player].First
	for tick < s.Players[player].Last && !s.plays(player, tick) {
		tick++
	}
	return tick
}

// checkEvidence holds a report to having its evidence. Where all are patient that is so
// whatever the outages; otherwise a slow network or many askers can be a reason against.
func (s *Scenario) checkEvidence(r peer.Report, b int) error {
	unsteady := slices.ContainsFunc(s.Players, func(p Player) bool { return !p.steady() })
	patient := !slices.ContainsFunc(s.Players, func(p Player) bool { return !p.Questions })
	if unsteady || len(r.Unheard) > 0 || !patient && (len(s.Players) > 4 || !s.briefOutages()) {
		return nil
	}
	for _, g := range r.Groups[1:] {
		if slices.Contains(g.Members, ID(b)) && g.Evidence == nil {
			return fmt.Errorf("no evidence at tick %d: %s", r.Tick, g.Absent)
		}
	}
	return nil
}
