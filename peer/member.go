package peer

import (
	"slices"
	"time"

	"github.com/wsxd/wsxd/proto"
	"github.com/wsxd/wsxd/ratelimit"
)

// member is what outlasts a match: a member's keys, limits and counters. It is
// remembered after it leaves, so that coming back resets no limit.
type member struct {
	id      uint64
	present bool
	// keyValue is the value of proto.MemberKey.
	keyValue string
	extended bool
	// remotes has one entry for each match that is kept, oldest first.
	remotes []*remote

	compsAnswers, detailAnswers, wants *ratelimit.Window
	// compsAsked mirrors the member's limit on answering us.
	compsAsked *ratelimit.Window
	replies    *ratelimit.Bucket
	// uploadStarts and uploadBytes stand in for detailAnswers with an extended member.
	uploadStarts, uploadBytes *ratelimit.Bucket
	pace                      *pace

	counters
}

func newMember(id uint64) *member {
	const clockSlack = time.Second
	return &member{
		id:            id,
		compsAnswers:  ratelimit.NewWindow(compsPerSpan, answerSpan),
		detailAnswers: ratelimit.NewWindow(detailsPerSpan, answerSpan),
		wants:         ratelimit.NewWindow(wantsPerSpan, answerSpan),
		compsAsked:    ratelimit.NewWindow(compsPerSpan, answerSpan+clockSlack),
		replies:       ratelimit.NewBucket(repliesPerSecond, 2*repliesPerSecond),
		uploadStarts:  ratelimit.NewBucket(requestsPerSecond, 4*requestsPerSecond),
		uploadBytes:   ratelimit.NewBucket(bytesPerSpan/int(answerSpan/time.Second), bytesPerSpan),
	}
}

// reachable reports whether the member may be sent packets.
func (m *member) reachable() bool { return m.present && m.keyValue == proto.MemberKeyValue }

// SetMembers replaces the list of the other members. One that leaves keeps its
// figures for the match.
func (d *Detector) SetMembers(now time.Duration, members []Member) {
	d.now = now
	before := d.present
	d.present = make([]*member, 0, len(members))
	for _, listed := range members {
		m := d.members[listed.ID]
		if m == nil {
			m = newMember(listed.ID)
			m.pace, d.members[m.id] = newPace(d.config.LinkRate), m
		}
		if !slices.Contains(d.present, m) {
			d.present = append(d.present, m)
			d.admit(m, listed.Keys)
		}
	}
	for _, m := range before {
		if !slices.Contains(d.present, m) {
			m.present = false
			d.departed = append(d.departed, m)
		}
	}
	d.departed = slices.DeleteFunc(d.departed, func(m *member) bool { return m.present })
	for len(d.departed) > maxDeparted {
		delete(d.members, d.departed[0].id)
		d.departed = slices.Delete(d.departed, 0, 1)
	}
	for _, match := range d.matches {
		match.enroll()
	}
	d.serviceAll()
}

func (d *Detector) admit(m *member, keys map[string]string) {
	wasReachable, wasExtended := m.reachable(), m.extended
	m.present, m.keyValue = true, keys[proto.MemberKey]
	m.extended = keys[proto.ExtensionKey] == proto.MemberKeyValue
	for _, p := range m.remotes {
		if m.extended != wasExtended {
			p.startOver()
			p.dialect = newDialect(p)
		} else if !wasReachable {
			p.repeatNow()
		}
	}
}
