package live

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/internal/game"
	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/peer"
	"github.com/wsxd/wsxd/proto"
)

// machine is one of two Comparers in virtual time.
type machine struct {
	alone
	*Comparer
	sent []peer.Packet
	jobs []func()
	// failing makes jobs end in an error without running, and stuck keeps them waiting.
	failing, stuck bool
	draft          *Draft
}

func (m *machine) Send(packet peer.Packet) { m.sent = append(m.sent, packet) }

// playApart has two machines differ from tick 8, and runs each round until the first has its draft.
func playApart(t *testing.T, eachRound func(ours, theirs *machine)) (draft *Draft, took time.Duration) {
	var now time.Duration
	machines := [2]*machine{{}, {}}
	for i, m := range machines {
		m.Comparer = New(Config{
			Game:     game.Config{Now: func() time.Duration { return now }, Log: zap.NewNop(), Machine: map[string]string{}, DetailMemory: 1 << 20},
			Detector: peer.New(peer.Config{Self: uint64(i + 1), Instance: 1, Questions: true}), Network: m, Privacy: alone{},
			Background: func(job func() error, done func(error)) {
				m.jobs = append(m.jobs, func() {
					if m.failing {
						done(errors.New("failed on purpose"))
					} else {
						done(job())
					}
				})
			},
			OnVerdict: func(*Match, *peer.Verdict) {},
			OnReport:  func(match *Match, report *peer.Report) { m.Collect(match, report, func(d *Draft) { m.draft = d }) },
		})
		m.SetMembers([]Member{{peer.Member{ID: uint64(2 - i), Keys: map[string]string{proto.MemberKey: "1", proto.ExtensionKey: "1"}}, "other"}})
		m.Session.Handle(nil, &gamesock.Hello{})
		m.Session.Handle(nil, &gamesock.Begin{Match: "m"})
		for tick := range uint32(10) {
			hp := uint64(i) * uint64(tick/8)
			m.Session.Handle(nil, &gamesock.Tick{Tick: tick, Engine: hp, HasEngine: true, Detail: fmt.Appendf(nil, `{"hp":%d}`, hp)})
		}
	}
	for ; machines[0].draft == nil; now += 10 * time.Millisecond {
		if now > time.Minute {
			t.Fatal("there was no report")
		}
		for i, m := range machines {
			m.Advance()
			for _, packet := range m.sent {
				machines[1-i].detector.Receive(now, uint64(i+1), packet.Data)
			}
			if m.sent = nil; len(m.jobs) > 0 && !m.stuck {
				job := m.jobs[0]
				m.jobs = m.jobs[1:]
				job()
			}
		}
		eachRound(machines[0], machines[1])
	}
	for _, m := range machines {
		m.forgetQuestions(1)
	}
	machines[0].draft.Unpack()
	return machines[0].draft, now
}

func TestAHistoryThatStallsCostsTheBundleOnlyAWait(t *testing.T) {
	draft, took := playApart(t, func(ours, theirs *machine) {
		theirs.stuck = len(ours.fetches) > 0 && ours.fetches[0].result.State != nil
	})
	if theirs := draft.Members[0]; string(theirs.Detail) != `{"hp":1}` || !strings.Contains(theirs.History.Cut, "in time") || took < historyPatience || took > historyPatience+5*time.Second {
		t.Errorf("after %v: %s, %+v", took, theirs.Detail, theirs.History)
	}
}

func TestAFetchThatFailsGetsThePackedEvidence(t *testing.T) {
	draft, _ := playApart(t, func(ours, _ *machine) { ours.failing = true })
	if theirs := draft.Members[0]; string(theirs.Detail) != `{"hp":1}` || theirs.History != nil {
		t.Errorf("%s, %+v", theirs.Detail, theirs.History)
	}
}
