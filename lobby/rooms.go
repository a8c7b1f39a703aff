package lobby

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
)

// rooms are a server's lobbies. A lobby is its name and its door together, so
// nobody can lock others out of a name by entering first with another secret.
type rooms struct {
	byName         map[string][]*room
	count, members int
	limit          int
}

type room struct {
	name string
	door []byte
	// members has the owner first, then the longest present.
	members []*occupant
}

// occupant is a member in a room, whose connection may be another server's.
type occupant struct {
	id   uint64
	seat seat
	room *room
	// Neither blocks.
	send   func(data []byte)
	hangUp func()
	// If it is on a link, number is what that knows it by.
	number uint64
	lane   lane
}

func (r *room) find(id uint64) *occupant {
	for _, member := range r.members {
		if member.id == id {
			return member
		}
	}
	return nil
}

func (rs *rooms) open(name string, door []byte) (*room, error) {
	for _, r := range rs.byName[name] {
		if bytes.Equal(r.door, door) {
			return r, nil
		}
	}
	if rs.count >= rs.limit {
		return nil, fmt.Errorf("the server is at its limit of %d lobbies", rs.limit)
	}
	r := &room{name: name, door: door}
	rs.byName[name] = append(rs.byName[name], r)
	rs.count++
	if namesakes := rs.byName[name]; len(namesakes) == 2 {
		rs.announce(namesakes[0]) // it has a namesake now
	}
	return r, nil
}

func (rs *rooms) add(v *occupant, name string, door []byte, owner bool) error {
	r, err := rs.open(name, door)
	if err != nil {
		return err
	}
	switch old := r.find(v.id); {
	case old != nil && !bytes.Equal(old.seat.Key, v.seat.Key):
		return errors.New("another member has this id; restart the daemon for a new one")
	case old != nil:
		// The member has reconnected before we noticed that it was gone.
		old.hangUp()
		r.members[slices.Index(r.members, old)] = v
		rs.members--
	case len(r.members) >= MaxMembers:
		return fmt.Errorf("the lobby is full: the limit is %d members", MaxMembers)
	case owner:
		r.members = slices.Insert(r.members, 0, v)
	default:
		r.members = append(r.members, v)
	}
	v.room = r
	rs.members++
	rs.announce(r)
	return nil
}

func (rs *rooms) remove(v *occupant) {
	r := v.room
	at := slices.Index(r.members, v)
	if at < 0 {
		return
	}
	r.members = slices.Delete(r.members, at, at+1)
	rs.members--
	if len(r.members) > 0 {
		rs.announce(r)
		return
	}
	rs.count--
	rest := slices.DeleteFunc(rs.byName[r.name], func(other *room) bool { return other == r })
	rs.byName[r.name] = rest
	switch len(rest) {
	case 0:
		delete(rs.byName, r.name)
	case 1:
		rs.announce(rest[0]) // its namesake is gone
	}
}

func (r *room) relay(from *occupant, to uint64, sealed []byte) {
	if receiver := r.find(to); receiver != nil {
		receiver.send(encode(message{Type: typeRelay, Peer: from.id, Sealed: sealed}))
	}
}

func (rs *rooms) announce(r *room) {
	roster := message{Type: typeRoster, Namesake: len(rs.byName[r.name]) > 1}
	for _, member := range r.members {
		roster.Seats = append(roster.Seats, member.seat)
	}
	data := encode(roster)
	for _, member := range r.members {
		member.send(data)
	}
}
