package integration

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

// tool runs a program in the edition's source, and returns what it printed.
func (e edition) tool(t *testing.T, program string, args ...string) string {
	t.Helper()
	cmd := exec.Command(testenv.Program(t, program), args...)
	cmd.Dir = e.source
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, output)
	}
	return string(output)
}

func TestReleasedGoNamesStay(t *testing.T) {
	eachRelease(t, func(t *testing.T, old, present edition) {
		present.tool(t, "go", "run", "-C", "integration/testdata/apicheck", ".", old.source, present.source)
	})
}

func TestReleasedCNamesStay(t *testing.T) {
	publicName := regexp.MustCompile(`\b(wsxd|WSXD)_[[:alnum:]]\w*`)
	eachRelease(t, func(t *testing.T, old, present edition) {
		names := func(e edition) promises {
			found := promises{}
			for _, name := range publicName.FindAllString(e.tool(t, "gcc", "-E", "-dD", "-P", "client/c/wsxd.h"), -1) {
				found.add("wsxd.h declares %s", name)
			}
			return found
		}
		mustKeep(t, names(old), names(present))
		present.tool(t, "gcc", "-std=c99", "-fsyntax-only", "-Wall", "-Werror", "-Iclient/c", filepath.Join(old.source, "client/testdata/driver.c"))
	})
}

func TestReleasedCSharpNamesStay(t *testing.T) {
	eachRelease(t, func(t *testing.T, old, present edition) {
		compile := func(client edition, source string) string {
			program := filepath.Join(t.TempDir(), "program.exe")
			client.tool(t, "mcs", "-warnaserror", "-out:"+program, "-recurse:client/csharp/Runtime/*.cs", source)
			return program
		}
		names := func(e edition) promises {
			found := promises{}
			for line := range strings.Lines(e.tool(t, "mono", compile(e, filepath.Join(present.source, "integration/testdata/PublicNames.cs")))) {
				found.add("%s", strings.TrimSpace(line))
			}
			return found
		}
		mustKeep(t, names(old), names(present))
		compile(present, filepath.Join(old.source, "client/testdata/Driver.cs"))
	})
}
