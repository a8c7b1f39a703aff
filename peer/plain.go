package peer

import (
	"slices"
	"time"

	"github.com/wsxd/wsxd/proto"
)

// plain is the state kept for a peer that speaks only WSX1.
type plain struct {
	streaming bool
	rewinds   int
	// sentThrough is where the last batch ended, and batchDue the tick that
	// completes the next.
	sentThrough uint32
	unsent      index
	batchDue    uint64
	// activeAt is when the peer last showed that it may need more of us.
	activeAt time.Duration

	// asked holds the ticks of our latest COMPS? that have no answer yet; askAt
	// puts off the next.
	asked []uint32
	askAt time.Duration
	search
	lineage
}

func (p *pair) servicePlain() {
	p.streamPlain()
	if p.match.ended {
		p.d.due(p.plainQuietAt())
	}
}

// plainQuietAt is when a plain peer is taken to be done with an ended match.
func (p *pair) plainQuietAt() time.Duration {
	return max(p.match.endedAt, p.plain.activeAt) + plainQuiet
}

// onAnswerSent repeats the batches that the peer ignored for want of our HELLO.
func (p *pair) onAnswerSent() {
	const maxRewinds = 3
	if s := &p.plain; !p.listening && s.rewinds < maxRewinds {
		s.streaming, s.rewinds, s.activeAt = false, s.rewinds+1, p.d.now
	}
}

// streamPlain sends the batches that are complete, and at the end of the match
// the rest. It keeps Melange's rhythm, whose first batch is one tick longer.
func (p *pair) streamPlain() {
	s, h, d := &p.plain, &p.match.history, p.d
	if !p.established || !p.live() || h.size() == 0 {
		return
	}
	if !s.streaming && p.answerDue && !p.listening && h.size() > plainBatch {
		return // it would ignore the backlog until our HELLO is out
	}
	if !s.streaming || s.unsent < h.base {
		s.streaming, s.unsent = true, max(h.base, h.end-plainBacklog)
		s.sentThrough = h.tick(s.unsent)
	}
	for s.unsent < h.end {
		end := max(uint64(s.sentThrough)+plainBatch, uint64(h.tick(s.unsent)))
		if s.batchDue = end; end > uint64(h.newest) && !p.match.ended {
			return
		}
		bucket := d.liveBytes
		if bucket.Wait(d.now, proto.MaxPacket) > 0 {
			if bucket = d.repairBytes; !d.ready(bucket) {
				return
			}
		}
		s.sentThrough = uint32(min(end, uint64(h.newest)))
		from := max(h.tick(h.base), s.sentThrough-min(s.sentThrough, plainBatch+overlap-1))
		packet := p.match.encodeHashes(p.key(), proto.Range{From: from, To: s.sentThrough})
		bucket.Take(d.now, len(packet.data))
		p.post(unreliable, packet)
		s.unsent, s.batchDue = h.search(uint64(s.sentThrough)+1), uint64(s.sentThrough)+plainBatch
	}
}

func (p *pair) onFlag(flag *proto.Flag) {
	theirs := proto.Pair{Engine: flag.State.Engine, Mods: flag.State.Mods}
	if !p.member.extended && !p.acceptState(flag.Tick, theirs) {
		return
	}
	p.plain.activeAt = p.d.now
	p.takeState(flag.Tick, &flag.State, withComponents, !p.isOldFlag(flag.Tick, theirs))
}

// askComps sends a COMPS? unless the peer's limit would swallow it.
func (p *pair) askComps(tick uint32) bool {
	const remembered = 2 * compsPerSpan
	if !p.member.compsAsked.Allow(p.d.now) {
		return false
	}
	s := &p.plain
	s.asked = append(s.asked[max(0, len(s.asked)+1-remembered):], tick)
	p.send(reliable, &proto.CompsRequest{MatchKey: p.key(), Tick: tick})
	return true
}

// answered crosses a tick off those asked for, and reports whether it was one.
func (s *plain) answered(tick uint32) bool {
	at := slices.Index(s.asked, tick)
	if at >= 0 {
		s.asked = slices.Delete(s.asked, at, at+1)
	}
	return at >= 0
}

func (p *pair) onComps(comps *proto.Comps) {
	// The lane is ordered, so what the previous match asked for comes first.
	if old := p.previousPair(); old != nil && old.plain.answered(comps.Tick) || !p.plain.answered(comps.Tick) {
		p.d.dropped[dropUnasked]++
		return
	}
	p.endProbe(comps.Tick, comps.Have)
	i, found := p.match.history.find(comps.Tick)
	if !comps.Have {
		if found {
			p.refute(i)
		}
		if p.theirs.started && p.theirs.newest >= comps.Tick {
			p.takeAbsence(comps.Tick)
		}
		return
	}
	theirs := proto.Pair{Engine: comps.State.Engine, Mods: comps.State.Mods}
	if found && !p.plain.movedOn {
		p.retract(i, theirs)
	}
	if p.acceptState(comps.Tick, theirs) {
		p.takeState(comps.Tick, &comps.State, withContributors, !found || !p.isOldAnswer(i, theirs))
	}
	if found {
		p.refute(i) // if it is still doubted, the answer did not bear it out
	}
}

func (p *pair) onCompsRequest(tick uint32) {
	if !p.count(requestComps, p.member.compsAnswers.Allow(p.d.now)) {
		return
	}
	p.plain.activeAt = p.d.now
	comps := &proto.Comps{MatchKey: p.key(), Tick: tick}
	if i, found := p.match.history.find(tick); found {
		comps.Have, comps.State = true, p.match.history.state(i)
	}
	p.send(reliable, comps)
}
