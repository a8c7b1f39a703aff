package lobby

import (
	"errors"
	"time"

	"github.com/wsxd/wsxd/internal/lobbylink"
)

// homeWait outlasts the choice of a new home, and is well below a client's serverSilence.
const homeWait = 6 * time.Second

var errNoHome = errors.New("the server that keeps this lobby cannot be reached just now")

// alone is the cluster of a single server.
type alone struct{}

func (alone) Attach(lobbylink.Server)            {}
func (alone) Home(string) (lobbylink.Link, bool) { return nil, true }
func (alone) CountConnections(string, int)       {}
func (alone) ConnectionsElsewhere(string) int    { return 0 }

// clustered keeps what only a cluster may call out of Server's methods.
type clustered struct{ *Server }

// home returns nil if that is this server.
func (s *Server) home(lobby string) (*link, bool) {
	home, known := s.cfg.Cluster.Home(lobby)
	via, _ := home.(*link)
	return via, known
}

// Rehome hangs up on members whose lobby has moved: a client greets only new seats, so it must come with one.
func (s clustered) Rehome() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for v := range s.visitors {
		if v.room == nil && v.link == nil {
			continue
		}
		if link, known := s.home(v.lobby); !known || link != v.link {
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
	switch link, known := s.home(v.lobby); {
	case !known || link != nil && link.closed:
		return s.rehomed, errNoHome
	case link != nil:
		link.enter(v, door)
		return nil, nil
	}
	return nil, s.rooms.add(&v.occupant, v.lobby, door, s.only != nil && v.id == s.only.owner)
}
