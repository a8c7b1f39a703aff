package sim

import (
	"slices"
	"testing"
	"time"

	"github.com/wsxd/wsxd/peer"
)

// These are ways in which other desync tools have failed their users. Check
// holds each to comparing every common tick and finding the true one.

func soleReport(t *testing.T, outcome Outcome, match int) peer.Report {
	t.Helper()
	reports := outcome.Matches[match].Reports
	if len(reports) != 1 {
		t.Fatalf("%d reports, want one", len(reports))
	}
	return reports[0]
}

func TestFastAndUnevenMachinesAreCheckedAtEveryTick(t *testing.T) {
	s := Baseline(1, 3)
	s.Network.Loss = 0.1
	for n, pace := range []time.Duration{baselinePace / 100, baselinePace / 100, baselinePace / 70} {
		s.Players[n].Last, s.Players[n].Pace = 30_000, pace
	}
	s.Players[0].Fault = Fault{Kind: OneTick, Tick: 29_990}
	if r := soleReport(t, check(t, s)[2], 0); !r.Exact {
		t.Errorf("not exact: %+v", r.Verdict)
	}
}

func TestAFaultAtTickZeroIsFoundThoughTheLinkComesUpLate(t *testing.T) {
	for _, last := range []uint32{3000, 10} {
		s := Baseline(1, 2)
		s.Network.Outages = []Outage{{From: Everyone, To: Everyone, End: 5 * time.Second, Resets: true}}
		s.Players[0] = Player{Last: last, Pace: baselinePace, Exits: true}
		s.Players[1] = s.Players[0]
		s.Players[1].Fault = Fault{Kind: OneTick, Tick: 0}
		for _, outcome := range check(t, s) {
			if r := soleReport(t, outcome, 0); !r.Exact || !r.FromStart || r.LastAgreed != nil {
				t.Errorf("got %+v", r.Verdict)
			}
		}
	}
}

func TestThePreviousMapIsNotComparedWhileItsPacketsStillArrive(t *testing.T) {
	for seed := range uint64(20) {
		s := Baseline(seed, 3)
		s.Matches, s.Together, s.Network.Jitter = 4, true, 2*time.Second
		for n := range s.Players {
			s.Players[n].Last = 150
		}
		s.Players[2].Kind = Plain
		for _, outcome := range check(t, s) {
			if slices.ContainsFunc(outcome.Matches, func(m MatchOutcome) bool { return len(m.Verdicts) > 0 }) {
				t.Errorf("seed %d: an alarm", seed)
			}
		}
	}
}

func TestAPlainPeerThatIsAlreadyOnTheNextMapRaisesNoAlarm(t *testing.T) {
	for seed := range uint64(200) {
		s := Baseline(seed, 2)
		s.Matches, s.Network.Loss = 4, float64(seed%2)/10
		s.Players[0] = Player{Kind: Plain, First: 1, Last: 1000, Pace: 4 * time.Millisecond}
		s.Players[1] = s.Players[0]
		s.Players[1].StartAt = time.Duration(seed) * 1500 * time.Microsecond
		s.Players[1].Pace += time.Duration(seed) * time.Microsecond / 2
		check(t, s)
	}
}

func TestALateSpectatorIsComparedOnTheTicksThatBothHave(t *testing.T) {
	s := Baseline(1, 2)
	late := &s.Players[1]
	late.Spectator, late.First, late.JoinAt, late.StartAt = true, 2001, 42*time.Second, 45*time.Second
	seen := check(t, s)[0].Matches[0].Member(1)
	if seen.Compared != 1000 || !seen.Spectator || !seen.Complete || seen.State != peer.Exchanging {
		t.Errorf("got %+v", seen)
	}
}

func TestPlayersVoteAndATieBlamesNobody(t *testing.T) {
	// A letter is a state; a capital is a player's, a small one a spectator's.
	for lobby, want := range map[string][]string{
		"AABbbb": {"them", "them", "us", "us", "us", "us"},
		"ABbb":   {"unknown", "unknown", "unknown", "unknown"},
		"AABB":   {"unknown", "unknown", "unknown", "unknown"},
		"AABC":   {"them", "them", "us", "us"},
		"Ab":     {"them", "us"},
	} {
		s := Baseline(1, len(lobby))
		s.Network.Loss = 0.3
		for n, letter := range lobby {
			s.Players[n].Last, s.Players[n].Spectator = 300, letter >= 'a'
			s.Players[n].Fault = Fault{Kind: Lasting, Tick: 100, Variant: uint64(letter % 32)}
		}
		for n, outcome := range check(t, s) {
			r, counted := soleReport(t, outcome, 0), 0
			for _, g := range r.Groups {
				counted += g.Players + g.Spectators
			}
			if r.Suspect != want[n] || counted != len(lobby) || len(r.Peers) != len(lobby)-1-len(r.Groups[0].Members) {
				t.Errorf("%s, player %d: suspect %q, peers %v, groups %+v", lobby, n, r.Suspect, r.Peers, r.Groups)
			}
		}
	}
}
