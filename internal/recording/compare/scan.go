package compare

import (
	"math"

	"github.com/wsxd/wsxd/internal/recording/wsr"
)

const (
	blockTicks     = 2048
	blocksInFlight = 4
)

// stream decodes one recording on a goroutine of its own, since inflating is
// most of the work of a comparison. It must be read to its end.
type stream struct {
	cursor       *wsr.Cursor
	full, empty  chan []wsr.Tick
	block, ticks []wsr.Tick // ticks is the unread end of block
}

func newStream(cursor *wsr.Cursor) *stream {
	s := &stream{cursor: cursor, full: make(chan []wsr.Tick, blocksInFlight), empty: make(chan []wsr.Tick, blocksInFlight)}
	for range blocksInFlight {
		s.empty <- make([]wsr.Tick, 0, blockTicks)
	}
	go func() {
		defer close(s.full)
		for {
			block := (<-s.empty)[:0]
			for len(block) < blockTicks && cursor.Next() {
				block = append(block, cursor.Tick)
			}
			if len(block) == 0 {
				return
			}
			s.full <- block
		}
	}()
	return s
}

// peek returns the next tick, or nil at the end.
func (s *stream) peek() *wsr.Tick {
	if len(s.ticks) == 0 {
		if s.block != nil {
			s.empty <- s.block
		}
		if s.block = <-s.full; s.block == nil {
			return nil
		}
		s.ticks = s.block
	}
	return &s.ticks[0]
}

// tally is the outcome of walking through recordings side by side.
type tally struct {
	sides             []Side
	marks             []wsr.Marks
	compared, matched int64
	agreed            *Agreement
	// parted holds each recording's version of the first differing tick, or nil
	// for one that lacks it.
	parted []*wsr.Tick
}

func scan(recordings []*Recording, withMods bool) (*tally, error) {
	n := len(recordings)
	cursors := make([]*wsr.Cursor, n)
	for i, r := range recordings {
		var err error
		if cursors[i], err = wsr.NewCursor(r.Reader(), false); err != nil {
			return nil, err
		}
	}
	t := &tally{sides: make([]Side, n), agreed: NewAgreement(recordings[0].Header.Contributors)}
	streams, heads := make([]*stream, n), make([]*wsr.Tick, n)
	for i, cursor := range cursors {
		streams[i], t.sides[i] = newStream(cursor), newSide(recordings[i])
	}
	for t.step(streams, heads, withMods) {
	}
	for i, cursor := range cursors {
		t.sides[i].Problem = cursor.Problem()
		t.sides[i].Complete = cursor.Problem() == "" && !cursor.Marks.SourceDamaged
		t.marks = append(t.marks, cursor.Marks)
	}
	return t, nil
}

// step takes the earliest tick that any stream has left.
func (t *tally) step(streams []*stream, heads []*wsr.Tick, withMods bool) bool {
	earliest := int64(math.MaxInt64)
	for i, s := range streams {
		if heads[i] = s.peek(); heads[i] != nil {
			earliest = min(earliest, int64(heads[i].Tick))
		}
	}
	var first *wsr.Tick
	present, differ := 0, false
	for i, head := range heads {
		if head == nil || int64(head.Tick) != earliest {
			heads[i] = nil
			continue
		}
		if present++; first == nil {
			first = head
		}
		differ = differ || Differ(first, head, withMods)
		streams[i].ticks = streams[i].ticks[1:]
	}
	for i, head := range heads {
		if head != nil {
			t.sides[i].count(head.Tick, present > 1)
		}
	}
	if present > 1 {
		t.judge(heads, first.Tick, differ)
	}
	return present > 0
}

func (t *tally) judge(heads []*wsr.Tick, tick uint32, differ bool) {
	t.compared++
	switch {
	case !differ:
		if t.matched++; t.parted == nil {
			t.agreed.Add(tick)
		}
	case t.parted == nil:
		t.parted = make([]*wsr.Tick, len(heads))
		for i, head := range heads {
			if head != nil {
				t.parted[i] = new(*head)
			}
		}
	}
}
