// Package match turns what a game sends during one match into final ticks, and
// keeps recent details, traces and inputs within a memory limit.
package match

import (
	"errors"
	"fmt"
	"slices"

	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/rules"
	"github.com/wsxd/wsxd/proto"
)

// Limits on ticks that wait for confirm. Real games roll back a few ticks; these
// stop one that never confirms from filling the memory.
const (
	MaxUnconfirmed      = 16384
	maxUnconfirmedBytes = 128 << 20
)

// ErrBackwards marks a tick that is not above the last final one.
var ErrBackwards = errors.New("ticks must rise")

// Frame is one tick with all its hashes filled in.
type Frame struct {
	Tick uint32
	proto.State
	// Detail, Trace and Input are strict JSON, or nil.
	Detail, Trace, Input []byte
	// NoDetail says why a detail that the game sent was refused.
	NoDetail string
}

func (f *Frame) size() int { return len(f.Detail) + len(f.Trace) + len(f.Input) }

// Match follows one match. The frames that its methods return are valid until the next call.
type Match struct {
	Begin *gamesock.Begin

	components  int
	notComputed []uint64
	last        uint32
	started     bool
	catchingUp  bool
	// confirmed is the tick of the latest confirm, if there was one.
	confirmed *uint32

	unconfirmed      []Frame
	unconfirmedBytes int
	final            []Frame
}

// New starts a match.
func New(begin *gamesock.Begin) *Match {
	return &Match{Begin: begin, components: len(begin.Components), notComputed: make([]uint64, len(begin.Contributors))}
}

// Components names the engine hash's parts: the game's own names, else Melange's.
func (m *Match) Components() []string {
	names := make([]string, m.components)
	if len(m.Begin.Components) == 0 {
		names = make([]string, proto.NumComponents)
	}
	for i := range names {
		names[i] = rules.ComponentName(m.Begin.Components, i)
	}
	return names
}

// Last returns the newest final tick.
func (m *Match) Last() (tick uint32, ok bool) { return m.last, m.started }

// Unconfirmed counts the ticks that wait for confirm.
func (m *Match) Unconfirmed() int { return len(m.unconfirmed) }

// Add takes a tick message and returns the frame if it is final at once.
func (m *Match) Add(tick *gamesock.Tick) ([]Frame, error) {
	if m.started && tick.Tick <= m.last {
		return nil, m.refuseOld(tick.Tick)
	}
	m.catchingUp = false
	m.Discard(tick.Tick)
	frame, err := m.fill(tick)
	if err != nil {
		return nil, err
	}
	if m.Begin.Rollback {
		return nil, m.hold(frame)
	}
	m.last, m.started = frame.Tick, true
	m.final = append(m.final[:0], frame)
	return m.final, nil
}

func (m *Match) refuseOld(tick uint32) error {
	switch {
	case m.catchingUp:
		return nil
	case m.Begin.Rollback:
		return fmt.Errorf("%w: tick %d is final, since tick %d was confirmed; confirm only ticks that cannot be rolled back", ErrBackwards, tick, m.last)
	default:
		return fmt.Errorf(`%w: tick %d came after tick %d; a game that simulates ticks again sets "rollback":true in begin, and one that reloads sends begin with a new match`,
			ErrBackwards, tick, m.last)
	}
}

func (m *Match) fill(tick *gamesock.Tick) (Frame, error) {
	frame := Frame{
		Tick:   tick.Tick,
		State:  proto.State{Engine: tick.Engine, Mods: tick.Mods, Components: tick.Components, Contributors: tick.Contributors},
		Detail: tick.Detail, Trace: tick.Trace, Input: tick.Input, NoDetail: tick.DetailError,
	}
	if sent := len(tick.Contributors); sent > 0 && sent != len(m.Begin.Contributors) {
		return Frame{}, fmt.Errorf("tick %d has %d contributor hashes, but begin listed %d contributors; send one for each, in that order, and 0 for one that was not computed",
			tick.Tick, sent, len(m.Begin.Contributors))
	}
	if !tick.HasEngine {
		frame.Engine = proto.FoldEngine(tick.Components)
	}
	if len(frame.Contributors) == 0 {
		frame.Contributors = m.notComputed // as a recording has them
	}
	if !tick.HasMods {
		frame.Mods = proto.FoldMods(m.Begin.Contributors, frame.Contributors)
	}
	m.components = max(m.components, tick.NumComponents)
	return frame, nil
}

func (m *Match) hold(frame Frame) (err error) {
	if len(m.unconfirmed) == MaxUnconfirmed {
		err = fmt.Errorf("tick %d was dropped: the limit is %d unconfirmed ticks; send confirm as ticks become final", m.unconfirmed[0].Tick, MaxUnconfirmed)
		m.unconfirmedBytes -= m.unconfirmed[0].size()
		m.unconfirmed[0] = Frame{}
		m.unconfirmed = m.unconfirmed[1:]
	}
	if m.unconfirmedBytes+frame.size() > maxUnconfirmedBytes {
		frame.Detail, frame.Trace, frame.Input = nil, nil, nil
		frame.NoDetail = "unconfirmed ticks already held the limit of 128 MiB"
	}
	m.unconfirmed = append(m.unconfirmed, frame)
	m.unconfirmedBytes += frame.size()
	return err
}

// Confirm returns the frames that are now final. It covers only ticks that have
// arrived, so a wild number cannot make later predictions count.
func (m *Match) Confirm(tick uint32) []Frame {
	if m.confirmed == nil {
		m.confirmed = new(uint32)
	}
	*m.confirmed = tick
	count := 0
	for count < len(m.unconfirmed) && m.unconfirmed[count].Tick <= tick {
		m.unconfirmedBytes -= m.unconfirmed[count].size()
		m.last, m.started = m.unconfirmed[count].Tick, true
		count++
	}
	clear(m.final)
	m.final = append(m.final[:0], m.unconfirmed[:count]...)
	m.unconfirmed = slices.Delete(m.unconfirmed, 0, count)
	return m.final
}

// End returns the ticks that arrived after a confirm that already covered them,
// as happens when inputs are confirmed ahead of the simulation.
func (m *Match) End() []Frame {
	if m.confirmed == nil {
		return nil
	}
	return m.Confirm(*m.confirmed)
}

// CheckResume refuses a begin that would go on with hashes of another kind.
// What it leaves at the default is taken to be as before.
func (m *Match) CheckResume(again *gamesock.Begin) error {
	var changed string
	switch first := m.Begin; {
	case again.HashVersion != first.HashVersion && again.HashVersion != proto.DefaultHashVersion:
		changed = "hashVersion"
	case len(again.Components) > 0 && !slices.Equal(again.Components, first.Components):
		changed = "components"
	case len(again.Contributors) > 0 && !slices.Equal(again.Contributors, first.Contributors):
		changed = "contributors"
	case again.Rollback && !first.Rollback:
		changed = "rollback"
	default:
		return nil
	}
	return fmt.Errorf("the match cannot be resumed, since %q is not what it began with; begin a new match", changed)
}

// Discard forgets the unconfirmed ticks from this one on.
func (m *Match) Discard(from uint32) {
	for n := len(m.unconfirmed); n > 0 && m.unconfirmed[n-1].Tick >= from; n-- {
		m.unconfirmedBytes -= m.unconfirmed[n-1].size()
		m.unconfirmed[n-1] = Frame{}
		m.unconfirmed = m.unconfirmed[:n-1]
	}
}

// Spoil takes note of a refused line. If that was a tick's new version, the old
// version must not be confirmed in its place.
func (m *Match) Spoil(line *gamesock.BadLine) {
	switch {
	case line.Type != "tick" || line.Partial:
	case line.Tick != nil:
		m.Discard(*line.Tick)
	default:
		m.Discard(0)
	}
}

// Resume goes on after a reconnection: ticks that are already final are passed
// over without an error until a newer one arrives.
func (m *Match) Resume() {
	m.Discard(0)
	m.catchingUp, m.confirmed = true, nil
}
