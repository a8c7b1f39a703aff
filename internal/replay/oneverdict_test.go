package replay

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/internal/game"
	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/game/live"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/recording/compare"
	"github.com/wsxd/wsxd/internal/recording/recorder"
	"github.com/wsxd/wsxd/internal/redact"
	"github.com/wsxd/wsxd/peer"
	"github.com/wsxd/wsxd/proto"
)

// world is what two runs of a match share. In the second, one source goes wrong from a tick on.
type world struct {
	contributors []model.Contributor
	ticks        model.Tick
	// faulty is 0 for the engine, a contributor's place counted from 1, or -1 for none.
	faulty  int
	faultAt model.Tick
}

func generateWorld(random *rand.Rand) world {
	w := world{ticks: 20 + random.Uint32N(100)}
	for i := range random.IntN(4) {
		w.contributors = append(w.contributors, model.Contributor{Name: fmt.Sprint("mod", i), Version: 1, Every: []uint32{1, 1, 3, 10}[random.IntN(4)]})
	}
	w.faulty, w.faultAt = random.IntN(2+len(w.contributors))-1, 1+random.Uint32N(w.ticks)
	return w
}

func (w world) hash(side, source int, tick model.Tick) uint64 {
	hash := uint64(source+1)<<32 | uint64(tick)
	if side == 1 && source == w.faulty && tick >= w.faultAt {
		hash |= 1 << 60
	}
	return hash
}

// habits are how one game sends its ticks.
type habits struct {
	first, stride model.Tick
	// lateBy is why the first tick is not 1: "joining", "resuming" or "shedding".
	lateBy string
	// The shares of ticks that are left out, that carry only mods, and in which a contributor is not computed although it is due.
	gaps, onlyMods, skips float64
	// reuses folds a contributor's last hash into mods where it was not computed.
	reuses                  bool
	rollback, confirmsAhead bool
}

func generateHabits(random *rand.Rand, w world) habits {
	sometimes := func(values ...float64) float64 { return append(values, 0, 0, 0, 0)[random.IntN(len(values)+4)] }
	h := habits{
		first: 1, stride: 1 + model.Tick(sometimes(1, 4)), gaps: sometimes(0.05, 0.4), onlyMods: sometimes(0.3, 1), skips: sometimes(0.2),
		reuses: random.IntN(4) == 0, rollback: random.IntN(2) == 0,
	}
	h.confirmsAhead = h.rollback && random.IntN(2) == 0
	if random.IntN(3) == 0 {
		h.first, h.lateBy = 2+random.Uint32N(w.ticks/2), []string{"joining", "resuming", "shedding"}[random.IntN(3)]
	}
	return h
}

// messages is all that one game sends.
func (h habits) messages(random *rand.Rand, w world, side int) []gamesock.Message {
	messages := []gamesock.Message{
		&gamesock.Hello{Game: "g"},
		&gamesock.Begin{Match: "m", HashVersion: 1, TickMs: 20, Contributors: w.contributors, Rollback: h.rollback, Resume: h.lateBy == "resuming"},
	}
	latest, shed := make([]uint64, len(w.contributors)), uint64(0)
	if h.lateBy == "shedding" {
		shed = uint64(h.first - 1)
	}
	for number := h.first; number <= w.ticks; number++ {
		tick := &gamesock.Tick{Tick: number, Engine: w.hash(side, 0, number), HasEngine: true, Contributors: make([]uint64, len(latest)), Shed: shed}
		for c, contributor := range w.contributors {
			if number%contributor.Every == 0 && random.Float64() >= h.skips {
				latest[c] = w.hash(side, c+1, number)
				tick.Contributors[c] = latest[c]
			}
		}
		if h.reuses {
			tick.Mods, tick.HasMods = proto.FoldMods(w.contributors, latest), true
		}
		if random.Float64() < h.onlyMods {
			if !h.reuses {
				tick.Mods = proto.FoldMods(w.contributors, tick.Contributors)
			}
			tick.HasMods, tick.Contributors = true, nil
		}
		if number != h.first && (number%h.stride != 0 || random.Float64() < h.gaps) {
			continue
		}
		switch {
		case h.confirmsAhead:
			messages = append(messages, &gamesock.Confirm{Tick: number + 2}, tick)
		case h.rollback:
			predicted := &gamesock.Tick{Tick: number, Engine: random.Uint64(), HasEngine: true, Shed: shed}
			messages = append(messages, predicted, &gamesock.Confirm{Tick: number - 1}, tick)
		default:
			messages = append(messages, tick)
		}
	}
	if h.rollback && !h.confirmsAhead {
		messages = append(messages, &gamesock.Confirm{Tick: w.ticks})
	}
	return append(messages, &gamesock.End{})
}

func describeWindow(w *model.Window) string {
	switch {
	case w == nil:
		return "no desync"
	case w.LastAgreedTick == nil:
		return fmt.Sprintf("tick %d, exact %v, none agreed", w.Tick, w.Exact)
	}
	return fmt.Sprintf("tick %d, exact %v, agreed at %d", w.Tick, w.Exact, *w.LastAgreedTick)
}

// machine is a live session in virtual time, whose packets go straight to the other's queue.
type machine struct {
	*live.Comparer
	detector *peer.Detector
	other    *machine
	inbox    [][]byte
	unsent   []gamesock.Message
	found    *model.Window
}

type silentConn struct{}

func (silentConn) Send(gamesock.Reply) bool { return true }
func (silentConn) Close()                   {}

var noRedaction = redact.Outbound(redact.Identities{})

func (m *machine) Send(p peer.Packet)              { m.other.inbox = append(m.other.inbox, slices.Clone(p.Data)) }
func (m *machine) LobbyKey(*gamesock.Begin) uint64 { return 1 }
func (m *machine) ExpectsPeers() bool              { return true }
func (m *machine) Outbound() *redact.Redactor      { return noRedaction }
func (m *machine) Keep(string)                     {}

func newMachine(id uint64, now *time.Duration, dir string) *machine {
	m := &machine{detector: peer.New(peer.Config{Self: id, Instance: uint32(id), Linger: time.Minute})}
	m.Comparer = live.New(live.Config{
		Game: game.Config{
			Now: func() time.Duration { return *now }, Log: zap.NewNop(), Machine: map[string]string{}, DetailMemory: 1 << 20,
			Recording: &recorder.Config{Dir: dir},
		},
		Detector: m.detector, Network: m, Privacy: m,
		Background: func(job func() error, done func(error)) { done(job()) },
		OnVerdict: func(_ *live.Match, v *peer.Verdict) {
			m.found = &model.Window{Tick: v.Tick, Exact: v.Exact, LastAgreedTick: v.LastAgreed}
		},
		OnReport: func(*live.Match, *peer.Report) {},
	})
	m.SetMembers([]live.Member{{Member: peer.Member{ID: 3 - id, Keys: map[string]string{
		proto.MemberKey: proto.MemberKeyValue, proto.ExtensionKey: proto.MemberKeyValue,
	}}}})
	return m
}

// playLive runs both games at uneven paces until their match is finished.
func playLive(t *testing.T, random *rand.Rand, runs [2][]gamesock.Message) [2]*machine {
	var now time.Duration
	machines := [2]*machine{newMachine(1, &now, t.TempDir()), newMachine(2, &now, t.TempDir())}
	for side, m := range machines {
		m.other, m.unsent = machines[1-side], runs[side]
	}
	for busy := true; busy; now += 20 * time.Millisecond {
		if busy = false; now > 5*time.Minute {
			t.Fatal("the match is never finished")
		}
		for side, m := range machines {
			count := min(len(m.unsent), random.IntN(6))
			for _, message := range m.unsent[:count] {
				m.Session.Handle(silentConn{}, message)
			}
			for _, packet := range m.inbox {
				m.detector.Receive(now, uint64(2-side), packet)
			}
			m.unsent, m.inbox = m.unsent[count:], nil
			m.Advance()
			busy = busy || len(m.unsent) > 0 || !m.Session.Finished()
		}
	}
	for _, m := range machines {
		if m.Session.Close(); m.Session.Totals.BadLines > 0 {
			t.Fatal(m.Session.Totals.FirstRefusal)
		}
	}
	return machines
}

// replayMessages holds a game's messages against a recording, without a socket or a bundle.
func replayMessages(t *testing.T, recording *compare.Recording, messages []gamesock.Message) *Result {
	r := &replayer{Config: Config{Recording: recording, Repeat: 2}, machine: map[string]string{}, bundled: &Divergence{}}
	must(t, r.survey())
	a, err := r.newAttempt(false)
	must(t, err)
	defer a.discard()
	defer a.session.Close()
	for _, message := range messages {
		a.handle(silentConn{}, message)
	}
	a.conclude()
	return a.result
}

func TestLiveCompareAndReplayGiveOneVerdict(t *testing.T) {
	seeds := uint64(400)
	if testing.Short() {
		seeds = 50
	}
	kinds := map[string]int{}
	for seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 11))
			w := generateWorld(random)
			games := [2]habits{generateHabits(random, w), generateHabits(random, w)}
			runs := [2][]gamesock.Message{games[0].messages(random, w, 0), games[1].messages(random, w, 1)}

			var recordings []*compare.Recording
			var verdicts []string
			for _, m := range playLive(t, random, runs) {
				recording, err := compare.Open(m.Latest().Recorder.Path())
				must(t, err)
				defer recording.Close()
				recordings, verdicts = append(recordings, recording), append(verdicts, describeWindow(m.found))
			}
			compared, err := compare.Recordings(recordings, compare.Options{})
			must(t, err)
			var found *model.Window
			if compared.Divergence != nil {
				found = &compared.Divergence.Window
			}
			verdicts = append(verdicts, describeWindow(found))
			kinds[fmt.Sprint(found != nil, found != nil && found.Exact, found != nil && found.LastAgreedTick != nil)]++
			for side, recording := range recordings {
				own := replayMessages(t, recording, runs[side])
				// A recording that lost ticks cannot pass, however well the rest match.
				if own.Matched != own.Ticks || own.Passed == (games[side].lateBy == "shedding") {
					t.Errorf("game %d fails on its own recording: %s", side, describe(own))
				}
				var found *model.Window
				if d := replayMessages(t, recording, runs[1-side]).Divergence; d != nil {
					found = &d.Window
				}
				verdicts = append(verdicts, describeWindow(found))
			}
			if len(slices.Compact(slices.Clone(verdicts))) > 1 {
				t.Errorf("live twice, compare, replay twice:\n%s\n%+v\n%+v\n%+v", strings.Join(verdicts, "\n"), w, games[0], games[1])
			}
		})
	}
	// No desync; and exact or not, with and without an agreed tick. A single seed, picked by -run, has one kind.
	if total := len(kinds); !testing.Short() && total > 1 && total != 5 {
		t.Errorf("the seeds reach only these kinds of verdict: %v", kinds)
	}
}
