package peer

import (
	"slices"

	"github.com/wsxd/wsxd/proto"
)

// repairs holds an extended peer's requests for ticks until the rate allows them.
type repairs struct {
	jobs   []job
	queued bool
}

type job struct {
	// serial 0 is answered on the unreliable lane.
	serial      uint16
	ranges      [proto.MaxRanges]proto.Range
	next, count int
	packets     int
}

func (p *extendedPeer) onFetch(packet *proto.Fetch) {
	s, h := &p.repairs, &p.match.history
	if !p.count(requestRepair, len(s.jobs) < 2*fetchWindow) {
		return
	}
	j := job{serial: packet.Serial}
	j.count = copy(j.ranges[:], packet.Ranges)
	switch {
	case j.serial != 0:
		s.jobs = append(s.jobs, j)
		for _, wanted := range packet.Ranges {
			p.match.stream.fetched += int(h.search(uint64(wanted.To)+1) - h.search(uint64(wanted.From)))
		}
	case len(s.jobs) > 0 && s.jobs[0].serial == 0:
		s.jobs[0] = j
	default:
		s.jobs = slices.Insert(s.jobs, 0, j)
	}
	if !s.queued {
		s.queued = true
		p.d.repairTurns = append(p.d.repairTurns, p)
	}
}

// pumpRepairs serves the waiting peers in turn, a packet each.
func (d *Detector) pumpRepairs() {
	for len(d.repairTurns) > 0 && d.ready(d.repairBytes) {
		at := slices.IndexFunc(d.repairTurns, func(p *extendedPeer) bool { return d.admitsBulk(p.member, bulkHashes) })
		if at < 0 {
			return
		}
		p := d.repairTurns[at]
		d.repairTurns = slices.Delete(d.repairTurns, at, at+1)
		if !p.live() {
			p.repairs.jobs = nil
		}
		if p.repairs.queued = len(p.repairs.jobs) > 0; p.repairs.queued {
			before := len(d.buffer)
			p.serveOnePacket()
			d.repairBytes.Take(d.now, len(d.buffer)-before)
			d.repairTurns = append(d.repairTurns, p)
		}
	}
}

func (p *extendedPeer) serveOnePacket() {
	s, h := &p.repairs, &p.match.history
	j := &s.jobs[0]
	for ; j.next < j.count && j.packets < packetsPerFetch && h.size() > 0; j.next++ {
		wanted := &j.ranges[j.next]
		span := proto.Range{From: max(wanted.From, h.tick(h.base)), To: min(wanted.To, h.newest)}
		if span.From > span.To {
			continue
		}
		packet, through := p.match.encodeRun(span)
		p.post(j.serial != 0, packet)
		j.packets++
		if wanted.From = through + 1; through == span.To {
			j.next++
		}
		return
	}
	p.sendProgress(j.serial != 0, j.serial, false)
	s.jobs = slices.Delete(s.jobs, 0, 1)
}
