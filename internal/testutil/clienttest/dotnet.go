package clienttest

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

// CSharpRuntimes names what the C# client is run on.
var CSharpRuntimes = []string{"mono", "dotnet"}

const runtimeConfig = `{"runtimeOptions":{"framework":{"name":"Microsoft.NETCore.App","version":"10.0.0"}}}`

// CSharpOn is CSharp for one of CSharpRuntimes. The arguments are sources, and flags that both compilers take.
func (b *Builder) CSharpOn(t testing.TB, runtime, name string, args ...string) []string {
	t.Helper()
	args = append([]string{"-warnaserror", "-checked+", "-optimize+", "-out:OUT", "-recurse:client/csharp/Runtime/*.cs"}, args...)
	if runtime == "mono" {
		return []string{testenv.Program(t, "mono"), b.Build(t, name+".exe", "mcs", args...)}
	}
	// The compiler is called without a project, which needs no package and sends no telemetry.
	dotnet, err := filepath.EvalSymlinks(testenv.Program(t, "dotnet"))
	compilers, _ := filepath.Glob(filepath.Join(filepath.Dir(dotnet), "sdk/10.*/Roslyn/bincore/csc.dll"))
	libraries, _ := filepath.Glob(filepath.Join(filepath.Dir(dotnet), "packs/Microsoft.NETCore.App.Ref/10.*/ref/net10.0"))
	if err != nil || len(compilers) == 0 || len(libraries) == 0 {
		testenv.Missing(t, "the .NET 10 SDK is not installed")
	}
	references, _ := filepath.Glob(filepath.Join(libraries[0], "*.dll"))
	args = append([]string{compilers[0], "-nologo", "-langversion:7.3", "-r:" + strings.Join(references, ",")}, args...)
	program := b.Build(t, name+"-net.dll", "dotnet", args...)
	config, _ := b.built.LoadOrStore(name+" config", sync.OnceValue(func() error {
		return os.WriteFile(strings.TrimSuffix(program, "dll")+"runtimeconfig.json", []byte(runtimeConfig), 0o600)
	}))
	if err := config.(func() error)(); err != nil {
		t.Fatal(err)
	}
	return []string{dotnet, program}
}
