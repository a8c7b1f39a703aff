package lobby

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"
)

func TestLimitsAreNamed(t *testing.T) {
	for want, cfg := range map[string]ServerConfig{
		"limit of 1 lobbies":                          {MaxLobbies: 1},
		"server is at its limit of 1 connections":     {MaxConnections: 1},
		"this token is at its limit of 1 connections": {MaxPerAccount: 1},
	} {
		_, invite := serveHub(t, cfg)
		ann := join(t, "ann", invite)
		ann.sees(t)
		invite.Lobby = "another"
		bob := join(t, "bob", invite)
		if err := bob.fails(t); !strings.Contains(err.Error(), want) {
			t.Errorf("got %q, want %q", err, want)
		}
		ann.Close()
		bob.sees(t)
	}
}

func TestAFullLobby(t *testing.T) {
	_, invite := serveHub(t, ServerConfig{})
	var players []*player
	for i := range MaxMembers {
		players = append(players, join(t, fmt.Sprint(i), invite))
	}
	for _, p := range players {
		p.await(t, "all others", func(v View) bool { return len(v.Members) == MaxMembers-1 })
	}
	if err := join(t, "late", invite).fails(t); !strings.Contains(err.Error(), "the limit is 32 members") {
		t.Fatal(err)
	}
}

func dialRaw(t *testing.T, invite Invite) (*websocket.Conn, error) {
	conn, _, err := websocket.Dial(t.Context(), invite.baseURL()+Path, nil) //nolint:bodyclose // Dial closes it
	if err == nil {
		t.Cleanup(func() { _ = conn.CloseNow() })
	}
	return conn, err
}

func TestAnOversizedMessageEndsTheConnection(t *testing.T) {
	_, invite := serveHub(t, ServerConfig{})
	conn, err := dialRaw(t, invite)
	if err == nil {
		err = transmit(t.Context(), conn, make([]byte, maxMessage+1))
	}
	for err == nil {
		_, err = receive(t.Context(), conn, patience)
	}
	if websocket.CloseStatus(err) != websocket.StatusMessageTooBig {
		t.Fatal(err)
	}
}

func TestSilentConnectionsFromOneAddressAreBounded(t *testing.T) {
	_, invite := serveHub(t, ServerConfig{})
	for i := range maxEntering + 1 {
		if _, err := dialRaw(t, invite); (err == nil) != (i < maxEntering) {
			t.Fatalf("connection %d: %v", i, err)
		}
	}
}

func TestAccountsBehindOneProxyDoNotShareTheLimitOnEntering(t *testing.T) {
	_, invite := serveHub(t, ServerConfig{Authorize: func(r *http.Request) (string, error) { return r.Header.Get("Authorization"), nil }})
	for i := range maxEntering + 1 {
		if _, err := dialRaw(t, invite); (err == nil) != (i < maxEntering) {
			t.Fatalf("connection %d: %v", i, err)
		}
	}
	start(t, Config{Name: "ann", Invite: invite, Token: "another"}, Join).sees(t)
}

// The bound is on the count for the time that passed, so a slow machine cannot fail it.
func TestAFloodIsSlowedAndNothingLost(t *testing.T) {
	_, invite := serveHub(t, ServerConfig{})
	started := time.Now()
	ann, bob := join(t, "ann", invite), join(t, "bob", invite)
	ann.sees(t, "bob")
	const sent = messageBurst + messagesPerSecond
	for i := range sent {
		ann.Signal(bob.id, []byte(fmt.Sprint(i)))
	}
	got := len(bob.heard(t, fmt.Sprint(sent-1)))
	if allowed := messageBurst + time.Since(started).Seconds()*messagesPerSecond; got != sent || float64(got) > allowed {
		t.Fatalf("%d of %d arrived when %.0f were allowed", got, sent, allowed)
	}
}

func TestAnOutboxHangsUpOnAReaderThatFallsBehind(t *testing.T) {
	ctx, hangUp := context.WithCancel(t.Context())
	stuck := outbox{ctx: ctx, hangUp: hangUp, writer: make(chan struct{})}
	stuck.send(make([]byte, maxOutboxBytes))
	if ctx.Err() != nil {
		t.Fatal("hung up within the bound")
	}
	if stuck.send([]byte{0}); ctx.Err() == nil {
		t.Fatal("queued beyond the bound")
	}
}

func TestCredentialsAreRenewedUntilTheTokenIsRevoked(t *testing.T) {
	var issued atomic.Int32
	var revoked atomic.Bool
	hub, invite := serveHub(t, ServerConfig{
		Refresh: time.Nanosecond,
		Authorize: func(*http.Request) (string, error) {
			if revoked.Load() {
				return "", errors.New("revoked")
			}
			return "tester", nil
		},
		ICEServers: func(_ *http.Request, account string) []ICEServer {
			return []ICEServer{{URL: "turn:127.0.0.1:1", Username: account, Password: fmt.Sprint(issued.Add(1))}}
		},
	})
	cfg := Config{Name: "ann", Invite: invite, Token: "t0ken"}
	ann := start(t, cfg, Join)
	if view := ann.sees(t); !view.Hub || view.ICEServers[0] != (ICEServer{"turn:127.0.0.1:1", "tester", "1"}) {
		t.Fatalf("got %+v", view)
	}
	cfg.Name = "bob"
	bob := start(t, cfg, Join)
	ann.await(t, "new credentials", func(v View) bool { return len(v.Members) == 1 && v.ICEServers[0].Password != "1" })
	bob.sees(t, "ann")

	isRevoked := func(v View) bool { return v.Err != nil && strings.Contains(v.Err.Error(), "revoked") }
	revoked.Store(true)
	ann.Signal(bob.id, nil)
	ann.await(t, "the refusal at the next refresh", isRevoked)
	hub.Disconnect("tester")
	bob.await(t, "the refusal", isRevoked)
}
