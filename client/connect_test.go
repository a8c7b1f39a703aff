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

func TestWithoutADaemonNothingHappens(t *testing.T) {
	eachClient(t, func(t *testing.T, d *clienttest.Driver) {
		for _, address := range []string{"%", clienttest.Word("unix:" + socketPath(t))} {
			d.Do("open %s %% 0 1; %s; end", address, everyCall)
			equal(t, "event", d.Ask("next -1"), "none")
			equal(t, "stats", d.Stats(), clienttest.Stats{ShedTicks: 2})
			equal(t, "close", d.Ask("close"), "true")
		}
	})
}

func TestMisuseIsReportedOnce(t *testing.T) {
	eachClient(t, func(t *testing.T, d *clienttest.Driver) {
		expect := func(word string) {
			t.Helper()
			if event := d.Ask("next 0"); !strings.HasPrefix(event, "error") || !strings.Contains(event, word) {
				t.Errorf("got %s, want an error about %s", event, word)
			}
		}
		for _, address := range []string{"/a/path", "unix:", "tcp:127.0.0.1", "tcp:127.0.0.1:65536", "tcp::1", "udp:127.0.0.1:1"} {
			d.Do("open %s", address)
			expect("unix:PATH")
			equal(t, "second event", d.Ask("next 0"), "none")
			d.Ask("close")
		}
		connect(t, d, "1 0")
		d.Do("begin m %% %% %s; state 1; int a 1; send", strings.Repeat("c,1,1,", 120)+"c,1,1")
		expect("120")
		d.Do("begin m %% %% %% %s", strings.Repeat("1", 20000))
		expect("buffer")
	})
}

func TestFindingTheDaemon(t *testing.T) {
	for _, language := range clienttest.Languages {
		t.Run(language, func(t *testing.T) {
			daemon := listen(t, "tcp", "127.0.0.1:0")
			expect := func(options, token string) {
				t.Helper()
				d := builder.Start(t, language)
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

func TestALateDaemonJoinsTheMatch(t *testing.T) {
	eachClient(t, func(t *testing.T, d *clienttest.Driver) {
		path := socketPath(t)
		d.Ask("open %s; begin m; tick 1 1; stats", clienttest.Word("unix:"+path))
		daemon := listen(t, "unix", path)
		pollUntilConnections(d, 1)
		daemon.accept()
		equal(t, "resume", daemon.expect("begin").Resume, true)
		daemon.thaw()
		equal(t, "close, having missed a tick", d.Ask("close"), "false")
	})
}

func pollUntilConnections(d *clienttest.Driver, n int) {
	for d.Stats().Connections < n {
		d.Ask("next 50")
	}
}

func TestReconnectingResumes(t *testing.T) {
	eachClient(t, func(t *testing.T, d *clienttest.Driver) {
		daemon := connect(t, d, "0 0")
		d.Ask("join red; members 1 2 b; begin m r; trace a 1; tick 1 1; flush; stats")
		daemon.say(`{"type":"bundle","tick":1,"path":"p","suspect":"us"}` + "\n" + `{"type":"desync","ti`)
		daemon.conn.Close()
		// A write to the closed socket must raise no SIGPIPE, nor cost the events before it.
		d.Do("tick 2 2; flush; tick 3 3; flush")
		equal(t, "first event", d.Ask("next -1"), "bundle 1 p us")
		equal(t, "second event", d.Ask("next -1"), "disconnected")
		pollUntilConnections(d, 2)
		d.Do("confirm 3; trace half 1; tick 4 4; trace whole 1; tick 5 5; confirm 4; flush")

		daemon.accept()
		daemon.expect("join")
		daemon.expect("members")
		equal(t, "begin", daemon.line(), `{"type":"begin","match":"m","rollback":true,"resume":true}`)
		equal(t, "a trace that may lack its start", string(daemon.expect("tick").Trace), "")
		equal(t, "the next trace", string(daemon.expect("tick").Trace), `[{"site":"whole","value":1}]`)
		equal(t, "confirmed", daemon.expect("confirm").Tick, 4)
		daemon.thaw()
	})
}

var events = []struct{ line, want string }{
	{`{"type":"welcome","protocol":1,"keys":{"mlg.ws":"1","wsxd.ext":"1"}}`, "connected mlg.ws 1 wsxd.ext 1"},
	{`{"type":"error","line":3,"message":"\"a\\b\"\n\u00e9\u20ac\ud83d\udc1bé\/"}`, "error " + clienttest.Word("\"a\\b\"\né€🐛é/")},
	{`{"engine":{"tick":1,"ours":"}"},"type":"desync","tick":4294967295,"exact":true,"lastAgreedTick":null,"peers":["a]","b"],"differing":["worms"],"contrib":"mod","message":"hi"}`,
		"desync 4294967295 true mod hi a] b / worms"},
	{` { "type" : "desync" , "tick" : 2 , "exact" : false , "peers" : [ ] , "differing" : [ "x" , "y" ] }` + "\r", "desync 2 false % % / x y"},
	{`{"type":"bundle","tick":5,"path":"C:\\a b.zip","suspect":"them"}`, `bundle 5 C:\a%20b.zip them`},
	{`{"type":"want-detail","tick":6}`, "want-detail 6"},
	{`{"type":"packet","peer":"18446744073709551615","reliable":true,"data":"00fF41"}`, "packet ffffffffffffffff true %00%ffA"},
	{`{"type":"packet","peer":16,"reliable":false,"data":"41"}`, "packet 10 false A"},
	{`{"type":"replay","match":"m","setup":{"a":[1,"]"]},"firstTick":3,"lastTick":9,"tickMs":16.667}`, `replay 3 9 16667 m {"a":[1,"]"]}`},
	{`{"type":"input","tick":3,"input":null}`, "input 3 % %"},
	{`{"type":"input","tick":4,"input":"4142"}`, `input 4 "4142" AB`},
	{`{"type":"input","input":"left","tick":5}`, `input 5 "left" %`},
	{`{"type":"input","tick":6,"input":[` + strings.Repeat("1,", 100000) + `1]}`, "input 6 [" + strings.Repeat("1,", 100000) + "1] %"},
	{"\nnot JSON\n" + `{"type":"news"}` + "\n" + `{"type":"packet","peer":1,"data":"4"}` + "\n" + `{"type":"replay-end"}`, "replay-end"},
}

func TestEvents(t *testing.T) {
	eachClient(t, func(t *testing.T, d *clienttest.Driver) {
		daemon := connect(t, d, "0 0")
		for _, event := range events {
			daemon.say(event.line[:10])
			equal(t, "after part of a line", d.Ask("next 0"), "none")
			d.Do("next -1")
			daemon.say(event.line[10:] + "\n")
			equal(t, "event", d.Ask(""), event.want)
		}
		daemon.thaw()
	})
}

// The sanitizers, or an exception, fail this test.
func TestDamagedEventsHarmNothing(t *testing.T) {
	eachClient(t, func(t *testing.T, d *clienttest.Driver) {
		daemon := connect(t, d, "0 0")
		for _, event := range events {
			line := event.line[:min(len(event.line), 200)]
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

// On a resume, the daemon asks again for the details that it still lacks.
func TestFinalStatesCanBePulledAfterReconnecting(t *testing.T) {
	eachClient(t, func(t *testing.T, d *clienttest.Driver) {
		daemon := connect(t, d, "0 0")
		for i, c := range []struct{ flags, second string }{{"p", `{"x":2}`}, {"rp", "null"}} {
			d.Ask("begin m%d %s; state 1; int x 1; send; state 2; int x 2; send; confirm 1; flush; stats", i, c.flags)
			daemon.conn.Close()
			pollUntilConnections(d, 2+i)
			daemon.accept()
			daemon.expect("begin")
			daemon.say(`{"type":"want-detail","tick":1}` + "\n" + `{"type":"want-detail","tick":2}` + "\n" + `{"type":"replay-end"}` + "\n")
			if event := d.Ask("next -1"); event != "replay-end" {
				t.Fatalf("the game got %q", event)
			}
			equal(t, "the first state", string(daemon.expect("detail").Detail), `{"x":1}`)
			equal(t, "the second, which a rollback may have changed meanwhile", string(daemon.expect("detail").Detail), c.second)
		}
		daemon.thaw()
	})
}
