package peer

import (
	"math"
	"time"

	"github.com/wsxd/wsxd/proto"
)

// progress is the exchange of Progress packets with an extended peer.
type progress struct {
	heard              bool
	heardAt            time.Duration
	instance, sequence uint32
	// retired is the peer's instance before its last restart.
	retired    uint32
	hasRetired bool
	// hadThrough is the newest tick that an earlier instance had, plus one.
	hadThrough uint64
	theirNeed  uint64
	// needAt is when theirNeed last moved.
	needAt      time.Duration
	theyAreBusy bool
	// questions says that the peer answers them.
	questions bool
	// mayResume says that the peer still waits for a game that it has lost.
	mayResume bool

	told         standing
	toldFrontier index
	// news is to go out at once, on both lanes.
	news   bool
	newsAt time.Duration
	retry  backoff
	beatAt time.Duration
}

// standing is the part of our Progress on which the peer's settling depends.
type standing struct {
	ended, interrupted, busy, caughtUp bool
}

func (g *progress) nudge() { g.news, g.retry = true, backoff{} }

// joinBatch has the beats that are nearly due follow the batch just sent. On its own,
// each would wake both ends, and do so again for its acknowledgement.
func (p *extendedPeer) joinBatch() {
	g, d := &p.progress, p.d
	if d.now-g.heardAt > progressIdle+beatEarly {
		return // in an outage, a beat between the batches may be the first to get through
	}
	if g.beatAt <= d.now+beatEarly {
		g.beatAt = d.now
		d.wakeAt(d.now)
	}
	if p.helloAt+helloIdle <= d.now+beatEarly {
		p.helloDue = true
		d.wakeAt(d.now)
	}
}

// need returns the lowest tick that we may still fetch.
func (p *extendedPeer) need() uint64 {
	h := &p.match.history
	if p.frontier < h.end {
		return uint64(h.tick(p.frontier))
	}
	return h.nextTick()
}

func (p *extendedPeer) standing() standing {
	return standing{
		ended:       p.match.ended,
		interrupted: p.match.interrupted,
		busy:        p.busy(),
		caughtUp:    p.theirs.ended && p.need() > uint64(p.theirs.newest),
	}
}

func (p *extendedPeer) serviceProgress() {
	g, d := &p.progress, p.d
	if g.told != p.standing() {
		g.nudge()
	} else if g.told.busy && d.due(g.newsAt+busyRepeat) {
		g.news = true
	}
	awaiting := !g.heard || p.match.ended && !p.released() ||
		p.match.stream.stalled && !p.theirs.ended && g.theirNeed <= uint64(p.match.history.newest)
	switch {
	case g.news:
		// The peer can cause news, so it counts as a reply.
		if !d.due(d.now + p.member.replies.Wait(d.now, 1)) {
			return
		}
		p.member.replies.Take(d.now, 1)
		p.sendProgress(reliable, 0, false)
		if g.newsAt = d.now; p.busy() {
			d.wakeAt(g.newsAt + busyRepeat)
		}
	case awaiting && d.due(g.retry.at):
	case !p.match.ended && d.due(g.beatAt):
		// The unreliable lane may be failing on its own.
		if d.now-g.heardAt > 2*progressIdle {
			p.sendProgress(reliable, 0, true)
		}
	case int(p.frontier-g.toldFrontier) > d.config.HistoryTicks/32:
		// A fast game may be waiting for the headroom.
	default:
		return
	}
	p.sendProgress(unreliable, 0, awaiting)
	g.news, g.told, g.beatAt = false, p.standing(), d.beat(progressIdle)
	if awaiting {
		g.retry.arm(d.now, retryAfter, progressIdle)
		d.wakeAt(g.retry.at)
	} else if !p.match.ended {
		d.wakeAt(g.beatAt)
	}
}

func (p *extendedPeer) sendProgress(on lane, served uint16, reply bool) {
	d, m, h := p.d, p.match, &p.match.history
	d.sequence++
	packet := proto.Progress{
		MatchKey: m.extendedKey, Instance: d.config.Instance, Sequence: d.sequence,
		Started: h.started(), Ended: m.ended, Spectator: m.Spectator, Resumed: m.Resumed, Busy: p.busy(), Reply: reply, Closed: m.closed,
		First: h.first, Oldest: h.newest, Newest: h.newest, Need: p.need(), Served: served, Lossy: m.lossy,
		Questions: d.config.Questions, Authority: m.Authority, Interrupted: m.interrupted,
	}
	if h.size() > 0 {
		packet.Oldest = h.tick(h.base)
	}
	if unsent := m.stream.unsent; unsent < h.end {
		packet.Unsent = uint32(min(uint64(h.newest-h.tick(max(unsent, h.base)))+1, math.MaxUint32))
	}
	p.progress.toldFrontier = p.frontier
	p.post(on, d.keep(proto.KindProgress, packet.Append(d.buffer)))
}

func (p *extendedPeer) onProgress(packet *proto.Progress) {
	g := &p.progress
	if g.heard && packet.Instance != g.instance {
		if g.hasRetired && packet.Instance == g.retired {
			return
		}
		p.onRestart()
	}
	if !g.heard || int32(packet.Sequence-g.sequence) > 0 {
		g.heard, g.heardAt, g.instance, g.sequence = true, p.d.now, packet.Instance, packet.Sequence
		if packet.Need > g.theirNeed {
			g.needAt = p.d.now
		}
		g.theirNeed, g.theyAreBusy, g.questions = packet.Need, packet.Busy, packet.Questions
		p.spectator, p.theirs.ended, p.theirs.resumed = packet.Spectator, packet.Ended, packet.Resumed
		p.authority, g.mayResume = packet.Authority, packet.Interrupted && !packet.Closed
		if p.theirs.closed && !packet.Closed {
			p.remote.repeatNow()
		}
		p.theirs.closed, p.lossy = packet.Closed, p.lossy || packet.Lossy
		if packet.Started {
			p.takeExtent(packet)
		}
	}
	if packet.Served != 0 {
		p.onServed(packet.Served)
	}
	if packet.Reply && p.member.replies.Take(p.d.now, 1) {
		p.sendProgress(unreliable, 0, false)
	}
}

// takeExtent closes our ticks from before the oldest that the peer keeps.
func (p *extendedPeer) takeExtent(packet *proto.Progress) {
	g, h := &p.progress, &p.match.history
	p.theirs.firstKnown, p.theirs.first = true, packet.First
	p.theirs.include(packet.First, packet.Newest)
	end := uint64(packet.Newest) + 1
	p.theirs.batchedBefore = max(p.theirs.batchedBefore, end-min(end, uint64(packet.Unsent)))
	first := h.search(uint64(packet.First))
	p.lost += p.marks.fill(p.frontier, min(first, h.search(g.hadThrough)), absent)
	p.marks.fill(p.frontier, first, absent)
	p.lost += p.marks.fill(p.frontier, h.search(uint64(packet.Oldest)), absent)
	p.frontier = p.marks.nextOpen(p.frontier, h.end)
}

// onRestart forgets what a peer's earlier instance said and was sent.
func (p *extendedPeer) onRestart() {
	restarted := progress{retired: p.progress.instance, hasRetired: true, hadThrough: p.progress.hadThrough, news: true}
	if p.theirs.started {
		restarted.hadThrough = uint64(p.theirs.newest) + 1
	}
	p.progress, p.theirs, p.fetcher = restarted, extent{}, fetcher{}
	p.repairs.jobs = nil
	p.transfers.dropUploads()
}
