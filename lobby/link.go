package lobby

import (
	"encoding/json"
	"errors"

	"github.com/wsxd/wsxd/internal/lobbylink"
)

// What a member's server tells the lobby's home, and what that answers.
// Unknown types and members are ignored, so that servers can be upgraded in turn.
const (
	linkEnter = "enter" // lobby, door, seat
	linkRelay = "relay" // peer, sealed
	linkLeave = "leave"

	linkSend = "send" // data, for the member as it is
	linkEnd  = "end"
)

type linkMessage struct {
	Type string `json:"type"`
	// Member is a number that the server with the connection has chosen.
	Member uint64          `json:"member"`
	Lobby  string          `json:"lobby,omitempty"`
	Door   []byte          `json:"door,omitempty"`
	Seat   *seat           `json:"seat,omitempty"`
	Peer   uint64          `json:"peer,omitempty,string"`
	Sealed []byte          `json:"sealed,omitempty"`
	Data   json.RawMessage `json:"data,omitempty"`
}

// link is a lobbylink.Link.
type link struct {
	server *Server
	wake   func()

	// The server's lock guards the rest.
	closed  bool
	last    uint64
	waiting lanes
	// carried are our visitors in their rooms, and guests theirs in ours.
	carried map[uint64]*visitor
	guests  map[uint64]*occupant
}

func (s clustered) NewLink(wake func()) lobbylink.Link {
	return &link{server: s.Server, wake: wake, carried: map[uint64]*visitor{}, guests: map[uint64]*occupant{}}
}

func (l *link) Take(bytes int) []json.RawMessage {
	l.server.mu.Lock()
	defer l.server.mu.Unlock()
	taken := l.waiting.take(bytes)
	if len(l.waiting) > 0 {
		l.wake()
	}
	return taken
}

func (l *link) Receive(message []byte) error {
	var m linkMessage
	if json.Unmarshal(message, &m) != nil {
		return errMalformed
	}
	l.server.mu.Lock()
	defer l.server.mu.Unlock()
	// A message may cross its member's leaving.
	switch v, guest := l.carried[m.Member], l.guests[m.Member]; {
	case l.closed:
	case m.Type == linkEnter && (guest != nil || m.Seat == nil):
		return errors.New("a member came over a link twice, or without a seat")
	case m.Type == linkEnter:
		l.admit(m)
	case m.Type == linkRelay && guest != nil:
		guest.room.relay(guest, m.Peer, m.Sealed)
	case m.Type == linkLeave && guest != nil:
		delete(l.guests, m.Member)
		guest.lane.clear()
		l.server.rooms.remove(guest)
	case m.Type == linkSend && v != nil && len(m.Data) > 0:
		v.send(m.Data)
	case m.Type == linkEnd && v != nil:
		delete(l.carried, m.Member)
		go func() {
			v.out.flush() // it may hold the reason
			v.hangUp()
		}()
	}
	return nil
}

func (l *link) Close() {
	l.server.mu.Lock()
	defer l.server.mu.Unlock()
	l.closed = true
	for _, v := range l.carried {
		v.hangUp()
	}
	for _, guest := range l.guests {
		l.server.rooms.remove(guest)
	}
	clear(l.guests)
}

func (l *link) post(member *occupant, m linkMessage) {
	if !l.closed {
		m.Member = member.number
		l.waiting.add(&member.lane, encode(m))
		l.wake()
	}
}

// carry is post with an outbox's rule: a member that falls too far behind is hung up on, and connects anew.
func (l *link) carry(member *occupant, m linkMessage) {
	if member.lane.overrun {
		return
	}
	if l.post(member, m); member.lane.bytes > maxOutboxBytes {
		member.lane.clear()
		member.lane.overrun = true
		member.hangUp()
	}
}

func (l *link) enter(v *visitor, door []byte) {
	l.last++
	v.link, v.number, l.carried[l.last] = l, l.last, v
	l.post(&v.occupant, linkMessage{Type: linkEnter, Lobby: v.lobby, Door: door, Seat: &v.seat})
}

func (l *link) leave(v *visitor) {
	delete(l.carried, v.number)
	if v.lane.bytes > maxMessage { // more than goodbyes, and no limit counts those who have left
		v.lane.clear()
	}
	l.post(&v.occupant, linkMessage{Type: linkLeave})
}

// admit seats a guest even if we do not take ourselves for its home. One of the two
// servers is behind, and if it is the guest's, its next Rehome puts that right.
func (l *link) admit(entry linkMessage) {
	guest := &occupant{id: memberID(entry.Seat.Key), seat: *entry.Seat, number: entry.Member}
	guest.send = func(data []byte) { l.carry(guest, linkMessage{Type: linkSend, Data: data}) }
	guest.hangUp = func() { l.post(guest, linkMessage{Type: linkEnd}) }
	if err := l.server.rooms.add(guest, entry.Lobby, entry.Door, false); err != nil {
		guest.refuse(err)
		guest.hangUp()
		return
	}
	l.guests[guest.number] = guest
}
