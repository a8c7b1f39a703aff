package upload

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wsxd/wsxd/internal/files/retain"
)

// fakeHub answers in virtual time, without a socket. Status 0 is an unreachable hub.
type fakeHub struct {
	answer func(try int, body string, header http.Header) int
	mu     sync.Mutex
	times  []time.Time
}

func (h *fakeHub) RoundTrip(r *http.Request) (*http.Response, error) {
	body, _ := io.ReadAll(r.Body)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.times = append(h.times, time.Now())
	w := httptest.NewRecorder()
	code := h.answer(len(h.times), string(body), w.Header())
	if code == 0 {
		return nil, errors.New("connection refused")
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_, _ = fmt.Fprintf(w, `{"error":"the reason","sha256":"%x"}`, sha256.Sum256(body))
	return w.Result(), nil
}

func (h *fakeHub) tries() []time.Time {
	synctest.Wait()
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.times
}

// putBundle leaves a file that is bound to startQueue's hub.
func putBundle(t *testing.T, dir, name string, content []byte) {
	binding := retain.Replace(filepath.Join(dir, "..", "uploads", name+".for"), []byte("http://127.0.0.1:1"))
	if err := errors.Join(binding, retain.Replace(filepath.Join(dir, name), content)); err != nil {
		t.Fatal(err)
	}
}

func startQueue(t *testing.T, dir string, hub *fakeHub, bundles ...string) *Queue {
	dir = filepath.Join(dir, "bundles")
	for _, name := range bundles {
		putBundle(t, dir, name, []byte(name))
	}
	client, _ := NewClient("127.0.0.1:1", "token", false)
	client.http.Transport = hub
	q := start(client, Config{Dir: dir})
	t.Cleanup(q.Close)
	synctest.Wait()
	return q
}

func always(code int) *fakeHub {
	return &fakeHub{answer: func(int, string, http.Header) int { return code }}
}

func TestBackoffStartsAtASecondAndAtMostDoubles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hub := always(0)
		q := startQueue(t, t.TempDir(), hub, "a.zip")
		time.Sleep(time.Hour)
		tries, last := hub.tries(), time.Second/2
		for i := 1; i < len(tries); i++ {
			gap := tries[i].Sub(tries[i-1])
			if gap < time.Second || gap > 2*last || gap > lastDelay {
				t.Fatalf("waited %v after %v", gap, last)
			}
			last = gap
		}
		if len(tries) < 30 || len(tries) > 60 || q.Pending() != 1 || !strings.Contains(q.Status().LastError, "connection refused") {
			t.Errorf("%d tries, %+v", len(tries), q.Status())
		}
	})
}

func TestRetryAfterOutranksKick(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hub := &fakeHub{answer: func(try int, _ string, header http.Header) int {
			if header.Set("Retry-After", "30"); try == 1 {
				return 429
			}
			return 201
		}}
		q := startQueue(t, t.TempDir(), hub, "a.zip")
		q.Kick()
		time.Sleep(time.Minute)
		if tries := hub.tries(); len(tries) != 2 || tries[1].Sub(tries[0]) != 30*time.Second || q.Pending() != 0 {
			t.Errorf("tried at %v", tries)
		}
	})
}

func TestKickNeverTriesTwiceInASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hub := always(500)
		startQueue(t, t.TempDir(), hub, "a.zip").Kick()
		time.Sleep(1500 * time.Millisecond)
		if tries := hub.tries(); len(tries) != 2 || tries[1].Sub(tries[0]) != time.Second {
			t.Errorf("tried at %v", tries)
		}
	})
}

func TestSuccessFromAnotherServerIsNoAnswer(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.zip")
	_ = retain.Replace(path, []byte("zip"))
	for _, body := range []string{"", "stored", `"ok"`, "[]", "null", "{}", `{"ok":true}`, `{"incident":7}`, `{"duplicate":true}`, `{"testers":1}`} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }))
		client, _ := NewClient(server.URL, "token", false)
		_, sendErr := client.Send(t.Context(), path, nil)
		for _, err := range []error{sendErr, client.Call(t.Context(), http.MethodGet, "api/v1/testers", nil, new(struct{ Testers []string }))} {
			if err == nil || !strings.Contains(err.Error(), "not as a hub does") || Refused(err) {
				t.Errorf("%q gave %v", body, err)
			}
		}
		server.Close()
	}
}

func TestOnlyAnotherServersRefusalCastsDoubtOnTheAddress(t *testing.T) {
	for body, want := range map[string]bool{"": true, "no such page": true, `{"error":"there is no such tester"}`: false} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, http.StatusNotFound) }))
		client, _ := NewClient(server.URL, "token", false)
		if err := client.Call(t.Context(), http.MethodGet, "api/v1/testers", nil, nil); err == nil || strings.Contains(err.Error(), "prefix") != want {
			t.Errorf("%q gave %v", body, err)
		}
		server.Close()
	}
}

// net/http reads the proxy's variables once, and never applies them to loopback.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"HTTP_PROXY": "127.0.0.1:3", "HTTPS_PROXY": "127.0.0.1:3", "NO_PROXY": "", "no_proxy": ""} {
		os.Setenv(name, value)
	}
	m.Run()
}

func TestOnlyTLSGoesThroughAProxy(t *testing.T) {
	for address, want := range map[string]string{"http://hub.example": "hub.example:80", "https://hub.example": "127.0.0.1:3"} {
		client, _ := NewClient(address, "token", true)
		client.http.Transport.(*http.Transport).DialContext = func(_ context.Context, _, to string) (net.Conn, error) {
			return nil, errors.New("would dial " + to)
		}
		if err := client.Call(t.Context(), http.MethodGet, "api/v1/testers", nil, nil); !strings.HasSuffix(err.Error(), "would dial "+want) {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func TestEachBundleIsSentOnceAcrossRestarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, up := t.TempDir(), always(201)
		startQueue(t, dir, always(503), "a.zip", "b.zip", "notes.txt", ".hidden.zip").Close()
		startQueue(t, dir, up).Close()
		q := startQueue(t, dir, up)
		if len(up.tries()) != 2 || !q.Uploaded("a.zip") || q.Pending() != 0 {
			t.Errorf("%d uploads, %+v", len(up.tries()), q.Status())
		}
		os.Remove(filepath.Join(dir, "bundles", "a.zip"))
		q.Kick()
		if synctest.Wait(); q.Uploaded("a.zip") || !q.Uploaded("b.zip") {
			t.Error("marks do not follow their bundles")
		}
	})
}

func TestTroubleWithOneBundleHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		q := startQueue(t, dir, &fakeHub{answer: func(_ int, body string, _ http.Header) int {
			return map[string]int{"a.zip": 201, "b.zip": 500, "c.zip": 422}[body]
		}}, "a.zip", "b.zip", "c.zip")
		time.Sleep(time.Minute)
		q.Kick()
		synctest.Wait()
		got := q.Status()
		_, err := os.Stat(filepath.Join(dir, "bundles", "c.zip"))
		if err != nil || got.Uploaded != 1 || got.Pending != 1 || len(got.Refused) != 1 || !strings.Contains(got.Refused[0].Reason, "the reason") {
			t.Errorf("got %+v, %v", got, err)
		}
	})
}

func TestRejectedTokenIsNotLingeredFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := startQueue(t, t.TempDir(), always(401), "a.zip")
		if got := q.Status(); q.Pending() != 0 || got.Pending != 1 || !strings.Contains(got.LastError, "401") {
			t.Errorf("got %+v", got)
		}
	})
}

func TestUploadsAreSlowDuringAMatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		q := startQueue(t, dir, always(201))
		q.Playing(true)
		putBundle(t, filepath.Join(dir, "bundles"), "big.zip", make([]byte, 200*matchRate))
		q.Kick()
		if time.Sleep(190 * time.Second); q.Pending() != 1 || q.Status().LastError != "" {
			t.Fatalf("got %+v", q.Status())
		}
		q.Playing(false)
		if time.Sleep(time.Second); q.Pending() != 0 {
			t.Error("still slow after the match")
		}
	})
}

func TestOnlyAHubsOwnAnswerCounts(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.zip")
	_ = retain.Replace(path, []byte("zip"))
	for want, handler := range map[string]http.HandlerFunc{
		"redirect":    func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/elsewhere", http.StatusFound) },
		"web page":    func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>Sign in</html>") },
		"other bytes": func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"sha256":"00"}`) },
	} {
		server := httptest.NewServer(handler)
		client, _ := NewClient(server.URL, "token", false)
		if _, err := client.Send(context.Background(), path, nil); err == nil || !strings.Contains(err.Error(), want) || Refused(err) {
			t.Errorf("got %v, want %q", err, want)
		}
		server.Close()
	}
}

func TestParseHub(t *testing.T) {
	for address, want := range map[string]string{
		" HTTPS://Hub.Example/wsxd/ ":          "https://hub.example/wsxd",
		"hub.example:9400":                     "https://hub.example:9400",
		"[::1]:9400":                           "http://[::1]:9400",
		"http://localhost:9400/api/v1/bundles": "http://localhost:9400",
		"http://hub.example":                   "",
		"http://127.0.0.1.hub.example":         "",
		"https://me:token@hub.example":         "",
		"ftp://hub.example":                    "",
		"":                                     "",
	} {
		if hub, err := ParseHub(address, false); (err != nil) != (want == "") || err == nil && hub.String() != want {
			t.Errorf("ParseHub(%q) = %v, %v; want %q", address, hub, err, want)
		}
	}
}

func FuzzParseHub(f *testing.F) {
	f.Add("http://127.0.0.1:1/a")
	f.Fuzz(func(t *testing.T, address string) {
		if hub, err := ParseHub(address, false); err == nil && hub.Scheme != "https" && !IsLoopback(hub.Hostname()) {
			t.Fatalf("%q would send the token in the clear to %v", address, hub)
		}
	})
}
