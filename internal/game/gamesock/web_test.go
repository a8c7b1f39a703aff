package gamesock

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
)

func startWeb(t *testing.T, origins ...string) (*daemon, <-chan string) {
	t.Helper()
	refusals := make(chan string, refusalBurst)
	server, err := Listen(Config{Token: "right", Web: Web{anyPort, origins}, Refused: func(reason string) { refusals <- reason }})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { server.Close() })
	return &daemon{Server: server, t: t}, refusals
}

func (d *daemon) webHost() string { return strings.Split(d.WebURL(0), "/")[2] }

// openPage sends frames, and returns a check of the next one that comes.
func (d *daemon) openPage(origin string, frames ...string) (*websocket.Conn, func(part string)) {
	d.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	d.t.Cleanup(cancel)
	page, _, err := websocket.Dial(ctx, d.WebURL(0), &websocket.DialOptions{HTTPHeader: http.Header{"Origin": {origin}}}) //nolint:bodyclose // Dial closes it
	if err != nil {
		d.t.Fatal(err)
	}
	d.t.Cleanup(func() { _ = page.CloseNow() })
	for _, frame := range frames {
		if err := page.Write(ctx, websocket.MessageText, []byte(frame)); err != nil {
			d.t.Fatal(err)
		}
	}
	return page, func(part string) {
		d.t.Helper()
		if _, frame, err := page.Read(ctx); !strings.Contains(fmt.Sprint(string(frame), err), part) {
			d.t.Fatalf("the page got %q, %v; want %q", frame, err, part)
		}
	}
}

const localPage = "http://localhost:5173"

func TestWebFramesHoldLines(t *testing.T) {
	d, _ := startWeb(t)
	large := `{"type":"tick","tick":1,"detail":"` + strings.Repeat("x", 2*maxHelloLine) + `"}`
	page, gets := d.openPage(localPage, strings.TrimSpace(helloLine))
	expect[*Hello](d)
	gets(`"welcome"`)
	go func() {
		for _, frame := range []string{"", endLine + strings.TrimSpace(endLine), large} {
			_ = page.Write(t.Context(), websocket.MessageText, []byte(frame))
		}
		_ = page.Close(websocket.StatusGoingAway, "")
	}()
	expect[*End](d)
	expect[*End](d)
	if tick := expect[*Tick](d); tick.Line != 4 {
		t.Errorf("the tick is line %d", tick.Line)
	}
	if closed := expect[*Closed](d); closed.Err != nil {
		t.Error(closed.Err)
	}
}

func TestWebRefusalsAreExplained(t *testing.T) {
	for want, c := range map[string]struct{ origin, frame string }{
		"token is missing or wrong":           {localPage, strings.Replace(helloLine, "right", "wrong", 1)},
		"--allow-origin https://game.example": {"https://game.example", ""},
	} {
		d, refusals := startWeb(t)
		_, gets := d.openPage(c.origin, c.frame)
		gets(want)
		gets("StatusPolicyViolation")
		if reason := <-refusals; !strings.Contains(reason, want) || strings.Contains(reason, "right") {
			t.Errorf("the daemon says %q", reason)
		}
	}
	d, _ := startWeb(t)
	page, gets := d.openPage(localPage)
	_ = page.Write(t.Context(), websocket.MessageBinary, []byte(helloLine))
	gets("binary frame")
	_, gets = d.openPage(localPage, `{"type":"hello","token":"right","game":"`+strings.Repeat("x", maxHelloLine)+`"}`)
	gets("limit")
}

func TestWebOriginsAndHosts(t *testing.T) {
	d, _ := startWeb(t, "HTTPS://Game.Example:443/play?x", "app://game file:///C:/game/index.html", "http://bücher.example:8080")
	d.doors[len(d.doors)-1].web.refused = nil
	try := func(want, host string, origins ...string) {
		t.Helper()
		request := "GET / HTTP/1.1\r\nHost: " + host + "\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n"
		for _, origin := range origins {
			request += "Origin: " + origin + "\r\n"
		}
		g := d.dialAt("tcp:"+d.webHost(), request+"\r\n")
		if status, _ := g.replies.ReadString('\n'); !strings.Contains(status, want) {
			t.Errorf("host %s, origins %q: %q, want %s", host, origins, status, want)
		}
		g.Close()
	}
	for _, origin := range []string{localPage, "https://127.0.0.2", "http://[::1]:80", "https://game.example", "app://game", "file://", "http://xn--bcher-kva.example:8080"} {
		try("101", d.webHost(), origin)
	}
	for _, origin := range []string{
		"null", "", "http://localhost.evil.test", "http://127.0.0.1.evil.test", "http://localhost@evil.test", "http://evil.test/localhost", "app://localhost",
		"http://game.example", "https://game.example:444", "https://a.game.example", "http://0.0.0.0", "http://bücher.example",
	} {
		try("403", d.webHost(), origin)
	}
	try("101", "localhost:1")
	try("403", d.webHost(), localPage, "https://evil.test")
	try("403", "evil.test:1")
	try("403", "localhost.evil.test", localPage)
}

func TestWebSettingsAreChecked(t *testing.T) {
	for _, c := range []struct{ address, origin, want string }{
		{"0.0.0.0:0", "", "loopback"}, {":0", "", "loopback"}, {"ws://game.example:1/?token=right", "", "loopback"},
		{anyPort, "*", "wildcards"}, {anyPort, "game.example:80", "scheme"}, {anyPort, "https://a.example;https://b.example", "--allow-origin"},
	} {
		if _, err := Listen(Config{Web: Web{c.address, []string{c.origin}}}); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "right") {
			t.Errorf("%v: %v", c, err)
		}
	}
}

func TestWebStrangersGiveWayOnlyToEachOther(t *testing.T) {
	d, _ := startWeb(t)
	native := d.dialAt(d.Fallback(), "")
	first := d.dialAt("tcp:"+d.webHost(), "")
	for range maxStrangers {
		d.dialAt("tcp:"+d.webHost(), "")
	}
	_ = first.SetDeadline(time.Now().Add(requestTime / 2))
	if _, err := io.ReadAll(first); err != nil {
		t.Errorf("the oldest stayed: %v", err)
	}
	native.send(helloLine)
	native.expect(`"welcome"`)
}

func TestWebPageThatStopsReading(t *testing.T) {
	d, _ := startWeb(t)
	page, _ := d.openPage(localPage, helloLine)
	expect[*Hello](d)
	for sent := 0; d.conn.Send(Error{Message: strings.Repeat("x", 64<<10)}); sent++ {
		if sent > 2000 {
			t.Fatal("replies queue without bound")
		}
	}
	_ = page.Write(t.Context(), websocket.MessageText, []byte(endLine))
	expect[*End](d)
}

func TestWebURLsOfInstances(t *testing.T) {
	server, err := Listen(Config{Address: loopback, Token: "a&b c", Web: Web{Address: "ws://LOCALHOST:0/"}, Games: 2, Instances: 1})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	own, _ := url.Parse(server.WebURL(1))
	if host, _, _ := net.SplitHostPort(own.Host); host != "127.0.0.1" || own.Query().Get("token") != "a&b c" || own.String() == server.WebURL(0) || server.Fallback() != "" {
		t.Errorf("the URLs are %s and %s, and the fallback is %q", own, server.WebURL(0), server.Fallback())
	}
}

func TestWebRefusalsDoNotFloodTheLog(t *testing.T) {
	d, _ := startWeb(t)
	gate, now, told := d.doors[len(d.doors)-1].web, time.Now(), 0
	for i := range 1000 {
		if gate.isNews(fmt.Sprint(i/2), now) {
			told++
		}
	}
	if told != refusalBurst || gate.isNews("0", now.Add(repeatAfter/2)) || !gate.isNews("0", now.Add(repeatAfter)) {
		t.Errorf("told %d, and remembers %v", told, gate.toldAt)
	}
}

func FuzzParseOrigin(f *testing.F) {
	for _, seed := range []string{localPage, "null", "file:///a", "HTTPS://Bücher.example:443/a", "http://[::1]:8"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if origin, _, err := parseOrigin(text); err == nil {
			if again, _, err := parseOrigin(origin); again != origin {
				t.Errorf("%q is %q, and that is %q, %v", text, origin, again, err)
			}
		}
	})
}
