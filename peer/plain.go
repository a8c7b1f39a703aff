package peer

import (
	"math"
	"slices"
	"time"

	"github.com/wsxd/wsxd/proto"
)

// plainPeer is the dialect of a peer that speaks only WSX1, as Melange does. What
// it loses stays lost, its answers are few, and its packets do not name their match.
type plainPeer struct {
	*remote
	streaming bool
	rewinds   int
	// sentThrough is where the last batch ended, and batchDue the tick that
	// completes the next.
	sentThrough uint32
	unsent      index
	batchDue    uint64

	// asked holds the ticks of our latest COMPS? that have no answer yet; askAt
	// puts off the next.
	asked []uint32
	askAt time.Duration
	search
	matchClues
}

func newPlainPeer(p *remote) *plainPeer {
	plain := &plainPeer{remote: p}
	// After a restart we do not know what came before.
	plain.doubt = p.match.Resumed || slices.ContainsFunc(p.member.remotes, func(old *remote) bool {
		return old != p && old.match.LobbyKey == p.match.LobbyKey
	})
	return plain
}

func (p *plainPeer) key() uint64       { return p.match.LobbyKey }
func (p *plainPeer) listHash() uint64  { return p.match.listHash }
func (p *plainPeer) helloUrgent() bool { return false }
func (p *plainPeer) leftOpen(uint32)   {}
func (p *plainPeer) startOver()        {}
func (p *plainPeer) close()            {}

func (p *plainPeer) firstTick() uint32 {
	if p.match.Resumed {
		return 0 // WSX1 cannot say that the match began before it
	}
	return p.match.history.first
}

// helloAnswered repeats the batches that the peer ignored for want of our HELLO.
func (p *plainPeer) helloAnswered() {
	const maxRewinds = 3
	if !p.listening && p.rewinds < maxRewinds {
		p.streaming, p.rewinds, p.activeAt = false, p.rewinds+1, p.d.now
	}
}

func (p *plainPeer) receive(packet proto.Packet) {
	switch packet := packet.(type) {
	case *proto.Hashes:
		p.onHashes(packet)
	case *proto.CompsRequest:
		if !p.withholding() {
			p.onCompsRequest(packet.Tick)
		}
	case *proto.Flag:
		p.onFlag(packet)
	case *proto.Comps:
		p.onComps(packet)
	}
}

func (p *plainPeer) service() {
	if p.established {
		if p.sendBatches(); p.match.ended {
			p.d.due(p.quietAt())
		}
		p.match.plainDue = min(p.match.plainDue, p.batchDue)
	}
	p.dispute.service()
	p.transfers.service()
}

func (p *plainPeer) repeatNow() {
	if p.match.history.end-p.unsent > plainBacklog {
		p.streaming = false
	}
}

// quietAt is when the peer is taken to be done with an ended match.
func (p *plainPeer) quietAt() time.Duration { return max(p.match.endedAt, p.activeAt) + plainQuiet }

func (p *plainPeer) done() bool {
	return len(p.transfers.uploads) == 0 && (p.unsent >= p.match.history.end || p.withholding()) && p.d.now >= p.quietAt()
}

func (p *plainPeer) elsewhere() bool         { return (p.movedOn || p.otherKey) && !p.match.ended || p.astray }
func (p *plainPeer) gone() bool              { return p.movedOn }
func (p *plainPeer) repaired() bool          { return true }
func (p *plainPeer) oldestUncompared() index { return max(p.match.history.base, p.lastCommon.index+1) }
func (p *plainPeer) oldestUnsent() index     { return max(p.match.history.base, p.unsent) }

func (p *plainPeer) mayAskAbout(m *mismatch) bool { return p.d.now < m.seenAt+reportWait }

// missedOpen stops at the last common tick, since an old match's packets can overstate how far the peer is.
func (p *plainPeer) missedOpen(from index) uint64 { return p.marks.countOpen(from, p.lastCommon.index) }

func (p *plainPeer) theirTick() uint32 {
	if p.doubt && p.heardHashes {
		return p.latest // a higher one may be the previous match's
	}
	return p.theirs.newest
}

func (p *plainPeer) onHashes(packet *proto.Hashes) {
	h, span := &p.match.history, spanOf(packet)
	// A batch that starts among our ticks and agrees throughout leaves nothing to examine.
	if _, shared := h.find(span.From); shared && p.agreedAny && p.dispute.pending() == nil && p.takeAgreeing(packet, h.base) {
		p.movedOn, p.astray, p.agreedAt = false, false, p.d.now
		p.reviewHold(true, span.To)
		p.noteBatch(span.From, span.To)
	} else if span, ticks, pairs := p.unpack(packet); p.acceptBatch(ticks, pairs) {
		p.takeTicks(span, ticks, pairs)
	}
}

// sendPlainBatches serves the plain peers whose batch the newest tick completes.
func (m *match) sendPlainBatches() {
	m.plainDue = math.MaxUint64
	for _, p := range m.remotes {
		if p, ok := p.dialect.(*plainPeer); ok && p.established && p.live() {
			if uint64(m.history.newest) >= p.batchDue {
				p.sendBatches()
			}
			m.plainDue = min(m.plainDue, p.batchDue)
		}
	}
}

// sendBatches sends the batches that are complete, and at the end of the match
// the rest. It keeps Melange's rhythm, whose first batch is one tick longer.
func (p *plainPeer) sendBatches() {
	h, d := &p.match.history, p.d
	if h.size() == 0 || p.withholding() {
		return
	}
	if !p.streaming && p.answerDue && !p.listening && h.size() > plainBatch {
		return // it would ignore the backlog until our HELLO is out
	}
	if !p.streaming || p.unsent < h.base {
		p.streaming, p.unsent = true, max(h.base, h.end-plainBacklog)
		p.sentThrough = h.tick(p.unsent)
	}
	for p.unsent < h.end {
		end := max(uint64(p.sentThrough)+plainBatch, uint64(h.tick(p.unsent)))
		if p.batchDue = end; end > uint64(h.newest) && !p.match.ended {
			return
		}
		bucket := d.liveBytes
		if bucket.Wait(d.now, proto.MaxPacket) > 0 {
			if bucket = d.repairBytes; !d.ready(bucket) {
				return
			}
		}
		if !d.admitsBulk(p.member, bulkHashes) {
			return
		}
		p.sentThrough = uint32(min(end, uint64(h.newest)))
		from := max(h.tick(h.base), p.sentThrough-min(p.sentThrough, plainBatch+overlap-1))
		packet := p.match.encodeHashes(p.key(), proto.Range{From: from, To: p.sentThrough})
		bucket.Take(d.now, len(packet.data))
		p.post(unreliable, packet)
		p.unsent, p.batchDue = h.search(uint64(p.sentThrough)+1), uint64(p.sentThrough)+plainBatch
	}
}
