package game

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/internal/bounded"
	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/recording/recorder"
	"github.com/wsxd/wsxd/internal/recording/wsr"
)

const matchIDsKept = 4096

// Match is one match, from begin until its Comparer has released it. Its exported fields are for reading.
type Match struct {
	*finalizer
	// Serial counts a session's matches from 1.
	Serial      int
	Hello       *gamesock.Hello
	Environment map[string]string
	// Online is the Comparer's to set in Begin, if other machines take part.
	Online bool
	// EndReason is one of wsr's End constants, or empty while the match runs.
	EndReason string
	EndedAt   time.Duration
	// Played is the time up to the latest tick, without that in which the game stood still.
	Played time.Duration
	// TickLines also counts the ticks that were refused or never confirmed.
	TickLines uint64
	// PartialTicks counts the final ticks whose trace or input should count, and could not.
	PartialTicks uint64
	// FailedChecks holds the first failures of the game's own check, since later ones follow from them.
	FailedChecks []model.Check
	// Recorder is nil before the first tick, and if nothing is recorded.
	Recorder *recorder.Recorder

	// process is the id of the game that last began or resumed it, or 0.
	process int
	// firstCheck is the lowest tick that the game checked before it sent any.
	firstCheck *model.Tick
	firstTick  *model.Tick
	recording  bool
	// playedBefore is the first tick that was not final before any Rewind.
	playedBefore model.Tick
	// rejoining is set until the first tick of a recording that the game began by resuming.
	rejoining      bool
	released       bool
	neverConfirmed int
	finalCoverage  model.Coverage
	passedChecks   []model.Check
	pins           map[model.Tick]*Pin
	tickAt         time.Duration
	holds          holds
	// firstDesync is the earliest tick announced, and unwritten counts the bundles still to come.
	firstDesync *model.Tick
	unwritten   int
	// untold holds the desync and bundle replies that a disconnected game gets if it resumes.
	untold []gamesock.Reply
}

// Unconfirmed counts the ticks that wait for confirm, or did when the match ended.
func (m *Match) Unconfirmed() int { return max(len(m.unconfirmed), m.neverConfirmed) }

// Latest returns the running match or the last one, or nil.
func (s *Session) Latest() *Match {
	if len(s.Matches) == 0 {
		return nil
	}
	return s.Matches[len(s.Matches)-1]
}

// Running returns nil between matches.
func (s *Session) Running() *Match {
	if m := s.Latest(); m != nil && m.EndReason == "" {
		return m
	}
	return nil
}

func (s *Session) begin(begin *gamesock.Begin) error {
	previous := s.Latest()
	resumable := previous != nil && previous.Begin.Match == begin.Match && previous.EndReason != wsr.EndMatch
	switch {
	case resumable && begin.Resume:
		return s.resume(previous, begin)
	case s.cfg.ReuseIDs:
	case resumable:
		return fmt.Errorf(`match %.80q has already begun; send "resume":true to go on with it, or a new match for a rematch or reload`, begin.Match)
	case !s.claimID(begin.Match):
		return fmt.Errorf("match %.80q has ended; each match or reload needs a new id, the same on all machines", begin.Match)
	}
	s.endMatch(wsr.EndReplaced)
	s.AbandonPulls("the game had begun another match before it answered want-detail")

	s.Totals.Matches++
	m := &Match{
		finalizer: newFinalizer(begin), Serial: int(s.Totals.Matches), Hello: s.Hello, process: s.Hello.Process,
		Environment: Environment(s.cfg.Machine, s.Hello, begin), pins: map[model.Tick]*Pin{}, recording: true, rejoining: begin.Resume,
	}
	if s.cfg.NextSerial != nil {
		m.Serial = s.cfg.NextSerial()
	}
	m.doubt, s.strays = s.strays, doubt{}
	s.Matches = append(s.Matches, m)
	if begin.Pull && s.cfg.Recording != nil && s.cfg.Recording.States {
		s.cfg.Log.Warn("--record-states keeps only the states that a game sends, and this one waits to be asked for each")
	}
	s.comparer.Begin(m)
	s.retireMatches()
	return nil
}

// claimID reports whether a match id is new, and remembers it.
func (s *Session) claimID(id string) bool {
	digest := sha256.Sum256([]byte(id))
	if slices.Contains(s.usedIDs, digest) {
		return false
	}
	s.usedIDs = bounded.Append(s.usedIDs, digest, matchIDsKept)
	return true
}

func (s *Session) resume(m *Match, again *gamesock.Begin) error {
	if err := m.checkResume(again); err != nil {
		return err
	}
	m.resume()
	if m.EndReason == "" || s.Hello.Process != m.process && s.Hello.Process != 0 && m.process != 0 {
		m.loads.restarted()
	}
	if m.process = s.Hello.Process; again.Compare != nil {
		m.steps = newStepHasher(again.Compare)
	}
	m.EndReason, m.released = "", false
	s.comparer.Resume(m)
	if !m.recording {
		m.Recorder, m.recording, m.rejoining = nil, true, true
		s.openRecording(m, true)
	}
	for _, p := range s.pulls() {
		s.reply(gamesock.WantDetail{Tick: p.Tick})
	}
	for _, reply := range m.untold {
		s.reply(reply)
	}
	m.untold, m.holds.told = nil, nil
	s.cfg.Log.Info("match resumed", zap.String("match", m.Begin.Match))
	return nil
}

func (s *Session) endMatch(reason string) {
	m := s.Running()
	if m == nil {
		return
	}
	s.stopAwaiting()
	m.neverConfirmed, m.finalCoverage = len(m.unconfirmed), m.tail()
	m.discard(0)
	m.EndReason, m.EndedAt = reason, s.cfg.Now()
	s.comparer.End(m)
}
