package game

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/recording/wsr"
	"github.com/wsxd/wsxd/internal/states"
)

const (
	// StepsKept and stepBytesKept bound the steps of one Pin.
	StepsKept     = states.LeadingSteps
	stepBytesKept = 2 << 20
	// A match pins at most so many ticks and bytes, apart from those of its verdicts and those being pulled.
	pinsKept     = 48
	pinBytesKept = 128 << 20
	// maxPins bounds the requests to a game that does not answer them.
	maxPins = 1024

	// largeState is the size from which rebuilding a state would hold up the Session's goroutine.
	largeState = 256 << 10
	// longestTick is the most that the time between two ticks counts as play: the rest was a pause or a breakpoint.
	longestTick = time.Second

	// detailGrace is how long the newest tick's pushed detail may follow on a line of its own.
	detailGrace = 250 * time.Millisecond

	gameGone = "the game had gone, so the detail could not be pulled; pushed details outlive a crash"
)

// TickEvidence is what one machine has of one tick.
type TickEvidence struct {
	Detail []byte
	// Watch is the state that is not hashed, or nil.
	Watch []byte
	// NoDetail says why Detail is nil.
	NoDetail string
	// Steps lead up to the tick.
	Steps []model.Step
	// Course is nil if it is not known.
	Course *model.Course
}

// Pin is our evidence of one tick, held apart from the history that moves on.
type Pin struct {
	TickEvidence
	Tick model.Tick
	// Packed is for the Comparer to keep its form of the evidence in. It is dropped when that changes.
	Packed []byte

	// at is when it was made, and played the match's time of play by then.
	at, played time.Duration
	match      *Match
	state      *states.State
	// wantedOnRecord is set for a mismatch, and recorded once the recorder has taken it.
	wantedOnRecord, recorded bool
	// forBundle protects the pin from eviction.
	forBundle bool
	// waiters run once the game has answered want-detail, or failed to, and the state is rebuilt.
	waiters             []func()
	pulling, rebuilding bool
}

// WhenReady calls then at once, or when the evidence is complete. Until then it must not be read.
func (p *Pin) WhenReady(then func()) {
	if p.pulling || p.rebuilding {
		p.waiters = append(p.waiters, then)
	} else {
		then()
	}
}

// Trace returns the trace of the pinned tick itself, or nil.
func (p *Pin) Trace() []byte {
	if n := len(p.Steps); n > 0 && p.Steps[n-1].Tick == p.Tick {
		return p.Steps[n-1].Trace
	}
	return nil
}

// setTrace copies the steps, since another goroutine may be reading them.
func (p *Pin) setTrace(trace []byte) {
	p.Steps = slices.Clone(p.Steps)
	if n := len(p.Steps); n == 0 || p.Steps[n-1].Tick != p.Tick {
		p.Steps = append(p.Steps, model.Step{Tick: p.Tick})
	}
	p.Steps[len(p.Steps)-1].Trace = trace
}

// keepOnRecord hands the state to the recorder as soon as there is one.
func (p *Pin) keepOnRecord(m *Match) {
	if p.wantedOnRecord = true; !p.recorded && p.state.HasDetail() {
		p.recorded = m.Recorder.Detail(p.Tick, p.state, p.Trace())
	}
}

// complete ends any wait for the game, and makes JSON of what there is.
func (s *Session) complete(p *Pin, noDetail string) {
	if p.pulling, p.rebuilding = false, true; p.wantedOnRecord {
		p.keepOnRecord(p.match)
	}
	var moment model.Moment
	state := p.state
	rebuild := func() error {
		moment = new(states.Reader).Moment(p.Tick, state, noDetail)
		return nil
	}
	done := func(err error) {
		if err != nil {
			moment = model.Moment{NoDetail: "the state was not rebuilt: " + err.Error()}
		}
		waiters := p.waiters
		p.Detail, p.Watch, p.NoDetail, p.Packed, p.rebuilding, p.waiters = moment.Detail, moment.Watch, moment.NoDetail, nil, false, nil
		for _, then := range waiters {
			then()
		}
	}
	if s.cfg.Background == nil || state.Size() < largeState {
		done(rebuild())
	} else {
		s.cfg.Background(rebuild, done)
	}
}

// Pin secures a tick's evidence, asking the game for it if need be.
func (s *Session) Pin(m *Match, tick model.Tick) *Pin {
	if p := m.pins[tick]; p != nil {
		return p
	}
	m.makeRoomForPin()
	key, p := Key{Serial: m.Serial, Tick: tick}, &Pin{Tick: tick, match: m, at: s.cfg.Now(), played: m.Played}
	m.pins[tick] = p
	p.state, p.NoDetail = s.Kept.State(key)
	p.Steps, p.Course = s.Kept.Steps(key, stepBytesKept), m.course(tick)
	switch {
	case p.state.HasDetail():
	case !m.Begin.Pull:
		if m == s.Running() && m.started && tick == m.last && !m.Begin.Rollback {
			s.awaited, p.pulling = p, true
		}
	case m != s.Latest():
		p.NoDetail = "the game had begun another match, so the detail could not be pulled"
	case len(m.pins) > maxPins:
		p.NoDetail = "the game does not answer want-detail"
	case s.mayResume(m):
		p.pulling = true
	case s.conn == nil:
		p.NoDetail = gameGone
	case !s.reply(gamesock.WantDetail{Tick: tick}):
		p.NoDetail = "the game was not reading its socket, so the detail could not be pulled"
	default:
		p.pulling = true
	}
	if !p.pulling {
		s.complete(p, p.NoDetail)
	}
	return p
}

func (m *Match) makeRoomForPin() {
	for {
		var oldest *Pin
		size := 0
		for _, p := range m.pins {
			size += len(p.Detail) + len(p.Watch) + len(p.Packed) + p.state.Size()
			if !p.forBundle && !p.pulling && !p.rebuilding && (oldest == nil || cmp.Or(cmp.Compare(p.at, oldest.at), cmp.Compare(p.Tick, oldest.Tick)) < 0) {
				oldest = p
			}
		}
		if oldest == nil || len(m.pins) < pinsKept && size < pinBytesKept {
			return
		}
		delete(m.pins, oldest.Tick)
	}
}

func (s *Session) takeDetail(message *gamesock.Detail) {
	m := s.Latest()
	// After a refused begin, the game's states are those of a match that we do not know.
	if m == nil || s.refusedBegin != nil {
		return
	}
	sent := states.Sent{State: cmp.Or(message.State, states.Whole(message.Detail, message.Watch)), Trace: message.Trace}
	if m.replayed != nil && *m.replayed == message.Tick {
		sent = states.Sent{}
	}
	switch {
	case sent.State == nil:
	case !m.started || message.Tick > m.last:
		m.attach(message.Tick, sent)
	default:
		if !m.released || m.EndReason == wsr.EndCrash {
			s.Kept.Add(Key{Serial: m.Serial, Tick: message.Tick}, sent)
		}
		if message.Tick >= m.playedBefore {
			m.Recorder.Late(message.Tick, sent, !m.Begin.Pull || m.pins[message.Tick] == nil)
		}
	}
	p := m.pins[message.Tick]
	if p == nil || p.state.HasDetail() || p.rebuilding {
		return
	}
	if p == s.awaited {
		s.awaited = nil
	}
	if sent.Trace != nil {
		p.setTrace(sent.Trace)
	}
	noDetail := ""
	if p.state = states.Join(p.state, sent.State); !p.state.HasDetail() {
		noDetail = cmp.Or(message.DetailError, "the game no longer had the state of this tick")
	}
	s.complete(p, noDetail)
}

// stopAwaiting concludes that the newest tick has no detail.
func (s *Session) stopAwaiting() {
	if p := s.awaited; p != nil {
		s.awaited = nil
		s.complete(p, p.NoDetail)
	}
}

// pulls returns the pins that wait for the game, by rising tick. Only the latest match has any.
func (s *Session) pulls() (waiting []*Pin) {
	if m := s.Latest(); m != nil {
		for _, p := range m.pins {
			if p.pulling {
				waiting = append(waiting, p)
			}
		}
	}
	slices.SortFunc(waiting, func(a, b *Pin) int { return cmp.Compare(a.Tick, b.Tick) })
	return waiting
}

// Pulling reports whether the game owes a detail.
func (s *Session) Pulling() bool { return len(s.pulls()) > 0 }

func (m *Match) noteTick(now time.Duration) {
	m.Played, m.tickAt = m.Played+min(now-m.tickAt, longestTick), now
}

// waited leaves out the time in which the game stood still in mid-match.
func (p *Pin) waited(now time.Duration) time.Duration {
	waited := p.match.Played - p.played
	if p.match.EndReason != "" {
		waited += now - max(p.at, p.match.EndedAt)
	}
	return waited
}

func (s *Session) expirePulls() {
	if s.awaited != nil && s.cfg.Now()-s.awaited.at >= detailGrace {
		s.stopAwaiting()
	}
	for _, p := range s.pulls() {
		switch patience := s.cfg.PullPatience; {
		case s.conn == nil && !s.mayResume(s.Latest()):
			s.complete(p, gameGone)
		case patience > 0 && p.waited(s.cfg.Now()) >= patience:
			s.complete(p, fmt.Sprintf("the game did not answer want-detail within %g s", patience.Seconds()))
		}
	}
}

// AbandonPulls stops waiting for the details that the game owes.
func (s *Session) AbandonPulls(reason string) {
	s.stopAwaiting()
	for _, p := range s.pulls() {
		s.complete(p, reason)
	}
}
