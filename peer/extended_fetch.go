package peer

import (
	"slices"
	"time"

	"github.com/wsxd/wsxd/proto"
)

// fetcher asks an extended peer for the ticks that we have and have not compared.
//
// Requests and answers use the reliable lane, a few at a time. That lane is
// ordered, so when the end of an answer arrives, whatever is still open before
// it was lost, and only then is it asked for again. While the lane is silent,
// the oldest gap is also asked for on the unreliable one.
type fetcher struct {
	serial   uint16
	inFlight []request
	// askedTo is the index up to which requests have gone out.
	askedTo index
	// smallAt spaces small requests; holdUntil spaces the repeats after a loss.
	smallAt, holdUntil time.Duration

	// stuckAt is the frontier at movedAt, while waiting says that there is a gap.
	waiting      bool
	stuckAt      index
	movedAt      time.Duration
	hurry, probe backoff
}

type request struct {
	serial uint16
	end    index
}

// nextLook returns when a new gap is worth a look.
func (f *fetcher) nextLook(now time.Duration) time.Duration {
	if f.smallAt > now {
		return f.smallAt
	}
	if f.waiting {
		return now + retryAfter
	}
	return now
}

func (f *fetcher) nextSerial() uint16 {
	f.serial = max(f.serial+1, 1)
	return f.serial
}

func (p *extendedPeer) serviceFetch() {
	f, d := &p.fetcher, p.d
	reached := p.match.history.search(p.theirs.batchedBefore)
	if m := p.dispute.pending(); m != nil {
		reached = max(reached, m.index)
	}
	if p.frontier >= reached {
		f.waiting = false
		return
	}
	if !f.waiting || f.stuckAt != p.frontier {
		f.waiting, f.stuckAt, f.movedAt, f.hurry = true, p.frontier, d.now, backoff{}
		f.hurry.arm(d.now, retryAfter, probeAfter)
	}
	for len(f.inFlight) < fetchWindow && d.due(f.holdUntil) {
		from := p.marks.nextOpen(max(f.askedTo, p.frontier), reached)
		small := reached-from < fetchTicks/2 && p.dispute.pending() == nil && !p.match.ended
		if from >= reached || small && !d.due(f.smallAt) {
			break
		}
		if len(f.inFlight) == 0 {
			f.expectAnswer(d.now)
			f.hurry.at = max(f.hurry.at, d.now+retryAfter)
		}
		f.askedTo, f.smallAt = p.sendFetch(reliable, f.nextSerial(), from, reached, fetchTicks), d.now+retryAfter
		f.inFlight = append(f.inFlight, request{f.serial, f.askedTo})
	}
	if d.due(f.hurry.at) {
		p.sendFetch(unreliable, 0, p.frontier, reached, hurryTicks)
		f.hurry.arm(d.now, retryAfter, probeAfter)
		d.wakeAt(f.hurry.at)
	}
	if len(f.inFlight) > 0 && d.due(f.probe.at) {
		// An empty request shows whether the others were lost or are just slow.
		p.sendFetch(reliable, f.nextSerial(), 0, 0, 0)
		f.probe.arm(d.now, probeAfter, 4*probeAfter)
		d.wakeAt(f.probe.at)
	}
}

func (f *fetcher) expectAnswer(now time.Duration) {
	f.probe = backoff{}
	f.probe.arm(now, probeAfter, probeAfter)
}

// sendFetch asks for up to count open ticks in [from, to), and returns the
// index after the last.
func (p *extendedPeer) sendFetch(on lane, serial uint16, from, to index, count int) index {
	d, h := p.d, &p.match.history
	packet := proto.Fetch{MatchKey: p.key(), Serial: serial, Ranges: d.scratch.ranges[:0]}
	for count > 0 && len(packet.Ranges) < proto.MaxRanges {
		start := p.marks.nextOpen(from, to)
		if start == to {
			break
		}
		for from = start; from < to && count > 0 && p.marks.get(from) == open; from++ {
			count--
		}
		packet.Ranges = append(packet.Ranges, proto.Range{From: h.tick(start), To: h.tick(from - 1)})
	}
	p.post(on, d.keep(proto.KindFetch, packet.Append(d.buffer)))
	return from
}

// onServed takes the end of the answer to a request, and so to all before it.
func (p *extendedPeer) onServed(serial uint16) {
	f := &p.fetcher
	served := 0
	for served < len(f.inFlight) && int16(serial-f.inFlight[served].serial) >= 0 {
		served++
	}
	if served == 0 {
		return
	}
	if p.frontier < f.inFlight[served-1].end {
		f.askedTo, f.holdUntil = p.frontier, p.d.now+retryAfter/4
		served = len(f.inFlight)
	}
	f.inFlight = slices.Delete(f.inFlight, 0, served)
	f.expectAnswer(p.d.now)
}
