package sim

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/wsxd/wsxd/peer"
)

// The conditions under which Melange's detector was measured.
const (
	baselineTicks = 3000
	baselinePace  = 20 * time.Millisecond
	baselineDelay = 25 * time.Millisecond
	blackout      = 5 * time.Second
)

// Condition is one column of the baseline.
type Condition struct {
	Name     string
	Loss     float64
	Blackout bool
}

// Conditions returns the baseline's columns.
func Conditions() []Condition {
	return []Condition{{"0", 0, false}, {"10%", 0.1, false}, {"30%", 0.3, false}, {"50%", 0.5, false}, {"5 s blackout", 0, true}}
}

// Baseline returns a match under the baseline's conditions, with no fault yet.
func Baseline(seed uint64, players int) *Scenario {
	s := &Scenario{
		Seed: seed, BatchTicks: peer.DefaultBatchTicks, DetailBytes: 2400, HashRate: 256 << 10, Linger: 15 * time.Second,
		Network: Network{Delay: baselineDelay},
	}
	for range players {
		s.Players = append(s.Players, Player{First: 1, Last: baselineTicks, Pace: baselinePace})
	}
	return s
}

// scenario puts a fault at a random one of count ticks, under any blackout.
func (c Condition) scenario(seed uint64, players int, kind FaultKind, from, count uint32) *Scenario {
	d := dice{rand.New(rand.NewPCG(seed, 2))}
	s := Baseline(seed, players)
	tick := from + d.Uint32N(count)
	s.Players[0].Fault, s.Network.Loss = Fault{Kind: kind, Tick: tick}, c.Loss
	if c.Blackout {
		start := time.Duration(tick)*baselinePace - d.upTo(blackout-1)
		s.Network.Outages = []Outage{{From: Everyone, To: Everyone, Start: start, End: start + blackout}}
	}
	return s
}

// Figures are one column's results. Shares are percentages, over both sides of
// every match.
type Figures struct {
	TrueTick, OneTickNoticed, Compared, LastTicksNoticed float64
	WorstError                                           uint32
	Median, P99                                          time.Duration
	// BytesPerSecond is what one peer is sent in a match without a desync.
	BytesPerSecond float64
	// BundlesInEight is the mean for one wrong player among eight.
	BundlesInEight float64
	// These are Median, P99 and BytesPerSecond for that match.
	MedianInEight, P99InEight time.Duration
	BytesInEight              float64
}

// Measure plays a column's matches; batchTicks of 0 is the default. The eight-player ones are a fortieth as many.
func (c Condition) Measure(matches, batchTicks int) (Figures, error) {
	var f Figures
	var failure error
	var delays, delaysInEight []time.Duration
	play := func(count, players int, kind FaultKind, from, ticks uint32, each func(*Scenario, []Outcome, int)) {
		for seed := range uint64(count) {
			s := c.scenario(seed, players, kind, from, ticks)
			s.BatchTicks = batchTicks
			outcomes, err := Run(s, nil)
			if failure == nil {
				failure = err
			}
			for side := range outcomes {
				each(s, outcomes, side)
			}
		}
	}
	countFound := func(found *float64) func(*Scenario, []Outcome, int) {
		return func(s *Scenario, outcomes []Outcome, side int) {
			if v := outcomes[side].Matches[0].Verdicts; len(v) == 1 && v[0].Exact && v[0].Tick == s.Players[0].Fault.Tick {
				*found++
			}
		}
	}
	play(matches, 2, Lasting, 1000, 1000, func(s *Scenario, outcomes []Outcome, side int) {
		countFound(&f.TrueTick)(s, outcomes, side)
		if m := &outcomes[side].Matches[0]; len(m.Verdicts) > 0 {
			f.WorstError = max(f.WorstError, m.Verdicts[0].Tick-s.Players[0].Fault.Tick)
			delays = append(delays, m.VerdictAt-outcomes[0].Matches[0].FaultAt)
		}
	})
	play(matches, 2, OneTick, 1000, 1000, countFound(&f.OneTickNoticed))
	play(matches, 2, Lasting, baselineTicks-23, 24, countFound(&f.LastTicksNoticed))
	play(matches, 2, NoFault, 1000, 1000, func(_ *Scenario, outcomes []Outcome, side int) {
		f.Compared += float64(outcomes[side].Matches[0].Member(1 - side).Compared)
		f.BytesPerSecond += float64(outcomes[side].BytesSent)
	})
	eights := max(1, matches/40)
	play(eights, 8, Lasting, 1000, 1000, func(_ *Scenario, outcomes []Outcome, side int) {
		m := &outcomes[side].Matches[0]
		f.BundlesInEight += float64(len(m.Reports))
		f.BytesInEight += float64(outcomes[side].BytesSent)
		delaysInEight = append(delaysInEight, m.VerdictAt-outcomes[0].Matches[0].FaultAt)
	})

	sides := float64(2 * matches)
	f.TrueTick, f.OneTickNoticed, f.LastTicksNoticed = 100*f.TrueTick/sides, 100*f.OneTickNoticed/sides, 100*f.LastTicksNoticed/sides
	f.Compared = 100 * f.Compared / (sides * baselineTicks)
	f.BytesPerSecond /= sides * (baselineTicks * baselinePace).Seconds()
	f.BundlesInEight /= float64(eights)
	f.BytesInEight /= float64(eights*8*7) * (baselineTicks * baselinePace).Seconds()
	f.Median, f.P99 = medianAndP99(delays)
	f.MedianInEight, f.P99InEight = medianAndP99(delaysInEight)
	return f, failure
}

func medianAndP99(delays []time.Duration) (median, p99 time.Duration) {
	if slices.Sort(delays); len(delays) == 0 {
		return 0, 0
	}
	return delays[len(delays)/2], delays[len(delays)*99/100]
}
