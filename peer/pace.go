package peer

import (
	"time"

	"github.com/wsxd/wsxd/proto"
	"github.com/wsxd/wsxd/ratelimit"
)

// bulk is a kind of traffic that can wait.
type bulk bool

const (
	bulkHashes   bulk = false
	bulkEvidence bulk = true
)

// pace holds all that is sent to one member to Config.LinkRate. Every packet adds to
// a backlog that drains at the rate, and bulk waits while it is long. A nil pace holds nothing.
type pace struct {
	perSecond int
	drainedAt time.Duration
	lastBulk  bulk
	// live is the share of the batches, which go first and must not starve the rest.
	live *ratelimit.Bucket
}

func newPace(linkRate int) *pace {
	if linkRate <= 0 {
		return nil
	}
	// An eighth is left for bursts, so that no second holds more than the rate.
	return &pace{perSecond: linkRate - linkRate/8, live: ratelimit.NewBucket(linkRate/4, linkRate/32)}
}

func (p *pace) cost(size int) time.Duration {
	return time.Duration(size) * time.Second / time.Duration(p.perSecond)
}

func (p *pace) charge(now time.Duration, size int) {
	if p != nil {
		p.drainedAt = max(p.drainedAt, now) + p.cost(size)
	}
}

// roomAt returns when the backlog is down to a moment and so many packets.
func (p *pace) roomAt(packets int) time.Duration {
	const moment = time.Second / 50
	return p.drainedAt - moment - p.cost(packets*proto.MaxPacket)
}

// admitsBatch reports whether a batch may go now.
func (p *pace) admitsBatch(now time.Duration, size int) bool {
	return p == nil || now >= p.roomAt(3) && p.live.Take(now, size)
}

// hasRoom reports whether a packet of that kind may go to a member, and otherwise asks
// to be woken when it may. The kind that was not served last comes first, so the two alternate.
func (d *Detector) hasRoom(m *member, kind bulk) bool {
	p, headStart := m.pace, 0
	if p != nil && kind != p.lastBulk {
		headStart = 1
	}
	return p == nil || d.due(p.roomAt(headStart))
}

// admitsBulk is hasRoom for a packet that is then sent.
func (d *Detector) admitsBulk(m *member, kind bulk) bool {
	room := d.hasRoom(m, kind)
	if room && m.pace != nil {
		m.pace.lastBulk = kind
	}
	return room
}
