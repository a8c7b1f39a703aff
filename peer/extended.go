package peer

import "github.com/wsxd/wsxd/proto"

// extendedPeer is the dialect of another wsxd. Its packets name their match, it
// says which ticks it has, and whatever is lost is fetched again.
type extendedPeer struct {
	*remote
	progress progress
	fetcher  fetcher
	repairs  repairs
}

func (p *extendedPeer) key() uint64       { return p.match.extendedKey }
func (p *extendedPeer) listHash() uint64  { return p.match.extendedListHash }
func (p *extendedPeer) firstTick() uint32 { return p.match.history.first }
func (p *extendedPeer) helloAnswered()    {}

func (p *extendedPeer) readHello(*proto.Hello) { p.answerDue = p.answerDue || !p.heard }

// Melange spaces all its HELLOs; between extended peers only the answers are.
func (p *extendedPeer) helloUrgent() bool {
	return p.helloDue || p.answerDue && (!p.answerSent || p.d.due(p.answerAt+helloEager))
}

func (p *extendedPeer) receive(packet proto.Packet) {
	switch packet := packet.(type) {
	case *proto.Hashes:
		if !p.takeAgreeing(packet, p.frontier) {
			p.takeTicks(p.unpack(packet))
		}
	case *proto.Sparse:
		p.takeTicks(packet.Range, packet.Ticks, p.unpackSparse(packet))
	case *proto.Progress:
		p.onProgress(packet)
	case *proto.Fetch:
		p.onFetch(packet)
	case *proto.Flag:
		p.onFlag(packet)
	case *proto.Claim:
		p.onClaim(packet)
	case *proto.CompsRequest:
		p.onCompsRequest(packet.Tick)
	case *proto.Comps:
		p.d.dropped[dropUnasked]++
	}
}

func (p *extendedPeer) service() {
	if p.established {
		p.serviceFetch()
	}
	p.dispute.service()
	p.transfers.service()
	if p.established {
		p.serviceProgress()
	}
}

func (p *extendedPeer) leftOpen(tick uint32) {
	if uint64(tick) < p.theirs.batchedBefore && p.live() {
		p.d.wakeAt(p.fetcher.nextLook(p.d.now))
	}
}

func (p *extendedPeer) repeatNow() {
	p.progress.nudge()
	p.fetcher.hurry, p.fetcher.probe = backoff{}, backoff{}
}

func (p *extendedPeer) startOver() {
	p.progress, p.fetcher, p.repairs.jobs = progress{}, fetcher{}, nil
}

func (p *extendedPeer) close() {
	if p.repairs.jobs = nil; p.established {
		// On this lane it cannot overtake the last answers.
		p.sendProgress(reliable, 0, false)
	}
}

func (p *extendedPeer) askEvidence(tick uint32) {
	if p.d.config.Questions && p.progress.questions {
		p.transfers.startFetch(tick)
	} else {
		p.transfers.startDownload(evidenceItem(tick))
	}
}

func (p *extendedPeer) elsewhere() bool         { return p.otherKey && p.theirs.ended && !p.match.ended }
func (p *extendedPeer) gone() bool              { return p.theirs.ended }
func (p *extendedPeer) theirTick() uint32       { return p.theirs.newest }
func (p *extendedPeer) oldestUncompared() index { return p.frontier }

func (p *extendedPeer) repaired() bool {
	return p.frontier == p.match.history.end && !p.dispute.modsUnconfirmed
}

func (p *extendedPeer) missedOpen(from index) uint64 {
	if p.live() {
		return 0
	}
	return p.marks.countOpen(from, p.reachedBefore())
}

func (p *extendedPeer) done() bool {
	// A game that comes back will want our later ticks, unless it has parted from us already.
	awaited := p.progress.mayResume && p.dispute.finding == nil
	return p.released() && (p.frontier == p.match.history.end || p.comparedToItsEnd() && !awaited)
}

func (p *extendedPeer) oldestUnsent() index {
	if p.theirs.ended && p.released() {
		return p.match.history.end
	}
	return p.match.history.search(p.progress.theirNeed)
}

// released reports whether the peer has said that it needs no more of us.
func (p *extendedPeer) released() bool {
	g, h := &p.progress, &p.match.history
	if !g.heard || g.theyAreBusy {
		return false
	}
	hasAllOfOurs := !h.started() || g.theirNeed > uint64(h.newest)
	hasAllItCanUse := p.theirs.ended && (!p.theirs.started || g.theirNeed > uint64(p.theirs.newest))
	return hasAllOfOurs || hasAllItCanUse
}

func (p *extendedPeer) mayAskAbout(m *mismatch) bool {
	return p.progress.theyAreBusy || p.progress.theirNeed <= uint64(m.Tick)
}

// busy reports whether we may still ask the peer for anything but ticks.
func (p *extendedPeer) busy() bool {
	if p.dispute.pending() != nil || p.transfers.awaitingProfile() {
		return true
	}
	for _, v := range p.match.votes {
		if v.reported {
			continue
		}
		if hashes, settled := v.hashesOf(p.remote); !settled || hashes != nil && p.dispute.partedBy(v.tick) {
			return true
		}
	}
	return false
}
