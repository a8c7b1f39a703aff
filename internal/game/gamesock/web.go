package gamesock

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// Any site can knock in a loop, so a reason is told once in repeatAfter, and few in all.
const (
	repeatAfter  = time.Minute
	refusalEvery = 10 * time.Second
	refusalBurst = 8
)

// Web describes the WebSocket, which serves the same lines to pages.
type Web struct {
	// Address is "127.0.0.1:PORT", where port 0 picks a free one. Empty means no WebSocket.
	Address string
	// Origins may connect besides those on loopback.
	Origins []string
}

// OnFreePort is the same for a second game at the same time.
func (w Web) OnFreePort() Web {
	if w.Address != "" {
		w.Address = anyPort
	}
	return w
}

// webGate is what the WebSocket's doors share.
type webGate struct {
	origins origins
	token   string
	refused func(reason string)

	mu       sync.Mutex
	refusals *rate.Limiter
	toldAt   map[string]time.Time
}

// addWebDoors opens the common one, and one for each instance. It closes all doors if it fails.
func addWebDoors(doors []*door, config *Config) ([]*door, error) {
	allowed, err := parseOrigins(config.Web.Origins)
	if err != nil {
		return nil, errors.Join(err, closeDoors(doors))
	}
	gate := &webGate{
		origins: allowed, token: config.Token, refused: config.Refused,
		refusals: rate.NewLimiter(rate.Every(refusalEvery), refusalBurst), toldAt: map[string]time.Time{},
	}
	for instance, web := 0, config.Web; web.Address != "" && instance <= config.Instances; instance, web = instance+1, web.OnFreePort() {
		socket, err := listenWeb(web.Address)
		if err != nil {
			return nil, errors.Join(fmt.Errorf("cannot open --web-socket: %w", err), closeDoors(doors))
		}
		doors = append(doors, &door{listener: socket, instance: instance, web: gate})
	}
	return doors, nil
}

// listenWeb also takes the URL that was printed. Its errors leave out the address, which may then hold a token.
func listenWeb(address string) (listener, error) {
	address, _, _ = strings.Cut(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(address)), "ws://"), "/")
	endpoint, ok := loopbackEndpoint(address)
	if !ok {
		return nil, errors.New("it needs a loopback address and a port, since it serves this machine alone; write it as 127.0.0.1:PORT")
	}
	return net.ListenTCP("tcp", net.TCPAddrFromAddrPort(endpoint))
}

// WebURL is the value of WSXD_WEB_SOCKET_URL for one of Config.Instances, or for any game at 0.
// It holds the token, and is empty without Config.Web.
func (s *Server) WebURL(instance int) string {
	for _, d := range s.doors {
		if d.web != nil && d.instance == instance {
			return fmt.Sprintf("ws://%s/?token=%s", d.Addr(), url.QueryEscape(s.config.Token))
		}
	}
	return ""
}

// Secrets are the forms in which the token may turn up in a game's output.
func (s *Server) Secrets() []string {
	inURL := url.QueryEscape(s.config.Token)
	if inURL == s.config.Token {
		return []string{inURL}
	}
	return []string{s.config.Token, inURL, url.QueryEscape(inURL)}
}

// check says why a request with these headers stays out.
func (g *webGate) check(host string, origins []string) error {
	if !isLoopbackName((&url.URL{Host: host}).Hostname()) {
		return fmt.Errorf("a page asked for the host %.100q, which is not loopback; connect to ws://127.0.0.1:PORT/", host)
	}
	// Every browser sends one. Another program could send any, and is kept out by the token.
	for _, origin := range origins {
		if err := g.origins.check(origin); err != nil {
			return err
		}
	}
	return nil
}

func isLoopbackName(host string) bool {
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}

func (g *webGate) tell(reason string) {
	if g.refused != nil && g.isNews(reason, time.Now()) {
		g.refused(reason)
	}
}

func (g *webGate) isNews(reason string, now time.Time) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	for told, at := range g.toldAt {
		if now.Sub(at) >= repeatAfter {
			delete(g.toldAt, told)
		}
	}
	if _, told := g.toldAt[reason]; told || !g.refusals.AllowN(now, 1) {
		return false
	}
	g.toldAt[reason] = now
	return true
}
