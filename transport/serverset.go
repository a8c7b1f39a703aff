package transport

import (
	"context"
	"net/netip"
	"slices"
	"sync"

	"go.uber.org/zap"
)

const maxServers = 6

// serverSet runs a client for each STUN and TURN server.
type serverSet struct {
	t       *Transport
	running sync.WaitGroup

	mu sync.RWMutex
	// servers is replaced, never changed.
	servers []*server
	closed  bool
}

func (set *serverSet) list() []*server {
	set.mu.RLock()
	defer set.mu.RUnlock()
	return set.servers
}

type serverChoice struct {
	ICEServer
	target serverTarget
}

// choose returns the servers worth a client, TURN first. A TURN server answers STUN as well.
func (set *serverSet) choose(learnt []ICEServer) []serverChoice {
	var chosen []serverChoice
	for _, wantTURN := range []bool{true, false} {
		for _, given := range slices.Concat(set.t.config.ICEServers, learnt) {
			target, err := given.target()
			if err != nil && wantTURN {
				set.t.config.Logger.Warn("ignoring an ICE server", zap.Error(err))
			}
			known := slices.ContainsFunc(chosen, func(c serverChoice) bool {
				return c.target.host == target.host && c.target.port == target.port && c.target.tcp == target.tcp
			})
			if err == nil && target.turn == wantTURN && !known && (target.turn || !set.t.config.RelayOnly) {
				chosen = append(chosen, serverChoice{given, target})
			}
		}
	}
	return chosen[:min(len(chosen), maxServers)]
}

func (set *serverSet) set(learnt []ICEServer) {
	chosen := set.choose(learnt)
	set.mu.Lock()
	defer set.mu.Unlock()
	if set.closed {
		return
	}
	var next []*server
	for _, choice := range chosen {
		known := slices.IndexFunc(set.servers, func(s *server) bool { return s.target == choice.target })
		if known >= 0 {
			set.servers[known].setCredentials(choice.Username, choice.Password)
			next = append(next, set.servers[known])
			continue
		}
		ctx, stop := context.WithCancel(context.Background())
		s := newServer(set.t, choice, stop)
		set.running.Go(func() { s.run(ctx) })
		next = append(next, s)
	}
	for _, old := range set.servers {
		if !slices.Contains(next, old) {
			old.stop()
		}
	}
	set.servers = next
}

// receive reports whether the packet came from a server.
func (set *serverSet) receive(from netip.AddrPort, packet []byte) bool {
	taken := false
	for _, s := range set.list() {
		if s.isAt(from) {
			s.receive(packet)
			taken = true
		}
	}
	return taken
}

// recheck has the clients ask soon whether their addresses still hold.
func (set *serverSet) recheck() {
	for _, s := range set.list() {
		notify(s.wake)
	}
}

// relayProblem says why we have no relayed address, or is empty if we have one.
func (set *serverSet) relayProblem() string {
	problem := "there is no TURN server: join through a hub, or give --ice-server"
	for _, s := range set.list() {
		if _, relayed := s.addresses(); relayed.IsValid() {
			return ""
		} else if s.target.turn {
			problem = s.target.String() + ": " + s.lastProblem()
		}
	}
	return problem
}

func (set *serverSet) close() {
	set.mu.Lock()
	set.closed = true
	for _, s := range set.servers {
		s.stop()
	}
	set.mu.Unlock()
	set.running.Wait()
}
