package client_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/wsxd/wsxd/internal/testutil/clienttest"
	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

var builder clienttest.Builder

func TestMain(m *testing.M) {
	var err error
	if builder.Dir, err = os.MkdirTemp("", "wsxd-client"); err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(builder.Dir)
	// No test may find a daemon that the user runs.
	os.Setenv("WSXD_ADDRESS_FILE", filepath.Join(builder.Dir, "absent"))
	os.Unsetenv("WSXD_SOCKET")
	os.Unsetenv("WSXD_REPLAY")
	m.Run()
}

// eachClient runs a test on all clients side by side.
func eachClient(t *testing.T, test func(*testing.T, *clienttest.Driver)) {
	t.Parallel()
	for _, c := range clienttest.Clients {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			test(t, builder.Start(t, c.Name))
		})
	}
}

// fakeDaemon reads only when the test does, so it is as slow as the test likes.
type fakeDaemon struct {
	t        testing.TB
	address  string
	listener net.Listener
	conn     net.Conn
	lines    *bufio.Reader
	base     []byte // of the state stream
}

func socketPath(t testing.TB) string {
	dir, err := os.MkdirTemp(builder.Dir, "") // t.TempDir can be too long for a socket
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Join(dir, "s")
}

func listen(t testing.TB, network, target string) *fakeDaemon {
	listener, err := net.Listen(network, target)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return &fakeDaemon{t: t, address: network + ":" + listener.Addr().String(), listener: listener}
}

// listenFor listens where the driver's client can reach it.
func listenFor(t testing.TB, d *clienttest.Driver, toShed bool) *fakeDaemon {
	switch {
	case runtime.GOOS != "windows" && d.Has("unix"):
		return listen(t, "unix", socketPath(t))
	case toShed:
		return listenBehindPort(t)
	}
	return listen(t, "tcp", "127.0.0.1:0")
}

// listenBehindPort has a TCP address, which godot/testdata/detour.c turns into a Unix socket. That stays
// full until the test reads. TCP takes more bytes whenever a late acknowledgement comes.
func listenBehindPort(t testing.TB) *fakeDaemon {
	if runtime.GOOS != "linux" {
		testenv.Missing(t, "shedding over TCP is tested only on Linux")
	}
	port, release := testenv.ReservePort(t)
	t.Cleanup(release)
	daemon := listen(t, "unix", fmt.Sprint("@wsxd-behind-", port))
	daemon.address = fmt.Sprint("tcp:127.0.0.1:", port)
	return daemon
}

// connect opens the driver's client with the given BUFFER and WAIT, and reads its hello.
func connect(t *testing.T, d *clienttest.Driver, options string) *fakeDaemon {
	daemon := listenFor(t, d, options == fmt.Sprint(smallBuffer, " 0"))
	d.Do("open %s %% %s", clienttest.Word(daemon.address), options)
	daemon.accept()
	return daemon
}

type message struct {
	Type, Match, Token, Engine  string
	Tick, Shed                  int
	Resume, Partial             bool
	Env                         map[string]string
	Detail, Watch, Trace, Input json.RawMessage
	State                       []byte
	Error, Text, Data           string
	Can                         []string
}

// accept returns the hello of the next connection.
func (f *fakeDaemon) accept() message {
	f.t.Helper()
	f.pickUp()
	return f.expect("hello")
}

func (f *fakeDaemon) pickUp() {
	f.t.Helper()
	defer time.AfterFunc(clienttest.Patience, func() { f.listener.Close() }).Stop()
	conn, err := f.listener.Accept()
	if err == nil {
		err = conn.SetDeadline(time.Now().Add(clienttest.Patience))
	}
	if err != nil {
		f.t.Fatal(err)
	}
	f.t.Cleanup(func() { conn.Close() })
	f.conn, f.lines, f.base = conn, bufio.NewReader(conn), nil
}

func (f *fakeDaemon) line() string {
	f.t.Helper()
	line, err := f.lines.ReadString('\n')
	if err != nil {
		f.t.Fatalf("after %.100q: %v", line, err)
	}
	return strings.TrimSuffix(line, "\n")
}

func (f *fakeDaemon) parse(line string) (m message) {
	f.t.Helper()
	if err := json.Unmarshal([]byte(line), &m); err != nil {
		f.t.Fatalf("%v in %.200q", err, line)
	}
	f.rebuild(&m)
	return m
}

func (f *fakeDaemon) expect(messageType string) message {
	f.t.Helper()
	line := f.line()
	m := f.parse(line)
	if m.Type != messageType {
		f.t.Fatalf("got %.200s, want a %s", line, messageType)
	}
	return m
}

func (f *fakeDaemon) say(text string) {
	f.t.Helper()
	if _, err := io.WriteString(f.conn, text); err != nil {
		f.t.Fatal(err)
	}
}

// thaw reads in the background until the client closes. Its result waits for that, and returns the whole lines.
func (f *fakeDaemon) thaw() func() []message {
	text := f.readAll()
	return func() []message { return f.parseAll(<-text) }
}

func (f *fakeDaemon) readAll() <-chan []byte {
	text := make(chan []byte, 1)
	go func(conn net.Conn, lines io.Reader) {
		all, _ := io.ReadAll(lines)
		conn.Close()
		text <- all
	}(f.conn, f.lines)
	return text
}

func (f *fakeDaemon) parseAll(text []byte) (messages []message) {
	for line := range strings.Lines(string(text)) {
		if strings.HasSuffix(line, "\n") {
			messages = append(messages, f.parse(line))
		}
	}
	return messages
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}
