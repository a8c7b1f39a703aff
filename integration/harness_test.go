// Package integration tests the built binary as its users run it.
package integration

import (
	"archive/zip"
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/wsxd/wsxd/internal/daemon/panel"
	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/files/userdir"
	"github.com/wsxd/wsxd/internal/hub/index/indextest"
	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

// patience is how long anything may take on a slow, busy machine before a test gives up.
const patience = 2 * time.Minute

var built struct {
	once      sync.Once
	dir, path string
	err       error
}

func TestMain(m *testing.M) {
	code := m.Run()
	indextest.Stop()
	os.RemoveAll(built.dir)
	os.Exit(code)
}

var keptUnderShort sync.Map // names of tests

// keepUnderShort lets a test run the binary under -short, where any other is skipped.
// CI runs these few with the race detector too.
func keepUnderShort(t *testing.T) { keptUnderShort.Store(t.Name(), true) }

func underRaceDetector() bool {
	info, known := debug.ReadBuildInfo()
	return known && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// wsxdBinary builds the binary once, with the race detector if the tests have it, and returns its path.
func wsxdBinary(t testing.TB) string {
	t.Helper()
	test, _, _ := strings.Cut(t.Name(), "/")
	if _, kept := keptUnderShort.Load(test); !kept {
		testenv.Long(t)
	}
	root := testenv.ModuleRoot(t)
	built.once.Do(func() {
		// Reading the tree makes go test's cache notice changes to the binary's sources.
		_ = filepath.WalkDir(root, func(_ string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Name() == ".git" {
				return filepath.SkipDir
			}
			return nil
		})
		if built.dir, built.err = os.MkdirTemp("", "wsxd-bin"); built.err != nil {
			return
		}
		built.path = filepath.Join(built.dir, "wsxd")
		if runtime.GOOS == "windows" {
			built.path += ".exe"
		}
		if output, err := exec.Command("go", "build", "-C", root, fmt.Sprint("-race=", underRaceDetector()), "-o", built.path, "./cmd/wsxd").CombinedOutput(); err != nil {
			built.err = fmt.Errorf("%w\n%s", err, output)
		}
	})
	if built.err != nil {
		t.Fatal(built.err)
	}
	return built.path
}

// waitFor polls until holds is true.
func waitFor(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// output collects what a process prints.
type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// process is a program that the test started. It is killed when the test ends.
type process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr output
	exited         chan struct{}
}

// command prepares a program with none of the user's wsxd settings, and a default folder of its own.
func command(t testing.TB, program string, args ...string) *exec.Cmd {
	cmd, home := exec.Command(program, args...), t.TempDir()
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "WSXD_") })
	cmd.Env = append(cmd.Env, "XDG_DATA_HOME="+home, "WSXD_ADDRESS_FILE="+filepath.Join(home, "address"))
	if underRaceDetector() {
		cmd.Env = append(cmd.Env, watchForRaces(t))
	}
	return cmd
}

// watchForRaces returns the environment entry under which a race in a process, or in one that it
// starts, fails the test. An exit code would not do: most daemons are killed.
func watchForRaces(t testing.TB) string {
	prefix := filepath.Join(t.TempDir(), "race")
	t.Cleanup(func() {
		paths, _ := filepath.Glob(prefix + ".*")
		for _, path := range paths {
			report, _ := os.ReadFile(path)
			t.Errorf("the race detector reported:\n%s", report)
		}
	})
	return fmt.Sprintf(`GORACE=atexit_sleep_ms=0 log_path="%s"`, prefix)
}

func startProcess(t testing.TB, cmd *exec.Cmd) *process {
	t.Helper()
	p := &process{t: t, cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &p.stdout, &p.stderr, 2*time.Second
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = cmd.Wait()
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.kill()
		if t.Failed() {
			tail := func(text string) string { return text[max(0, len(text)-4000):] }
			t.Logf("%q printed:\n%s\n%s", cmd.Args[1:], tail(p.stdout.String()), tail(p.stderr.String()))
		}
	})
	return p
}

// startWsxd starts the built binary.
func startWsxd(t testing.TB, args ...string) *process {
	t.Helper()
	return startProcess(t, command(t, wsxdBinary(t), args...))
}

// runWsxd runs the built binary to its end, demands that exit code, and returns its standard output.
func runWsxd(t testing.TB, wantCode int, args ...string) string {
	t.Helper()
	p := startWsxd(t, args...)
	p.mustExit(wantCode)
	return p.stdout.String()
}

// wait returns the exit code.
func (p *process) wait() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.t.Fatalf("%q did not exit", p.cmd.Args)
	}
	return p.cmd.ProcessState.ExitCode()
}

func (p *process) mustExit(wantCode int) {
	p.t.Helper()
	if code := p.wait(); code != wantCode {
		p.t.Fatalf("%q exited with %d, want %d", p.cmd.Args[1:], code, wantCode)
	}
}

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill()
	<-p.exited
}

// interrupt is Ctrl-C; it returns the exit code.
func (p *process) interrupt() int {
	p.t.Helper()
	if err := p.cmd.Process.Signal(os.Interrupt); err != nil {
		p.t.Fatal(err)
	}
	return p.wait()
}

// sidecar is a running `wsxd run`.
type sidecar struct {
	*process
	dir, addressFile string
	address          userdir.Address
}

// startSidecar runs `wsxd run` with a folder and an HTTP port of its own, and waits until it is up.
// A later flag overrides those.
func startSidecar(t testing.TB, args ...string) *sidecar {
	t.Helper()
	return startSidecarOf(t, wsxdBinary(t), args...)
}

func startSidecarOf(t testing.TB, binary string, args ...string) *sidecar {
	t.Helper()
	return startSidecarIn(t, nil, binary, args...)
}

// startSidecarIn adds entries to the daemon's environment.
func startSidecarIn(t testing.TB, env []string, binary string, args ...string) *sidecar {
	t.Helper()
	return startDaemon(t, env, binary, "run", args...)
}

// startDaemon starts `wsxd run` or `wsxd dev`.
func startDaemon(t testing.TB, env []string, binary, verb string, args ...string) *sidecar {
	t.Helper()
	s := &sidecar{dir: t.TempDir(), addressFile: filepath.Join(t.TempDir(), "address")}
	cmd := command(t, binary, append([]string{verb, "--dir", s.dir, "--address-file", s.addressFile, "--http", "127.0.0.1:0"}, args...)...)
	cmd.Env = append(cmd.Env, env...)
	s.process = startProcess(t, cmd)
	waitFor(t, "the daemon's address file", func() bool {
		var err error
		s.address, err = userdir.ReadAddress(s.addressFile)
		return err == nil || !s.running()
	})
	return s
}

// startLobby starts daemons named player-1 and on, the first of them the host, and waits until all are linked.
func startLobby(t testing.TB, count int, args ...string) []*sidecar {
	t.Helper()
	all := []*sidecar{startSidecar(t, append([]string{"--name", "player-1", "--host", "127.0.0.1:0"}, args...)...)}
	for i := 2; i <= count; i++ {
		all = append(all, startSidecar(t, append([]string{"--name", fmt.Sprint("player-", i), "--join", all[0].lobbyAddress()}, args...)...))
	}
	waitLinked(all...)
	return all
}

func waitLinked(all ...*sidecar) {
	for _, s := range all {
		s.waitStatus("links to all members", func(now *status.Status) bool {
			return len(now.Peers) == len(all)-1 && !slices.ContainsFunc(now.Peers, func(p status.Peer) bool { return p.Link == nil || !p.Link.Up })
		})
	}
}

func (s *sidecar) status() *status.Status {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	now, err := panel.Fetch(ctx, s.address.HTTP)
	if err != nil {
		s.t.Fatal(err)
	}
	return now
}

func (s *sidecar) lobbyAddress() string { return s.status().Lobby.Address }

// waitStatus returns the first status of which holds is true.
func (s *sidecar) waitStatus(what string, holds func(*status.Status) bool) (now *status.Status) {
	s.t.Helper()
	held := false
	defer func() {
		if !held {
			text, _ := json.Marshal(now)
			s.t.Logf("last status: %s", text)
		}
	}()
	waitFor(s.t, what, func() bool {
		now = s.status()
		held = holds(now)
		return held
	})
	return now
}

func (s *sidecar) bundles() []string {
	paths, _ := filepath.Glob(filepath.Join(s.dir, "bundles", "*.zip"))
	return paths
}

// waitBundle returns the path of the first bundle.
func (s *sidecar) waitBundle() string {
	s.t.Helper()
	waitFor(s.t, "a bundle", func() bool { return len(s.bundles()) > 0 })
	return s.bundles()[0]
}

// startGame starts a program that finds this daemon through its environment.
func (s *sidecar) startGame(program string, args ...string) *process {
	s.t.Helper()
	cmd := command(s.t, program, args...)
	if slices.Contains(args, "locale") { // that bug needs a player with another language
		cmd.Env = append(cmd.Env, "LC_ALL=sv_SE.UTF-8")
	}
	cmd.Env = append(cmd.Env, "WSXD_SOCKET="+s.address.Socket, "WSXD_SOCKET_TOKEN="+s.address.Token)
	return startProcess(s.t, cmd)
}

func (s *sidecar) startSampleGame(args ...string) *process {
	s.t.Helper()
	return s.startGame(wsxdBinary(s.t), append([]string{"sample-game"}, args...)...)
}

// rawGame speaks the socket's lines by hand.
type rawGame struct {
	t       testing.TB
	conn    net.Conn
	replies chan []byte
}

// connect says hello, with further members if given, as in `"build":"1.0"`.
func (s *sidecar) connect(helloMembers ...string) *rawGame {
	s.t.Helper()
	g := s.dial()
	members := append([]string{`"type":"hello","protocol":1,"game":"test"`, fmt.Sprintf(`"token":%q`, s.address.Token)}, helloMembers...)
	g.send("{%s}", strings.Join(members, ","))
	g.expect("welcome", nil)
	return g
}

// dial leaves the hello to the caller.
func (s *sidecar) dial() *rawGame {
	s.t.Helper()
	network, address, _ := strings.Cut(s.address.Socket, ":")
	conn, err := net.Dial(network, address)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { conn.Close() })
	g := &rawGame{t: s.t, conn: conn, replies: make(chan []byte, 1<<16)}
	go func() {
		defer close(g.replies)
		lines := bufio.NewReader(conn)
		for line, err := lines.ReadBytes('\n'); err == nil; line, err = lines.ReadBytes('\n') {
			g.replies <- line
		}
	}()
	return g
}

func (g *rawGame) send(format string, args ...any) {
	g.t.Helper()
	if _, err := fmt.Fprintf(g.conn, format+"\n", args...); err != nil {
		g.t.Fatal(err)
	}
}

// expect skips to the next reply of that type, and decodes it unless into is nil. An error that it skips fails the test.
func (g *rawGame) expect(replyType string, into any) {
	g.t.Helper()
	for deadline := time.After(patience); ; {
		select {
		case line, open := <-g.replies:
			var head struct{ Type string }
			if !open || json.Unmarshal(line, &head) != nil || head.Type == "error" && replyType != "error" {
				g.t.Fatalf("waiting for %s, got %q", replyType, line)
			}
			if head.Type != replyType {
				continue
			}
			if into != nil {
				if err := json.Unmarshal(line, into); err != nil {
					g.t.Fatal(err)
				}
			}
			return
		case <-deadline:
			g.t.Fatalf("no %s came", replyType)
		}
	}
}

// readZip returns every entry of a zip.
func readZip(t testing.TB, path string) map[string]string {
	t.Helper()
	archive, err := zip.OpenReader(path)
	if err != nil {
		t.Fatal(err)
	}
	defer archive.Close()
	entries := map[string]string{}
	for _, file := range archive.File {
		reader, err := file.Open()
		if err != nil {
			t.Fatal(err)
		}
		content, err := io.ReadAll(reader)
		if err != nil {
			t.Fatal(err)
		}
		entries[file.Name] = string(content)
	}
	return entries
}

func mustContain(t testing.TB, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}
