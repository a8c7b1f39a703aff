package integration

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/hub/index/indextest"
	"github.com/wsxd/wsxd/lobby"
)

// twoHubs share a database, behind a proxy that takes them in turn and knows nothing of their health.
type twoHubs struct {
	t        *testing.T
	postgres *indextest.Server
	hubs     [2]*bundleHub
	// front stands for the proxy, to the helpers of bundleHub.
	front *bundleHub
}

func startTwoHubs(t *testing.T, flags ...string) *twoHubs {
	wsxdBinary(t)
	c := &twoHubs{t: t, postgres: indextest.Start(t)}
	flags = append(flags, "--database", c.postgres.Database(t), "--blobs", t.TempDir(), "--behind-proxy")
	var targets [2]*url.URL
	for i := range c.hubs {
		c.hubs[i] = startBundleHub(t, flags...)
		targets[i], _ = url.Parse(c.hubs[i].url)
	}
	var turns [2]atomic.Int64
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			// Lobbies have a turn of their own, so that a test knows which hub a daemon reaches.
			turn := &turns[0]
			if r.In.URL.Path == lobby.Path {
				turn = &turns[1]
			}
			r.SetURL(targets[(turn.Add(1)-1)%2])
			r.SetXForwarded()
			r.Out.Host = r.In.Host
		},
		Transport:    &http.Transport{DisableKeepAlives: true},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	})
	t.Cleanup(proxy.Close)
	c.front = &bundleHub{process: &process{t: t}, url: proxy.URL}
	c.waitLinked()
	return c
}

func (c *twoHubs) waitLinked() {
	waitFor(c.t, "the hubs' link", func() bool {
		return !slices.ContainsFunc(c.hubs[:], func(h *bundleHub) bool { return h.gauge("hubs") != 2 || h.gauge("linked_hubs") != 1 })
	})
}

// get returns 0 if nothing answers.
func (h *bundleHub) get(path, token string) (code int, body string) {
	request, _ := http.NewRequest(http.MethodGet, h.url+path, nil)
	request.Close = true
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, ""
	}
	defer response.Body.Close()
	content, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(content)
}

func (h *bundleHub) gauge(name string) int {
	h.t.Helper()
	_, metrics := h.get("/metrics", bundleHubAdmin)
	found := regexp.MustCompile(`(?m)^wsxd_hub_` + name + ` (\S+)$`).FindStringSubmatch(metrics)
	if found == nil {
		h.t.Fatalf("no %s in %s", name, metrics)
	}
	value, _ := strconv.ParseFloat(found[1], 64)
	return int(value)
}

func (h *bundleHub) waitReadiness(code int, text string) {
	h.t.Helper()
	waitFor(h.t, "/readyz to say "+text, func() bool {
		got, body := h.get("/readyz", "")
		return got == code && strings.Contains(body, text)
	})
}

// seat starts qa-0 on the first hub and qa-1 on the second, and waits for their link.
func (c *twoHubs) seat(binaries [2]string, flags ...string) (testers []*sidecar) {
	for i, binary := range binaries {
		name := fmt.Sprint("qa-", i)
		config := c.front.testerConfig(name, append(flags, "--lobby", "ours", "--secret", "only-ours")...)
		testers = append(testers, startSidecarOf(c.t, binary, "--config", config, "--name", name))
		testers[i].waitStatus("its seat", func(now *status.Status) bool { return now.Lobby.Connected })
	}
	waitLinked(testers...)
	for _, h := range c.hubs {
		if h.gauge("relay_allocations") == 0 && len(flags) == 0 {
			c.t.Fatal("both testers have reached one hub")
		}
	}
	return testers
}

// home returns the hub that has the lobby with all its members, and the other one.
func (c *twoHubs) home(members int) (home, other *bundleHub) {
	waitFor(c.t, "one home for the lobby", func() bool {
		home, other = c.hubs[0], c.hubs[1]
		if !home.running() || home.gauge("lobbies") == 0 {
			home, other = other, home
		}
		return home.running() && home.gauge("lobby_members") == members && (!other.running() || other.gauge("lobbies") == 0)
	})
	return home, other
}

func TestReleasedDaemonsMeetAcrossHubs(t *testing.T) {
	eachRelease(t, func(t *testing.T, old, present edition) {
		for name, flags := range map[string][]string{"direct": {"--direct"}, "relay-only": nil} {
			t.Run(name, func(t *testing.T) {
				c := startTwoHubs(t)
				testers := c.seat([2]string{old.binary, present.binary}, flags...)
				playSampleMatch(1, "extra-draw", testers, present, present)
				for _, s := range testers {
					now := s.waitStatus("its upload", func(now *status.Status) bool { return now.Uploads.Uploaded == 1 })
					if relayed := now.Peers[0].Link.Relayed; flags == nil && !relayed {
						t.Errorf("the link is not relayed")
					}
				}
				for _, h := range c.hubs {
					if got := h.incidents(); len(got) != 1 || got[0].Tick != editionBugTick || !got[0].Complete {
						t.Errorf("a hub has %+v", got)
					}
				}
			})
		}
	})
}

// One relayed match outlasts the death of its home, a drain, and an outage of the database.
func TestAMatchOutlastsItsHubs(t *testing.T) {
	eachRelease(t, func(t *testing.T, old, present edition) {
		c := startTwoHubs(t, "--drain-notice", "5s")
		testers := c.seat([2]string{old.binary, present.binary})
		games, played := connectAll(testers, `"match":"long"`), 0
		playOn := func() {
			for _, game := range games {
				game.play(played+1, played+50, 0)
			}
			played += 50
			testers[0].waitCompared("qa-1", uint64(played))
			testers[1].waitCompared("qa-0", uint64(played))
		}
		playOn()

		home, _ := c.home(2)
		home.kill()
		playOn()
		c.home(2)
		home.start(t)
		c.waitLinked()

		home, other := c.home(2)
		if err := home.cmd.Process.Signal(syscall.SIGTERM); err != nil {
			t.Fatal(err)
		}
		home.waitReadiness(http.StatusServiceUnavailable, "shutting down")
		playOn()
		home.mustExit(0)
		c.home(2)
		home.start(t)
		c.waitLinked()
		c.home(2)
		playOn()

		token := other.token("late")
		c.postgres.Kill()
		for _, h := range c.hubs {
			h.waitReadiness(http.StatusServiceUnavailable, "database")
			waitFor(t, "the hub to miss the database", func() bool { return strings.Contains(h.stderr.String(), "nobody can join") })
			if code, body := h.get(lobby.Path, token); code != http.StatusServiceUnavailable {
				t.Errorf("a newcomer is told %d: %s", code, body)
			}
		}
		playOn()
		for _, s := range testers {
			if now := s.status(); !now.Lobby.Connected {
				t.Errorf("a member lost its seat: %s", now.Lobby.Error)
			}
		}
		c.postgres.Restart(t)
		home.waitReadiness(http.StatusOK, "ok")

		for i, game := range games {
			game.play(played+1, played+10, i)
		}
		for _, game := range games {
			var found desyncEvent
			if game.expect("desync", &found); !found.Exact || int(found.Tick) != played+1 {
				t.Errorf("got %+v after %d ticks", found, played)
			}
		}
	})
}

func TestARevocationOnOneHubEndsASeatOnTheOther(t *testing.T) {
	t.Parallel()
	c := startTwoHubs(t)
	testers := c.seat([2]string{wsxdBinary(t), wsxdBinary(t)})
	c.hubs[0].manage(0, "revoke", "qa-1")
	testers[1].waitStatus("the revocation", func(now *status.Status) bool { return strings.Contains(now.Lobby.Error, "revoked") })
	waitFor(t, "its allocation to end", func() bool { return c.hubs[1].gauge("relay_allocations") == 0 })
	c.home(1)
	if now := testers[0].status(); !now.Lobby.Connected || c.hubs[0].gauge("relay_allocations") != 1 {
		t.Errorf("the other tester suffered too: %+v", now.Lobby)
	}
}

func TestASessionHoldsOnEveryHub(t *testing.T) {
	t.Parallel()
	c := startTwoHubs(t)
	jar, _ := cookiejar.New(nil)
	browser := &http.Client{Jar: jar, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	// Each request goes to another hub than the one before.
	visit := func(want int, method, path, csrf string) string {
		t.Helper()
		request, _ := http.NewRequest(method, c.front.url+path, nil)
		request.Header.Set("X-CSRF-Token", csrf)
		response, err := browser.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		page, _ := io.ReadAll(response.Body)
		if response.StatusCode != want {
			t.Fatalf("%s %s: %s, want %d", method, path, response.Status, want)
		}
		return string(page)
	}
	var link struct{ Path string }
	c.front.call(http.MethodPost, "api/v1/login-links", nil, &link)
	visit(http.StatusSeeOther, http.MethodGet, link.Path, "")
	csrf := regexp.MustCompile(`data-csrf="(\w+)"`).FindStringSubmatch(visit(http.StatusOK, http.MethodGet, "/", ""))[1]
	address, _ := url.Parse(c.front.url)
	session := jar.Cookies(address)
	visit(http.StatusSeeOther, http.MethodPost, "/logout", csrf)
	jar.SetCookies(address, session)
	for range c.hubs {
		visit(http.StatusUnauthorized, http.MethodGet, "/", "")
	}
	for range c.hubs {
		visit(http.StatusUnauthorized, http.MethodGet, link.Path, "")
	}
}
