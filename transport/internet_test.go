package transport

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pion/logging"
	pionnet "github.com/pion/transport/v3"
	"github.com/pion/transport/v3/vnet"

	"github.com/wsxd/wsxd/internal/hub/relay"
	"github.com/wsxd/wsxd/internal/udp"
)

var (
	coneNAT      = vnet.NATType{MappingBehavior: vnet.EndpointIndependent, FilteringBehavior: vnet.EndpointAddrPortDependent}
	symmetricNAT = vnet.NATType{MappingBehavior: vnet.EndpointAddrPortDependent, FilteringBehavior: vnet.EndpointAddrPortDependent}
	quietLogs    = &logging.DefaultLoggerFactory{DefaultLogLevel: logging.LogLevelDisabled}
)

const hubIP = "203.0.113.1"

// internet is a virtual network with 50 ms round trips, in virtual time.
type internet struct {
	*party
	router *vnet.Router
	hosts  int
	hubNet *vnet.Net
	hub    *relay.Server

	mu     sync.Mutex
	random *rand.Rand
	loss   float64
	// blocks sees every packet that crosses the backbone.
	blocks func(vnet.Chunk) bool
}

func onInternet(t *testing.T, seed uint64, test func(*testing.T, *internet)) {
	synctest.Test(t, func(t *testing.T) {
		w := &internet{party: &party{t: t}, hosts: 1, random: rand.New(rand.NewPCG(seed, 1))}
		w.router = must(vnet.NewRouter(&vnet.RouterConfig{CIDR: "203.0.113.0/24", MinDelay: 25 * time.Millisecond, LoggerFactory: quietLogs}))
		w.router.AddChunkFilter(func(chunk vnet.Chunk) bool {
			w.mu.Lock()
			defer w.mu.Unlock()
			return (w.blocks == nil || !w.blocks(chunk)) && w.random.Float64() >= w.loss
		})
		w.hubNet = attach(w.router, hubIP)
		check(w.router.Start())
		t.Cleanup(func() { check(w.router.Stop()) })
		test(t, w)
	})
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func attach(router *vnet.Router, ip string) *vnet.Net {
	host := must(vnet.NewNet(&vnet.NetConfig{StaticIPs: []string{ip}}))
	check(router.AddNet(host))
	return host
}

func (w *internet) nextIP() string {
	w.hosts++
	return fmt.Sprintf("203.0.113.%d", w.hosts)
}

// public makes a host that all others reach, as on a LAN.
func (w *internet) public() *vnet.Net { return attach(w.router, w.nextIP()) }

// behind makes a host in a home of its own.
func (w *internet) behind(nat vnet.NATType) *vnet.Net {
	outside := w.nextIP()
	home := must(vnet.NewRouter(&vnet.RouterConfig{
		CIDR: fmt.Sprintf("192.168.%d.0/24", w.hosts), StaticIPs: []string{outside}, NATType: &nat, LoggerFactory: quietLogs,
	}))
	check(w.router.AddRouter(home))
	check(home.Start())
	return attach(home, fmt.Sprintf("192.168.%d.2", w.hosts))
}

func (w *internet) startHub() {
	hub := must(relay.Start(relay.Config{Listen: hubIP + ":3478", Net: w.hubNet}))
	w.t.Cleanup(func() { hub.Close() })
	w.hub = hub
}

// addWithHub starts a member as a hub would set it up.
func (w *internet) addWithHub(config Config) *member {
	if w.hub == nil {
		w.startHub()
	}
	m := w.add(config)
	w.grant(m)
	return m
}

func (w *internet) grant(m *member) {
	m.SetICEServers(granted(w.hub.Grant(strconv.FormatUint(m.ID, 10), "")))
}

func granted(grant relay.Grant) []ICEServer {
	var servers []ICEServer
	for _, url := range grant.URLs {
		servers = append(servers, ICEServer{url, grant.Username, grant.Password})
	}
	return servers
}

func (w *internet) setLoss(loss float64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.loss = loss
}

func (w *internet) block(which func(vnet.Chunk) bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.blocks = which
}

func everything(vnet.Chunk) bool { return true }

func avoidsHub(chunk vnet.Chunk) bool {
	return udp.AddrPort(chunk.SourceAddr()).Addr().String() != hubIP && udp.AddrPort(chunk.DestinationAddr()).Addr().String() != hubIP
}

// laptop is a host that moves from one network to another with its socket open.
type laptop struct {
	pionnet.Net
	next  pionnet.Net
	moved atomic.Bool
}

func (l *laptop) Interfaces() ([]*pionnet.Interface, error) {
	if l.moved.Load() {
		return l.next.Interfaces()
	}
	return l.Net.Interfaces()
}

func (l *laptop) ListenUDP(network string, address *net.UDPAddr) (pionnet.UDPConn, error) {
	conn := &laptopConn{UDPConn: must(l.Net.ListenUDP(network, address)), laptop: l, inbox: make(chan datagram, 256), closed: make(chan struct{})}
	conn.next = must(l.next.ListenUDP(network, conn.LocalAddr().(*net.UDPAddr)))
	go conn.listen(conn.UDPConn, false)
	go conn.listen(conn.next, true)
	return conn, nil
}

type laptopConn struct {
	pionnet.UDPConn
	next   pionnet.UDPConn
	laptop *laptop
	inbox  chan datagram
	closed chan struct{}
	once   sync.Once
}

type datagram struct {
	from   net.Addr
	packet []byte
}

func (c *laptopConn) listen(conn net.PacketConn, whenMoved bool) {
	for {
		buffer := make([]byte, 1500)
		n, from, err := conn.ReadFrom(buffer)
		if err != nil {
			return
		}
		if c.laptop.moved.Load() == whenMoved {
			c.inbox <- datagram{from, buffer[:n]}
		}
	}
}

func (c *laptopConn) ReadFrom(buffer []byte) (int, net.Addr, error) {
	select {
	case next := <-c.inbox:
		return copy(buffer, next.packet), next.from, nil
	case <-c.closed:
		return 0, nil, net.ErrClosed
	}
}

func (c *laptopConn) WriteTo(packet []byte, to net.Addr) (int, error) {
	if c.laptop.moved.Load() {
		return c.next.WriteTo(packet, to)
	}
	return c.UDPConn.WriteTo(packet, to)
}

func (c *laptopConn) Close() error {
	c.once.Do(func() { close(c.closed) })
	c.next.Close()
	return c.UDPConn.Close()
}
