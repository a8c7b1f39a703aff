package lobby

import (
	"encoding/json"
	"errors"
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

// Link is one end of a connection between two servers of a Cluster. It carries
// members both ways, and believes that the other end has checked its own.
type Link struct {
	server *Server
	send   func([]byte)

	// The server's lock guards the rest.
	closed bool
	last   uint64
	// carried are our visitors in their rooms, and guests theirs in ours.
	carried map[uint64]*visitor
	guests  map[uint64]*occupant
}

// Link returns this server's end of a new link. send must pass each message, which is JSON,
// to Receive at the other end, in order and without blocking; if it cannot, close both ends.
func (s *Server) Link(send func(message []byte)) *Link {
	return &Link{server: s, send: send, carried: map[uint64]*visitor{}, guests: map[uint64]*occupant{}}
}

// Receive takes a message from the other end.
func (l *Link) Receive(message []byte) error {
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

// Close unseats all whom the link carries, either way.
func (l *Link) Close() {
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

func (l *Link) post(m linkMessage) {
	if !l.closed {
		l.send(encode(m))
	}
}

func (l *Link) enter(v *visitor, door []byte) {
	l.last++
	v.link, v.number, l.carried[l.last] = l, l.last, v
	l.post(linkMessage{Type: linkEnter, Member: v.number, Lobby: v.lobby, Door: door, Seat: &v.seat})
}

func (l *Link) leave(v *visitor) {
	delete(l.carried, v.number)
	l.post(linkMessage{Type: linkLeave, Member: v.number})
}

// admit seats a guest even if we do not take ourselves for its home. One of the two
// servers is behind, and if it is the guest's, its next Rehome puts that right.
func (l *Link) admit(entry linkMessage) {
	number := entry.Member
	guest := &occupant{
		id: memberID(entry.Seat.Key), seat: *entry.Seat,
		send:   func(data []byte) { l.post(linkMessage{Type: linkSend, Member: number, Data: data}) },
		hangUp: func() { l.post(linkMessage{Type: linkEnd, Member: number}) },
	}
	if err := l.server.rooms.add(guest, entry.Lobby, entry.Door, false); err != nil {
		guest.refuse(err)
		guest.hangUp()
		return
	}
	l.guests[number] = guest
}
