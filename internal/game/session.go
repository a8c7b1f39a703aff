// Package game follows one game through its matches: it turns the messages of
// its socket into final ticks, records them, and secures the evidence of a
// desync. What the ticks are compared with is a Comparer's business, so the live
// daemon and a replay share everything here.
//
// One goroutine drives a Session: Handle for each message, and then Advance.
package game

import (
	"crypto/sha256"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/recording/recorder"
	"github.com/wsxd/wsxd/internal/recording/wsr"
	"github.com/wsxd/wsxd/internal/states"
)

// verdictGrace outlasts the wait for a plain peer's components.
const verdictGrace = 1500 * time.Millisecond

var (
	errNoMatch = errors.New("no match is running; send begin first")
	errStopped = errors.New("wsxd is stopping")
)

// Comparer is a Session's back end. Its methods may call back into the Session.
type Comparer interface {
	Begin(*Match)
	// Tick takes a final tick of the running match. The frame is valid until it returns.
	Tick(*Match, *Frame)
	End(*Match)
	// Resume follows End if the game reconnects and plays on.
	Resume(*Match)
	// Stage says how far the comparison of a match that has ended is.
	Stage(*Match) Stage
	// Forget is the last call for a match that was released.
	Forget(*Match)
}

// Conn is a game's connection, such as a *gamesock.Conn.
type Conn interface {
	Send(gamesock.Reply) bool
	Close()
}

// Config is fixed for the life of a Session.
type Config struct {
	// Now is the time, on any clock that never goes back.
	Now func() time.Duration
	Log *zap.Logger
	// GameLog takes the game's log messages.
	GameLog func(text string)
	// Player is our name, and Machine the facts of this machine.
	Player  string
	Machine map[string]string
	// DetailMemory bounds the history of states, traces and inputs.
	DetailMemory int
	// PullPatience is how long the game may play on, or stay after its match, without answering want-detail; zero is no limit.
	PullPatience time.Duration
	// Background runs a slow job elsewhere, and then always calls done on the Session's goroutine. Nil runs it at once.
	Background func(job func() error, done func(error))
	// Recording is completed for each match; nil records nothing.
	Recording *recorder.Config
	// ReuseIDs takes any begin without resume for a new match, whatever its id.
	ReuseIDs bool
	// NextSerial, if set, numbers the matches of sessions that share a folder. Its numbers rise.
	NextSerial func() int
}

// Totals count since a Session started.
type Totals struct {
	Matches, Ticks, BadLines, FailedChecks, DroppedReplies uint64
	// FirstRefusal is the error of the first bad line.
	FirstRefusal gamesock.Error
	// RefusedMatch is why a begin was refused whose match the game played all the same.
	RefusedMatch error
}

// Session is one game: its connection, its latest match, and earlier ones while
// they are still compared. Its exported fields are for reading.
type Session struct {
	// Hello is nil until a game has connected, and outlasts the connection.
	Hello  *gamesock.Hello
	Totals Totals
	// Kept is the history of all matches.
	Kept *states.History
	// Matches holds the latest last.
	Matches []*Match

	cfg      Config
	comparer Comparer
	conn     Conn
	// hangUpBy is set once the game has closed its sending side.
	hangUpBy time.Duration
	// refusedBegin is set from a refused begin until a begin or a tick shows that the game plays a match we know.
	refusedBegin error
	// strays are the ticks that came while no match was running, which the next may have lost.
	strays doubt
	// awaited is the newest tick's pin, while its detail may yet be pushed.
	awaited *Pin
	usedIDs [][sha256.Size]byte
	stopped bool
	// finishing holds the recorders that may still be writing.
	finishing []*recorder.Recorder
}

// NewSession waits for a game's hello.
func NewSession(cfg Config, comparer Comparer) *Session {
	return &Session{cfg: cfg, comparer: comparer, Kept: states.NewHistory(cfg.DetailMemory)}
}

// Handle takes a message, and answers it with an error if it is refused. Those
// about lobbies and packets are the caller's, and are passed over.
func (s *Session) Handle(conn Conn, message gamesock.Message) {
	s.Refuse(message.LineNumber(), s.dispatch(conn, message))
}

func (s *Session) dispatch(conn Conn, message gamesock.Message) error {
	if s.stopped && playsOn(message) {
		if begin, ok := message.(*gamesock.Begin); ok && s.Latest() != nil && begin.Match != s.Latest().Begin.Match {
			s.refusedBegin = errStopped
		}
		return nil
	}
	switch message := message.(type) {
	case *gamesock.Tick:
		return s.takeTick(message)
	case *gamesock.Confirm:
		return s.takeConfirm(message)
	case *gamesock.Detail:
		s.takeDetail(message)
	case *gamesock.Hello:
		s.hangUp()
		s.conn, s.Hello = conn, message
		s.cfg.Log.Info("game connected", zap.String("game", message.Game), zap.String("build", message.Build))
	case *gamesock.Closed:
		// A game that only closed its sending side still gets what its last lines caused.
		s.hangUpBy = s.cfg.Now() + verdictGrace
		s.endMatch(wsr.EndCrash)
		s.cfg.Log.Info("game disconnected", zap.Error(message.Err))
	case *gamesock.Begin:
		s.refusedBegin = s.begin(message)
		return s.refusedBegin
	case *gamesock.End:
		return s.takeEnd(message)
	case *gamesock.Check:
		return s.takeCheck(message.Check)
	case *gamesock.Log:
		s.cfg.GameLog(message.Text)
		if m := s.Running(); m != nil && message.Shed > 0 {
			m.takeShed(message.Shed)
		}
	case *gamesock.BadLine:
		s.takeBadLine(message)
		return message.Err
	}
	return nil
}

// playsOn picks the messages that a stopped session has no more use for, through no fault of the game.
func playsOn(message gamesock.Message) bool {
	switch message.(type) {
	case *gamesock.Begin, *gamesock.Tick, *gamesock.Confirm, *gamesock.End:
		return true
	}
	return false
}

// Refuse answers a line with an error, unless that is nil.
func (s *Session) Refuse(line uint64, err error) {
	if err == nil {
		return
	}
	refusal := gamesock.Error{Line: line, Message: err.Error()}
	if s.Totals.BadLines++; s.Totals.BadLines == 1 {
		s.Totals.FirstRefusal = refusal
	}
	s.cfg.Log.Warn("refused a line from the game", zap.Uint64("line", line), zap.Error(err))
	s.reply(refusal)
}

// Send reports false if the game is gone or is not reading.
func (s *Session) Send(reply gamesock.Reply) bool { return s.conn != nil && s.conn.Send(reply) }

// reply is Send for what will not be repeated, so its loss is counted.
func (s *Session) reply(reply gamesock.Reply) bool {
	sent := s.Send(reply)
	if !sent && s.conn != nil {
		s.Totals.DroppedReplies++
	}
	return sent
}

// Connected reports whether a game is there to take replies.
func (s *Session) Connected() bool { return s.conn != nil }

// Advance does what has become due. It is needed about once a second, and within moments if it reports impatient.
func (s *Session) Advance() (impatient bool) {
	// A connection that has ended is closed once the verdict on a mismatch already seen is out.
	if m := s.Latest(); s.hangUpBy > 0 && (m == nil || s.cfg.Now() >= s.hangUpBy || s.Stage(m) > Deciding) {
		s.hangUp()
	}
	s.expirePulls()
	s.tendHolds()
	s.retireMatches()
	return s.hangUpBy > 0 || s.awaited != nil
}

func (s *Session) hangUp() {
	if s.conn != nil {
		s.conn.Close()
	}
	s.conn, s.hangUpBy = nil, 0
}

// Stop ends the running match, and ignores all further play. Details and checks are still taken.
func (s *Session) Stop() {
	s.stopped = true
	s.endMatch(wsr.EndStopped)
}

// Stopped reports whether Stop was called.
func (s *Session) Stopped() bool { return s.stopped }

func (s *Session) takeTick(tick *gamesock.Tick) error {
	if m := s.Running(); m != nil {
		m.TickLines++
		m.noteTick(s.cfg.Now())
		frames, err := m.add(tick)
		if s.refusedBegin == nil || !errors.Is(err, errBackwards) {
			if s.refusedBegin = nil; errors.Is(err, errBackwards) {
				m.passOver(tick)
			}
			s.takeFrames(m, frames)
			return err
		}
		// The game is playing the match that was refused; its ticks must not count as this one's.
		s.endMatch(wsr.EndReplaced)
	}
	if m := s.Latest(); m != nil && s.refusedBegin == nil {
		m.passOver(tick)
	}
	s.strays.add(doubt{ticks: 1, from: tick.Tick})
	if s.Totals.RefusedMatch == nil {
		s.Totals.RefusedMatch = s.refusedBegin
	}
	return errNoMatch
}

func (s *Session) takeConfirm(confirm *gamesock.Confirm) error {
	m := s.Running()
	switch {
	case m == nil:
		return errNoMatch
	case !m.Begin.Rollback:
		return errors.New(`confirm is for games that roll back; set "rollback":true in begin, or leave confirm out`)
	}
	s.takeFrames(m, m.confirm(confirm.Tick))
	return nil
}

func (s *Session) takeEnd(end *gamesock.End) error {
	m := s.Running()
	if m == nil {
		return errNoMatch
	}
	m.takeShed(end.Shed)
	s.takeFrames(m, m.end())
	s.endMatch(wsr.EndMatch)
	return nil
}

func (s *Session) takeBadLine(line *gamesock.BadLine) {
	if m := s.Running(); m != nil {
		if m.spoil(line); line.Type == "tick" {
			m.TickLines++
		}
	}
	if line.Type == "begin" && !line.Partial {
		s.refusedBegin = line.Err
	}
}

func (s *Session) takeFrames(m *Match, frames []Frame) {
	for i := range frames {
		s.stopAwaiting()
		frame := &frames[i]
		if m.firstTick == nil {
			m.firstTick = new(frame.Tick)
			// A client that does not count what it sheds may still show by a check that it had played before.
			m.MissedStart = m.MissedStart || m.firstCheck != nil && *m.firstCheck < frame.Tick
			s.openRecording(m, m.MissedStart)
		}
		if len(m.Begin.Compare) > 0 && frame.Steps == 0 {
			m.PartialTicks++
		}
		m.record(frame)
		s.Kept.Add(Key{Serial: m.Serial, Tick: frame.Tick}, frame.Sent)
		s.Totals.Ticks++
		s.comparer.Tick(m, frame)
	}
}
