package gamesock

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/text/encoding/unicode"

	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	patience  = 30 * time.Second
	helloLine = `{"type":"hello","protocol":1,"game":"pong","token":"right"}` + "\n"
	endLine   = `{"type":"end"}` + "\n"
	loopback  = "tcp:127.0.0.1:0"
)

// daemon plays the receiver of a Server.
type daemon struct {
	*Server
	t       testing.TB
	conn    *Conn
	pending []Message
}

func startDaemon(t testing.TB, address string) *daemon {
	t.Helper()
	server, err := Listen(Config{Address: address, Token: "right", Version: "9", Keys: map[string]string{"mlg.ws": "1"}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { server.Close() })
	return &daemon{Server: server, t: t}
}

func onBothSockets(t *testing.T, test func(t *testing.T, d *daemon)) {
	for name, address := range map[string]string{"default": "", "tcp": loopback} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, startDaemon(t, address))
		})
	}
}

func expect[T Message](d *daemon) T {
	if len(d.pending) == 0 {
		select {
		case batch := <-d.Batches():
			d.conn, d.pending = batch.Conn, batch.Messages
		case <-time.After(patience):
			d.t.Fatal("no message")
		}
	}
	message, ok := d.pending[0].(T)
	if !ok {
		d.t.Helper()
		d.t.Fatalf("got %s, want a %T", describe(d.pending[:1]), message)
	}
	d.pending = d.pending[1:]
	return message
}

type game struct {
	net.Conn
	t       testing.TB
	replies *bufio.Reader
}

func (d *daemon) dial(text string) *game {
	d.t.Helper()
	return d.dialAt(d.Address(), text)
}

func (d *daemon) dialAt(address, text string) *game {
	d.t.Helper()
	network, address, _ := strings.Cut(address, ":")
	conn, err := net.Dial(network, address)
	if err != nil {
		d.t.Fatal(err)
	}
	d.t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(patience))
	g := &game{conn, d.t, bufio.NewReader(conn)}
	g.send(text)
	return g
}

func (g *game) send(text string) {
	if _, err := io.WriteString(g, text); err != nil {
		g.t.Error(err)
	}
}

func (g *game) expect(part string) {
	g.t.Helper()
	if reply, err := g.replies.ReadString('\n'); !strings.Contains(reply, part) {
		g.t.Fatalf("got %q, %v; want %s", reply, err, part)
	}
}

func (g *game) expectClosed() {
	g.t.Helper()
	if rest, err := g.replies.ReadString('\n'); rest != "" || !errors.Is(err, io.EOF) {
		g.t.Fatalf("got %q, %v; want the end", rest, err)
	}
}

func TestAHalfClosedGameGetsEveryReplyAndThenTheEnd(t *testing.T) {
	onBothSockets(t, func(t *testing.T, d *daemon) {
		g := d.dial("\ufeff" + helloLine + "\r\n\nnonsense\r\n" + helloLine + `{"type":"end"}`)
		if err := g.Conn.(interface{ CloseWrite() error }).CloseWrite(); err != nil {
			t.Fatal(err)
		}
		expect[*Hello](d)
		for range 2 {
			bad := expect[*BadLine](d)
			d.conn.Reject(bad.Line, bad.Err)
		}
		expect[*End](d)
		if closed := expect[*Closed](d); closed.Err != nil {
			t.Error(closed.Err)
		}
		d.conn.Close()
		g.expect(`{"type":"welcome","protocol":1,"version":"9","keys":{"mlg.ws":"1"},"features":["stream","watch","compare","bye"]}`)
		g.expect(`{"type":"error","line":4,"message":"the line is not valid JSON`)
		g.expect(`{"type":"error","line":5,"message":"this connection has already said hello`)
		g.expectClosed()
	})
}

func TestByeEndsAConnectionThatStaysOpen(t *testing.T) {
	onBothSockets(t, func(t *testing.T, d *daemon) {
		g := d.dial(helloLine + endLine + `{"type":"bye"}` + "\n")
		expect[*Hello](d)
		expect[*End](d)
		if closed := expect[*Closed](d); closed.Err != nil {
			t.Error(closed.Err)
		}
		d.conn.Close()
		g.expect("welcome")
		g.expectClosed()
	})
}

func TestOnlyABadHelloCloses(t *testing.T) {
	d := startDaemon(t, loopback)
	for hello, want := range map[string]string{
		`{"type":"hello","protocol":1,"game":"g"}`:                 "WSXD_SOCKET_TOKEN",
		`{"type":"hello","protocol":1,"game":"g","token":"wrong"}`: "WSXD_SOCKET_TOKEN",
		`{"type":"hello","protocol":2,"game":"g","token":"right"}`: "protocol 1",
		`{"type":"hello","protocol":1,`:                            "not valid JSON",
	} {
		g := d.dial(hello + "\n" + strings.Repeat(endLine, 20_000))
		g.expect(want)
		g.expectClosed()
	}
	g := d.dial(endLine + "nonsense\n" + helloLine)
	g.expect("hello must come first")
	g.expect("hello must come first")
	g.expect("welcome")
	if hello := expect[*Hello](d); hello.Line != 3 || hello.token != "" {
		t.Errorf("got %+v", hello)
	}
}

func TestSilentConnectionsDoNotLockTheGameOut(t *testing.T) {
	onBothSockets(t, func(_ *testing.T, d *daemon) {
		oldest := d.dial("")
		for range maxStrangers + 5 {
			d.dial("")
		}
		d.dial(helloLine).expect("welcome")
		oldest.expectClosed()
	})
}

func TestSilentConnectionsOverTCPPushNobodyOffTheUnixSocket(t *testing.T) {
	d := startDaemon(t, "")
	if d.Fallback() == "" {
		t.Skip("the default socket is on TCP here")
	}
	slow := d.dial("nonsense\n")
	slow.expect("hello must come first")
	oldest := d.dialAt(d.Fallback(), "")
	for range maxStrangers {
		d.dialAt(d.Fallback(), "")
	}
	oldest.expectClosed()
	slow.send(helloLine)
	slow.expect("welcome")
}

func TestOneGameAtATime(t *testing.T) {
	onBothSockets(t, func(_ *testing.T, d *daemon) {
		first := d.dial(helloLine)
		expect[*Hello](d)
		second := d.dial(helloLine + endLine)
		second.expect("another game is already connected")
		second.expectClosed()
		first.send(`{"type":"leave"}` + "\n")
		expect[*Leave](d)
	})
}

func TestAGameThatReconnectsFollowsItsOwnLastLines(t *testing.T) {
	onBothSockets(t, func(_ *testing.T, d *daemon) {
		g := d.dial(helloLine)
		for range 20 {
			expect[*Hello](d)
			g.expect("welcome")
			g.send(strings.Repeat(endLine, 1000))
			g.Close()
			g = d.dial(helloLine)
			for range 1000 {
				expect[*End](d)
			}
			expect[*Closed](d)
			d.conn.Close()
		}
	})
}

func TestDrainedWaitsForAGameThatHasAlreadyExited(t *testing.T) {
	onBothSockets(t, func(t *testing.T, d *daemon) {
		<-d.Drained()
		d.dial("") // never says hello
		d.dial(helloLine + endLine).Close()
		drained := d.Drained()
		expect[*Hello](d)
		expect[*End](d)
		if len(d.pending) == 0 {
			select {
			case <-drained:
				t.Fatal("drained before the end was received")
			default:
			}
		}
		expect[*Closed](d)
		<-drained
		d.dial(helloLine).expect("welcome")
	})
}

func TestAGameThatNeverReadsLosesErrorsBeforeVerdicts(t *testing.T) {
	d := startDaemon(t, "")
	g := d.dial(helloLine)
	expect[*Hello](d)
	long := strings.Repeat("x", 10_000)
	sent := 0
	for ; d.conn.Send(Error{Message: long}); sent += len(long) {
		if sent > 64<<20 {
			t.Fatal("the queue has no bound")
		}
	}
	if !d.conn.Send(Desync{}) {
		t.Error("the verdict was dropped")
	}
	g.send(endLine)
	expect[*End](d)
}

func TestALineBeyondTheLimitIsRefusedAtOnceAndCostsNoOther(t *testing.T) {
	d := startDaemon(t, "")
	g := d.dial(helloLine)
	expect[*Hello](d)
	const start = `{"type":"tick","tick":3,"engine":1,"x":"`
	refused := make(chan struct{})
	go func() {
		g.send(start + strings.Repeat("a", MaxLine-len(start)-2) + "\"}\r\n")
		g.send(start + strings.Repeat("a", MaxLine+1<<20))
		<-refused
		g.send("\"}\n" + endLine)
	}()
	expect[*Tick](d)
	bad := expect[*BadLine](d)
	close(refused)
	if !strings.Contains(bad.Err.Error(), "24 MiB") || *bad.Tick != 3 {
		t.Errorf("got %+v", bad)
	}
	if end := expect[*End](d); end.Line != 4 {
		t.Errorf("the next line is number %d", end.Line)
	}
}

func TestUTF16(t *testing.T) {
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		for _, bom := range []unicode.BOMPolicy{unicode.UseBOM, unicode.IgnoreBOM} {
			d := startDaemon(t, "")
			text, _ := unicode.UTF16(order, bom).NewEncoder().String(`{"type":"hello","protocol":1,"game":"虫","token":"right"}` + "\r\n")
			d.dial(text).expect("welcome")
			if hello := expect[*Hello](d); hello.Game != "虫" {
				t.Errorf("got %+v", hello)
			}
		}
	}
}

func TestUnixSocketFiles(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("file modes")
	}
	t.Chdir(t.TempDir())
	d := startDaemon(t, "unix:new/s")
	if info, err := os.Stat("new/s"); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("mode %v, %v", info, err)
	}

	stale, err := net.ListenUnix("unix", &net.UnixAddr{Name: "stale"})
	if err != nil {
		t.Fatal(err)
	}
	stale.SetUnlinkOnClose(false)
	stale.Close()
	startDaemon(t, "unix:stale").Close()
	if _, err := os.Stat("stale"); err == nil {
		t.Error("Close left the socket")
	}

	if err := os.WriteFile("notes", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for address, want := range map[string]string{
		"unix:new/s": "another daemon",
		"unix:notes": "not a socket",
		"unix:@name": "abstract",
		"unix:" + filepath.Join(strings.Repeat("a", 120), "s"): "too long",
		"tcp:0.0.0.0:0": "loopback",
		"tcp::0":        "loopback",
		"9000":          "unix:PATH or tcp:",
	} {
		if _, err := Listen(Config{Address: address}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v; want %s", address, err, want)
		}
	}
	d.dial(helloLine).expect("welcome")
}

func TestBesideAUnixSocketTCPTakesTheToken(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the default socket is on TCP")
	}
	const tokenless = `{"type":"hello","protocol":1,"game":"pong"}` + "\n"
	d := startDaemon(t, "")
	d.dialAt(d.Fallback(), tokenless).expect("the token is missing or wrong")
	for address, hello := range map[string]string{d.Address(): tokenless, d.Fallback(): helloLine} {
		d.dialAt(address, hello+endLine).Close()
		drained := d.Drained()
		select {
		case <-drained:
			t.Fatalf("%s counts as drained before it was read", address)
		case <-time.After(5 * acceptPause):
		}
		expect[*Hello](d)
		expect[*End](d)
		expect[*Closed](d)
		<-drained
	}
}

func TestTCPMakesUpAToken(t *testing.T) {
	server, err := Listen(Config{Address: "TCP://localhost:0"})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	if len(server.Token()) < 26 || !strings.HasPrefix(server.Address(), "tcp:127.0.0.1:") || strings.HasSuffix(server.Address(), ":0") {
		t.Errorf("%s with token %q", server.Address(), server.Token())
	}
}

// BenchmarkIntake measures from the socket to the channel.
func BenchmarkIntake(b *testing.B) {
	const hash = `"9f3a6c01d27be845"`
	state := testenv.DataLines(b, "lux-states.jsonl.gz")[200]
	for _, c := range []struct{ name, members string }{
		{"engine", `"engine":` + hash},
		{"components", `"components":[` + strings.Repeat(hash+",", 5) + hash + `],"contributors":[` + hash + "," + hash + "]"},
		{"detail", fmt.Sprintf(`"engine":%s,"detail":%s`, hash, state)},
		{"hashed-detail", fmt.Sprintf(`"detail":%s`, state)},
	} {
		b.Run(c.name, func(b *testing.B) {
			text := []byte(`{"type":"tick","tick":123456,` + c.members + "}\n")
			chunk := bytes.Repeat(text, 1+64<<10/len(text))
			d := startDaemon(b, "")
			g := d.dial(helloLine)
			expect[*Hello](d)
			go func() {
				for err := error(nil); err == nil; {
					_, err = g.Write(chunk)
				}
			}()
			b.SetBytes(int64(len(text)))
			b.ReportAllocs()
			for b.Loop() {
				expect[*Tick](d)
			}
		})
	}
}
