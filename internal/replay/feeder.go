package replay

import (
	"time"

	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/recording/wsr"
)

const (
	// maxInFlight is how far inputs may run ahead of the game's ticks.
	maxInFlight = 256
	// pullLead is how far they may if details are pulled. A request queues behind
	// them, and must still find its state among the game's last five seconds.
	pullLead = 2 * time.Second
	// maxLag is how much lost time the pace makes up for.
	maxLag = 100 * time.Millisecond
	// longestGap caps the wait across ticks that the recording lacks.
	longestGap = 250
	// retryAfter is the wait when the socket's queue is full.
	retryAfter = 10 * time.Millisecond
)

// feeder hands a recording's inputs to the game.
type feeder struct {
	cursor      *wsr.Cursor
	first, last uint32
	tickTime    time.Duration
	window      int
	// ready can hold back the input of a tick.
	ready func(tick uint32) bool

	loaded   bool  // the cursor is at the next input
	place    int64 // of the cursor, in inputs
	previous *uint32
	sentAt   time.Time // when the previous input was due
	inFlight []uint32
	reached  int64 // the game's newest tick, or -1
	// ranUnasked is set once the game has run a recorded tick without its input. The first may be its starting state.
	ranUnasked bool
	ended      bool // replay-end was sent
}

func newFeeder(cursor *wsr.Cursor, last uint32, ready func(tick uint32) bool) *feeder {
	f := &feeder{cursor: cursor, ready: ready, last: last, window: maxInFlight, reached: -1}
	f.tickTime = max(time.Microsecond, time.Duration(tickMs(&cursor.Header)*float64(time.Millisecond)))
	f.load()
	f.first = cursor.Tick.Tick
	return f
}

// tickMs guards against a header that states no usable length.
func tickMs(header *wsr.Header) float64 {
	const usual, longest = 20, 24 * 3600 * 1000
	if header.TickMs <= 0 || header.TickMs > longest {
		return usual
	}
	return header.TickMs
}

func (f *feeder) load() {
	f.place++
	f.loaded = f.cursor.Next() && f.cursor.Tick.Tick <= f.last
}

// rewind goes on after a tick that the game has loaded, from a cursor at the recording's start.
func (f *feeder) rewind(cursor *wsr.Cursor, tick uint32) {
	f.cursor, f.place, f.previous, f.inFlight, f.reached = cursor, 0, &tick, nil, int64(tick)
	for f.load(); f.loaded && f.cursor.Tick.Tick <= tick; {
		f.load()
	}
}

// answered is the place of the first input that the game has not run.
func (f *feeder) answered() int64 { return f.place - int64(len(f.inFlight)) }

func (f *feeder) leaveTimeToPull() { f.window = int(max(1, min(maxInFlight, pullLead/f.tickTime))) }

func (f *feeder) hasPassed(tick uint32) bool { return f.previous != nil && *f.previous > tick }

// acknowledge notes that the game has run a tick. One that replays by its own
// means may be ahead, and needs no input that it has passed.
func (f *feeder) acknowledge(tick uint32) {
	f.reached = max(f.reached, int64(tick))
	for len(f.inFlight) > 0 && f.inFlight[0] <= tick {
		f.inFlight = f.inFlight[1:]
	}
	for f.loaded && f.cursor.Tick.Tick <= tick {
		f.ranUnasked = f.ranUnasked || f.cursor.Tick.Tick > f.first
		f.load()
	}
}

// feed sends what is due, and returns when to call again, or the zero time if
// that depends on the game or the user.
func (f *feeder) feed(now time.Time, pace *Pace, send func(gamesock.Reply) bool) time.Time {
	for {
		if pace.RunTo != nil && (!f.loaded || f.cursor.Tick.Tick > *pace.RunTo) {
			pace.RunTo, pace.Paused = nil, true
		}
		if !f.loaded {
			pace.steps = 0
		}
		if !f.loaded || pace.Paused && pace.steps == 0 || len(f.inFlight) >= f.window {
			return time.Time{}
		}
		tick, due := f.cursor.Tick.Tick, now
		if pace.Speed > 0 && f.previous != nil {
			due = f.sentAt.Add(time.Duration(float64(min(tick-*f.previous, longestGap)) * float64(f.tickTime) / float64(pace.Speed)))
		}
		if due.After(now) {
			return due
		}
		if !f.ready(tick) {
			return time.Time{}
		}
		if !send(gamesock.Input{Tick: tick, Input: f.cursor.Input}) {
			return now.Add(retryAfter)
		}
		if f.sentAt = due; now.Sub(due) > maxLag {
			f.sentAt = now
		}
		f.previous, f.inFlight = &tick, append(f.inFlight, tick)
		pace.steps -= min(pace.steps, 1)
		f.load()
	}
}
