package panel

import (
	"bytes"
	"context"
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/render/term"
	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

func readFile(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(content), "\r\n", "\n")
}

func serveExample(t *testing.T) (*Server, *status.Status) {
	t.Helper()
	example := new(status.Status)
	if err := json.Unmarshal([]byte(readFile(t, "status.json")), example); err != nil {
		t.Fatal(err)
	}
	server, err := Serve("127.0.0.1:0", "", func() *status.Status { return example })
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	return server, example
}

func get(t *testing.T, server *Server, route string) string {
	t.Helper()
	body, err := Get(t.Context(), server.Address(), route)
	if err != nil {
		t.Fatal(err)
	}
	return string(body)
}

func TestFetchTakesAnAddressInAnyUsualForm(t *testing.T) {
	server, want := serveExample(t)
	_, port, _ := net.SplitHostPort(server.Address())
	for _, address := range []string{server.Address(), ":" + port, " HTTP://LocalHost:" + port + "/\r\n", "http://" + server.Address() + "/status"} {
		if got, err := Fetch(t.Context(), address); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: %v", address, err)
		}
	}
	if got := get(t, server, "/healthz"); got != "ok\n" {
		t.Errorf("healthz: %q", got)
	}
}

func TestFetchKnowsAnotherServiceFromADaemon(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("{}")) }))
	defer other.Close()
	if _, err := Fetch(t.Context(), other.URL); err == nil || !strings.Contains(err.Error(), "not a wsxd daemon") {
		t.Fatal(err)
	}
}

func TestOnlyTheDefaultAddressMoves(t *testing.T) {
	first, _ := serveExample(t)
	if _, err := Serve(first.Address(), "", nil); err == nil {
		t.Fatal("a given address moved")
	}
	next, err := listenFrom(first.Address())
	if err != nil {
		t.Fatal(err)
	}
	defer next.Close()
	if got := next.Addr().String(); got == first.Address() || !strings.HasPrefix(got, "127.0.0.1:") {
		t.Fatal(got)
	}
}

func TestOtherSitesAreKeptOutAndScrapersLetIn(t *testing.T) {
	browser := http.Header{"Accept-Language": {"en"}, "User-Agent": {"Prometheus/2.42.0"}}
	scraper := http.Header{"User-Agent": {"Prometheus/2.42.0"}}
	for _, c := range []struct {
		loopback bool
		url      string
		header   http.Header
		allowed  bool
	}{
		{true, "http://127.0.0.1:9405/status", browser, true},
		{true, "http://[::1]:9405/status", browser, true},
		{true, "http://LOCALHOST/status", browser, true},
		{true, "http://127.0.0.1:9405/status", http.Header{"Origin": {"http://127.0.0.1:9405"}}, true},
		{true, "http://127.0.0.1:9405/status", http.Header{"Origin": {"https://example.org"}}, false},
		{true, "http://127.0.0.1:9405/status", http.Header{"Origin": {"null"}}, false},
		{true, "http://rebound.example.org:9405/status", browser, false},
		{true, "http://127.0.0.1.example.org:9405/", browser, false},
		{true, "http://rebound.example.org:9405/metrics", scraper, false},
		{false, "http://192.0.2.1:9405/status", browser, true},
		{false, "http://given.example.org:9405/status", browser, true},
		{false, "http://rebound.example.org:9405/metrics", browser, false},
		{false, "http://rebound.example.org:9405/status", scraper, false},
		{false, "http://rig-3.example.org:9405/metrics", scraper, true},
	} {
		request, response := httptest.NewRequest(http.MethodGet, c.url, nil), httptest.NewRecorder()
		request.Header = c.header
		newGuard("Given.example.org", c.loopback).wrap(http.NotFoundHandler()).ServeHTTP(response, request)
		if allowed := response.Code != http.StatusForbidden; allowed != c.allowed || response.Header().Get("Access-Control-Allow-Origin") != "" {
			t.Errorf("%+v: HTTP %d", c, response.Code)
		}
	}
}

func TestPrint(t *testing.T) {
	_, example := serveExample(t)
	var got strings.Builder
	if Print(&got, example, term.Palette{}); got.String() != readFile(t, "status.txt") {
		t.Fatalf("got:\n%s", got.String())
	}
}

// Dashboards and alerts depend on these names and labels, so the file only ever grows.
func TestMetrics(t *testing.T) {
	server, _ := serveExample(t)
	got := get(t, server, "/metrics")
	for line := range strings.Lines(readFile(t, "metrics.txt")) {
		if !strings.Contains(got, "\n"+line) {
			t.Errorf("missing: %s", line)
		}
	}
	for _, absent := range []string{`name="gone"`, `wsxd_peer_lag_ticks{peer="2"}`} {
		if strings.Contains(got, absent) {
			t.Errorf("%s should have no series", absent)
		}
	}
}

func TestPromtoolAcceptsTheMetrics(t *testing.T) {
	server, _ := serveExample(t)
	check := exec.Command(testenv.Program(t, "promtool"), "check", "metrics")
	check.Stdin = strings.NewReader(get(t, server, "/metrics"))
	if out, err := check.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

func TestThePageInChromium(t *testing.T) {
	testenv.Long(t)
	server, _ := serveExample(t)
	// Virtual time stands still while a request is open, so the one for the last report must be turned away.
	for range maxAwaiting {
		server.awaiting <- struct{}{}
	}
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--user-data-dir=" + t.TempDir(), "--virtual-time-budget=900", "--dump-dom",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	page, err := exec.CommandContext(ctx, testenv.Program(t, "chromium"), append(args, "http://"+server.Address())...).Output()
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"<title>Desync · wsxd", "differs since tick 812", ">613<", "worms[3].energy 100 -&gt; 1", `&lt;b&gt;"bold"&lt;/b&gt;`, "After tick 30, up to tick 40"} {
		if !bytes.Contains(page, []byte(want)) {
			t.Fatalf("%s is not in\n%s", want, page)
		}
	}
}
