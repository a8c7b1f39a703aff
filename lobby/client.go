package lobby

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/x509"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	maxMemberName = 64
	maxCard       = 2 << 10

	firstRetry = 50 * time.Millisecond
	// A server that is absent may be about to start; one that refuses us will hardly change its mind.
	slowestRetry   = time.Second
	slowestRefused = 5 * time.Second
	goodbyeTimeout = 500 * time.Millisecond
)

var (
	// ErrWrongSecret means that the lobby's members have another secret.
	ErrWrongSecret = errors.New("wrong secret for this lobby; give the same --secret as its members, or use their invite")
	// ErrUnnamed means that the server is a hub, which needs a lobby's name. The client stops trying.
	ErrUnnamed = errors.New("waiting for the game to join a lobby on this hub; or give --lobby")
)

// Member is another daemon in the lobby, which has proved that it has the secret.
type Member struct {
	ID uint64
	// Name and Keys are outside text.
	Name      string
	Keys      map[string]string
	PublicKey ed25519.PublicKey
}

// View is the lobby at one moment. It is never changed once handed out.
type View struct {
	// Lobby is the name in use, empty until that is known.
	Lobby     string
	Connected bool
	// Hub says that the server is a hub and not a daemon.
	Hub bool
	// Err says why we are not connected. With Connected it is a warning.
	Err error
	// Members are the others. While the server is lost they stay as last known.
	Members []Member
	// Left lists recent members that said goodbye, which a server cannot forge.
	// Any other that drops out of Members has crashed or only lost the server.
	Left []uint64
	// Owner is the host, or else the longest present member. It may be us.
	Owner uint64
	// ICEServers are a hub's, renewed before their credentials expire.
	ICEServers []ICEServer
}

// Config configures a Client.
type Config struct {
	Identity Identity
	// Invite is the server, lobby and secret. Without a lobby's name the client
	// enters DefaultName on a daemon, and reports ErrUnnamed on a hub.
	Invite Invite
	// Name is our display name, cut to 64 bytes, and Keys are our member keys.
	Name string
	Keys map[string]string
	// Introduce, if set, supplies Identity and Name. Join or Host calls it once,
	// with what Client.Invite will return.
	Introduce func(Invite) (identity Identity, name string)
	// Token goes to the invite's server and nowhere else.
	Token string
	// AllowInsecure lets Token go beyond loopback without TLS.
	AllowInsecure bool
	// RootCAs replaces the system's certificate authorities.
	RootCAs *x509.CertPool
	// The callbacks run one at a time on the client's goroutine, and a member
	// is in a view before its signals arrive. They stop after Leave, and must
	// not call Close.
	OnView   func(View)
	OnSignal func(from uint64, signal []byte)
}

// Client is our place in one lobby. Its methods are safe for concurrent use.
type Client struct {
	cfg    Config
	server Invite
	card   []byte
	keys   func() lobbyKeys
	host   *host

	leaving context.Context
	leave   context.CancelFunc
	done    chan struct{}
	session atomic.Pointer[session]

	// view belongs to the goroutine of run.
	view View
}

// Join returns at once and keeps trying to be in the lobby until Leave or
// Close. It fails only on a bad Config.
func Join(cfg Config) (*Client, error) {
	client, err := newClient(cfg)
	if err == nil {
		go client.run()
	}
	return client, err
}

func newClient(cfg Config) (*Client, error) {
	cfg.Invite.Lobby, cfg.Invite.Secret = cleanText(cfg.Invite.Lobby), cleanText(cfg.Invite.Secret)
	cfg.Token = cleanText(cfg.Token)
	if cfg.Introduce != nil {
		cfg.Identity, cfg.Name = cfg.Introduce(cfg.Invite)
	}
	ourCard := encode(card{Name: cutText(cfg.Name, maxMemberName), Keys: cfg.Keys})
	switch {
	case cfg.Identity.key == nil:
		return nil, errors.New("a lobby's client needs an Identity")
	case len(ourCard) > maxCard:
		return nil, fmt.Errorf("the name and member keys take %d bytes; the limit is %d", len(ourCard), maxCard)
	case cfg.Token != "" && !cfg.Invite.TLS && !cfg.Invite.Loopback() && !cfg.AllowInsecure:
		return nil, fmt.Errorf("the hub token would go to %s unencrypted; use an https:// address, or --allow-insecure-hub on a network you trust", cfg.Invite.Address())
	}
	if err := checkLobbyName(cfg.Invite.Lobby); err != nil {
		return nil, err
	}
	c := &Client{cfg: cfg, server: cfg.Invite, card: ourCard, done: make(chan struct{}), view: View{Lobby: cfg.Invite.Lobby}}
	c.keys = sync.OnceValue(func() lobbyKeys { return deriveKeys(c.lobbyName(), cfg.Invite.Secret) })
	c.leaving, c.leave = context.WithCancel(context.Background())
	return c, nil
}

func cutText(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}

func (c *Client) lobbyName() string { return cmp.Or(c.cfg.Invite.Lobby, DefaultName) }

// Invite is what others need to join. A host's has its real port, the secret
// that it made up, and an address of this machine in place of 0.0.0.0.
func (c *Client) Invite() Invite { return c.cfg.Invite }

// ListenAddress is where a host listens. It is empty for a joiner.
func (c *Client) ListenAddress() string {
	if c.host == nil {
		return ""
	}
	return c.host.listener.Addr().String()
}

// Signal sends up to MaxSignal bytes to one member, in order, without blocking.
// It copies them. A signal is lost while either side is without the server.
func (c *Client) Signal(to uint64, signal []byte) {
	if s := c.session.Load(); s != nil && len(signal) <= MaxSignal {
		s.signal(to, signal)
	}
}

// Leave says goodbye in the background. A host's port is free when it returns.
func (c *Client) Leave() {
	c.leave()
	if c.host != nil {
		c.host.listener.Close()
	}
}

// Close leaves, and waits about a second at most for the goodbye to go out.
func (c *Client) Close() {
	c.Leave()
	<-c.done
}

func (c *Client) run() {
	defer close(c.done)
	if c.host != nil {
		defer c.host.stop()
	}
	c.keys() // before the first connection, whose deadline a busy machine could miss
	delay := firstRetry
	for c.leaving.Err() == nil {
		started := time.Now()
		err := c.attend()
		c.lose(err)
		if errors.Is(err, ErrUnnamed) {
			return
		}
		if time.Since(started) > slowestRefused {
			delay = firstRetry
		}
		select {
		case <-c.leaving.Done():
		case <-time.After(delay/2 + rand.N(delay/2)):
		}
		slowest := slowestRetry
		if errors.As(err, new(refusal)) {
			slowest = slowestRefused
		}
		delay = min(2*delay, slowest)
	}
}

// lose reports a failed or ended connection, unless that is no news.
func (c *Client) lose(err error) {
	if c.view.Connected || c.view.Err == nil || c.view.Err.Error() != err.Error() {
		c.view.Connected, c.view.Err = false, err
		c.publish()
	}
}

func (c *Client) publish() {
	if c.cfg.OnView != nil && c.leaving.Err() == nil {
		view := c.view
		view.Members, view.Left = slices.Clone(view.Members), slices.Clone(view.Left)
		c.cfg.OnView(view)
	}
}
