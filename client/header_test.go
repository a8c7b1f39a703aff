package client_test

import (
	"os"
	"path/filepath"
	"testing"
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
