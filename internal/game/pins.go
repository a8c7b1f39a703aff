package game

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/recording/wsr"
)

const (
	// StepsKept and stepBytesKept bound the steps of one Pin.
	StepsKept     = 128
	stepBytesKept = 2 << 20
	// A match pins at most so many ticks and bytes, apart from those of its verdicts and those being pulled.
	pinsKept     = 48
	pinBytesKept = 128 << 20
	// maxPins bounds the requests to a game that does not answer them.
	maxPins = 1024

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
}

// Pin is our evidence of one tick, held apart from the history that moves on.
type Pin struct {
	TickEvidence
	Tick model.Tick
	// Packed is for the Comparer to keep its form of the evidence in. It is dropped when that changes.
	Packed []byte

	at time.Duration
	// forBundle protects the pin from eviction.
	forBundle bool
	// waiters run once the game has answered want-detail, or failed to; there are some only until then.
	waiters []func()
	pulling bool
}

// WhenReady calls then at once, or when the wait for the game's detail is over.
func (p *Pin) WhenReady(then func()) {
	if p.pulling {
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

func (p *Pin) finishPull(detail []byte, noDetail string) {
	waiters := p.waiters
	p.Detail, p.NoDetail, p.Packed, p.pulling, p.waiters = detail, noDetail, nil, false, nil
	for _, then := range waiters {
		then()
	}
}

// Pin secures a tick's evidence, asking the game for it if need be.
func (s *Session) Pin(m *Match, tick model.Tick) *Pin {
	if p := m.pins[tick]; p != nil {
		return p
	}
	m.makeRoomForPin()
	key, p := Key{Serial: m.Serial, Tick: tick}, &Pin{Tick: tick, at: s.cfg.Now()}
	m.pins[tick] = p
	p.Detail, p.NoDetail = s.Recent.Detail(key)
	p.Steps = s.Recent.Steps(key, StepsKept, stepBytesKept)
	switch {
	case p.Detail != nil:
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
	return p
}

func (m *Match) makeRoomForPin() {
	for {
		var oldest *Pin
		size := 0
		for _, p := range m.pins {
			size += len(p.Detail) + len(p.Packed)
			if !p.forBundle && !p.pulling && (oldest == nil || cmp.Or(cmp.Compare(p.at, oldest.at), cmp.Compare(p.Tick, oldest.Tick)) < 0) {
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
	if m == nil {
		return
	}
	p := m.pins[message.Tick]
	if message.Detail != nil && (p == nil || !m.Begin.Pull) {
		s.takePushedDetail(m, message)
	}
	if p == nil || p.Detail != nil {
		return
	}
	if p == s.awaited {
		s.awaited = nil
	}
	if message.Trace != nil {
		p.setTrace(message.Trace)
	}
	noDetail := ""
	if message.Detail == nil {
		noDetail = cmp.Or(message.DetailError, "the game no longer had the state of this tick")
	}
	p.finishPull(message.Detail, noDetail)
}

// takePushedDetail is for games that push a tick's detail on a line of its own.
func (s *Session) takePushedDetail(m *Match, message *gamesock.Detail) {
	if !m.started || message.Tick > m.last {
		m.attach(message)
		return
	}
	s.Recent.Add(m.Serial, &Frame{Tick: message.Tick, Detail: message.Detail, Trace: message.Trace})
	m.Recorder.Sample(wsr.Detail{Tick: message.Tick, State: message.Detail, Trace: message.Trace})
}

// stopAwaiting concludes that the newest tick has no detail.
func (s *Session) stopAwaiting() {
	if p := s.awaited; p != nil {
		s.awaited = nil
		p.finishPull(nil, p.NoDetail)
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

func (s *Session) expirePulls() {
	if s.awaited != nil && s.cfg.Now()-s.awaited.at >= detailGrace {
		s.stopAwaiting()
	}
	for _, p := range s.pulls() {
		switch patience := s.cfg.PullPatience; {
		case s.conn == nil && !s.mayResume(s.Latest()):
			p.finishPull(nil, gameGone)
		case patience > 0 && s.cfg.Now()-p.at >= patience:
			p.finishPull(nil, fmt.Sprintf("the game did not answer want-detail within %g s", patience.Seconds()))
		}
	}
}

// AbandonPulls stops waiting for the details that the game owes.
func (s *Session) AbandonPulls(reason string) {
	s.stopAwaiting()
	for _, p := range s.pulls() {
		p.finishPull(nil, reason)
	}
}
