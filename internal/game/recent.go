package game

import (
	"cmp"
	"slices"

	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/states"
)

// entryOverhead charges each kept tick for its bookkeeping, so that millions of
// tiny inputs respect the limit too.
const entryOverhead = 128

// Key names a tick of one of a daemon's matches.
type Key struct {
	Serial int
	Tick   uint32
}

func (k Key) compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Serial, other.Serial), cmp.Compare(k.Tick, other.Tick))
}

type entry struct {
	Key
	detail, trace, input []byte
	noDetail             string
}

func (e *entry) size() int {
	return entryOverhead + len(e.detail) + len(e.trace) + len(e.input) + len(e.noDetail)
}

// queue holds entries in the order of their keys.
type queue struct {
	entries []entry
	bytes   int
}

func (q *queue) push(e entry) {
	if n := len(q.entries); n == 0 || q.entries[n-1].compare(e.Key) < 0 {
		q.entries = append(q.entries, e)
		q.bytes += e.size()
	} else if last := &q.entries[n-1]; last.Key == e.Key && last.trace == nil {
		// A trace may follow its tick, on the line of the detail.
		last.trace = e.trace
		q.bytes += len(e.trace)
	}
}

func (q *queue) trim(limit int) (dropped bool) {
	for len(q.entries) > 0 && q.bytes > limit {
		q.bytes -= q.entries[0].size()
		q.entries[0] = entry{}
		q.entries, dropped = q.entries[1:], true
	}
	return dropped
}

func (q *queue) forget(serial int) {
	from, _ := q.search(Key{Serial: serial})
	to, _ := q.search(Key{Serial: serial + 1})
	for i := from; i < to; i++ {
		q.bytes -= q.entries[i].size()
	}
	q.entries = slices.Concat(q.entries[:from], q.entries[to:])
}

func (q *queue) search(key Key) (index int, found bool) {
	return slices.BinarySearchFunc(q.entries, key, func(e entry, key Key) int { return e.compare(key) })
}

// Recent keeps the newest details, traces and inputs of all matches within one
// limit. Traces and inputs have up to a quarter of it, so that they reach
// further back than large details do.
type Recent struct {
	limit          int
	details, steps queue
	stepsSerial    int
	overflowed     bool
}

// NewRecent keeps at most limit bytes.
func NewRecent(limit int) *Recent { return &Recent{limit: limit} }

// Add keeps what the frame has. Keys must rise; an older one is ignored.
func (r *Recent) Add(serial int, frame *Frame) {
	key := Key{serial, frame.Tick}
	if frame.Trace != nil || frame.Input != nil {
		r.stepsSerial = serial
	}
	// Once a game has traced, a tick without a trace is evidence too.
	if r.stepsSerial == serial {
		r.steps.push(entry{Key: key, trace: frame.Trace, input: frame.Input})
		r.steps.trim(r.limit / 4)
	}
	if frame.Detail != nil || frame.NoDetail != "" {
		r.details.push(entry{Key: key, detail: frame.Detail, noDetail: frame.NoDetail})
	}
	if r.details.trim(r.limit - r.steps.bytes) {
		r.overflowed = true
	}
}

// Forget frees what is kept of one match.
func (r *Recent) Forget(serial int) {
	r.details.forget(serial)
	r.steps.forget(serial)
	r.overflowed = r.overflowed && len(r.details.entries) > 0
}

// Detail returns a tick's detail, or the reason why there is none.
func (r *Recent) Detail(key Key) (detail []byte, absent string) {
	index, found := r.details.search(key)
	switch {
	case found && r.details.entries[index].detail == nil:
		return nil, "the game's detail for this tick was refused: " + r.details.entries[index].noDetail
	case found:
		return r.details.entries[index].detail, ""
	case index == 0 && r.overflowed:
		return nil, "the tick had left the history of pushed details; raise --detail-memory, or use pulled details"
	default:
		return nil, "the game sent no detail for this tick"
	}
}

// Steps returns the traces and inputs up to a tick, rising: at most count ticks
// and, beyond the last of them, maxBytes.
func (r *Recent) Steps(upTo Key, count, maxBytes int) []model.Step {
	end, found := r.steps.search(upTo)
	if found {
		end++
	}
	var steps []model.Step
	for i := end - 1; i >= 0 && len(steps) < count && r.steps.entries[i].Serial == upTo.Serial; i-- {
		e := &r.steps.entries[i]
		if maxBytes -= e.size(); maxBytes < 0 && len(steps) > 0 {
			break
		}
		steps = append(steps, model.Step{Tick: e.Tick, Trace: e.trace, Input: e.input})
	}
	slices.Reverse(steps)
	return steps
}

// Span is the number of details kept, and whether the limit is what decides that.
func (r *Recent) Span() (details int, full bool) {
	return len(r.details.entries), r.overflowed && r.details.bytes+r.steps.bytes > r.limit/2
}

// NextToGo returns the newest detail that adding this many bytes would push out.
func (r *Recent) NextToGo(adding int) (key Key, ok bool) {
	excess := r.details.bytes + r.steps.bytes + adding - r.limit
	for i := 0; excess > 0 && i < len(r.details.entries); i++ {
		excess -= r.details.entries[i].size()
		key, ok = r.details.entries[i].Key, true
	}
	return key, ok
}

// History returns what is kept of a match.
func (s *Session) History(m *Match) states.Span {
	var moments []model.Moment
	for _, e := range s.Recent.details.entries {
		if e.Serial == m.Serial {
			moment := model.Moment{Tick: e.Tick, Detail: e.detail, NoDetail: e.noDetail}
			if at, found := s.Recent.steps.search(e.Key); found {
				moment.Trace, moment.Input = s.Recent.steps.entries[at].trace, s.Recent.steps.entries[at].input
			}
			moments = append(moments, moment)
		}
	}
	return states.SpanOf(moments...)
}
