package client_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/testutil/clienttest"
)

const everyCall = "join a; members 1 2 b; begin m rp a; input 1; inputbytes a; tracehere 1; state 1; object a; int b 1; " +
	"string c d; pop; send; tick 2 1; confirm 2; check 2; log a; packet 2 a; detail 1 1; flush; leave"

func TestFindingTheDaemon(t *testing.T) {
	for _, c := range clienttest.Clients {
		t.Run(c.Name, func(t *testing.T) {
			daemon := listen(t, "tcp", "127.0.0.1:0")
			expect := func(options, token string) {
				t.Helper()
				d := builder.Start(t, c.Name)
				d.Do("open %s", options)
				hello := daemon.accept()
				equal(t, "token", hello.Token, token)
				equal(t, "flags", hello.Env["flags"], "-O2")
				daemon.thaw()
				equal(t, "close", d.Ask("close"), "true")
			}
			addressFile := func(token string, folder ...string) string {
				path := filepath.Join(append(folder, "wsxd", "address")...)
				text := fmt.Sprintf("\ufeffsocket=%s\r\nformat=1\r\ntoken=%s\r\nhttp=127.0.0.1:1", daemon.address, token)
				if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
					t.Fatal(err)
				}
				if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
					t.Fatal(err)
				}
				return path
			}
			// Each source outranks those before it.
			home := t.TempDir()
			if runtime.GOOS == "linux" {
				t.Setenv("WSXD_ADDRESS_FILE", "")
				t.Setenv("XDG_DATA_HOME", "relative")
				t.Setenv("HOME", home)
				addressFile("home", home, ".local", "share")
				expect("", "home")
				t.Setenv("XDG_DATA_HOME", home)
				addressFile("xdg", home)
				expect("", "xdg")
			}
			t.Setenv("WSXD_ADDRESS_FILE", addressFile("a=b", home, "Zoë's folder"))
			expect("", "a=b")
			t.Setenv("WSXD_SOCKET", daemon.address)
			t.Setenv("WSXD_SOCKET_TOKEN", "variable")
			expect("", "variable")
			expect(strings.Replace(daemon.address, "tcp:127.0.0.1", "TCP:LocalHost", 1)+" given", "given")

			// A sandbox hides the Unix socket.
			hidden := "unix:" + socketPath(t)
			t.Setenv("WSXD_SOCKET", hidden)
			t.Setenv("WSXD_SOCKET_FALLBACK", daemon.address)
			expect("", "variable")
			t.Setenv("WSXD_SOCKET", "")
			t.Setenv("WSXD_SOCKET_FALLBACK", "")
			t.Setenv("WSXD_ADDRESS_FILE", addressFile("file\nsocket="+hidden+"\nfallback="+daemon.address, home))
			expect("", "file")
		})
	}
}

func pollUntilConnections(d *clienttest.Driver, n int) {
	for d.Stats().Connections < n {
		d.Ask("next 50")
	}
}

// eventLines returns a line for each kind of event.
func eventLines(t *testing.T) (lines []string) {
	for _, step := range readScript(t, "events.txt")[0].steps {
		if rest, ok := strings.CutPrefix(step, ".trickle "); ok {
			line, _, _ := strings.Cut(rest, " => ")
			lines = append(lines, line)
		}
	}
	if len(lines) == 0 {
		t.Fatal("events.txt has no events")
	}
	return lines
}

// The sanitizers, or an exception, fail this test.
func TestDamagedEventsHarmNothing(t *testing.T) {
	eachClient(t, func(t *testing.T, d *clienttest.Driver) {
		daemon := connect(t, d, "0 0")
		for _, event := range eventLines(t) {
			line := event[:min(len(event), 200)]
			for cut := range len(line) {
				daemon.say(line[:cut] + "\n" + line[:cut] + line[cut+1:] + "\n" + line[:cut] + string(`"\{[,:u`[cut%7]) + line[cut:] + "\n")
				for d.Ask("next 0") != "none" {
					continue
				}
			}
		}
		daemon.say(`{"type":"want-detail","tick":777}` + "\n")
		for event := ""; event != "want-detail 777"; event = d.Ask("next -1") {
			if event == "disconnected" {
				t.Fatal("the client gave up the connection")
			}
		}
		daemon.thaw()
	})
}
