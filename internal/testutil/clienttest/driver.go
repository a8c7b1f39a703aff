// Package clienttest builds and runs the drivers of the client libraries, so that one
// test covers them all. client/conformance/README.md defines what a driver does.
package clienttest

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

// Patience is how long a test waits for what must happen.
const Patience = 90 * time.Second

// A test that moves HOME must not cost the compilers their caches.
var firstEnvironment = os.Environ()

// Builder compiles each program once for all the tests of a package.
type Builder struct {
	Dir   string
	built sync.Map // output name to func() error
}

// Build runs the compiler, with the output's path for each "OUT" in its
// arguments, in the module's root. It returns that path, or skips under -short.
func (b *Builder) Build(t testing.TB, output, compiler string, args ...string) string {
	t.Helper()
	testenv.Long(t)
	path := filepath.Join(b.Dir, output)
	cmd := exec.Command(testenv.Program(t, compiler))
	cmd.Dir, cmd.Env = testenv.ModuleRoot(t), firstEnvironment
	for _, arg := range args {
		cmd.Args = append(cmd.Args, strings.ReplaceAll(arg, "OUT", path))
	}
	build, _ := b.built.LoadOrStore(output, sync.OnceValue(func() error {
		if text, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%v: %w\n%s", cmd, err, text)
		}
		return nil
	}))
	if err := build.(func() error)(); err != nil {
		t.Fatal(err)
	}
	return path
}

// StrictC are the flags under which the header must compile in silence.
var StrictC = []string{"-Wall", "-Wextra", "-Wshadow", "-pedantic", "-Werror", "-Iclient/c"}

// SanitizedC builds a C program under AddressSanitizer and UBSan.
func (b *Builder) SanitizedC(t testing.TB, output, source string) string {
	t.Helper()
	testenv.Program(t, "gcc")
	if library, _ := exec.Command("gcc", "-print-file-name=libasan.so").Output(); !bytes.HasPrefix(library, []byte("/")) {
		testenv.Missing(t, "gcc has no AddressSanitizer")
	}
	flags := []string{"-std=c99", "-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-o", "OUT", source}
	return b.Build(t, output, "gcc", append(flags, StrictC...)...)
}

// CSharp builds a program with the client's sources, and returns its command.
// Overflow checks are on, as some games have them.
func (b *Builder) CSharp(t testing.TB, output, source string) []string {
	t.Helper()
	return b.CSharpOn(t, "mono", strings.TrimSuffix(output, ".exe"), source)
}

// Driver is a running client.
type Driver struct {
	Client
	t       testing.TB
	script  io.WriteCloser
	answers chan string
	// process is nil for Go's driver, which runs in the test, and once it was killed.
	process *exec.Cmd
}

// Command builds a language's driver as a program.
func (b *Builder) Command(t testing.TB, language string) *exec.Cmd {
	t.Helper()
	return clientNamed(t, language).Command(b, t)
}

// Start runs a language's driver until the test ends.
func (b *Builder) Start(t testing.TB, language string) *Driver {
	t.Helper()
	var d *Driver
	if language == "go" {
		d = runGo(t)
	} else {
		d = Run(t, b.Command(t, language))
	}
	d.Client = clientNamed(t, language)
	return d
}

func runGo(t testing.TB) *Driver {
	scriptOut, scriptIn := io.Pipe()
	answersOut, answersIn := io.Pipe()
	go func() {
		DriveGo(scriptOut, answersIn)
		answersIn.Close()
	}()
	d := newDriver(t, scriptIn, answersOut)
	t.Cleanup(func() { scriptIn.Close() })
	return d
}

// Run starts a driver's process, and fails the test unless it ends well.
func Run(t testing.TB, cmd *exec.Cmd) *Driver {
	t.Helper()
	answers, answersIn := io.Pipe()
	cmd.Stdout, cmd.Stderr = answersIn, os.Stderr
	script, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	d := newDriver(t, script, answers)
	d.process = cmd
	t.Cleanup(func() {
		defer answersIn.Close()
		if script.Close(); d.process == nil {
			return
		}
		defer time.AfterFunc(Patience, func() { _ = cmd.Process.Kill() }).Stop()
		if err := cmd.Wait(); err != nil {
			t.Errorf("the driver failed: %v", err)
		}
	})
	return d
}

// Kill ends a driver that has a process as a crash would, once the commands before it have run.
func (d *Driver) Kill() {
	d.t.Helper()
	d.Stats()
	_ = d.process.Process.Kill()
	_ = d.process.Wait()
	d.process = nil
}

func newDriver(t testing.TB, script io.WriteCloser, answers io.Reader) *Driver {
	d := &Driver{t: t, script: script, answers: make(chan string, 4096)}
	go func() {
		defer close(d.answers)
		lines := bufio.NewScanner(answers)
		for lines.Buffer(nil, 1<<24); lines.Scan(); {
			d.answers <- lines.Text()
		}
	}()
	return d
}

// Do sends commands, split by newlines or semicolons.
func (d *Driver) Do(format string, args ...any) {
	d.t.Helper()
	if _, err := io.WriteString(d.script, strings.ReplaceAll(fmt.Sprintf(format, args...), "; ", "\n")+"\n"); err != nil {
		d.t.Fatalf("the driver has ended: %v", err)
	}
}

// Ask sends commands and returns the next printed line.
func (d *Driver) Ask(format string, args ...any) string {
	d.t.Helper()
	d.Do(format, args...)
	select {
	case answer, ok := <-d.answers:
		if ok {
			return answer
		}
		d.t.Fatal("the driver has ended")
	case <-time.After(Patience):
		d.t.Fatal("the driver does not answer")
	}
	return ""
}

// Await returns the next event of a kind, such as "desync". It fails on an error event.
func (d *Driver) Await(kind string) string {
	d.t.Helper()
	for start := time.Now(); time.Since(start) < Patience; {
		event := d.Ask("next 100")
		switch first, _, _ := strings.Cut(event, " "); first {
		case kind:
			return event
		case "error":
			d.t.Fatalf("waiting for %s: %s", kind, event)
		}
	}
	d.t.Fatalf("no %s event came", kind)
	return ""
}

// Stats are a client's counts.
type Stats struct{ ShedTicks, ShedDetails, ShedOther, LostBytes, Connections, QueuedBytes int }

// Stats also waits until the commands before it have run.
func (d *Driver) Stats() (s Stats) {
	d.t.Helper()
	if _, err := fmt.Sscan(d.Ask("stats"), &s.ShedTicks, &s.ShedDetails, &s.ShedOther, &s.LostBytes, &s.Connections, &s.QueuedBytes); err != nil {
		d.t.Fatal(err)
	}
	return s
}

// Word escapes text for a script.
func Word(text string) string {
	if text == "" {
		return "%"
	}
	var word strings.Builder
	for _, b := range []byte(text) {
		if b <= ' ' || b > '~' || b == '%' || b == ';' {
			fmt.Fprintf(&word, "%%%02x", b)
		} else {
			word.WriteByte(b)
		}
	}
	return word.String()
}
