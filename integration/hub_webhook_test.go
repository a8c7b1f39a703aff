package integration

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wsxd/wsxd/internal/hub/hubtest"
)

func (h *bundleHub) request(method, route, host string, body []byte) string {
	h.t.Helper()
	request, _ := http.NewRequest(method, h.url+route, bytes.NewReader(body))
	request.Host, request.Header = host, http.Header{"Authorization": {"Bearer " + bundleHubAdmin}, "X-Forwarded-Host": {host}}
	response, err := http.DefaultClient.Do(request)
	if err != nil || response.StatusCode/100 != 2 {
		h.t.Fatal(response, err)
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body)
	return string(answer)
}

func TestTheWebhookOutlastsAnOutageAndARestart(t *testing.T) {
	t.Parallel()
	type post struct{ Event, Bug, URL, Text string }
	var up atomic.Bool
	posts := make(chan post, 10)
	chat := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var p post
		if json.NewDecoder(r.Body).Decode(&p) != nil || !up.Load() {
			http.Error(w, r.RequestURI, http.StatusBadGateway)
			return
		}
		posts <- p
	}))
	t.Cleanup(chat.Close)
	h := startBundleHub(t, "--webhook", chat.URL+"/s3cret", "--behind-proxy", "--public-url", "studio.example/wsxd/", "--log-level", "debug")
	play := func(build string) {
		h.request(http.MethodPost, "/api/v1/bundles", "tester.example", hubtest.Desync{Match: build, Build: build, Game: "@everyone"}.Bundles(t)[0])
	}
	play("1.0")
	waitFor(t, "a failure", func() bool { return strings.Contains(h.stderr.String(), "answered 502") })
	mustContain(t, h.request(http.MethodGet, "/metrics", "", nil), "wsxd_hub_webhook_queued 1", `wsxd_hub_webhook_posts_total{result="sent"} 0`)
	h.interrupt()
	if h.mustExit(0); strings.Contains(h.stderr.String(), "s3cret") {
		t.Error("the log has the webhook's URL")
	}
	up.Store(true)
	h.start(t)

	bug := h.bugs()[0].Signature
	expect := func(event string) {
		select {
		case p := <-posts:
			if p.Event != event || p.Bug != bug || p.URL != "https://studio.example/wsxd/bugs/"+bug || !strings.Contains(p.Text, "gold differs") || strings.Contains(p.Text, "@") {
				t.Errorf("got %+v, want %s", p, event)
			}
		case <-time.After(patience):
			t.Fatal("no " + event)
		}
	}
	expect("bug.new")
	h.request(http.MethodPut, "/api/v1/bugs/"+bug+"/fixed", "", []byte(`{"build":"2.0"}`))
	play("2.0")
	expect("bug.reopened")
}

func TestAWebhookNeedsNoPublicURL(t *testing.T) {
	t.Parallel()
	chat := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(chat.Close)
	h := startBundleHub(t, "--webhook", chat.URL, "--behind-proxy")
	waitFor(t, "a warning", func() bool { return strings.Contains(h.stderr.String(), "give --public-url") })
}

func TestAWebhookThatCannotWorkIsRefused(t *testing.T) {
	t.Parallel()
	for cause, flags := range map[string][]string{
		"begins with https://": {"--webhook", "127.0.0.1/s3cret"},
		"--public-url: ":       {"--public-url", "ftp://studio.example"},
	} {
		p := startWsxd(t, append([]string{"hub", "--listen", "127.0.0.1:0", "--dir", t.TempDir()}, flags...)...)
		if p.mustExit(2); !strings.Contains(p.stderr.String(), cause) || strings.Contains(p.stderr.String(), "s3cret") {
			t.Errorf("%v: %s", flags, p.stderr.String())
		}
	}
}
