package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/wsxd/wsxd/internal/hub/store"
	"github.com/wsxd/wsxd/internal/lobbylink"
	"github.com/wsxd/wsxd/lobby"
)

// table stands for the database.
type table struct {
	mu   sync.Mutex
	rows map[string]store.Hub
}

// access is one hub's way to it.
type access struct {
	*table
	away atomic.Bool
}

func (a *access) CallRoll(_ context.Context, self store.Hub) ([]store.Hub, error) {
	if a.away.Load() {
		return nil, errors.New("away")
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.rows[self.ID] = self
	return slices.SortedFunc(maps.Values(a.rows), func(a, b store.Hub) int { return strings.Compare(a.ID, b.ID) }), nil
}

func (a *access) StrikeHub(_ context.Context, id string, beats int64) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.away.Load() && a.rows[id].Beats <= beats {
		delete(a.rows, id)
	}
	return nil
}

type testHub struct {
	*Cluster
	db     *access
	server *lobby.Server
	heard  atomic.Int64
	warned *observer.ObservedLogs
}

func (db *table) join(t *testing.T, c *Cluster, secret string, urls ...string) *testHub {
	log, warned := observer.New(zap.WarnLevel)
	h := &testHub{Cluster: c, db: &access{table: db}, server: lobby.NewServer(lobby.ServerConfig{Cluster: c}), warned: warned}
	err := c.Join(Config{
		Roll: h.db, Secret: []byte(secret), URLs: urls, Log: zap.New(log),
		OnEvent: func(_ Key, times int64) { h.heard.Add(times) },
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return h
}

func newTable() *table { return &table{rows: map[string]store.Hub{}} }

func serve(t *testing.T, c *Cluster, newServer func(http.Handler) *httptest.Server) string {
	routes := http.NewServeMux()
	routes.Handle(Route, c)
	server := newServer(routes)
	t.Cleanup(server.Close)
	return server.URL
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never saw " + what)
		}
	}
}

func TestLevelsAndEventsCrossALink(t *testing.T) {
	for _, newServer := range []func(http.Handler) *httptest.Server{httptest.NewServer, httptest.NewTLSServer} {
		db, first, second, key := newTable(), New(), New(), Key{Uploads, "7"}
		first.Add(key, 2)
		// Each has a first address that leads to the other.
		urls := []string{serve(t, first, newServer), serve(t, second, newServer)}
		a, b := db.join(t, first, "ours", urls[1], urls[0]), db.join(t, second, "ours", urls...)
		b.Add(key, 3)
		eventually(t, "both levels", func() bool { return a.Add(key, 0) == 5 && b.Add(key, 0) == 5 })
		for range 10 {
			a.Tell(Key{WrongToken, "192.0.2.1/32"}, 1)
		}
		eventually(t, "the events", func() bool { return b.heard.Load() == 10 })
		a.Close()
		eventually(t, "a level end with its hub", func() bool { return b.Add(key, 0) == 3 })
		if b.Add(key, -3); len(b.levels) != 0 || a.heard.Load() != 0 {
			t.Errorf("left over: %v; the teller heard %d", b.levels, a.heard.Load())
		}
	}
}

func TestOnlyTheSecretOpensALink(t *testing.T) {
	ours := New()
	url := serve(t, ours, httptest.NewServer)
	newTable().join(t, ours, "ours")
	other := newTable().join(t, New(), "another")
	if err := other.dial(ours.id, url); err == nil || !strings.Contains(err.Error(), "not a hub of this database") {
		t.Errorf("a hub trusted one with another secret: %v", err)
	}
	other.tls.VerifyConnection = nil
	nameless, sibling := newTable().join(t, New(), "another"), newTable().join(t, New(), "ours")
	nameless.tls.VerifyConnection, nameless.tls.Certificates = nil, nil
	misled := serve(t, ours, func(next http.Handler) *httptest.Server {
		return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r.URL.Path = linkPath + ours.id
			next.ServeHTTP(w, r)
		}))
	})
	for who, dial := range map[string]func() error{
		"with another secret":    func() error { return other.dial(ours.id, url) },
		"without a key":          func() error { return nameless.dial(ours.id, url) },
		"that meant another hub": func() error { return sibling.dial("third", misled) },
	} {
		ended := make(chan error, 1)
		go func() { ended <- dial() }()
		select {
		case err := <-ended:
			if err != nil { // under TLS 1.3 it learns of a refusal only when it reads
				t.Errorf("one %s did not get as far as the check: %v", who, err)
			}
		case <-time.After(30 * time.Second):
			t.Errorf("a hub kept a link from one %s", who)
		}
	}
}

func TestAHubOnARestoredCopyLeavesTheOriginalsAlone(t *testing.T) {
	var asked atomic.Bool
	original := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { asked.Store(true) }))
	defer original.Close()
	db := newTable()
	db.rows["0"] = store.Hub{ID: "0", Card: fmt.Sprintf(`{"urls":[%q]}`, original.URL), Beats: 7}
	h := db.join(t, New(), "ours")
	eventually(t, "the old row struck off", func() bool {
		hubs, _ := h.Counts()
		return hubs == 1
	})
	if asked.Load() {
		t.Error("it dialled a hub of another database")
	}
}

// The rest runs in virtual time, with links that the test makes and breaks.

func pipe(t *testing.T, a, b *Cluster) context.CancelFunc {
	ctx, end := context.WithCancel(t.Context())
	near, far := net.Pipe()
	context.AfterFunc(ctx, func() { near.Close() })
	a.running.Go(func() { a.runLink(ctx, end, b.id, near) })
	b.running.Go(func() { b.runLink(ctx, end, a.id, far) })
	return end
}

func inCluster(t *testing.T, size int, test func(t *testing.T, hubs []*testHub, cut func(a, b int))) {
	synctest.Test(t, func(t *testing.T) {
		db, ends := newTable(), map[[2]int]context.CancelFunc{}
		var hubs []*testHub
		for i := range size {
			hubs = append(hubs, db.join(t, New(), "ours"))
			for j := range i {
				ends[[2]int{j, i}] = pipe(t, hubs[j].Cluster, hubs[i].Cluster)
			}
		}
		time.Sleep(time.Second)
		test(t, hubs, func(a, b int) { ends[[2]int{min(a, b), max(a, b)}]() })
	})
}

// homesAt returns the id of the home that a hub takes for each of many lobbies, or "" for none.
func homesAt(h *testHub) (ids []string) {
	for i := range 300 {
		id := ""
		if link, known := h.Home(fmt.Sprint("lobby-", i)); known {
			homes := *h.homes.Load()
			id = homes[slices.IndexFunc(homes, func(h home) bool { return h.reachable && h.link == link })].id
		}
		ids = append(ids, id)
	}
	return ids
}

func agreedHomes(t *testing.T, hubs ...*testHub) []string {
	t.Helper()
	homes := homesAt(hubs[0])
	for _, h := range hubs {
		if !slices.Equal(homesAt(h), homes) || !slices.Contains(homes, h.id) || slices.Contains(homes, "") {
			t.Fatalf("the hubs disagree, one has no lobby, or a lobby has no home: %q", homesAt(h))
		}
	}
	return homes
}

func TestOnlyALostHubsLobbiesMove(t *testing.T) {
	for name, c := range map[string]struct {
		lose   func(h *testHub, cut func(a, b int))
		within time.Duration
	}{
		"killed":  {func(h *testHub, cut func(a, b int)) { h.db.away.Store(true); cut(0, 2); cut(1, 2) }, 2500 * time.Millisecond},
		"drained": {func(h *testHub, _ func(a, b int)) { h.Drain() }, 50 * time.Millisecond},
		"cut off": {func(h *testHub, _ func(a, b int)) { h.db.away.Store(true) }, 13 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			inCluster(t, 3, func(t *testing.T, hubs []*testHub, cut func(a, b int)) {
				before := agreedHomes(t, hubs...)
				c.lose(hubs[2], cut)
				time.Sleep(c.within)
				for i, home := range agreedHomes(t, hubs[:2]...) {
					if (home != before[i]) != (before[i] == hubs[2].id) {
						t.Fatalf("lobby %d went from %s to %s", i, before[i], home)
					}
				}
				if slices.Contains(homesAt(hubs[2]), hubs[2].id) {
					t.Error("the lost hub keeps lobbies, which are split now")
				}
			})
		})
	}
}

func TestNoLobbyMovesForAnOutageOfTheDatabase(t *testing.T) {
	inCluster(t, 3, func(t *testing.T, hubs []*testHub, _ func(a, b int)) {
		before := agreedHomes(t, hubs...)
		hold := func(span time.Duration) {
			for end := time.Now().Add(span); time.Now().Before(end); time.Sleep(callEvery / 2) {
				if !slices.Equal(agreedHomes(t, hubs...), before) {
					t.Fatal("lobbies moved")
				}
			}
		}
		for _, h := range hubs {
			h.db.away.Store(true)
		}
		hold(30 * time.Second)
		for _, h := range hubs {
			h.db.away.Store(false)
			hold(3 * time.Second)
		}
	})
}

func TestHubsThatCannotReachEachOtherSplitNoLobby(t *testing.T) {
	inCluster(t, 2, func(t *testing.T, hubs []*testHub, cut func(a, b int)) {
		before := agreedHomes(t, hubs...)
		cut(0, 1)
		time.Sleep(time.Minute)
		for _, h := range hubs {
			for i, home := range homesAt(h) {
				if (home == "") != (before[i] != h.id) {
					t.Fatalf("lobby %d of %s is at %q", i, before[i], home)
				}
			}
		}
	})
}

// A stopping hub has closed its port, which is no fault of anyone's flags.
func TestAHubOutOfReachIsWarnedOfUnlessItIsStopping(t *testing.T) {
	for _, stopping := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			db := newTable()
			older := db.join(t, New(), "ours")
			time.Sleep(time.Second)
			newer := db.join(t, New(), "ours")
			if time.Sleep(2 * time.Second); stopping {
				older.Drain()
			}
			time.Sleep(20 * time.Second)
			if warned := newer.warned.FilterMessageSnippet("cannot reach another hub").Len() > 0; warned == stopping {
				t.Errorf("stopping: %v, warned: %v", stopping, warned)
			}
		})
	}
}

// endless stands for a link's lobbies that always have more to send.
type endless struct{ lobbylink.Link }

func (endless) Take(int) []json.RawMessage { return []json.RawMessage{make([]byte, window/4)} }

func TestLobbyMessagesWaitUntilTheOtherHubHasTakenTheLast(t *testing.T) {
	c := newTable().join(t, New(), "ours")
	l := c.newLink("other", func() {})
	l.lobbies = endless{}
	send := func() (messages int) {
		for range 10 {
			messages += len(c.nextReport(l).Lobbies)
		}
		return messages
	}
	first := send()
	if err := c.takeReport(l, fmt.Appendf(nil, `{"sent":7,"took":%d}`, window/2)); err != nil {
		t.Fatal(err)
	}
	if second, took := send(), c.nextReport(l).Took; first != 4 || second != 2 || took != 7 {
		t.Errorf("sent %d, then %d, and took %d", first, second, took)
	}
}

// Hubs of different versions share a roll, so the choice of a home is a stored format.
func TestTheChoiceOfAHomeStays(t *testing.T) {
	c, got := New(), ""
	c.homes.Store(&[]home{{id: "a", reachable: true}, {id: "b"}})
	for i := range 24 {
		_, atA := c.Home(fmt.Sprint("lobby-", i))
		got += map[bool]string{true: "a", false: "b"}[atA]
	}
	if want := "bbaaababaaabababaaaabbaa"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func FuzzReport(f *testing.F) {
	f.Add([]byte(`{"lobbies":[{"type":"leave","member":1}],"levels":[{"kind":"seats","of":"7","n":2}],"events":[{"kind":"barred","of":"::1","n":1}],"struck":true}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		c := newTable().join(t, New(), "ours")
		l := c.newLink("other", func() {})
		c.attach(l)
		_ = c.takeReport(l, line)
		c.detach(l)
		if _, members := c.server.Counts(); members != 0 || c.ConnectionsElsewhere("7") != 0 {
			t.Error("what a link told has outlived it")
		}
	})
}
