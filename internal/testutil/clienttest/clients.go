package clienttest

import (
	"os/exec"
	"slices"
	"testing"
)

// Client is a library that the conformance suite runs.
type Client struct {
	Name string
	// Command builds the driver, or skips the test without the tools for that.
	Command func(*Builder, testing.TB) *exec.Cmd
	// Lacks names what its platform cannot do, in the words of client/conformance/README.md.
	Lacks []string
}

// Clients are all that the suite runs.
var Clients = []Client{
	{Name: "go", Command: goCommand},
	{Name: "c", Command: cCommand},
	{Name: "csharp", Command: csharpCommand("mono"), Lacks: []string{"raw-text"}},
	{Name: "dotnet", Command: csharpCommand("dotnet"), Lacks: []string{"raw-text"}},
	{Name: "godot", Command: godotCommand, Lacks: []string{"unix", "raw-text", "call-site", "same-patches"}},
	{Name: "js", Command: jsCommand, Lacks: []string{"raw-text", "same-patches"}},
}

// Languages names the clients that also have the native examples and benchmarks, and stop in a debugger.
var Languages = []string{"go", "c", "csharp"}

// Has reports whether the client can do a thing.
func (c Client) Has(ability string) bool { return !slices.Contains(c.Lacks, ability) }

// Need skips the test unless the client can do all these things.
func (c Client) Need(t testing.TB, abilities ...string) {
	t.Helper()
	for _, ability := range abilities {
		if !c.Has(ability) {
			t.Skipf("%s lacks %s", c.Name, ability)
		}
	}
}

func clientNamed(t testing.TB, name string) Client {
	t.Helper()
	i := slices.IndexFunc(Clients, func(c Client) bool { return c.Name == name })
	if i < 0 {
		t.Fatalf("no client is named %q", name)
	}
	return Clients[i]
}

func goCommand(b *Builder, t testing.TB) *exec.Cmd {
	return exec.Command(b.Build(t, "driver-go", "go", "build", "-o", "OUT", "./client/testdata/driver"))
}

func cCommand(b *Builder, t testing.TB) *exec.Cmd {
	return exec.Command(b.SanitizedC(t, "driver-c", "client/testdata/driver.c"))
}

func csharpCommand(runtime string) func(*Builder, testing.TB) *exec.Cmd {
	return func(b *Builder, t testing.TB) *exec.Cmd {
		command := b.CSharpOn(t, runtime, "driver", "client/testdata/Driver.cs")
		return exec.Command(command[0], command[1:]...)
	}
}
