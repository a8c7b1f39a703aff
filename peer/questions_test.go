package peer

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/wsxd/wsxd/proto"
)

// fetchingDuo has a desync at tick 5, and returns a's Fetch for it.
func fetchingDuo(t *testing.T) (*duo, Fetch) {
	u := newDuo(t, Config{Questions: true})
	u.play(healthy, healthy.from(5, breakEngine), 1, 30)
	return u, only[Fetch](t, u.a.seen)
}

func TestEachAskGetsOneAnswerAndTheReportWaitsForFetched(t *testing.T) {
	u, fetch := fetchingDuo(t)
	equal(t, "fetch", fetch, Fetch{Serial: 1, Tick: 5, Peer: other})
	questions := []string{"twice", "twice", strings.Repeat("q", proto.ChunkSize)}
	for n := range 200 {
		questions = append(questions, fmt.Sprint(n)) // more than the peer takes at once
	}
	for n, question := range questions {
		u.a.Ask(u.a.clock, fetch, []byte(question))
		for start := u.a.clock; len(eventsOf[Answer](u.a.seen)) <= n && u.a.clock < start+transferPatience; {
			u.wait(10 * ms)
		}
	}
	u.wait(time.Minute)
	answers := eventsOf[Answer](u.a.seen)
	equal(t, "answers", len(answers), len(questions))
	for n, answer := range answers {
		equal(t, "answer", string(answer.Data)+answer.Absent, "evidence"+questions[n])
	}
	equal(t, "reports before Fetched", len(eventsOf[Report](u.a.seen)), 0)
	u.a.Fetched(u.a.clock, fetch, true)
	u.exchange()
	if g := only[Report](t, u.a.seen).Groups[1]; g.From != other || g.Absent != "" || g.Evidence != nil {
		t.Errorf("got %+v", g)
	}
}

func TestAFurtherQuestionEndsTheOpenOne(t *testing.T) {
	for _, second := range []string{"first", "second"} {
		u, fetch := fetchingDuo(t)
		u.a.Ask(u.a.clock, fetch, []byte("first"))
		u.a.Ask(u.a.clock, fetch, []byte(second))
		u.wait(time.Second)
		var got []string
		for _, answer := range eventsOf[Answer](u.a.seen) {
			got = append(got, string(answer.Data)+answer.Absent)
		}
		equal(t, "answers", strings.Join(got, ", "), "another question took its place, evidence"+second)
	}
}

func TestAPeerStaysForASlowAskerWhenOnlyTheReliableLaneWorks(t *testing.T) {
	u, fetch := fetchingDuo(t)
	u.b.Fetched(u.b.clock, only[Fetch](t, u.b.seen), true)
	u.end()
	u.passes = func(_ *rig, s sent) bool { return s.Reliable }
	u.wait(2 * transferPatience)
	u.a.Ask(u.a.clock, fetch, []byte("?"))
	u.wait(time.Second)
	answer := only[Answer](t, u.a.seen)
	equal(t, "answer", string(answer.Data)+answer.Absent, "evidence?")
}

func TestAFetchThatFailsFallsBackToThePackedEvidence(t *testing.T) {
	u, fetch := fetchingDuo(t)
	u.a.Ask(u.a.clock, fetch, []byte("open"))
	u.a.Fetched(u.a.clock, fetch, false)
	u.wait(time.Second)
	equal(t, "absent", only[Answer](t, u.a.seen).Absent != "", true)
	equal(t, "evidence", string(only[Report](t, u.a.seen).Groups[1].Evidence), "evidence")
}

func TestAnAbsentAnswerHasItsReason(t *testing.T) {
	for reason, disturb := range map[string]func(*duo, Fetch) []byte{
		"does not have":  func(u *duo, _ Fetch) []byte { u.evidence = nil; return []byte("q") },
		"too long":       func(*duo, Fetch) []byte { return bytes.Repeat([]byte("q"), proto.ChunkSize+1) },
		"empty":          func(*duo, Fetch) []byte { return nil },
		"has ended":      func(u *duo, f Fetch) []byte { u.a.Fetched(u.a.clock, f, true); return []byte("q") },
		"did not answer": func(u *duo, _ Fetch) []byte { u.passes = blackout; return []byte("q") },
	} {
		u, fetch := fetchingDuo(t)
		u.a.Ask(u.a.clock, fetch, disturb(u, fetch))
		u.wait(transferPatience + time.Second)
		if got := only[Answer](t, u.a.seen); !strings.Contains(got.Absent, reason) || got.Data != nil {
			t.Errorf("got %+v, want %q", got, reason)
		}
	}
}

func TestOldestNeededStaysUntilThePeerHasComparedAndFetched(t *testing.T) {
	u := newDuo(t, Config{Questions: true})
	oldest := func() uint32 { tick, _ := u.a.OldestNeeded(1); return tick }
	faulty := healthy.from(90, breakEngine)
	u.play(healthy, faulty, 1, 40)
	u.play(healthy, nil, 41, 200)
	equal(t, "while the peer lags", oldest(), 40)
	u.play(nil, faulty, 41, 200)
	u.a.Fetched(u.a.clock, only[Fetch](t, u.a.seen), true)
	u.wait(time.Second)
	equal(t, "while the peer fetches", oldest(), 89)
	u.b.Fetched(u.b.clock, only[Fetch](t, u.b.seen), true)
	u.wait(time.Second)
	equal(t, "afterwards", oldest(), 200)
}
