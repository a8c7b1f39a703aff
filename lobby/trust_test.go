package lobby

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/coder/websocket"
)

func onlyToken(token string) func(*http.Request) (string, error) {
	return func(r *http.Request) (string, error) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			return "", errors.New("unknown token " + r.Header.Get("Authorization"))
		}
		return "tester", nil
	}
}

func TestAWrongSecretIsRefusedByAHost(t *testing.T) {
	host := hostOn(t, "127.0.0.1:0", Invite{Secret: NewSecret()})
	for _, secret := range []string{"", "hunter2", NewSecret()} {
		if err := join(t, "eve", Invite{Host: host.Invite().Host, Secret: secret}).fails(t); !errors.Is(err, ErrWrongSecret) {
			t.Errorf("got %v", err)
		}
	}
	join(t, "ann", host.Invite())
	host.sees(t, "ann")
}

func TestAWrongSecretOnAHubIsWarnedAndLocksNobodyOut(t *testing.T) {
	_, invite := serveHub(t, ServerConfig{})
	wrong := invite
	wrong.Secret = NewSecret()
	eve := join(t, "eve", wrong)
	eve.sees(t)
	ann := join(t, "ann", invite)
	join(t, "bob", invite)
	if view := ann.sees(t, "bob"); view.Err != nil {
		t.Fatal(view.Err)
	}
	if err := eve.fails(t); !errors.Is(err, ErrWrongSecret) {
		t.Fatal(err)
	}
	eve.sees(t)
}

func TestTheServerSeesNoSecretNameKeyOrSignal(t *testing.T) {
	_, invite := serveHub(t, ServerConfig{})
	var mu sync.Mutex
	var seen []byte
	tapped := meddle(t, invite, func(_ bool, data []byte) [][]byte {
		m, _ := decode(data)
		mu.Lock()
		defer mu.Unlock()
		seen = append(append(seen, data...), m.Sealed...)
		return [][]byte{data}
	})
	ann, bob := join(t, "annabelle", tapped), join(t, "bobbington", invite)
	ann.sees(t, "bobbington")
	ann.Signal(bob.id, []byte("192.0.2.7"))
	bob.heard(t, "192.0.2.7")

	mu.Lock()
	defer mu.Unlock()
	if !bytes.Contains(seen, []byte(invite.Lobby)) {
		t.Fatal("the tap saw nothing")
	}
	seal := base64.StdEncoding.EncodeToString(deriveKeys(invite.Lobby, invite.Secret).seal)
	for _, private := range []string{invite.Secret, seal, "annabelle", "bobbington", "mlg.ws", "192.0.2.7"} {
		if bytes.Contains(seen, []byte(private)) {
			t.Errorf("%q crossed the network", private)
		}
	}
}

func TestReplayedAlteredAndReflectedSignalsAreDropped(t *testing.T) {
	_, invite := serveHub(t, ServerConfig{})
	var mu sync.Mutex
	var relayed [][]byte
	tapped := meddle(t, invite, func(toClient bool, data []byte) [][]byte {
		m, _ := decode(data)
		if m.Type != typeRelay {
			return [][]byte{data}
		}
		mu.Lock()
		defer mu.Unlock()
		relayed = append(relayed, data)
		if !toClient {
			return [][]byte{data}
		}
		m.Sealed[len(m.Sealed)-1] ^= 1
		return append([][]byte{encode(m)}, relayed...) // altered, then all so far in both directions
	})
	ann, bob := join(t, "ann", tapped), join(t, "bob", invite)
	ann.sees(t, "bob")
	bob.sees(t, "ann")
	for range 5 {
		ann.Signal(bob.id, []byte("ours"))
	}
	bob.heard(t, "ours")
	want := []string{"one", "two", "three"}
	for _, signal := range want {
		bob.Signal(ann.id, []byte(signal))
	}
	if got := ann.heard(t, "three"); !slices.Equal(got, want) {
		t.Fatalf("got %q", got)
	}
}

// The server plays a whole recorded visit of bob's to a later connection of
// the same member, then lets a real member in to mark the end.
func TestARecordedMemberCannotBePlayedBack(t *testing.T) {
	_, invite := serveHub(t, ServerConfig{})
	var mu sync.Mutex
	var recorded [][]byte
	recording := meddle(t, invite, func(toClient bool, data []byte) [][]byte {
		mu.Lock()
		defer mu.Unlock()
		if m, _ := decode(data); toClient && (m.Type == typeRoster || m.Type == typeRelay) {
			recorded = append(recorded, data)
		}
		return [][]byte{data}
	})
	identity := NewIdentity()
	ann := start(t, Config{Identity: identity, Name: "ann", Invite: recording}, Join)
	bob := join(t, "bob", invite)
	bob.sees(t, "ann")
	bob.Signal(ann.id, []byte("old"))
	ann.heard(t, "old")
	ann.Close()
	bob.Close()

	playback := meddle(t, invite, func(_ bool, data []byte) [][]byte {
		mu.Lock()
		defer mu.Unlock()
		if m, _ := decode(data); m.Type == typeRoster {
			return append(slices.Clone(recorded), data)
		}
		return [][]byte{data}
	})
	ann = start(t, Config{Identity: identity, Name: "ann", Invite: playback}, Join)
	cat := join(t, "cat", invite)
	cat.sees(t, "ann")
	cat.Signal(ann.id, []byte("new"))
	if got := ann.heard(t, "new"); len(got) != 1 {
		t.Fatalf("got %q", got)
	}
}

// A server knows the door's public half, so it can make a valid seat. It lacks the seal.
func TestASeatWithoutTheSecretOpensNothing(t *testing.T) {
	keys := deriveKeys("friday", NewSecret())
	member, server := newSeat(t, keys), newSeat(t, keys)
	for _, known := range []bool{true, false} {
		guess := keys
		if !known {
			guess.seal = keys.doorPublic()
		}
		if _, _, ok := member.to(t, keys, server).open(server.to(t, guess, member).seal(kindCard, []byte("{}"))); ok != known {
			t.Errorf("knowing the secret: %v; accepted: %v", known, ok)
		}
	}
}

func TestARecordedEntryOpensNoDoor(t *testing.T) {
	host := hostOn(t, "127.0.0.1:0", Invite{Secret: NewSecret()})
	var entry atomic.Pointer[[]byte]
	tapped := meddle(t, host.Invite(), func(toClient bool, data []byte) [][]byte {
		if !toClient {
			entry.CompareAndSwap(nil, &data)
			return [][]byte{*entry.Load()}
		}
		return [][]byte{data}
	})
	join(t, "ann", tapped).sees(t, "host")
	if err := join(t, "eve", tapped).fails(t); !strings.Contains(err.Error(), "proof") {
		t.Fatal(err)
	}
}

func TestBrowsersAreRefused(t *testing.T) {
	host := hostOn(t, "127.0.0.1:0", Invite{})
	base := host.Invite().baseURL()
	for _, origin := range []string{"https://example.org", "null", base} {
		_, response, err := websocket.Dial(context.Background(), base+Path, &websocket.DialOptions{HTTPHeader: http.Header{"Origin": {origin}}}) //nolint:bodyclose // Dial closes it
		if err == nil || response.StatusCode != http.StatusForbidden {
			t.Errorf("origin %s: %v", origin, err)
		}
	}
}

func TestTheTokenFollowsNoRedirect(t *testing.T) {
	var reached atomic.Bool
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Store(true) }))
	t.Cleanup(elsewhere.Close)
	moved := httptest.NewServer(http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	t.Cleanup(moved.Close)
	err := start(t, Config{Invite: inviteTo(t, moved.URL), Token: "t0ken"}, Join).fails(t)
	if reached.Load() || !strings.Contains(err.Error(), "redirects") {
		t.Fatal(reached.Load(), err)
	}
}

func TestTheTokenNeedsTLSBeyondLoopback(t *testing.T) {
	for _, c := range []struct {
		invite            Invite
		insecure, allowed bool
	}{
		{Invite{Host: "192.0.2.1:80"}, false, false},
		{Invite{Host: "localhost.example.org:80"}, false, false},
		{Invite{Host: "192.0.2.1:80"}, true, true},
		{Invite{Host: "192.0.2.1:443", TLS: true}, false, true},
		{Invite{Host: "[::1]:80"}, false, true},
	} {
		// newClient checks, and does not connect.
		if _, err := newClient(Config{Identity: NewIdentity(), Invite: c.invite, Token: "t0ken", AllowInsecure: c.insecure}); (err == nil) != c.allowed {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestAnEchoedTokenStaysOutOfTheError(t *testing.T) {
	_, invite := serveHub(t, ServerConfig{Authorize: onlyToken("right")})
	err := start(t, Config{Invite: invite, Token: "mistyped"}, Join).fails(t).Error()
	if strings.Contains(err, "mistyped") || !strings.Contains(err, "unknown token Bearer (token); check") {
		t.Fatal(err)
	}
}
