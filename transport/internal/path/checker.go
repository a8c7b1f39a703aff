package path

import (
	"bytes"
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/pion/ice/v3"
	"github.com/pion/logging"
	"github.com/pion/stun/v2"
	"github.com/pion/transport/v3/stdnet"
	"golang.org/x/time/rate"
)

const (
	// directHeadStart is how long relays are kept out of a search, so that a direct path wins where there is one.
	directHeadStart = time.Second
	checkQueue      = 64
	// maxChecked bounds the addresses that one search will contact.
	maxChecked = 4 * maxCandidates
)

// checker is the ICE agent of one search, and the ice.UDPMux through which it
// sends. The agent runs the connectivity checks and nominates a pair; it
// gathers nothing and carries no data. Left to gather, it would open a socket
// and a TURN allocation for each peer, in IPv4 only.
//
// The agent's local candidates are therefore stand-ins: port i+1 on loopback
// means exits[i], in that address's family.
type checker struct {
	agent  *ice.Agent
	budget *rate.Limiter
	exits  []Exit
	// boxes holds the IPv4 and the IPv6 mailbox of each exit.
	boxes    []*mailbox
	username []byte
	// relaysFrom is when relayed pairs may be checked; never, if zero.
	relaysFrom time.Time

	// found is closed once result is set.
	found  chan struct{}
	result route
	done   sync.WaitGroup

	mu        sync.Mutex
	remote    map[netip.AddrPort]string
	contacted map[route]bool
}

// startChecker checks between our side of a search and the peer's.
func startChecker(exits []Exit, ours, theirs Signal, leads bool, interval time.Duration, budget *rate.Limiter) (*checker, error) {
	c := &checker{
		budget:    budget,
		exits:     exits,
		username:  []byte(ours.Ufrag + ":" + theirs.Ufrag),
		found:     make(chan struct{}),
		remote:    map[netip.AddrPort]string{},
		contacted: map[route]bool{},
	}
	switch {
	case ours.DirectOnly:
	case ours.RelayOnly || theirs.RelayOnly:
		c.relaysFrom = time.Now()
	default:
		c.relaysFrom = time.Now().Add(directHeadStart)
	}
	for i, exit := range c.exits {
		for _, ip := range []net.IP{loopback4, net.IPv6loopback} {
			write := func(to netip.AddrPort, packet []byte) { c.send(route{exit, to}, packet) }
			c.boxes = append(c.boxes, newMailbox(checkQueue, &net.UDPAddr{IP: ip, Port: i + 1}, write))
		}
	}
	var err error
	if c.agent, err = ice.NewAgent(c.agentConfig(ours, interval)); err != nil {
		return nil, err
	}
	if err = errors.Join(c.agent.OnCandidate(func(ice.Candidate) {}), c.agent.GatherCandidates()); err != nil {
		c.stop()
		return nil, err
	}
	c.done.Go(func() { c.connect(theirs, leads) })
	return c, nil
}

func (c *checker) agentConfig(ours Signal, interval time.Duration) *ice.AgentConfig {
	noWait := new(time.Duration)
	return &ice.AgentConfig{
		LocalUfrag:       ours.Ufrag,
		LocalPwd:         ours.Password,
		NetworkTypes:     []ice.NetworkType{ice.NetworkTypeUDP4, ice.NetworkTypeUDP6},
		CandidateTypes:   []ice.CandidateType{ice.CandidateTypeHost},
		MulticastDNSMode: ice.MulticastDNSModeDisabled,
		UDPMux:           c,
		Net:              &stdnet.Net{}, // one without interfaces
		LoggerFactory:    &logging.DefaultLoggerFactory{DefaultLogLevel: logging.LogLevelDisabled},
		CheckInterval:    &interval,
		// The search's deadline ends the checks. The default of 7 gives up on a lossy path or a late peer.
		MaxBindingRequests:     new(uint16(1000)),
		HostAcceptanceMinWait:  noWait,
		PrflxAcceptanceMinWait: noWait,
	}
}

func (c *checker) connect(theirs Signal, leads bool) {
	if !leads {
		// The led end learns the route from the leader's probes.
		_, _ = c.agent.Accept(context.Background(), theirs.Ufrag, theirs.Password)
		return
	}
	if _, err := c.agent.Dial(context.Background(), theirs.Ufrag, theirs.Password); err != nil {
		return
	}
	pair, err := c.agent.GetSelectedCandidatePair()
	if err != nil || pair == nil {
		return
	}
	if ip, err := netip.ParseAddr(pair.Remote.Address()); err == nil {
		c.result = route{c.exits[pair.Local.Port()-1], netip.AddrPortFrom(ip, uint16(pair.Remote.Port()))}
		close(c.found)
	}
}

// add takes the peer's candidates, of which some may be known.
func (c *checker) add(candidates []Candidate) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, next := range candidates {
		if c.remote[next.Address] != "" || len(c.remote) >= maxChecked {
			continue
		}
		c.remote[next.Address] = next.Type
		remote, err := ice.NewCandidateHost(&ice.CandidateHostConfig{
			Network:   "udp",
			Address:   next.Address.Addr().String(),
			Port:      int(next.Address.Port()),
			Component: ice.ComponentRTP,
			Priority:  next.priority(),
		})
		if err == nil {
			_ = c.agent.AddRemoteCandidate(remote)
		}
	}
}

func (c *checker) isRelayed(r route) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return r.relayed() || c.remote[r.to] == Relayed
}

func (c *checker) send(over route, packet []byte) {
	if c.isRelayed(over) && (c.relaysFrom.IsZero() || time.Now().Before(c.relaysFrom)) {
		return
	}
	c.mu.Lock()
	if len(c.contacted) < maxChecked {
		c.contacted[over] = true
	}
	allowed := c.contacted[over]
	c.mu.Unlock()
	if allowed && c.budget.AllowN(time.Now(), len(packet)) {
		// Most pairs are expected to fail.
		_ = over.via.Send(over.to, packet)
	}
}

// receive passes a STUN message to the agent if it belongs to this search.
func (c *checker) receive(from route, message *stun.Message) {
	c.mu.Lock()
	ours := c.contacted[from]
	c.mu.Unlock()
	if message.Type.Class == stun.ClassRequest {
		username, _ := message.Get(stun.AttrUsername)
		ours = bytes.Equal(username, c.username)
	}
	for i, exit := range c.exits {
		if ours && exit == from.via {
			box := c.boxes[2*i]
			if from.to.Addr().Is6() {
				box = c.boxes[2*i+1]
			}
			box.post(net.UDPAddrFromAddrPort(from.to), bytes.Clone(message.Raw))
		}
	}
}

func (c *checker) stop() {
	_ = c.agent.GracefulClose()
	c.done.Wait()
}

// The rest is ice.UDPMux. The agent closes the mailboxes that it took.

func (c *checker) GetListenAddresses() []net.Addr {
	addresses := make([]net.Addr, len(c.boxes))
	for i, box := range c.boxes {
		addresses[i] = box.local
	}
	return addresses
}

func (c *checker) GetConn(_ string, address net.Addr) (net.PacketConn, error) {
	for _, box := range c.boxes {
		if address == box.local {
			return box, nil
		}
	}
	return nil, errors.New("not one of the listed addresses")
}

func (c *checker) RemoveConnByUfrag(string) {}
func (c *checker) Close() error             { return nil }
