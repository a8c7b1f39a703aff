package gamesock

import (
	"fmt"
	"slices"
	"time"
)

const (
	// dyingTime is how long a killed game's connection may outlast the start of its successor.
	dyingTime = 100 * time.Millisecond
	// Games that connect within startedTogether are not kept waiting for that, or a short one would be over first.
	startedTogether = time.Second
)

// addInstanceDoors puts them beside a Unix socket if the path allows. It closes all doors if it fails.
func addInstanceDoors(doors []*door, instances int) ([]*door, error) {
	for instance := 1; instance <= instances; instance++ {
		address := "tcp:" + anyPort
		if main := doors[0].Addr(); main.Network() == "unix" {
			if path := fmt.Sprintf("%s.%d", main, instance); len(path) <= maxSocketPath {
				address = "unix:" + path
			}
		}
		more, err := openDoors(address, instance)
		if err != nil {
			_ = closeDoors(doors)
			return nil, fmt.Errorf("cannot open the socket %s for instance %d: %w", address, instance, err)
		}
		doors = append(doors, more...)
	}
	return doors, nil
}

// Instance is Address and Fallback for one of Config.Instances, counted from 1.
func (s *Server) Instance(number int) (address, fallback string) {
	for _, d := range s.doors {
		switch {
		case d.instance != number || d.web != nil:
		case address == "":
			address = d.address()
		default:
			fallback = d.address()
		}
	}
	return address, fallback
}

// Instance is the number of the socket that the game came through, or 0 for the common one.
func (c *Conn) Instance() int { return c.instance }

// joinOthers lets a game in beside the others. It may be one of them that has only just
// hung up or been killed, and so that one's last lines get a moment to be delivered first.
func (s *Server) joinOthers(conn *Conn, process int) error {
	s.mu.Lock()
	others := slices.Clone(s.games)
	if len(others) < s.config.Games {
		conn.process, conn.joined = process, time.Now()
		s.strangers, s.games = without(s.strangers, conn), append(s.games, conn)
	}
	s.mu.Unlock()
	if len(others) == s.config.Games {
		return fmt.Errorf("%d games are connected, which is the limit; close one", len(others))
	}
	for _, other := range others {
		select {
		case <-other.read:
		case <-time.After(time.Until(conn.joined.Add(conn.patienceWith(other)))):
		}
	}
	return nil
}

func (c *Conn) patienceWith(other *Conn) time.Duration {
	switch {
	case other.instance != c.instance:
	case c.joined.Sub(other.joined) > startedTogether:
		return dyingTime
	case other.process == c.process:
		return turnLookEvery
	}
	return 0
}

// Pause stops or resumes the reading of this connection alone. One more batch may be on its way.
func (c *Conn) Pause(paused bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !paused {
		c.unpause()
	} else if c.unpaused == nil && !c.closing {
		c.unpaused = make(chan struct{})
	}
}

func (c *Conn) unpause() {
	if c.unpaused != nil {
		close(c.unpaused)
		c.unpaused = nil
	}
}

func (c *Conn) sitOutPause() {
	c.mu.Lock()
	unpaused := c.unpaused
	c.mu.Unlock()
	if unpaused != nil {
		<-unpaused
	}
}
