package lobby

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wsxd/wsxd/internal/lobbylink"
)

// twoHubs are linked servers, with all lobbies at one home.
type twoHubs struct {
	servers [2]*Server
	invites [2]Invite
	ends    [2]lobbylink.Server
	links   [2]lobbylink.Link
	// A link sends nothing while the test holds its lock.
	stalled [2]sync.Mutex
	home    atomic.Int32 // -1 for none

	mu          sync.Mutex
	connections [2]map[string]int
}

type oneOfTwo struct {
	*twoHubs
	self int32
}

func (h oneOfTwo) Attach(server lobbylink.Server) { h.ends[h.self] = server }

func (h oneOfTwo) Home(string) (lobbylink.Link, bool) {
	home := h.home.Load()
	if home == h.self {
		return nil, true
	}
	return h.links[h.self], home >= 0
}

func (h oneOfTwo) CountConnections(account string, change int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.connections[h.self][account] += change
}

func (h oneOfTwo) ConnectionsElsewhere(account string) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.connections[1-h.self][account]
}

func serveTwoHubs(t *testing.T, cfg ServerConfig) *twoHubs {
	h := &twoHubs{}
	for i := range int32(2) {
		cfg.Cluster, h.connections[i] = oneOfTwo{h, i}, map[string]int{}
		h.servers[i], h.invites[i] = serveHub(t, cfg)
		h.invites[i].Secret = h.invites[0].Secret
	}
	wakes := [2]chan struct{}{make(chan struct{}, 1), make(chan struct{}, 1)}
	for i, wake := range wakes {
		h.links[i] = h.ends[i].NewLink(func() {
			select {
			case wake <- struct{}{}:
			default:
			}
		})
	}
	for i, wake := range wakes {
		go func() {
			for {
				select {
				case <-wake:
					h.pass(t, i)
				case <-t.Context().Done():
					return
				}
			}
		}()
	}
	return h
}

func (h *twoHubs) pass(t *testing.T, from int) {
	h.stalled[from].Lock()
	defer h.stalled[from].Unlock()
	for _, message := range h.links[from].Take(1) {
		if err := h.links[1-from].Receive(message); err != nil {
			t.Error(err)
		}
	}
}

func (h *twoHubs) moveHome(to int32) {
	h.home.Store(to)
	h.ends[0].Rehome()
	h.ends[1].Rehome()
}

func (h *twoHubs) awaitMembers(t *testing.T, want ...int) {
	t.Helper()
	for i, server := range h.servers {
		for deadline := time.Now().Add(patience); ; time.Sleep(time.Millisecond) {
			if _, members := server.Counts(); members == want[i] {
				break
			} else if time.Now().After(deadline) {
				t.Fatalf("server %d has %d members, want %d", i, members, want[i])
			}
		}
	}
}

func TestMembersOfTwoServersShareALobby(t *testing.T) {
	h := serveTwoHubs(t, ServerConfig{})
	ann := join(t, "ann", h.invites[1])
	ann.sees(t)
	bob := join(t, "bob", h.invites[0])
	bob.sees(t, "ann")
	cy := join(t, "cy", h.invites[1])
	if view := cy.sees(t, "ann", "bob"); view.Owner != ann.id {
		t.Errorf("the owner is %d", view.Owner)
	}
	bob.sees(t, "ann", "cy")
	cy.Signal(ann.id, []byte("there and back"))
	ann.heard(t, "there and back")
	bob.Signal(cy.id, make([]byte, MaxSignal))
	cy.heard(t, string(make([]byte, MaxSignal)))

	wrong := h.invites[1]
	wrong.Secret = NewSecret()
	if err := join(t, "dee", wrong).fails(t); !errors.Is(err, ErrWrongSecret) {
		t.Error(err)
	}
	cy.Close()
	bob.await(t, "the goodbye", func(v View) bool { return len(v.Left) == 1 && v.Left[0] == cy.id })
	h.awaitMembers(t, 3, 0)
}

func TestALobbyFollowsItsHome(t *testing.T) {
	h := serveTwoHubs(t, ServerConfig{})
	ann, bob := join(t, "ann", h.invites[0]), join(t, "bob", h.invites[1])
	h.awaitMembers(t, 2, 0)
	h.moveHome(1)
	h.awaitMembers(t, 0, 2)
	h.moveHome(-1)
	h.awaitMembers(t, 0, 0)
	_ = ann.fails(t)
	_ = bob.fails(t)
	h.moveHome(0)
	ann.sees(t, "bob")
	bob.sees(t, "ann")

	h.links[0].Close()
	h.links[1].Close()
	ann.sees(t)
	_ = bob.fails(t)
	h.awaitMembers(t, 1, 0)
}

// The flood goes towards the home, and then away from it.
func TestAFloodOnASlowLinkCostsOnlyItsOwnMember(t *testing.T) {
	for from := range 2 {
		h := serveTwoHubs(t, ServerConfig{})
		sender, receiver := join(t, "sender", h.invites[from]), join(t, "receiver", h.invites[1-from])
		quiet := h.invites
		quiet[0].Lobby, quiet[1].Lobby = "quiet", "quiet"
		ann, bob := join(t, "ann", quiet[from]), join(t, "bob", quiet[1-from])
		sender.sees(t, "receiver")
		receiver.sees(t, "sender")
		ann.sees(t, "bob")
		bob.sees(t, "ann")

		h.stalled[from].Lock()
		ann.Signal(bob.id, []byte("before"))
		server, end, flooded := h.servers[from], h.links[from].(*link), false
		for deadline := time.Now().Add(patience); !flooded && time.Now().Before(deadline); time.Sleep(time.Millisecond) {
			sender.Signal(receiver.id, make([]byte, MaxSignal))
			server.mu.Lock()
			flooded = slices.ContainsFunc(end.waiting, func(l *lane) bool { return l.overrun })
			server.mu.Unlock()
		}
		h.stalled[from].Unlock()
		if !flooded {
			t.Fatal("nothing bounds what waits for one member")
		}
		bob.heard(t, "before")
		ann.Signal(bob.id, []byte("after"))
		bob.heard(t, "after")
		h.awaitMembers(t, 4, 0)
	}
}

func TestLanesTakeTurns(t *testing.T) {
	var line lanes
	var busy, left, quiet lane
	for _, message := range []string{"1", "2", "3"} {
		line.add(&busy, []byte(message))
	}
	line.add(&left, []byte("0"))
	left.clear()
	line.add(&quiet, []byte("9"))
	if got := fmt.Sprintf("%s %s", line.take(2), line.take(9)); got != "[1 9] [2 3]" || len(line) != 0 || busy.bytes != 0 {
		t.Errorf("got %s, and %d lanes still wait", got, len(line))
	}
}

func TestLimitsHoldAcrossServers(t *testing.T) {
	h := serveTwoHubs(t, ServerConfig{MaxLobbies: 1, MaxPerAccount: 2})
	join(t, "ann", h.invites[0]).sees(t)
	other := h.invites[1]
	other.Lobby = "saturday"
	bob := join(t, "bob", other)
	if err := bob.fails(t); !strings.Contains(err.Error(), "limit of 1 lobbies") {
		t.Error(err)
	}
	bob.Close()
	join(t, "cy", h.invites[1]).sees(t, "ann")
	if err := join(t, "dee", h.invites[1]).fails(t); !strings.Contains(err.Error(), "limit of 2 connections") {
		t.Error(err)
	}
}

func TestATokenThatCannotBeCheckedKeepsItsSeat(t *testing.T) {
	var away atomic.Bool
	var failed atomic.Int64
	server, invite := serveHub(t, ServerConfig{Refresh: time.Nanosecond, Authorize: func(*http.Request) (string, error) {
		if away.Load() {
			failed.Add(1)
			return "", fmt.Errorf("no database: %w", ErrUnavailable)
		}
		return "", nil
	}})
	ann, bob := join(t, "ann", invite), join(t, "bob", invite)
	ann.sees(t, "bob")
	bob.sees(t, "ann")
	away.Store(true)
	for _, signal := range []string{"one", "two", "three"} {
		ann.Signal(bob.id, []byte(signal))
		bob.heard(t, signal)
	}
	if _, members := server.Counts(); members != 2 || failed.Load() < 2 {
		t.Errorf("%d members after %d failed checks", members, failed.Load())
	}
	response, err := http.Get(invite.baseURL() + Path)
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()
	if response.StatusCode != http.StatusServiceUnavailable || response.Header.Get("Retry-After") == "" {
		t.Error(response.Status, response.Header)
	}
}

// Whatever comes over a link, closing it leaves nothing behind.
func FuzzLink(f *testing.F) {
	f.Add(`{"type":"enter","member":1,"lobby":"a","door":"AA==","seat":{"key":"AQ=="}}
{"type":"enter","member":2,"lobby":"a","door":"AA==","seat":{"key":"AQ=="}}
{"type":"relay","member":1,"peer":"7","sealed":"AA=="}
{"type":"leave","member":2}
{"type":"enter","member":1}
{"type":"end","member":3}`)
	f.Fuzz(func(t *testing.T, messages string) {
		server := NewServer(ServerConfig{MaxLobbies: 2})
		link := clustered{server}.NewLink(func() {})
		for line := range strings.Lines(messages) {
			_ = link.Receive([]byte(line))
		}
		link.Close()
		if lobbies, members := server.Counts(); lobbies != 0 || members != 0 {
			t.Errorf("%d lobbies and %d members are left", lobbies, members)
		}
	})
}
