package client_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/testutil/clienttest"
)

// With the symbol that Unity defines for IL2CPP, the client makes no code at run time.
const il2cpp = "-define:ENABLE_IL2CPP"

// csharpWriters are the flags that choose each way to reflect.
var csharpWriters = map[string][]string{"compiled": nil, "boxed": {il2cpp}}

// startCSharp returns a function that waits for the program to end well, and returns its output.
func startCSharp(t testing.TB, command []string, env ...string) func() string {
	var output bytes.Buffer
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Stdout, cmd.Stderr, cmd.Env = &output, &output, append(os.Environ(), env...)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	return func() string {
		if err := cmd.Wait(); err != nil {
			t.Fatalf("%v\n%s", err, &output)
		}
		return output.String()
	}
}

func TestCSharpDescribesAsByHand(t *testing.T) {
	t.Parallel()
	for _, runtime := range clienttest.CSharpRuntimes {
		for way, flags := range csharpWriters {
			t.Run(runtime+"/"+way, func(t *testing.T) {
				command := builder.CSharpOn(t, runtime, "describe-"+way, append(flags, "client/testdata/Describe.cs")...)
				daemon := listen(t, "tcp", "127.0.0.1:0")
				wait := startCSharp(t, append(command, daemon.address))
				matches := hearDescriptions(daemon)
				daemon.accept()
				checkNothingStale(t, daemon.thaw()())
				wait()
				checkCSharpDescriptions(t, matches)
				program, err := os.ReadFile(command[1])
				makesCode := bytes.Contains(program, []byte("System.Linq.Expressions")) || bytes.Contains(program, []byte("MakeGeneric"))
				if err != nil || makesCode != (way == "compiled") {
					t.Errorf("makes code at run time: %v, %v", makesCode, err)
				}
			})
		}
	}
}

func checkCSharpDescriptions(t *testing.T, matches map[string]*described) {
	for _, name := range []string{"scalars", "inheritance", "kinds", "collections", "rarer", "marks", "order"} {
		matches[name].check(t, true)
	}
	matches["refused"].check(t, false, "Refused.act: System.Action cannot", "Refused.handle: System.IntPtr cannot", "Refused.byNode: the keys",
		"Refused.random: System.Random cannot", "Refused.body: UnityEngine.Component cannot")
	matches["no object"].check(t, false, "needs a class or struct")
	matches["cycle"].check(t, false, "Node.Next: it closes a cycle")
	matches["dense"].check(t, false, "Node.Friends: it closes a cycle")
	matches["throws"].check(t, false, "Holder.items: describing stopped at InvalidOperationException")
	matches["chain"].check(t, false, "Node.Next: it nests over 240 levels")
	matches["shared"].check(t, false, "over a million references")
}

func measureCSharpDescriptions(t testing.TB, runtime, way string, rounds int) map[string]float64 {
	command := builder.CSharpOn(t, runtime, "describe-bench-"+way, append(csharpWriters[way], "client/testdata/DescribeBench.cs")...)
	output := startCSharp(t, append(command, listen(t, "tcp", "127.0.0.1:0").address, fmt.Sprint(rounds)))()
	return parseFigures(t, output)
}

func parseFigures(t testing.TB, output string) map[string]float64 {
	figures := map[string]float64{}
	for line := range strings.Lines(output) {
		var name string
		var value float64
		if _, err := fmt.Sscan(line, &name, &value); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		figures[name] = value
	}
	return figures
}

func TestCSharpDescribeAllocatesNothing(t *testing.T) {
	t.Parallel()
	for _, runtime := range clienttest.CSharpRuntimes {
		t.Run(runtime, func(t *testing.T) {
			figures := measureCSharpDescriptions(t, runtime, "compiled", 3)
			for _, name := range []string{"structs-B", "classes-B", "mixed-B", "structs-hash-B", "classes-hash-B"} {
				if allocated, ok := figures[name]; !ok || allocated != 0 {
					t.Errorf("%s in %v", name, figures)
				}
			}
		})
	}
}

// Unity itself is stood in for by stubs.
func TestUnityComponentResumesAfterAReload(t *testing.T) {
	t.Parallel()
	guide, err := os.ReadFile("../docs/client-csharp.md")
	example := regexp.MustCompile("(?s)```cs\r?\n(.*?)```").FindSubmatch(guide)
	sources := []string{filepath.Join(t.TempDir(), "Simulation.cs"), "client/csharp/Unity/WsxdBehaviour.cs", "client/testdata/UnityStubs.cs"}
	if example == nil || os.WriteFile(sources[0], example[1], 0o600) != nil {
		t.Fatal("cannot copy the guide's example: ", err)
	}
	builder.CSharpOn(t, "mono", "unity-player", append(sources, il2cpp)...)
	command := builder.CSharpOn(t, "mono", "unity-editor", append(sources, "-define:UNITY_EDITOR")...)
	daemon := listen(t, "tcp", "127.0.0.1:0")
	wait := startCSharp(t, command, "WSXD_SOCKET="+daemon.address)
	var heard []string
	for range 3 {
		equal(t, "the backend", daemon.accept().Env["backend"], "Mono")
		for _, m := range daemon.thaw()() {
			heard = append(heard, m.Type+m.Match+string(m.Detail))
			if m.Resume {
				heard = append(heard, "resumed")
			}
		}
		heard = append(heard, "|")
	}
	equal(t, "the connections", strings.Join(heard, " "), `beginm tick{"units":1,"mod":2} | beginm resumed log tick{"units":1,"mod":2} end | beginmatch-1 tick{"tick":1} end |`)
	if output := wait(); !strings.HasPrefix(output, "wsxd: Describe needs") || !strings.HasSuffix(output, "Error\n") {
		t.Errorf("the console and the listener got %q", output)
	}
}

// Unity ignores a file without one in a package from git.
func TestEveryFileOfTheUnityPackageHasItsMeta(t *testing.T) {
	top, _ := filepath.Glob("csharp/*")
	within, _ := filepath.Glob("csharp/*/*")
	guids := map[string]bool{}
	for _, path := range append(top, within...) {
		if filepath.Ext(path) == ".meta" {
			continue
		}
		meta, err := os.ReadFile(path + ".meta")
		_, guid, found := strings.Cut(string(meta), "guid: ")
		if err != nil || !found || guids[guid] {
			t.Errorf("%s has no guid of its own: %v", path, err)
		}
		guids[guid] = true
	}
	if len(guids) == 0 {
		t.Error("the package is empty")
	}
}
