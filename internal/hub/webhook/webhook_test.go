package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/wsxd/wsxd/internal/hub/store"
)

var (
	studio = &url.URL{Scheme: "https", Host: "studio.example", Path: "/wsxd"}
	gold   = store.Event{Kind: store.EventNew, Bug: "v2-1", Title: "worms[].gold differs", Game: "pong", Build: "1.10"}
)

func TestTheBody(t *testing.T) {
	const text = `"New desync bug in 'pong', build '1.10': 'worms[].gold differs'\nhttps://studio.example/wsxd/bugs/v2-1"`
	want := `{"event":"bug.new","bug":"v2-1","url":"https://studio.example/wsxd/bugs/v2-1","text":` + text +
		`,"unfurl_links":false,"content":` + text + `,"allowed_mentions":{"parse":[]},"flags":4}`
	if got, _ := json.Marshal(newMessage(gold, studio)); string(got) != strings.ReplaceAll(want, "'", "`") {
		t.Errorf("got %s", got)
	}
}

func FuzzBundleTextStaysText(f *testing.F) {
	for _, seed := range []string{
		"", " ", "@everyone @here", "<!channel> <@U1> <@&2> <#3>", "&lt;!here&gt;", "` **bold** [a](https://evil.example) ```", `a\`,
		"www.evil.com discord.gg/x", "пример.рф", "a\n# b\u202e\u2028", "\xff", strings.Repeat("😀", 2000), strings.Repeat("\x00", 2000),
	} {
		f.Add(seed)
	}
	frame := regexp.MustCompile("^Reopened desync bug(?: in `([^`]+)`, build `[^`]+`)?: `([^`]+)`\nhttps://studio.example/wsxd/bugs/v2-1$")
	active := regexp.MustCompile(`[@<>&\\\p{Cc}\x{202e}\x{2028}]|://|\w\.[a-zA-Z]{2}`)
	f.Fuzz(func(t *testing.T, text string) {
		m := newMessage(store.Event{Kind: store.EventReopened, Bug: "v2-1", Title: text, Game: text, Build: text}, studio)
		for _, shown := range []string{m.Text, m.Content} {
			parts := frame.FindStringSubmatch(shown)
			if parts == nil || active.MatchString(parts[1]+" "+parts[2]) || !utf8.ValidString(shown) || len(utf16.Encode([]rune(shown))) > 2000 {
				t.Fatalf("%q gives %q", text, shown)
			}
		}
	})
}

// oneEvent is a queue that hands out one event, and fails to take it back at first.
type oneEvent struct {
	taken, failed, done bool
	next                time.Time
}

func (q *oneEvent) TakeEvent(context.Context, time.Time) (store.Event, error) {
	if q.taken {
		return store.Event{}, store.ErrNotFound
	}
	q.taken = true
	return gold, nil
}

func (q *oneEvent) ReturnEvent(ctx context.Context, _ store.Event, done bool, next time.Time) error {
	if q.failed {
		q.failed = false
		return errors.New("away")
	}
	q.done, q.next = done, next
	return ctx.Err()
}

// try runs a sender for one try, and fails if its log has a part of the address.
func try(ctx context.Context, t *testing.T, address string, queue *oneEvent) (result, logged string) {
	target, err := ParseTarget(" " + address + "/T0/s3cret?key=s3cret\r\n")
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	core, lines := observer.New(zap.DebugLevel)
	(&Sender{Queue: queue, Target: target, Hub: studio, Log: zap.New(core), Tried: func(r string) { result = r; cancel() }}).Run(ctx)
	for _, line := range lines.All() {
		logged += fmt.Sprintln(line.Message, line.ContextMap())
	}
	if strings.Contains(logged, "s3cret") || strings.Contains(logged, "127.0.0.1") {
		t.Errorf("the log has %s", logged)
	}
	return result, logged
}

func TestAnswers(t *testing.T) {
	for _, c := range []struct {
		status             int
		retryAfter, result string
		wait               time.Duration
	}{
		{200, "", Sent, pace}, {204, "", Sent, pace}, {400, "", Refused, pace},
		{302, "", Failed, time.Second}, {404, "", Failed, time.Second}, {500, "soon", Failed, time.Second},
		{429, "90", Failed, 90 * time.Second}, {503, "999999", Failed, store.MaxEventPause},
	} {
		posts := 0
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost && r.Header.Get("Content-Type") == "application/json" && r.RequestURI == "/T0/s3cret?key=s3cret" {
				posts++
			}
			w.Header().Set("Retry-After", c.retryAfter)
			w.Header().Set("Location", r.RequestURI)
			w.WriteHeader(c.status)
			fmt.Fprint(w, r.RequestURI)
		}))
		queue, before := new(oneEvent), time.Now()
		result, logged := try(t.Context(), t, server.URL, queue)
		server.Close()
		from := queue.next.Add(-c.wait)
		if posts != 1 || result != c.result || queue.done != (result != Failed) || from.Before(before) || from.After(time.Now()) {
			t.Errorf("%+v: %d posts, %s, %+v", c, posts, result, queue)
		}
		if result != Sent && !strings.Contains(logged, fmt.Sprint("it answered ", c.status)) {
			t.Errorf("%d is logged as %s", c.status, logged)
		}
	}
}

func TestFailuresNameTheirCauseAndNotTheAddress(t *testing.T) {
	untrusted := httptest.NewUnstartedServer(nil)
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	garbled := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		conn, _, _ := http.NewResponseController(w).Hijack()
		fmt.Fprintln(conn, r.RequestURI)
		conn.Close()
	}))
	defer garbled.Close()
	for address, cause := range map[string]string{untrusted.URL: "certificate", garbled.URL: "no answer in HTTP"} {
		if result, logged := try(t.Context(), t, address, new(oneEvent)); result != Failed || !strings.Contains(logged, cause) {
			t.Errorf("%s is %s, and logged as %s", cause, result, logged)
		}
	}
}

func TestASentEventIsNotedThoughTheHubStopsAndTheIndexFails(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { stop() }))
	defer server.Close()
	queue := &oneEvent{failed: true}
	if result, _ := try(ctx, t, server.URL, queue); result != Sent || !queue.done {
		t.Errorf("got %s and %+v", result, queue)
	}
}

func FuzzParseTarget(f *testing.F) {
	for _, seed := range []string{"https://a.example/", "hooks.example/", "ftp://a/", "https://a/%zz", "https://a:", "https://a/ b", "https:///", "HTTP://u:p@[::1]/"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, start string) {
		target, err := ParseTarget(start + "s3cret")
		if err != nil && strings.Contains(err.Error(), "s3cret") || err == nil && !strings.HasPrefix(target.address, "http") {
			t.Fatalf("%q gives %v, %v", start, target, err)
		}
	})
}
