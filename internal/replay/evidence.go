package replay

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/wsxd/wsxd/internal/files/retain"
	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/game/match"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/recording/wsr"
)

const (
	recentBytes = 64 << 20
	// maxPulls bounds the requests to a game that does not answer them.
	maxPulls  = 4 * maxInFlight
	maxChecks = 64
)

// evidence is what a session keeps of the game's run.
type evidence struct {
	recent    *match.Recent
	pulls     map[uint32][]func(state)
	checks    []model.Check
	tape      *tape
	gameLog   logTail
	diffTried bool
}

// state is the game's detail at a tick, or the reason why there is none.
type state struct {
	wsr.Detail
	absent string
}

func (s *session) startEvidence(header wsr.Header, setup []byte) {
	s.recent, s.pulls, s.tape = match.NewRecent(recentBytes), map[uint32][]func(state){}, newTape(header, setup)
}

func (s *session) keep(frame *match.Frame, tick *wsr.Tick) {
	s.recent.Add(0, frame)
	s.tape.add(tick, frame.Input)
	if s.tapeStates && s.tape.hasRoom() {
		s.withState(frame.Tick, func(st state) { s.tape.addState(st.Detail) })
	}
	if slices.Contains(s.DumpAt, frame.Tick) && !s.hasDump(frame.Tick) {
		s.dump(frame.Tick, s.DumpTo)
	}
}

func (s *session) keepCheck(m *gamesock.Check) {
	if !m.OK && len(s.checks) < maxChecks {
		if s.checks = append(s.checks, m.Check); len(s.checks) == 1 {
			s.note("The game's own check failed at tick %d.", m.Tick)
		}
	}
}

// withState calls use with a recent tick's state: at once if it was pushed, and
// else when the game answers or the run ends.
func (s *session) withState(tick uint32, use func(state)) {
	key, st := match.Key{Tick: tick}, state{Detail: wsr.Detail{Tick: tick}}
	if steps := s.recent.Steps(key, 1, 0); len(steps) == 1 && steps[0].Tick == tick {
		st.Trace = steps[0].Trace
	}
	st.State, st.absent = s.recent.Detail(key)
	if st.State != nil || !s.match.Begin.Pull {
		use(st)
		return
	}
	if s.pulls[tick] == nil && (len(s.pulls) >= maxPulls || !s.conn.Send(gamesock.WantDetail{Tick: tick})) {
		st.absent = "the game does not answer want-detail"
		use(st)
		return
	}
	s.pulls[tick] = append(s.pulls[tick], func(answer state) {
		if answer.Trace == nil {
			answer.Trace = st.Trace
		}
		use(answer)
	})
}

func (s *session) answerPull(m *gamesock.Detail) {
	answer := state{Detail: wsr.Detail{Tick: m.Tick, State: m.Detail, Trace: m.Trace}}
	if m.DetailError != "" {
		answer.absent = "the game's detail was refused: " + m.DetailError
	} else if m.Detail == nil {
		answer.absent = "the game no longer had the state"
	}
	s.resolvePull(answer)
}

func (s *session) resolvePull(answer state) {
	waiting := s.pulls[answer.Tick]
	delete(s.pulls, answer.Tick)
	for _, use := range waiting {
		use(answer)
	}
}

func (s *session) giveUpPulls() {
	for tick := range s.pulls {
		s.resolvePull(state{wsr.Detail{Tick: tick}, "the game did not answer want-detail"})
	}
}

func (r *replayer) hasDump(tick uint32) bool {
	return slices.ContainsFunc(r.dumps, func(d Dump) bool { return d.Tick == tick })
}

// dump saves a tick's state at path, or under Dir if that is empty, and its trace beside it.
func (s *session) dump(tick uint32, path string) {
	s.withState(tick, func(st state) {
		dump := Dump{Tick: tick, Problem: st.absent}
		if path == "" {
			path = s.outputPath(fmt.Sprintf("t%d.json", tick))
		}
		if st.State != nil {
			if err := saveDump(&dump, path, st.Detail); err != nil {
				dump.Problem = err.Error()
			} else {
				s.notify("saved the state of tick %d as %s", tick, path)
			}
		}
		if dump.Problem != "" {
			s.notify("no dump of tick %d: %s", tick, dump.Problem)
		}
		s.dumps = append(slices.DeleteFunc(s.dumps, func(d Dump) bool { return d.Tick == tick }), dump)
	})
}

func saveDump(dump *Dump, path string, detail wsr.Detail) error {
	if err := retain.Replace(path, append(slices.Clip(detail.State), '\n')); err != nil {
		return err
	}
	dump.State = path
	tracePath, trace := strings.TrimSuffix(path, ".json")+".trace.json", detail.Trace
	if trace == nil {
		trace = []byte("[]")
	}
	if err := retain.Replace(tracePath, append(slices.Clip(trace), '\n')); err != nil {
		return err
	}
	dump.Trace = tracePath
	return nil
}

func (s *session) noteMissingDumps() {
	for _, tick := range s.DumpAt {
		if !s.hasDump(tick) {
			s.dumps = append(s.dumps, Dump{Tick: tick, Problem: "the game did not send this tick"})
		}
	}
}

// outputPath names a file of this replay under Dir, and makes room there.
func (r *replayer) outputPath(suffix string) string {
	const prefix = "replay-"
	dir := filepath.Join(r.Dir, "replays")
	// A failure leaves old files for the next replay to remove.
	_, _ = retain.Prune(dir, time.Now(), retain.Policy{
		MaxAge: 30 * 24 * time.Hour, MaxBytes: 1 << 30,
		Match: func(name string) bool { return strings.HasPrefix(name, prefix) },
	})
	return filepath.Join(dir, fmt.Sprintf("%s%s-p%d-%s", prefix, r.startedAt.UTC().Format("20060102-150405"), os.Getpid(), suffix))
}

// logTail keeps the end of the game's output.
type logTail struct {
	mu   sync.Mutex
	text []byte
}

func (l *logTail) Write(lines []byte) (int, error) {
	const kept = 256 << 10
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.text = append(l.text, lines...); len(l.text) > 2*kept {
		// Half a line may hold half a name, which redaction would miss.
		end := l.text[len(l.text)-kept:]
		if cut := slices.Index(end, '\n'); cut >= 0 {
			l.text = slices.Clone(end[cut+1:])
		} else {
			l.text = nil
		}
	}
	return len(lines), nil
}

func (l *logTail) snapshot() []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.text)
}
