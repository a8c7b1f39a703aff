//go:build linux

package integration

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/wsxd/wsxd/client"
	"github.com/wsxd/wsxd/internal/testutil/clienttest"
	"github.com/wsxd/wsxd/internal/testutil/crowd"
	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

// crowdGame builds testdata/crowd with the client in a source tree, and returns its command.
func crowdGame(b *testing.B, language, name, source string) []string {
	builder, dir := clientBuilder(b), filepath.Join(testenv.ModuleRoot(b), "integration", "testdata", "crowd")
	switch name = "crowd-" + language + "-" + name; language {
	case "c":
		return []string{builder.Build(b, name, "gcc", "-O2", "-I"+source+"/client/c", "-o", "OUT", dir+"/crowd.c")}
	case "csharp":
		program := builder.Build(b, name+".exe", "mcs", "-optimize+", "-out:OUT", "-recurse:"+source+"/client/csharp/Runtime/*.cs", dir+"/Crowd.cs")
		return []string{testenv.Program(b, "mono"), program}
	}
	return []string{builder.Build(b, name, "go", "build", "-C", source, "-buildvcs=false", "-o", "OUT", dir+"/go/main.go")}
}

// startSink offers the stream and discards what comes. A released client passes over the offer.
func startSink(b *testing.B) (address string) {
	listener, err := net.Listen("unix", filepath.Join(built.dir, "sink"))
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = io.WriteString(conn, `{"type":"welcome","protocol":1,"features":["stream","watch"]}`+"\n")
			_, _ = io.Copy(io.Discard, conn)
			conn.Close()
		}
	}()
	return "unix:" + listener.Addr().String()
}

// BenchmarkGameCPU reports the CPU time of a game's process for each tick of a crowd, beside that of
// the last release's client. It is the best of five runs, less the cost of starting, since a busy
// machine only ever adds to it.
func BenchmarkGameCPU(b *testing.B) {
	present := edition{testenv.ModuleRoot(b), wsxdBinary(b)}
	old, err := buildRelease(present, releases[len(releases)-1].commit)
	if err != nil {
		b.Fatal(err)
	}
	address := startSink(b)
	cpuTime := func(b *testing.B, game []string, args ...any) time.Duration {
		cmd := exec.Command(game[0], game[1:]...)
		for _, arg := range args {
			cmd.Args = append(cmd.Args, fmt.Sprint(arg))
		}
		cmd.Env = append(os.Environ(), "WSXD_SOCKET="+address)
		if output, err := cmd.CombinedOutput(); err != nil {
			b.Fatalf("%v: %v\n%s", cmd, err, output)
		}
		return cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	}
	for _, row := range []struct {
		name                  string
		entities, movingEvery int
		details               client.DetailMode
	}{
		{"tenth", 400, 10, client.PushDetails},
		{"tenth-x10", 4000, 10, client.PushDetails},
		{"everything", 400, crowd.Everything, client.PushDetails},
		{"pulled", 400, 10, client.PullDetails},
		{"hashes", 400, 10, client.NoDetails},
	} {
		var frames []byte
		for state := crowd.New(row.entities, row.movingEvery); len(frames) < 32*17*4*row.entities; state.Step() {
			frames = state.Values(frames)
		}
		file, ticks := filepath.Join(b.TempDir(), "frames"), 400_000/row.entities
		if err := os.WriteFile(file, frames, 0o600); err != nil {
			b.Fatal(err)
		}
		for _, language := range clienttest.Languages {
			b.Run(row.name+"/"+language, func(b *testing.B) {
				games := [2][]string{crowdGame(b, language, "old", old.source), crowdGame(b, language, "present", present.source)}
				var playing, starting [2][]time.Duration
				for b.Loop() {
					for i := range 5 * len(games) {
						run := func(ticks int) time.Duration { return cpuTime(b, games[i%2], file, row.entities, ticks, row.details) }
						playing[i%2], starting[i%2] = append(playing[i%2], run(2+ticks)), append(starting[i%2], run(2))
					}
				}
				micros := func(i int) float64 {
					return (slices.Min(playing[i]) - slices.Min(starting[i])).Seconds() * 1e6 / float64(ticks)
				}
				released, now := micros(0), micros(1)
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(released, "released-µs")
				b.ReportMetric(now, "µs")
				b.ReportMetric(now/released, "ratio")
			})
		}
	}
}
