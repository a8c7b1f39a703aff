package peer

import "github.com/wsxd/wsxd/proto"

// Traffic counts the packets of one kind.
type Traffic struct {
	Kind            string
	PacketsSent     uint64
	PacketsReceived uint64
	BytesSent       uint64
	BytesReceived   uint64
}

// Requests counts a peer's requests of one kind.
type Requests struct {
	Kind     string
	Answered uint64
	Limited  uint64
}

// MemberTotals counts over all matches with one member. No figure ever falls.
type MemberTotals struct {
	Compared, Missed uint64
	Traffic          []Traffic
	Requests         []Requests
}

// Totals counts over all matches and members. No figure ever falls.
type Totals struct {
	Compared, Missed uint64
	// Dropped counts the received packets that were not used, by reason.
	Dropped map[string]uint64
}

type dropReason uint8

const (
	dropNotOurs dropReason = iota
	dropBadProtocol
	dropMalformed
	dropUnknownKind
	dropNotMember
	dropNoExchange
	dropOtherMatch
	dropNoHello
	dropUnasked
	dropLimited
)

var dropNames = [...]string{
	"not_ours", "bad_protocol", "malformed", "unknown_kind", "not_member",
	"no_exchange", "other_match", "no_hello", "unasked", "rate_limited",
}

type requestKind uint8

const (
	requestComps requestKind = iota
	requestDetail
	requestRepair
	requestState
	requestProfile
)

var requestNames = [...]string{"comps", "detail", "repair", "state", "profile"}

const kindsPerMagic = 7

type counters struct {
	compared, missed uint64
	traffic          [2 * kindsPerMagic]struct{ packetsSent, packetsReceived, bytesSent, bytesReceived uint64 }
	requests         [len(requestNames)]struct{ answered, limited uint64 }
}

func trafficSlot(kind proto.Kind) int {
	if kind.Extended() {
		return kindsPerMagic + int(kind-proto.KindProgress)
	}
	return int(kind - proto.KindHello)
}

// count records a request as answered or limited, and passes that on.
func (p *remote) count(kind requestKind, answered bool) bool {
	if answered {
		p.member.requests[kind].answered++
	} else {
		p.member.requests[kind].limited++
		p.d.dropped[dropLimited]++
	}
	return answered
}

// tally moves what is new in the remote's figures into the totals. Since totals
// never fall, the gaps of a member that left count only when it cannot return.
func (p *remote) tally(final bool) {
	missed := p.beyondRepair()
	if final || !p.member.extended {
		missed = p.missed()
	}
	compared, missed := p.compared-p.talliedCompared, max(missed, p.talliedMissed)-p.talliedMissed
	p.talliedCompared += compared
	p.talliedMissed += missed
	p.member.compared += compared
	p.member.missed += missed
	p.d.compared += compared
	p.d.missed += missed
}

// PeerTotals returns a member's counters.
func (d *Detector) PeerTotals(id uint64) MemberTotals {
	var c counters
	extended := false
	if m := d.members[id]; m != nil {
		for _, p := range m.remotes {
			p.tally(false)
		}
		c, extended = m.counters, m.extended
	}
	totals := MemberTotals{Compared: c.compared, Missed: c.missed}
	for _, first := range []proto.Kind{proto.KindHello, proto.KindProgress} {
		for kind := first; kind < first+kindsPerMagic && (extended || !kind.Extended()); kind++ {
			t := c.traffic[trafficSlot(kind)]
			totals.Traffic = append(totals.Traffic, Traffic{kind.String(), t.packetsSent, t.packetsReceived, t.bytesSent, t.bytesReceived})
		}
	}
	for kind, r := range c.requests {
		totals.Requests = append(totals.Requests, Requests{requestNames[kind], r.answered, r.limited})
	}
	return totals
}

// Totals returns the detector's counters.
func (d *Detector) Totals() Totals {
	for _, m := range d.matches {
		for _, p := range m.remotes {
			p.tally(false)
		}
	}
	totals := Totals{Compared: d.compared, Missed: d.missed, Dropped: make(map[string]uint64, len(dropNames))}
	for reason, name := range dropNames {
		totals.Dropped[name] = d.dropped[reason]
	}
	return totals
}
