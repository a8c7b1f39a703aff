package peer

import (
	"bytes"
	"math"
	"testing"
	"time"

	"github.com/wsxd/wsxd/proto"
)

const linkRate = 64 << 10

// wantPaced checks every second that starts at a packet, and the queue on a link of four times the rate.
func (r *rig) wantPaced() {
	r.Helper()
	var inSecond, most, oldest int
	var freeAt, longest time.Duration
	for _, s := range r.sent {
		for ; r.sent[oldest].at < s.at-time.Second; oldest++ {
			inSecond -= len(r.sent[oldest].Data)
		}
		inSecond += len(s.Data)
		freeAt = max(freeAt, s.at) + time.Duration(len(s.Data))*time.Second/(4*linkRate)
		most, longest = max(most, inSecond), max(longest, freeAt-s.at)
	}
	if most > linkRate || most < linkRate*3/4 || longest > 25*ms {
		r.Errorf("the busiest second had %d bytes, and a game's packet could wait %v", most, longest)
	}
}

func (r *rig) provide(size int) []byte {
	data := bytes.Repeat([]byte("0123456"), size/7)
	for _, want := range eventsOf[Want](r.seen) {
		r.Provide(r.clock, want, data)
	}
	r.drain()
	return data
}

// race runs ticks at 5,000 a second.
func (r *rig) race(from, to uint32, each func(tick uint32)) {
	for tick := from; tick <= to; tick++ {
		r.wait(ms / 5)
		r.Tick(r.clock, tick, new(healthy(tick)))
		r.drain()
		each(tick)
	}
}

func TestBatchesRepairsAndEvidenceShareTheLinkRate(t *testing.T) {
	r := newRig(t, Config{LinkRate: linkRate}, extendedKeys)
	r.begin("one")
	r.hear(r.hello(true))
	r.play(healthy, 1, 100)
	r.hear(&proto.Get{MatchKey: r.key, Item: evidenceItem(50), Limit: math.MaxUint32})
	r.provide(1 << 20)
	r.race(101, 25_100, func(tick uint32) {
		if tick%500 == 0 {
			r.hear(&proto.Fetch{MatchKey: r.key, Serial: uint16(tick / 500), Ranges: []proto.Range{{From: tick - 499, To: tick}}})
		}
	})
	r.wantPaced()
	shares := map[string]int{}
	for _, s := range r.sent {
		switch {
		case s.decoded.Kind() == proto.KindPiece:
			shares["evidence"] += len(s.Data)
		case s.Reliable:
			shares["repairs"] += len(s.Data)
		default:
			shares["batches"] += len(s.Data)
		}
	}
	if min(shares["evidence"], shares["repairs"], shares["batches"]) < linkRate {
		t.Errorf("one kind got less than a fifth of five seconds: %v", shares)
	}
}

func TestPlainDetailsKeepToTheLinkRateAndArriveWhole(t *testing.T) {
	r := newRig(t, Config{LinkRate: linkRate}, plainKeys)
	r.begin("one")
	r.race(1, plainBacklog, func(uint32) {})
	r.hear(r.hello(true))
	for tick := range uint32(detailsPerSpan) {
		r.hear(&proto.DetailRequest{MatchKey: r.key, Tick: tick + 1})
	}
	record := r.provide(proto.MaxDetail)
	r.play(healthy, plainBacklog+1, plainBacklog+400)
	r.wantPaced()
	got := map[uint32][]byte{}
	for _, chunk := range take[*proto.Detail](r) {
		got[chunk.Tick] = append(got[chunk.Tick], chunk.Data...)
	}
	for tick := range uint32(detailsPerSpan) {
		if !bytes.Equal(got[tick+1], record) {
			t.Errorf("tick %d: %d of %d bytes", tick+1, len(got[tick+1]), len(record))
		}
	}
	batches := take[*proto.Hashes](r)
	if last := batches[len(batches)-1]; int(last.FirstTick)+len(last.Pairs) < plainBacklog+400-plainBatch {
		t.Errorf("the hashes stopped at %d", last.FirstTick)
	}
}
