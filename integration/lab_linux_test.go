package integration

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/sys/unix"

	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/files/userdir"
	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

// lab is a small internet of network namespaces around one bridge. None has a
// link to the machine's own network. Node n is 203.0.113.n and 2001:db8::n.
type lab struct {
	t        testing.TB
	backbone namespace
	nodes    int
}

// namespace is one machine of a lab.
type namespace struct {
	t    testing.TB
	name string
	// number is its place on the backbone, or its router's.
	number int
	// daemon is the wsxd that its players run; empty is the present one.
	daemon string
}

// Rules for a home router's way out.
const (
	coneNAT      = "masquerade"
	symmetricNAT = "masquerade fully-random"
)

var namespaceSerial atomic.Int32

func newLab(t testing.TB) *lab {
	testenv.Long(t)
	testenv.Program(t, "ip")
	testenv.Program(t, "nft")
	l := &lab{t: t, backbone: newNamespace(t)}
	l.backbone.ip("link add br0 type bridge mcast_snooping 0", "link set br0 up")
	return l
}

func newNamespace(t testing.TB) namespace {
	n := namespace{t: t, name: fmt.Sprintf("wsxd-lab-%d-%d", os.Getpid(), namespaceSerial.Add(1))}
	if output, err := exec.Command("ip", "netns", "add", n.name).CombinedOutput(); err != nil {
		testenv.Missing(t, "the network lab needs root, to make namespaces: %s", output)
	}
	t.Cleanup(func() { n.feed("", "ip", "netns", "delete", n.name) })
	n.ip("link set lo up")
	return n
}

func (n namespace) feed(input string, command ...string) string {
	n.t.Helper()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdin = strings.NewReader(input)
	output, err := cmd.CombinedOutput()
	if err != nil {
		n.t.Fatalf("%q with %q: %v\n%s", command, input, err, output)
	}
	return string(output)
}

func (n namespace) run(input string, command ...string) string {
	n.t.Helper()
	return n.feed(input, append([]string{"ip", "netns", "exec", n.name}, command...)...)
}

func (n namespace) ip(commands ...string) {
	n.t.Helper()
	n.feed(strings.Join(commands, "\n"), "ip", "-n", n.name, "-batch", "-")
}

// filter replaces the rule for arriving packets; an empty one lets all in.
func (n namespace) filter(rule string) {
	n.t.Helper()
	n.run("table inet lab\ndelete table inet lab\ntable inet lab {\nchain input {\ntype filter hook input priority 0\n"+rule+"\n}\n}\n", "nft", "-f", "-")
}

// filtered returns the count of the filter rule's counter.
func (n namespace) filtered() (packets int) {
	n.t.Helper()
	_, counter, _ := strings.Cut(n.run("", "nft", "list", "table", "inet", "lab"), "counter packets ")
	if _, err := fmt.Sscan(counter, &packets); err != nil {
		n.t.Fatal(err)
	}
	return packets
}

func (n namespace) v4() string { return fmt.Sprint("203.0.113.", n.number) }
func (n namespace) v6() string { return fmt.Sprint("2001:db8::", n.number) }

// plug makes a node on the backbone that has no address yet.
func (l *lab) plug() namespace {
	l.nodes++
	n := newNamespace(l.t)
	n.number = l.nodes
	port := fmt.Sprint("port", n.number)
	l.backbone.ip("link add "+port+" type veth peer name eth0 netns "+n.name, "link set "+port+" master br0 up")
	n.ip("link set eth0 up")
	return n
}

func (l *lab) host() namespace {
	n := l.plug()
	n.ip("address add " + n.v4() + "/24 dev eth0")
	return n
}

func (n namespace) withIPv6() namespace {
	n.ip("address add " + n.v6() + "/64 dev eth0 nodad")
	return n
}

// renumber gives a node another IPv4 address in place of its own.
func (l *lab) renumber(n *namespace) {
	old := n.v4()
	l.nodes++
	n.number = l.nodes
	n.ip("address delete "+old+"/24 dev eth0", "address add "+n.v4()+"/24 dev eth0")
}

// home makes a computer behind a router of its own.
func (l *lab) home(nat string) (computer, router namespace) {
	router, computer = l.host(), newNamespace(l.t)
	computer.number = router.number
	subnet := fmt.Sprintf("192.168.%d.", router.number)
	router.ip("link add lan type veth peer name eth0 netns "+computer.name, "address add "+subnet+"1/24 dev lan", "link set lan up")
	computer.ip("address add "+subnet+"2/24 dev eth0", "link set eth0 up", "route add default via "+subnet+"1")
	router.run("1", "tee", "/proc/sys/net/ipv4/ip_forward")
	// A peer's early packet would otherwise take the port, and turn a cone into a symmetric NAT.
	router.filter(`iifname "eth0" meta l4proto udp drop`)
	router.run("table ip nat {\nchain out {\ntype nat hook postrouting priority 100\noifname \"eth0\" "+nat+"\n}\n}\n", "nft", "-f", "-")
	return computer, router
}

// command prepares a program to run inside.
func (n namespace) command(program string, args ...string) *exec.Cmd {
	return command(n.t, "ip", append([]string{"netns", "exec", n.name, program}, args...)...)
}

// dial connects from inside. The thread that entered comes back, since its
// end would kill the servers that it has started for other tests.
func (n namespace) dial(_ context.Context, network, address string) (net.Conn, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	outside, err := os.Open("/proc/thread-self/ns/net")
	if err != nil {
		return nil, err
	}
	defer outside.Close()
	inside, err := os.Open("/run/netns/" + n.name)
	if err != nil {
		return nil, err
	}
	defer inside.Close()
	if err := unix.Setns(int(inside.Fd()), unix.CLONE_NEWNET); err != nil {
		return nil, err
	}
	conn, err := net.Dial(network, address)
	if err := unix.Setns(int(outside.Fd()), unix.CLONE_NEWNET); err != nil {
		panic(err)
	}
	return conn, err
}

func (n namespace) waitListening(address string) {
	n.t.Helper()
	waitFor(n.t, "a server at "+address, func() bool {
		conn, err := n.dial(context.Background(), "tcp", address)
		return err == nil && conn.Close() == nil
	})
}

// player is a daemon in a namespace, with a game that reaches it through the file system.
type player struct {
	*sidecar
	game *rawGame
	web  *http.Client
}

func (n namespace) player(args ...string) *player { return n.playerWithEnv(nil, args...) }

func (n namespace) playerWithEnv(env []string, args ...string) *player {
	n.t.Helper()
	p := n.playerWithoutGame(env, args...)
	p.game = p.connect()
	p.game.send(`{"type":"begin","match":"lab"}`)
	return p
}

func (n namespace) playerWithoutGame(env []string, args ...string) *player {
	n.t.Helper()
	s := &sidecar{dir: n.t.TempDir(), addressFile: filepath.Join(n.t.TempDir(), "address")}
	cmd := n.command(cmp.Or(n.daemon, wsxdBinary(n.t)), append([]string{
		"run", "--dir", s.dir, "--address-file", s.addressFile, "--http", "127.0.0.1:0", "--secret", "lab secret", "--log-level", "debug",
	}, args...)...)
	cmd.Env = append(cmd.Env, env...)
	s.process = startProcess(n.t, cmd)
	waitFor(n.t, "the daemon's address file", func() bool {
		var err error
		s.address, err = userdir.ReadAddress(s.addressFile)
		return err == nil || !s.running()
	})
	p := &player{sidecar: s, web: &http.Client{Transport: &http.Transport{DialContext: n.dial}}}
	n.t.Cleanup(p.web.CloseIdleConnections)
	return p
}

func (p *player) peers() []status.Peer {
	p.t.Helper()
	response, err := p.web.Get("http://" + p.address.HTTP + "/status")
	if err != nil {
		p.t.Fatal(err)
	}
	defer response.Body.Close()
	var now status.Status
	if err := json.NewDecoder(response.Body).Decode(&now); err != nil {
		p.t.Fatal(err)
	}
	return now.Peers
}

// hub adds a host with a hub, and returns the flags for joining it.
func (l *lab) hub() []string {
	host := l.host()
	return host.startHub()(host.v4())
}

// startHub starts a hub there, and returns what gives the flags for joining it at a host.
func (n namespace) startHub() (joinAt func(host string) []string) {
	n.t.Helper()
	hub := n.runHub("http://127.0.0.1:9400", nil, "--listen", ":9400")
	token := hub.tester("lab")
	return func(host string) []string { return joinHub(net.JoinHostPort(host, "9400"), token) }
}

func joinHub(address, token string) []string {
	return []string{"--join", address, "--lobby", "lab", "--hub-token", token, "--allow-insecure-hub"}
}

// labHub is a hub that its own machine reaches at url.
type labHub struct {
	namespace
	url string
	env []string
}

func (n namespace) runHub(url string, env []string, flags ...string) labHub {
	n.t.Helper()
	startProcess(n.t, n.command(wsxdBinary(n.t), append([]string{"hub", "--dir", n.t.TempDir(), "--admin-token", "the admin's token"}, flags...)...))
	_, address, _ := strings.Cut(url, "://")
	n.waitListening(address)
	return labHub{n, url, env}
}

func (h labHub) manage(verb, name string) []byte {
	h.t.Helper()
	cmd := h.command(wsxdBinary(h.t), "hub", verb, name, "--url", h.url, "--admin-token", "the admin's token")
	cmd.Env = append(cmd.Env, h.env...)
	output, err := cmd.Output()
	if err != nil {
		h.t.Fatalf("hub %s: %v", verb, err)
	}
	return output
}

func (h labHub) tester(name string) (token string) {
	h.t.Helper()
	var file struct {
		Token string `toml:"hub-token"`
	}
	if err := toml.Unmarshal(h.manage("tester", name), &file); err != nil || file.Token == "" {
		h.t.Fatalf("no token from the hub: %v", err)
	}
	return file.Token
}
