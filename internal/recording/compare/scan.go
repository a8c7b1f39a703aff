package compare

import (
	"math"

	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/recording/wsr"
	"github.com/wsxd/wsxd/internal/rules"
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
				block = block[:len(block)+1]
				tick := &block[len(block)-1]
				room := tick.Contributors[:0]
				*tick = cursor.Tick
				tick.Contributors = append(room, tick.Contributors...)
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
	sides []Side
	// cursors have been read to their ends.
	cursors           []*wsr.Cursor
	compared, matched int64
	// pair judges the first difference, if there are just two recordings.
	pair *rules.Comparison
	// parted holds each recording's hashes at the first differing tick, or nil
	// for one that lacks it.
	parted []*wsr.Tick
}

func scan(recordings []*Recording, withMods bool) (*tally, error) {
	n := len(recordings)
	t := &tally{sides: make([]Side, n), cursors: make([]*wsr.Cursor, n)}
	var parts wsr.Parts
	if header := &recordings[0].Header; n == 2 {
		t.pair = &rules.Comparison{List: header.Contributors, Components: header.Components, WithMods: withMods}
		parts = wsr.ContributorHashes
	}
	for i, r := range recordings {
		var err error
		if t.cursors[i], err = wsr.NewCursor(r.Reader(), parts); err != nil {
			return nil, err
		}
	}
	streams, heads := make([]*stream, n), make([]*wsr.Tick, n)
	for i, cursor := range t.cursors {
		streams[i], t.sides[i] = newStream(cursor), newSide(recordings[i])
	}
	for i, r := range recordings {
		if first := streams[i].peek(); t.pair != nil && first != nil && !r.Header.Resumed {
			t.pair.Starts = append(t.pair.Starts, first.Tick)
		}
	}
	for t.step(streams, heads, withMods) {
	}
	for i, cursor := range t.cursors {
		t.sides[i].Problem = cursor.Problem()
		t.sides[i].Complete = cursor.Problem() == "" && !cursor.Marks.SourceDamaged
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
		differ = differ || rules.Differ(model.HashesOf(&first.State), model.HashesOf(&head.State), withMods)
		// The first may have no steps, or others, and so agree with both of two that differ.
		for j := 0; j < i && head.Steps != 0; j++ {
			differ = differ || heads[j] != nil && rules.StepsDiffer(heads[j].Steps, head.Steps)
		}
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
	if t.pair != nil && t.parted == nil {
		t.pair.Add(tick, &heads[0].State, &heads[1].State)
	}
	if !differ {
		t.matched++
	} else if t.parted == nil {
		t.parted = make([]*wsr.Tick, len(heads))
		for i, head := range heads {
			if head != nil {
				t.parted[i] = &wsr.Tick{Tick: tick, State: model.State{Engine: head.Engine, Mods: head.Mods, Steps: head.Steps}}
			}
		}
	}
}
