package hub

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/files/retain"
	"github.com/wsxd/wsxd/internal/hub/hubtest"
	"github.com/wsxd/wsxd/internal/hub/index/indextest"
	"github.com/wsxd/wsxd/internal/hub/store"
	"github.com/wsxd/wsxd/internal/hub/upload"
	"github.com/wsxd/wsxd/lobby"
)

const admin = "typed"

type testHub struct {
	*Hub
	t      *testing.T
	client *http.Client
}

func startHub(t *testing.T, config Config) *testHub {
	t.Helper()
	config.Listen, config.AdminToken, config.Store.Dir = cmp.Or(config.Listen, "127.0.0.1:0"), admin, t.TempDir()
	config.Store.Database = cmp.Or(config.Store.Database, indextest.For(t, config.Store.Dir))
	h, err := Start(config)
	if err != nil {
		t.Fatal(err)
	}
	client := &http.Client{Transport: &http.Transport{}, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	t.Cleanup(func() {
		client.CloseIdleConnections()
		h.Close()
	})
	return &testHub{h, t, client}
}

type answer struct {
	header http.Header
	body   string
}

// want makes a request such as "GET /x" and demands a status. headers are names and values in turn.
func (h *testHub) want(status int, route, token, body string, headers ...string) answer {
	h.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, _ := http.NewRequest(method, h.URL()+path, strings.NewReader(body))
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	for ; len(headers) > 0; headers = headers[2:] {
		request.Header.Set(headers[0], headers[1])
	}
	response, err := h.client.Do(request)
	if err != nil {
		h.t.Fatal(err)
	}
	defer response.Body.Close()
	content, _ := io.ReadAll(response.Body)
	if response.StatusCode != status {
		h.t.Fatalf("%s: got %d, want %d: %.1500s", route, response.StatusCode, status, content)
	}
	return answer{response.Header, string(content)}
}

func (h *testHub) tester(name string) string {
	var added NewTester
	_ = json.Unmarshal([]byte(h.want(201, "POST /api/v1/testers", admin, fmt.Sprintf("\ufeff{\"name\":%q}\r\n", name)).body), &added)
	return added.Token
}

func (h *testHub) add(token string, zips ...[]byte) (last store.Receipt) {
	for _, zip := range zips {
		_ = json.Unmarshal([]byte(h.want(201, "POST /api/v1/bundles", token, string(zip)).body), &last)
	}
	return last
}

func contains(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%.6000s", want, text)
		}
	}
}

func TestTheContractsRoutes(t *testing.T) {
	h, zips := startHub(t, Config{}), hubtest.Desync{}.Bundles(t)
	h.want(200, "GET /healthz", "", "")
	contains(t, h.want(200, "GET /api/v1/incidents", admin, "").body, `{"incidents":[]}`)
	contains(t, h.want(200, "GET /api/v1/bugs", admin, "").body, `{"bugs":[]}`)
	token := h.tester("qa")
	receipt := h.add(token, zips...)
	contains(t, h.want(200, "POST /api/v1/bundles", token, string(zips[0])).body, `"duplicate":true`)

	var list struct {
		Incidents []struct {
			ID, Signature string
			Tick          int
			Bundles       []struct{ Tester string }
		}
	}
	_ = json.Unmarshal([]byte(h.want(200, "GET /api/v1/incidents", admin, "").body), &list)
	got := list.Incidents[0]
	if got.ID != receipt.Incident || got.Tick != 40 || len(got.Bundles) != 3 || got.Bundles[0].Tester != "qa" {
		t.Errorf("got %+v", list)
	}
	contains(t, h.want(200, "GET /api/v1/bugs?game=pong", admin, "").body, `"signature":"`+got.Signature+`","incidents":1,`, "sv_SE")
	contains(t, h.want(200, "PUT /api/v1/bugs/"+got.Signature+"/fixed", admin, "").body, `"state":"fixed"`)
	contains(t, h.want(200, "DELETE /api/v1/bugs/"+got.Signature+"/fixed", admin, "").body, `"state":"open"`)
	if h.want(200, "GET /api/v1/bundles/"+receipt.ID, admin, "").body != string(zips[2]) {
		t.Error("the download differs from the upload")
	}
	for _, route := range []string{"GET /api/v1/bugs?limit=0", "GET /api/v1/bugs?state=x", "GET /api/v1/incidents?cursor=x", "POST /api/v1/testers"} {
		h.want(400, route, admin, "")
	}
	h.want(404, "GET /api/v1/bundles/..%2fhub.db", admin, "")

	metrics := h.want(200, "GET /metrics", admin, "").body
	contains(t, metrics, `wsxd_hub_uploads_total{result="stored"} 3`, "wsxd_hub_open_bugs 1", "wsxd_hub_lobbies 0")
	if problems, err := promlint.New(strings.NewReader(metrics)).Lint(); err != nil || len(problems) > 0 {
		t.Error(problems, err)
	}
}

func TestOnlyTheAdminReads(t *testing.T) {
	h := startHub(t, Config{})
	token, zips := h.tester("qa"), hubtest.Desync{}.Bundles(t)
	receipt := h.add(token, zips[0])
	for _, route := range []string{
		"GET /api/v1/incidents", "GET /api/v1/incidents/" + receipt.Incident, "GET /api/v1/bugs", "GET /api/v1/bundles/" + receipt.ID,
		"GET /api/v1/testers", "POST /api/v1/testers", "DELETE /api/v1/testers?name=qa", "POST /api/v1/login-links", "GET /metrics",
		"GET /", "GET /incidents", "GET /incidents/" + receipt.Incident, "GET /bundles/" + receipt.ID,
		"GET /bundles/" + receipt.ID + "/entries/diff.txt", "GET /testers", "POST /testers", "POST /upload",
	} {
		h.want(401, route, "", "")
		h.want(401, route, "wrong", "")
		h.want(403, route, token, "")
	}
	h.want(401, "POST /api/v1/bundles", "", string(zips[1]))
	h.want(200, "DELETE /api/v1/testers?name=QA", admin, "")
	contains(t, h.want(401, "POST /api/v1/bundles", token, string(zips[1])).body, "revoked")
}

func TestWrongTokensSlowDownOnlyTheirAddress(t *testing.T) {
	h := startHub(t, Config{BehindProxy: true})
	token, from := h.tester("qa"), httptest.NewRequest(http.MethodGet, "/", nil)
	from.Header.Set("X-Forwarded-For", "192.0.2.9, 2001:db8::1")
	for range 100 {
		_, _ = h.identify(from, "wrong")
	}
	from.Header.Set("X-Forwarded-For", "2001:db8::2")
	if _, err := h.identify(from, admin); err != errGuessing { //nolint:errorlint // it is this very value
		t.Errorf("after a hundred wrong tokens: %v", err)
	}
	if _, err := h.identify(from, token); err != nil {
		t.Errorf("a tester at that address: %v", err)
	}
	h.want(200, "GET /api/v1/bugs", admin, "", "X-Forwarded-For", "192.0.2.9")
}

func TestBadUploadsAreRefused(t *testing.T) {
	h := startHub(t, Config{})
	token := h.tester("qa")
	var bomb bytes.Buffer
	archive := zip.NewWriter(&bomb)
	_, _ = archive.CreateRaw(&zip.FileHeader{Name: "match.wsr", Method: zip.Deflate, UncompressedSize64: 1 << 30})
	archive.Close()
	contains(t, h.want(413, "POST /api/v1/bundles", token, bomb.String()).body, "512 MiB")
	h.want(400, "POST /api/v1/bundles", token, "junk")

	large := filepath.Join(t.TempDir(), "large.zip")
	_ = retain.Replace(large, nil)
	_ = os.Truncate(large, bundle.MaxSize+1)
	client, _ := upload.NewClient(h.URL(), token, false)
	defer client.Close()
	sent := 0
	if _, err := client.Send(context.Background(), large, func(n int) { sent += n }); !upload.Refused(err) || !strings.Contains(err.Error(), "128 MiB") || sent > 64<<20 {
		t.Errorf("got %v after %d bytes", err, sent)
	}
	left, _ := filepath.Glob(filepath.Join(h.config.Store.Dir, "*", "*"))
	if left = slices.DeleteFunc(left, func(path string) bool { return filepath.Base(path) == "wsxd-hub" }); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

func TestEachTesterHasAQuotaAndARate(t *testing.T) {
	zips := hubtest.Desync{}.Bundles(t)
	for want, limits := range map[string]Limits{"quota": {TesterQuota: int64(len(zips[0]) * 3 / 2)}, "a second": {TesterRate: 0.001}} {
		h := startHub(t, Config{Limits: limits})
		token := h.tester("qa")
		h.add(token, zips[0])
		refused := h.want(429, "POST /api/v1/bundles", token, string(zips[1]))
		if contains(t, refused.body, want); refused.header.Get("Retry-After") == "" {
			t.Error("no Retry-After")
		}
		h.add(h.tester("other"), zips[1])
	}
}

func TestUploadsTriggerRetention(t *testing.T) {
	h := startHub(t, Config{Retention: store.Retention{MaxBytes: 1}})
	h.add(admin, hubtest.Desync{}.Bundles(t)...)
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(5 * time.Millisecond) {
		if count, _, _ := h.store.Totals(t.Context()); count == 1 {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("%d bundles stay", count)
		}
	}
}

func TestLobbiesOverTLSNeedALiveToken(t *testing.T) {
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	key, _ := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	file := filepath.Join(t.TempDir(), "pair.pem")
	_ = retain.Replace(file, append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...))
	h := startHub(t, Config{TLSCert: file, TLSKey: file})
	h.client.Transport = donor.Client().Transport

	invite, _ := lobby.ParseInvite(h.URL())
	invite.Lobby = "playtest"
	views, roots := make(chan lobby.View, 100), x509.NewCertPool()
	roots.AddCert(donor.Certificate())
	member, err := lobby.Join(lobby.Config{Identity: lobby.NewIdentity(), Invite: invite, Token: h.tester("qa"), RootCAs: roots, OnView: func(v lobby.View) { views <- v }})
	if err != nil {
		t.Fatal(err)
	}
	defer member.Close()
	await := func(what string, holds func(lobby.View) bool) {
		for timeout := time.After(30 * time.Second); ; {
			select {
			case view := <-views:
				if holds(view) {
					return
				}
			case <-timeout:
				t.Fatal("no view with", what)
			}
		}
	}
	await("TURN on the hub's own address", func(v lobby.View) bool {
		return v.Connected && strings.Contains(fmt.Sprint(v.ICEServers), "turn:"+invite.Host) && strings.Contains(fmt.Sprint(v.ICEServers), "turns:"+invite.Host)
	})
	plain, err := h.client.Get("http://" + invite.Host + "/healthz")
	if err != nil || plain.Body.Close() != nil || plain.StatusCode != http.StatusBadRequest {
		t.Errorf("HTTP without TLS: %v, %v", plain, err)
	}
	h.want(200, "DELETE /api/v1/testers?name=qa", admin, "")
	await("the revocation", func(v lobby.View) bool { return !v.Connected && strings.Contains(fmt.Sprint(v.Err), "revoked") })
}
