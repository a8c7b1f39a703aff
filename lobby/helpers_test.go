package lobby

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"
	"go.uber.org/goleak"
)

const patience = 30 * time.Second

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// player is a client with a record of its callbacks.
type player struct {
	*Client
	id      uint64
	changed chan struct{}

	mu      sync.Mutex
	latest  View
	signals []string
}

func start(t testing.TB, cfg Config, how func(Config) (*Client, error)) *player {
	t.Helper()
	if cfg.Identity.key == nil {
		cfg.Identity = NewIdentity()
	}
	p := &player{id: cfg.Identity.ID(), changed: make(chan struct{}, 1)}
	record := func(change func()) {
		p.mu.Lock()
		change()
		p.mu.Unlock()
		select {
		case p.changed <- struct{}{}:
		default:
		}
	}
	cfg.OnView = func(v View) { record(func() { p.latest = v }) }
	cfg.OnSignal = func(_ uint64, signal []byte) { record(func() { p.signals = append(p.signals, string(signal)) }) }
	var err error
	if p.Client, err = how(cfg); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p
}

func join(t testing.TB, name string, invite Invite) *player {
	t.Helper()
	return start(t, Config{Name: name, Invite: invite, Keys: map[string]string{"mlg.ws": "1"}}, Join)
}

func hostOn(t testing.TB, address string, invite Invite) *player {
	t.Helper()
	return start(t, Config{Name: "host", Invite: invite}, func(cfg Config) (*Client, error) { return Host(address, cfg) })
}

func (p *player) await(t testing.TB, what string, done func(View) bool) View {
	t.Helper()
	deadline := time.After(patience)
	for {
		p.mu.Lock()
		view, ok := p.latest, done(p.latest)
		p.mu.Unlock()
		if ok {
			return view
		}
		select {
		case <-p.changed:
		case <-deadline:
			t.Fatalf("never saw %s; the last view was %+v", what, view)
		}
	}
}

func (p *player) sees(t testing.TB, names ...string) View {
	t.Helper()
	return p.await(t, "these members", func(v View) bool {
		var got []string
		for _, member := range v.Members {
			got = append(got, member.Name)
		}
		return v.Connected && slices.Equal(got, names)
	})
}

func (p *player) fails(t testing.TB) error {
	t.Helper()
	return p.await(t, "an error", func(v View) bool { return v.Err != nil }).Err
}

// heard waits for a signal and returns all up to it.
func (p *player) heard(t testing.TB, last string) (signals []string) {
	t.Helper()
	p.await(t, "the signal "+last, func(View) bool {
		signals = slices.Clone(p.signals)
		return slices.Contains(signals, last)
	})
	return signals
}

func inviteTo(t testing.TB, url string) Invite {
	t.Helper()
	invite, err := ParseInvite(url)
	if err != nil {
		t.Fatal(err)
	}
	invite.Lobby, invite.Secret = "friday", NewSecret()
	return invite
}

func serveHub(t testing.TB, cfg ServerConfig) (*Server, Invite) {
	t.Helper()
	server := NewServer(cfg)
	web := httptest.NewServer(server)
	t.Cleanup(web.Close)
	t.Cleanup(server.Close)
	return server, inviteTo(t, web.URL)
}

// meddle stands between one client and its server, and replaces each message
// with those that edit returns.
func meddle(t *testing.T, server Invite, edit func(toClient bool, data []byte) [][]byte) Invite {
	t.Helper()
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		far, _, err := websocket.Dial(ctx, server.baseURL()+Path, nil) //nolint:bodyclose // Dial closes it
		if err != nil {
			return
		}
		defer func() { _ = far.CloseNow() }()
		near, err := websocket.Accept(w, r, nil)
		if err != nil {
			return
		}
		defer func() { _ = near.CloseNow() }()
		pump := func(from, to *websocket.Conn) {
			defer cancel()
			for {
				_, data, err := from.Read(ctx)
				if err != nil {
					return
				}
				for _, out := range edit(to == near, data) {
					_ = transmit(ctx, to, out)
				}
			}
		}
		go pump(near, far)
		pump(far, near)
	}))
	t.Cleanup(web.Close)
	through := server
	through.Host = web.Listener.Addr().String()
	return through
}
