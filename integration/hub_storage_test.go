package integration

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/hub/blobs/s3test"
	"github.com/wsxd/wsxd/internal/hub/hubtest"
	"github.com/wsxd/wsxd/internal/hub/index/indextest"
	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

// TestHubOnS3 holds the tests that need SeaweedFS, which is slow to start.
func TestHubOnS3(t *testing.T) {
	t.Parallel()
	server := s3test.Start(t)
	for name, test := range map[string]func(*testing.T, *s3test.Server){
		"names what is wrong": namesWhatIsWrongWithS3, "outlasts an outage": outlastsAnOutageOfS3, "behind nginx": servesBehindNginx,
		"takes over a release": takesOverARelease, "resumes a move": resumesAKilledMove, "is restored": isRestoredOnPostgresAndS3,
	} {
		t.Run(name, func(t *testing.T) { test(t, server) })
	}
}

type hubReply struct {
	code       int
	retryAfter string
	body       string
}

// request takes a route such as "GET /x".
func request(t testing.TB, server, route, token string, body []byte) hubReply {
	t.Helper()
	method, path, _ := strings.Cut(route, " ")
	asked, _ := http.NewRequest(method, server+path, bytes.NewReader(body))
	asked.Header.Set("Authorization", "Bearer "+token)
	asked.Close = true
	response, err := http.DefaultClient.Do(asked)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	content, _ := io.ReadAll(response.Body)
	return hubReply{response.StatusCode, response.Header.Get("Retry-After"), string(content)}
}

func (h *bundleHub) demand(code int, route string, body []byte) string {
	h.t.Helper()
	reply := request(h.t, h.url, route, bundleHubAdmin, body)
	if reply.code != code || code == http.StatusServiceUnavailable && route != "GET /readyz" && reply.retryAfter == "" {
		h.t.Fatalf("%s: want %d, got %d, Retry-After %q: %.400s", route, code, reply.code, reply.retryAfter, reply.body)
	}
	return reply.body
}

func downloadOf(zip []byte) string { return fmt.Sprintf("GET /api/v1/bundles/%x", sha256.Sum256(zip)) }

// mustServe demands these zips, and waits until the index lists just as many.
func (h *bundleHub) mustServe(zips ...[]byte) {
	h.t.Helper()
	for _, zip := range zips {
		if h.demand(200, downloadOf(zip), nil) != string(zip) {
			h.t.Error("a zip came back changed")
		}
	}
	waitFor(h.t, fmt.Sprint(len(zips), " bundles"), func() bool { return h.listed() == len(zips) })
}

func (h *bundleHub) listed() (count int) {
	for _, incident := range h.incidents() {
		count += incident.BundleCount
	}
	return count
}

func mustSeatATester(t *testing.T, url, token string) {
	t.Helper()
	tester := startSidecar(t, "--join", url, "--hub-token", token, "--lobby", "ours", "--secret", "only-ours")
	tester.waitStatus("the lobby", func(now *status.Status) bool { return now.Lobby.Connected })
	tester.interrupt()
}

func mustHideKeys(t *testing.T, p *process) {
	t.Helper()
	for _, key := range []string{s3test.AccessKey, s3test.SecretKey, indextest.Password} {
		if said := p.stdout.String() + p.stderr.String(); strings.Contains(said, key) {
			t.Errorf("%s shows in:\n%s", key, said)
		}
	}
}

func namesWhatIsWrongWithS3(t *testing.T, server *s3test.Server) {
	t.Parallel()
	used := startBundleHub(t)
	used.demand(201, "POST /api/v1/bundles", hubtest.Desync{}.Bundles(t)[0])
	used.interrupt()
	url := server.URL("wrong")
	for location, want := range map[string]string{
		strings.Replace(url, "@"+s3test.Bucket, "@other", 1): `no bucket "other"`,
		strings.Replace(url, "@", "x@", 1):                   "refuses the keys",
		strings.Replace(url, "s3://", "s3:/", 1):             "--blobs: it must be a folder, or s3://",
		url:                                                  "not where this hub keeps its zips",
	} {
		p := startWsxd(t, "hub", "--listen", "127.0.0.1:0", "--dir", used.dir, "--blobs", location)
		p.mustExit(2)
		mustContain(t, p.stderr.String(), want)
		mustHideKeys(t, p)
	}
}

func outlastsAnOutageOfS3(t *testing.T, server *s3test.Server) {
	t.Parallel()
	gate, zips := server.NewGate(), hubtest.Desync{OneSided: true}.Bundles(t)
	h := startBundleHub(t, "--blobs", gate.URL("outage"))
	token := h.token("qa")
	h.demand(201, "POST /api/v1/bundles", zips[0])
	for _, code := range []int{404, 502} {
		if gate.Set(s3test.Status(code)); code != 404 { // At the start, that would look like another hub's empty store.
			mustHideKeys(t, h.process)
			h.kill()
			h.start(t)
		}
		mustSeatATester(t, h.url, token)
		h.demand(503, "POST /api/v1/bundles", zips[0])
		h.demand(503, "POST /api/v1/bundles", zips[1])
		h.demand(503, downloadOf(zips[0]), nil)
		mustContain(t, h.demand(503, "GET /readyz", nil), "store of bundles")
		gate.Set(nil)
		h.mustServe(zips[0])
	}

	// The zip is stored, but its partner cannot be read. Nothing may be concluded from that.
	gate.Set(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, ".zip") {
			s3test.Hang(w, r, server)
		} else {
			server.ServeHTTP(w, r)
		}
	})
	h.demand(503, "POST /api/v1/bundles", zips[1])
	gate.Set(nil)
	mustHideKeys(t, h.process)
	h.kill()
	h.start(t)
	h.mustServe(zips[:2]...)
	if !h.incidents()[0].BothSides {
		t.Error("the two sides were not compared")
	}
}

// startNginx runs deploy/cluster/nginx.conf before two hubs, and returns its URL.
func startNginx(t *testing.T, first, second string) string {
	t.Helper()
	_, url := startNginxProcess(t, first, second)
	return url
}

func startNginxProcess(t *testing.T, first, second string) (*process, string) {
	t.Helper()
	program, dir := testenv.Program(t, "nginx"), t.TempDir()
	port, release := testenv.ReservePort(t)
	t.Cleanup(release)
	address := fmt.Sprint("127.0.0.1:", port)
	config := writeHubFile(t, dir, "nginx.conf", []byte(strings.NewReplacer(
		"127.0.0.1:9400", address, "127.0.0.1:9411", strings.TrimPrefix(first, "http://"), "127.0.0.1:9412", strings.TrimPrefix(second, "http://"),
	).Replace(string(deployFile(t, "cluster/nginx.conf")))))
	// As one process, so that killing it leaves no worker.
	nginx := startProcess(t, command(t, program, "-p", dir, "-e", "stderr", "-c", config, "-g", "master_process off;"))
	waitFor(t, "nginx", func() bool {
		_, err := os.Stat(filepath.Join(dir, "nginx.pid"))
		return err == nil || !nginx.running()
	})
	return nginx, "http://" + address
}

func servesBehindNginx(t *testing.T, server *s3test.Server) {
	t.Parallel()
	flags := []string{"--behind-proxy", "--database", indextest.Database(t), "--blobs", server.URL("nginx"), "--drain-notice", "1h"}
	hubs := []*bundleHub{startBundleHub(t, flags...), startBundleHub(t, flags...)}
	front := &bundleHub{process: hubs[1].process, url: startNginx(t, hubs[0].url, hubs[1].url)}
	zips := hubtest.Desync{}.Bundles(t)
	zips[0] = hubtest.Vary(t, zips[0], 3<<20, func(*bundle.Report) {})
	front.demand(201, "POST /api/v1/bundles", zips[0])
	front.demand(201, "POST /api/v1/bundles", zips[1])
	for _, h := range hubs {
		mustContain(t, h.demand(200, "GET /metrics", nil), `{result="stored"} 1`)
	}
	mustSeatATester(t, front.url, front.token("qa"))
	if err := hubs[0].cmd.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	hubs[0].waitReadiness(503, "shutting down")
	for range hubs {
		front.demand(200, "GET /readyz", nil)
	}
	hubs[0].kill()
	front.demand(201, "POST /api/v1/bundles", zips[2])
	front.mustServe(zips...)
}

func TestNginxLogsNoRequestAndHidesTheHubsLink(t *testing.T) {
	t.Parallel()
	port, release := testenv.ReservePort(t)
	defer release()
	stopped := fmt.Sprint("127.0.0.1:", port)
	nginx, url := startNginxProcess(t, stopped, stopped)
	for route, want := range map[string]int{"GET /login/CODE": 502, "GET /api/v1/hubs/ID": 403} {
		if got := request(t, url, route, "", nil).code; got != want {
			t.Errorf("%s: want %d, got %d", route, want, got)
		}
	}
	nginx.kill()
	if said := nginx.stderr.String(); strings.Contains(said, "client:") || strings.Contains(said, "CODE") {
		t.Errorf("nginx has logged:\n%s", said)
	}
}

// The compose file's secrets are in .env, inside the checkout that its images are built from.
func TestSecretsStayOutOfCommitsAndImages(t *testing.T) {
	t.Parallel()
	for file, pattern := range map[string]string{"../.gitignore": ".env", "docker/Dockerfile.dockerignore": "**/.env"} {
		if !slices.Contains(strings.Fields(string(deployFile(t, file))), pattern) {
			t.Errorf("%s lacks %s", file, pattern)
		}
	}
}

func TestTheClustersSettingsAreFlags(t *testing.T) {
	t.Parallel()
	help := runWsxd(t, 0, "hub", "--help")
	for _, variable := range regexp.MustCompile(`WSXD_\w+`).FindAllString(string(deployFile(t, "cluster/compose.yaml")), -1) {
		mustContain(t, help, "($"+variable+")")
	}
}
