package game

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/rules"
	"github.com/wsxd/wsxd/internal/states"
	"github.com/wsxd/wsxd/proto"
)

// Limits on ticks that wait for confirm. Real games roll back a few ticks; these
// stop one that never confirms from filling the memory.
const (
	maxUnconfirmed      = 16384
	maxUnconfirmedBytes = 128 << 20
)

// errBackwards marks a tick that is not above the last final one.
var errBackwards = errors.New("ticks must rise")

// Frame is one tick with all its hashes filled in.
type Frame struct {
	Tick uint32
	proto.State
	Sent states.Sent

	// wholeInput is nil unless the game sent all of the tick's input.
	wholeInput []byte
	// doubt concerns the ticks just before this one.
	doubt doubt
	// lostFrom is set on a final frame if that doubt has proved true.
	lostFrom *uint32
}

// load counts the memory of what was sent with some ticks.
type load struct {
	ledger states.Ledger
	steps  int
}

// add reports false, and adds nothing, beyond maxUnconfirmedBytes.
func (l *load) add(sent states.Sent) bool {
	l.ledger.Add(sent.State)
	l.steps += len(sent.Trace) + len(sent.Input)
	fits := l.ledger.Bytes()+l.steps <= maxUnconfirmedBytes
	if !fits {
		l.remove(sent)
	}
	return fits
}

func (l *load) remove(sent states.Sent) {
	l.ledger.Remove(sent.State)
	l.steps -= len(sent.Trace) + len(sent.Input)
}

// finalizer turns what a game sends during one match into final ticks. The
// frames that its methods return are valid until the next call.
type finalizer struct {
	Begin *gamesock.Begin
	// MissedStart says that the game's match began before its first final tick. It is settled by that tick.
	MissedStart bool

	components  int
	notComputed []uint64
	catchingUp  bool
	// confirmed is the tick of the latest confirm, if there was one.
	confirmed *uint32

	unconfirmed []Frame
	load        load
	final       []Frame

	steps     *stepHasher
	loads     loads
	rollbacks rollbacks

	losses
	// doubt concerns what follows the newest tick.
	doubt doubt
	shed  uint64
	// outOfPlace counts the ticks that came too late to be compared, and were no repeats.
	outOfPlace doubt
	recent     [repeatsKnown]finalTick
	// replayed is the latest tick that came again and is not known to have had the same hashes.
	// A state that follows it on a line of its own is not that of the final tick.
	replayed *uint32
}

func newFinalizer(begin *gamesock.Begin) *finalizer {
	return &finalizer{Begin: begin, MissedStart: begin.Resume, steps: newStepHasher(begin.Compare), components: len(begin.Components), notComputed: make([]uint64, len(begin.Contributors))}
}

// Components names the engine hash's parts: the game's own names, else Melange's.
func (f *finalizer) Components() []string {
	names := make([]string, f.components)
	if len(f.Begin.Components) == 0 {
		names = make([]string, proto.NumComponents)
	}
	for i := range names {
		names[i] = rules.ComponentName(f.Begin.Components, i)
	}
	return names
}

// Last returns the newest final tick.
func (f *finalizer) Last() (tick uint32, ok bool) { return f.last, f.started }

// add takes a tick message and returns the frame if it is final at once.
func (f *finalizer) add(tick *gamesock.Tick) ([]Frame, error) {
	f.takeShed(tick.Shed)
	f.loads.arrive(tick.Tick)
	if f.started && tick.Tick <= f.last {
		f.repeats(tick)
		return nil, f.refuseOld(tick.Tick)
	}
	f.catchingUp, f.loads.undecided = false, false
	f.noteRollback(tick.Tick)
	f.discard(tick.Tick)
	frame, err := f.fill(tick)
	if err != nil {
		f.doubt.add(doubt{ticks: 1, from: tick.Tick})
		return nil, err
	}
	frame.doubt, f.doubt = f.doubt, doubt{}
	if f.Begin.Rollback {
		f.rollbacks.watch(&frame, f.firstOpen())
		return nil, f.hold(frame)
	}
	f.final = append(f.final[:0], frame)
	f.finalize(&f.final[0])
	return f.final, nil
}

// firstOpen is the lowest tick that is not final.
func (f *finalizer) firstOpen() uint32 {
	if !f.started {
		return 0
	}
	return f.last + 1
}

// noteRollback comes before a tick replaces any unconfirmed ones.
func (f *finalizer) noteRollback(tick uint32) {
	at := len(f.unconfirmed)
	for at > 0 && f.unconfirmed[at-1].Tick >= tick {
		at--
	}
	if at == len(f.unconfirmed) {
		return
	}
	follows := !f.started || tick == f.last+1
	if at > 0 {
		follows = tick == f.unconfirmed[at-1].Tick+1
	}
	f.rollbacks.begin(tick, f.unconfirmed[at:], follows)
}

func (f *finalizer) finalize(frame *Frame) {
	first := !f.started
	if !first && !frame.doubt.any() {
		f.loads.step(frame.Tick, frame.Tick-f.last)
	}
	if frame.lostFrom = f.step(frame.Tick, frame.doubt); frame.lostFrom != nil && first {
		f.MissedStart = true
	}
	f.recent[frame.Tick%repeatsKnown] = finalTick{frame.Tick, frame.Engine, frame.Mods, true}
}

// passOver counts a tick that comes too late, unless it only repeats a final one.
func (f *finalizer) passOver(tick *gamesock.Tick) {
	if !f.repeats(tick) {
		f.outOfPlace.add(doubt{ticks: 1, from: tick.Tick})
	}
}

// repeats reports whether a tick is known to be final with these hashes, and otherwise notes it as replayed.
func (f *finalizer) repeats(tick *gamesock.Tick) bool {
	had, known := f.repeated(tick.Tick)
	frame, err := f.fill(tick)
	same := known && err == nil && frame.Engine == had.engine && frame.Mods == had.mods
	if known && err == nil && !same {
		f.loads.restarted()
	}
	if !same && f.started && tick.Tick <= f.last {
		f.replayed = new(tick.Tick)
	}
	return same
}

func (f *finalizer) refuseOld(tick uint32) error {
	switch {
	case f.catchingUp:
		return nil
	case f.Begin.Rollback:
		return fmt.Errorf("%w: tick %d is final, since tick %d was confirmed; confirm only ticks that cannot be rolled back", errBackwards, tick, f.last)
	default:
		return fmt.Errorf(`%w: tick %d came after tick %d; a game that simulates ticks again sets "rollback":true in begin, and one that reloads sends begin with a new match`,
			errBackwards, tick, f.last)
	}
}

func (f *finalizer) fill(tick *gamesock.Tick) (Frame, error) {
	frame := Frame{
		Tick:  tick.Tick,
		State: proto.State{Engine: tick.Engine, Mods: tick.Mods, Components: tick.Components, Contributors: tick.Contributors, Steps: f.steps.steps(tick)},
		Sent:  states.Sent{State: cmp.Or(tick.State, states.Whole(tick.Detail, tick.Watch)), Trace: tick.Trace, Input: tick.Input, NoDetail: tick.DetailError},
	}
	if sent := len(tick.Contributors); sent > 0 && sent != len(f.Begin.Contributors) {
		return Frame{}, fmt.Errorf("tick %d has %d contributor hashes, but begin listed %d contributors; send one for each, in that order, and 0 for one that was not computed",
			tick.Tick, sent, len(f.Begin.Contributors))
	}
	if !tick.Partial && f.Begin.Rollback {
		frame.wholeInput = tick.Input
	}
	if !tick.HasEngine {
		frame.Engine = proto.FoldEngine(tick.Components)
	}
	if len(frame.Contributors) == 0 {
		frame.Contributors = f.notComputed // as a recording has them
	}
	if !tick.HasMods {
		frame.Mods = proto.FoldMods(f.Begin.Contributors, frame.Contributors)
	}
	f.components = max(f.components, tick.NumComponents)
	return frame, nil
}

func (f *finalizer) hold(frame Frame) (err error) {
	if len(f.unconfirmed) == maxUnconfirmed {
		err = fmt.Errorf("tick %d was dropped: the limit is %d unconfirmed ticks; send confirm as ticks become final", f.unconfirmed[0].Tick, maxUnconfirmed)
		f.load.remove(f.unconfirmed[0].Sent)
		f.unconfirmed[1].doubt.add(f.unconfirmed[0].doubt)
		f.unconfirmed[1].doubt.add(doubt{ticks: 1, from: f.unconfirmed[0].Tick})
		f.unconfirmed[0] = Frame{}
		f.unconfirmed = f.unconfirmed[1:]
	}
	if !f.load.add(frame.Sent) {
		frame.Sent, frame.wholeInput = states.Sent{NoDetail: "unconfirmed ticks already held the limit of 128 MiB"}, nil
	}
	f.unconfirmed = append(f.unconfirmed, frame)
	return err
}

// attach gives an unconfirmed tick the state that came on a line of its own.
func (f *finalizer) attach(tick uint32, late states.Sent) {
	at, found := slices.BinarySearchFunc(f.unconfirmed, tick, func(frame Frame, tick uint32) int { return cmp.Compare(frame.Tick, tick) })
	if !found {
		return
	}
	frame := &f.unconfirmed[at]
	joined := frame.Sent
	if joined.State = states.Join(joined.State, late.State); late.Trace != nil {
		joined.Trace = late.Trace
	}
	if f.load.add(joined) {
		f.load.remove(frame.Sent)
		frame.Sent = joined
	}
}

// confirm returns the frames that are now final. It covers only ticks that have
// arrived, so a wild number cannot make later predictions count.
func (f *finalizer) confirm(tick uint32) []Frame {
	if f.confirmed == nil {
		f.confirmed = new(uint32)
	}
	*f.confirmed = tick
	count := 0
	for count < len(f.unconfirmed) && f.unconfirmed[count].Tick <= tick {
		f.load.remove(f.unconfirmed[count].Sent)
		f.finalize(&f.unconfirmed[count])
		count++
	}
	clear(f.final)
	f.final = append(f.final[:0], f.unconfirmed[:count]...)
	f.unconfirmed = slices.Delete(f.unconfirmed, 0, count)
	return f.final
}

// end returns the ticks that arrived after a confirm that already covered them,
// as happens when inputs are confirmed ahead of the simulation.
func (f *finalizer) end() []Frame {
	if f.confirmed == nil {
		return nil
	}
	return f.confirm(*f.confirmed)
}

// checkResume refuses a begin that would go on with hashes of another kind.
// What it leaves at the default is taken to be as before.
func (f *finalizer) checkResume(again *gamesock.Begin) error {
	var changed string
	switch first := f.Begin; {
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

// discard forgets the unconfirmed ticks from this one on.
func (f *finalizer) discard(from uint32) {
	for n := len(f.unconfirmed); n > 0 && f.unconfirmed[n-1].Tick >= from; n-- {
		f.load.remove(f.unconfirmed[n-1].Sent)
		f.doubt.add(f.unconfirmed[n-1].doubt)
		f.unconfirmed[n-1] = Frame{}
		f.unconfirmed = f.unconfirmed[:n-1]
	}
}

// spoil takes note of a refused line. If that was a tick's new version, the old
// version must not be confirmed in its place.
func (f *finalizer) spoil(line *gamesock.BadLine) {
	// A line whose type cannot be read may have been a tick.
	if line.Partial || line.Type != "tick" && line.Type != "" {
		return
	}
	refused := doubt{ticks: 1}
	if line.Tick != nil {
		refused.from = *line.Tick
	}
	if waiting := len(f.unconfirmed); line.Type == "tick" {
		f.discard(refused.from)
		refused.ticks += uint64(waiting - len(f.unconfirmed))
	}
	if _, repeats := f.repeated(refused.from); line.Tick == nil || !f.started || refused.from > f.last {
		f.doubt.add(refused)
	} else if !repeats && !f.catchingUp {
		f.outOfPlace.add(doubt{ticks: 1, from: refused.from})
	}
}

// resume goes on after a reconnection: ticks that are already final are passed
// over without an error until a newer one arrives.
func (f *finalizer) resume() {
	f.discard(0)
	f.catchingUp, f.confirmed = true, nil
	f.loads.resume()
	f.doubt.add(doubt{uncounted: true})
}
