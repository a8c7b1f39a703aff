package lobby

import (
	"errors"
	"time"
)

// homeWait outlasts the choice of a new home, and is well below a client's serverSilence.
const homeWait = 6 * time.Second

var errNoHome = errors.New("the server that keeps this lobby cannot be reached just now")

// Cluster is what a Server knows of the others that share its lobbies. Each lobby's
// room is on one of them, its home. The server that has a member's connection checks
// the member, answers its pings, and carries the rest to the home over a Link.
//
// The methods are called under the Server's lock, so they must neither block nor call it.
type Cluster interface {
	// Home returns the link to a lobby's home, or nil if that is this server.
	// known is false while there is no home, or no link to it.
	Home(lobby string) (link *Link, known bool)
	// CountConnections reports a change in an account's connections to this server.
	CountConnections(account string, change int)
	// ConnectionsElsewhere is the sum of what the other servers have counted.
	ConnectionsElsewhere(account string) int
}

// alone is the Cluster of a single server.
type alone struct{}

func (alone) Home(string) (*Link, bool)       { return nil, true }
func (alone) CountConnections(string, int)    {}
func (alone) ConnectionsElsewhere(string) int { return 0 }

// Rehome must follow each change in the answers of Cluster.Home. Members whose lobby
// has moved are hung up on: a client greets only new seats, so it must come with one.
func (s *Server) Rehome() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for v := range s.visitors {
		if v.room == nil && v.link == nil {
			continue
		}
		if link, known := s.cfg.Cluster.Home(v.lobby); !known || link != v.link {
			v.hangUp()
		}
	}
	close(s.rehomed)
	s.rehomed = make(chan struct{})
}

// seatAtHome waits a while for a lobby that is between homes.
func (s *Server) seatAtHome(v *visitor, door []byte) error {
	giveUp := time.After(homeWait)
	for {
		rehomed, err := s.trySeat(v, door)
		if !errors.Is(err, errNoHome) {
			return err
		}
		select {
		case <-rehomed:
		case <-giveUp:
			return err
		case <-v.out.ctx.Done():
			return err
		}
	}
}

func (s *Server) trySeat(v *visitor, door []byte) (rehomed <-chan struct{}, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch link, known := s.cfg.Cluster.Home(v.lobby); {
	case !known || link != nil && link.closed:
		return s.rehomed, errNoHome
	case link != nil:
		link.enter(v, door)
		return nil, nil
	}
	return nil, s.rooms.add(&v.occupant, v.lobby, door, s.only != nil && v.id == s.only.owner)
}
