package client_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

func TestHeaderCompilesAfterWhatEnginesDefine(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ compiler, before string }{
		"qt":         {"g++", "#define slots\n#define signals public\n#define emit\n"},
		"windows":    {"x86_64-w64-mingw32-g++", "#include <windows.h>\n"},
		"no-winsock": {"x86_64-w64-mingw32-g++", "#define _WINSOCKAPI_\n#include <windows.h>\n"},
	} {
		t.Run(name, func(t *testing.T) {
			source := filepath.Join(t.TempDir(), "game.cpp")
			if err := os.WriteFile(source, []byte(c.before+"#define WSXD_IMPLEMENTATION\n#include \"wsxd.h\"\n"), 0o600); err != nil {
				t.Fatal(err)
			}
			builder.Build(t, name, c.compiler, "-fsyntax-only", "-Wall", "-Wextra", "-pedantic", "-Werror", "-Iclient/c", source)
		})
	}
}

// MSVC's macros stand in for that compiler.
func TestFMAUnderMSVCFollowsTheInstructionSet(t *testing.T) {
	t.Parallel()
	for macro, want := range map[string]string{"__AVX2__": "on", "_M_ARM64": "on", "_M_FP_CONTRACT": "off"} {
		text, err := exec.Command(testenv.Program(t, "gcc"), "-E", "-P", "-xc", "-DWSXD_IMPLEMENTATION",
			"-U__FMA__", "-U__ARM_FEATURE_FMA", "-D_MSC_VER=1940", "-D"+macro, "c/wsxd.h").Output()
		if err != nil || !strings.Contains(string(text), `"cc.fma", "`+want+`"`) {
			t.Errorf("with %s, cc.fma is not %s: %v", macro, want, err)
		}
	}
}
