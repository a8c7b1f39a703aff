package live

import (
	"cmp"
	"errors"
	"fmt"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/internal/game"
	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/redact"
	"github.com/wsxd/wsxd/internal/timeline"
	"github.com/wsxd/wsxd/peer"
	"github.com/wsxd/wsxd/proto"
)

// machine is one of two Comparers in virtual time.
type machine struct {
	alone
	*Comparer
	sent []peer.Packet
	jobs []func()
	// failing makes jobs end in an error without running, stuck keeps them waiting, and mute drops packets.
	failing, stuck, mute bool
	draft                *Draft
	redactor             *redact.Redactor
	played               uint32
}

func (m *machine) Outbound() *redact.Redactor { return cmp.Or(m.redactor, testRedactor) }

// play sends a tick, which from tick 8 on has hp.
func (m *machine) play(hp uint64, more string) {
	hp *= min(uint64(m.played/8), 1)
	m.Session.Handle(nil, &gamesock.Tick{Tick: m.played, Engine: hp, HasEngine: true, Detail: fmt.Appendf(nil, `{"hp":%d%s}`, hp, more)})
	m.played++
}

func (m *machine) Send(packet peer.Packet) {
	if !m.mute {
		m.sent = append(m.sent, packet)
	}
}

// playApart has two machines differ from tick 8, and runs each round until the first has its draft.
func playApart(t *testing.T, eachRound func(ours, theirs *machine)) (draft *Draft, took time.Duration) {
	var now time.Duration
	machines := [2]*machine{{}, {}}
	for i, m := range machines {
		m.Comparer = New(Config{
			Game:     game.Config{Now: func() time.Duration { return now }, Log: zap.NewNop(), Machine: map[string]string{}, DetailMemory: 1 << 20},
			Detector: peer.New(peer.Config{Self: uint64(i + 1), Instance: 1, Questions: true}), Network: m, Privacy: m,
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
		for range 10 {
			m.play(uint64(i), "")
		}
	}
	for ; machines[0].draft == nil; now += 10 * time.Millisecond {
		if now > 5*time.Minute {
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

func (m *machine) hasTheState() bool { return len(m.fetches) > 0 && m.fetches[0].result.State != nil }

func TestAPeerThatIsStillWorkingOnItsHistoryIsNotCutOff(t *testing.T) {
	draft, took := playApart(t, func(ours, theirs *machine) { theirs.stuck = ours.hasTheState() && ours.now() < 2*time.Minute })
	if got := draft.Members[0].History; got.Cut != "" || len(got.Kept.Ticks()) != 10 || took < 2*time.Minute {
		t.Errorf("after %v: %+v", took, got)
	}
}

func TestAPeerThatFallsSilentCostsOnlyItsHistory(t *testing.T) {
	draft, took := playApart(t, func(ours, theirs *machine) { theirs.mute = ours.hasTheState() })
	if theirs := draft.Members[0]; string(theirs.Detail) != `{"hp":1}` || theirs.History.Cut == "" || took > time.Minute {
		t.Errorf("after %v: %s, %+v", took, theirs.Detail, theirs.History)
	}
}

func TestBothSidesWaitForTheTicksAfterTheVerdict(t *testing.T) {
	// The slower game decides, whichever it is.
	for _, pace := range [][2]int64{{20, 100}, {100, 20}} {
		draft, _ := playApart(t, func(ours, theirs *machine) {
			for i, m := range []*machine{ours, theirs} {
				if m.now().Milliseconds()%pace[i] == 0 {
					m.play(uint64(i), "")
				}
			}
		})
		for _, history := range []*timeline.History{draft.Local.History, draft.Members[0].History} {
			if history.Kept.At(8+timeline.Aftermath).Detail == nil {
				t.Errorf("at a pace of %d: %v", pace, history.Kept.Ticks())
			}
		}
	}
}

func TestASecretThatIsLearntDuringAFetchIsNotSent(t *testing.T) {
	draft, _ := playApart(t, func(ours, theirs *machine) {
		if ours.hasTheState() && theirs.redactor == nil {
			theirs.redactor = redact.Outbound(redact.Identities{Secrets: []string{"swordfish"}})
			theirs.play(1, `,"lobby":"swordfish"`)
		}
	})
	if got := draft.Members[0].History.Kept.At(10).Detail; string(got) != `{"hp":1,"lobby":"%SECRET%"}` {
		t.Errorf("%s", got)
	}
}

func TestAFetchThatFailsGetsThePackedEvidence(t *testing.T) {
	draft, _ := playApart(t, func(ours, _ *machine) { ours.failing = true })
	if theirs := draft.Members[0]; string(theirs.Detail) != `{"hp":1}` || theirs.History != nil {
		t.Errorf("%s, %+v", theirs.Detail, theirs.History)
	}
}
