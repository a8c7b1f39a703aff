package hub

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/wsxd/wsxd/internal/hub/blobs"
	"github.com/wsxd/wsxd/internal/hub/cluster"
	"github.com/wsxd/wsxd/internal/hub/hubtest"
	"github.com/wsxd/wsxd/internal/hub/index/indextest"
	"github.com/wsxd/wsxd/internal/hub/store"
	"github.com/wsxd/wsxd/internal/matchline"
	"github.com/wsxd/wsxd/lobby"
)

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never saw " + what)
		}
	}
}

func sharedDatabase(t *testing.T) string {
	if !indextest.OnPostgres() {
		t.Skip("hubs share only PostgreSQL")
	}
	return indextest.Database(t)
}

func startTwoHubs(t *testing.T, config Config) (a, b *testHub) {
	config.Store.Database, config.Store.Blobs = sharedDatabase(t), blobs.Folder(t.TempDir())
	a, b = startHub(t, config), startHub(t, config)
	eventually(t, "the link", func() bool {
		_, ofA := a.cluster.Counts()
		_, ofB := b.cluster.Counts()
		return ofA == 1 && ofB == 1
	})
	return a, b
}

// startWithToken is startHub with a folder and an admin token of the test's choice.
func startWithToken(t *testing.T, at store.Config, token string) *testHub {
	t.Helper()
	h, err := Start(Config{Listen: "127.0.0.1:0", AdminToken: token, Store: at})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { h.Close() })
	return &testHub{h, t, &http.Client{
		Transport:     &http.Transport{DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

func (h *testHub) signIn(token string) (cookie string) {
	h.t.Helper()
	cookie, _, _ = strings.Cut(h.want(303, "POST /login", "", "token="+token, "Content-Type", formType, "X-Forwarded-Host", "hub.test").header.Get("Set-Cookie"), ";")
	return cookie
}

func (h *testHub) browse(status int, route, cookie string, headers ...string) answer {
	h.t.Helper()
	return h.want(status, route, "", "", append(headers, "Cookie", cookie, "X-Forwarded-Host", "hub.test")...)
}

func TestSessionsOutliveARestartButNotTheirAdminToken(t *testing.T) {
	at := store.Config{Dir: t.TempDir()}
	at.Database = indextest.For(t, at.Dir)
	h := startWithToken(t, at, "first")
	cookie := h.signIn("first")
	link := "GET " + regexp.MustCompile(`/login/\w+`).FindString(h.want(201, "POST /api/v1/login-links", "first", "").body)
	for _, next := range []struct {
		token  string
		status int
	}{{"first", 200}, {"second", 401}, {"first", 401}} {
		h.Close()
		h = startWithToken(t, at, next.token)
		h.browse(next.status, "GET /", cookie)
	}
	h.want(401, link, "", "")
}

func TestHubsHaveOneAdminToken(t *testing.T) {
	database, zips := sharedDatabase(t), blobs.Folder(t.TempDir())
	first, second := store.Config{Dir: t.TempDir(), Database: database, Blobs: zips}, store.Config{Dir: t.TempDir(), Database: database, Blobs: zips}
	a, b := startWithToken(t, first, ""), startWithToken(t, second, "")
	madeUp, _ := ReadAdminToken(first.Dir)
	cookie := b.signIn(madeUp)
	a.browse(200, "GET /", cookie)
	if _, err := os.Stat(filepath.Join(second.Dir, "admin-token")); !os.IsNotExist(err) {
		t.Errorf("the second hub keeps a token that opens nothing: %v", err)
	}

	b.Close()
	startWithToken(t, second, "typed anew")
	eventually(t, "the new token on the other hub", func() bool { return a.adminKey().Fits("typed anew") })
	a.browse(401, "GET /", cookie)
	a.Close()
	a = startWithToken(t, first, "")
	a.want(401, "GET /api/v1/bugs", madeUp, "")
	a.want(200, "GET /api/v1/bugs", "typed anew", "")
}

func TestOldSettingsAndFailedStartsLeaveTheAdminToken(t *testing.T) {
	database, zips := sharedDatabase(t), blobs.Folder(t.TempDir())
	at := func() store.Config { return store.Config{Dir: t.TempDir(), Database: database, Blobs: zips} }
	for _, token := range []string{"leaked", "older"} {
		startWithToken(t, at(), token).Close()
	}
	taken := startWithToken(t, at(), "present").address.String()
	for _, config := range []Config{{Listen: taken}, {Listen: "127.0.0.1:0", MetricsListen: taken}, {Listen: "127.0.0.1:0", ClusterAddress: "no port"}} {
		config.AdminToken, config.Store = "stray", at()
		if h, err := Start(config); err == nil {
			h.Close()
			t.Fatalf("%+v has started", config)
		}
	}
	h := startWithToken(t, at(), "leaked")
	h.want(401, "GET /api/v1/bugs", "leaked", "")
	h.want(200, "GET /api/v1/bugs", "present", "")
}

// hold sends the head of a request as a proxy would, and leaves it open.
func (h *testHub) hold(route, token, client, headers string) net.Conn {
	conn, err := net.Dial("tcp", h.address.String())
	if err != nil {
		h.t.Fatal(err)
	}
	h.t.Cleanup(func() { conn.Close() })
	fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: hub\r\nAuthorization: Bearer %s\r\nX-Forwarded-For: %s\r\n%s\r\n\r\n", route, token, client, headers)
	return conn
}

func TestOneAddressCannotUseUpASharedToken(t *testing.T) {
	h := startHub(t, Config{BehindProxy: true, Limits: Limits{TesterSeats: 1000}})
	token := h.tester("beta")
	for range maxUploadsAtOnce {
		h.hold("POST /api/v1/bundles", token, "192.0.2.1", "Content-Length: 9")
	}
	eventually(t, "the uploads", func() bool {
		return h.cluster.Add(cluster.Key{Kind: cluster.Uploads, Of: "1 192.0.2.1/32"}, 0) == maxUploadsAtOnce
	})
	h.want(429, "POST /api/v1/bundles", token, "junk", "X-Forwarded-For", "192.0.2.1")
	h.want(400, "POST /api/v1/bundles", token, "junk", "X-Forwarded-For", "192.0.2.2")

	enters := func(client string) bool {
		conn := h.hold("GET "+lobby.Path, token, client, "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==")
		status, _ := bufio.NewReader(conn).ReadString('\n')
		return strings.Contains(status, "101")
	}
	held := 0
	for enters("192.0.2.1") {
		held++
	}
	if held == 0 || held >= 1000 || !enters("192.0.2.2") {
		t.Errorf("one address holds %d connections, and must leave room for another", held)
	}
}

func TestUploadsAtOnceGrowWithSeatsAndLeaveRoom(t *testing.T) {
	for seats, want := range map[int]int64{1: 128, 256: 128, 1000: 500, 65535: 1024, 0: 1024} {
		if got := (Limits{TesterSeats: seats, Members: 8192}).uploadsAtOnce(); got != want {
			t.Errorf("%d seats: %d, want %d", seats, got, want)
		}
	}
}

func TestTheRelaysBandwidthGrowsWithSeats(t *testing.T) {
	for seats, want := range map[int]int{1: 1 << 20, 16: 1 << 20, 32: 2 << 20, 256: 16 << 20, 0: 512 << 20, 65535: 2<<30 - 64<<10} {
		if got := (Limits{TesterSeats: seats, Members: 8192}).relayedBytes(); got != want {
			t.Errorf("%d seats: %d, want %d", seats, got, want)
		}
	}
}

func TestRatesHoldAcrossHubs(t *testing.T) {
	a, b := startTwoHubs(t, Config{BehindProxy: true, Limits: Limits{TesterRate: 0.001}})
	token := a.tester("qa")
	a.want(400, "POST /api/v1/bundles", token, "junk")
	eventually(t, "the upload's charge", func() bool { return b.uploadRates.of("1", 0.001).Tokens() < 1 })
	contains(t, b.want(429, "POST /api/v1/bundles", token, "junk").body, "a second")

	a.want(200, postLines, token, linesOf("g", "1", 1, matchline.MaxLines, 0))
	eventually(t, "the lines' charge", func() bool { return b.matches.rateOf(store.Tester{ID: 1}).Tokens() < 1 })
	contains(t, b.want(429, postLines, token, "junk").body, "match lines a second")

	stranger, _ := http.NewRequest(http.MethodGet, "/", nil)
	stranger.Header.Set("X-Forwarded-For", "192.0.2.7")
	for range 60 {
		a.want(401, "GET /api/v1/bugs", "guess", "", "X-Forwarded-For", "192.0.2.7")
	}
	eventually(t, "the guesses' charge", func() bool { return b.guesses.of(b.clientOf(stranger)).Tokens() < 30 })
}

// beginUpload sends all of a zip but its last byte. finish sends that, and returns the answer.
func (h *testHub) beginUpload(token string, zip []byte) (finish func() string) {
	conn, err := net.Dial("tcp", h.address.String())
	if err != nil {
		h.t.Fatal(err)
	}
	h.t.Cleanup(func() { conn.Close() })
	fmt.Fprintf(conn, "POST /api/v1/bundles HTTP/1.0\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s", token, len(zip), zip[:len(zip)-1])
	return func() string {
		_, _ = conn.Write(zip[len(zip)-1:])
		reply, _ := io.ReadAll(conn)
		return string(reply)
	}
}

func TestAQuotaCountsWhatArrivesAtAnotherHub(t *testing.T) {
	zips := hubtest.Desync{}.Bundles(t)
	a, b := startTwoHubs(t, Config{Limits: Limits{TesterQuota: int64(len(zips[0]) * 3 / 2)}})
	token, arriving := a.tester("qa"), cluster.Key{Kind: cluster.Arriving, Of: "1"}
	finish := a.beginUpload(token, zips[0])
	eventually(t, "the bytes", func() bool { return b.cluster.Add(arriving, 0) == int64(len(zips[0])-1) })
	contains(t, b.want(429, "POST /api/v1/bundles", token, string(zips[1])).body, "quota")
	contains(t, finish(), "201 Created")
	eventually(t, "their end", func() bool { return b.cluster.Add(arriving, 0) == 0 })
	contains(t, b.want(429, "POST /api/v1/bundles", token, string(zips[1])).body, "quota")
}

func TestSeatsHoldAcrossHubs(t *testing.T) {
	a, b := startTwoHubs(t, Config{Limits: Limits{TesterSeats: 1}})
	token := a.tester("qa")
	invite, _ := lobby.ParseInvite(a.URL() + "/")
	invite.Lobby = "playtest"
	member, err := lobby.Join(lobby.Config{Identity: lobby.NewIdentity(), Invite: invite, Token: token})
	if err != nil {
		t.Fatal(err)
	}
	defer member.Close()
	eventually(t, "the seat", func() bool { return b.cluster.ConnectionsElsewhere("1") == 1 })
	contains(t, b.want(503, "GET "+lobby.Path, token, "").body, "limit of 1 connections")
	member.Close()
	eventually(t, "the seat freed", func() bool { return b.cluster.ConnectionsElsewhere("1") == 0 })
}

func TestAStoppingHubFinishesItsUploads(t *testing.T) {
	h, zips := startHub(t, Config{DrainTime: time.Minute}), hubtest.Desync{}.Bundles(t)
	h.want(200, "GET /readyz", "", "")
	finish, closed := h.beginUpload(h.tester("qa"), zips[0]), make(chan error)
	eventually(t, "the upload", func() bool { return h.cluster.Add(cluster.Key{Kind: cluster.Uploads, Of: "1"}, 0) == 1 })
	go func() { closed <- h.Close() }()
	eventually(t, "the port closed", func() bool {
		conn, err := net.Dial("tcp", h.address.String())
		return err != nil || conn.Close() != nil
	})
	contains(t, finish(), "201 Created")
	if err := <-closed; err != nil {
		t.Error(err)
	}
}

func TestAStalledUploadDoesNotHoldAStoppingHub(t *testing.T) {
	h := startHub(t, Config{DrainTime: time.Millisecond})
	finish := h.beginUpload(h.tester("qa"), hubtest.Desync{}.Bundles(t)[0])
	eventually(t, "the upload", func() bool { return h.cluster.Add(cluster.Key{Kind: cluster.Uploads, Of: "1"}, 0) == 1 })
	if h.Close(); strings.Contains(finish(), " 20") {
		t.Error("half an upload was acknowledged")
	}
}

func TestWhereOtherHubsLookForThisOne(t *testing.T) {
	h := startHub(t, Config{})
	for given, want := range map[string]string{
		"": h.URL(), "hub-2.internal:80": "http://hub-2.internal:80", "[fd00::2]:9400": "http://[fd00::2]:9400",
		"hub-2": "", ":9400": "", "hub-2:0": "", "hub-2:http": "", "http://hub-2:9400": "", "a@b:1": "", "hub-2:9400/": "",
	} {
		urls, err := (&Hub{config: Config{ClusterAddress: given}, address: h.address}).ownURLs()
		if got := strings.Join(urls, " "); got != want || (err != nil) != (want == "") {
			t.Errorf("%q: %q, %v", given, got, err)
		}
	}
}
