// Package testenv finds what a test needs beyond Go. What is missing skips the
// test, or fails it under WSXD_TEST_ALL=1.
package testenv

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// All reports whether every test must run, as in CI.
func All() bool { return os.Getenv("WSXD_TEST_ALL") == "1" }

// Missing ends a test that cannot run here.
func Missing(t testing.TB, format string, args ...any) {
	t.Helper()
	if All() {
		t.Fatalf("WSXD_TEST_ALL=1, but "+format, args...)
	}
	t.Skipf(format, args...)
}

// Long skips, under -short, a test that takes seconds.
func Long(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("too long for -short")
	}
}

// Program returns the path of a program on PATH.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, "%s is not installed", name)
	}
	return path
}

// ModuleRoot returns the folder that holds go.mod.
func ModuleRoot(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	for err == nil && dir != filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
		dir = filepath.Dir(dir)
	}
	t.Fatal("no go.mod above the working directory")
	return ""
}

// DataPath returns the path of a file of outside test data, which is kept
// beside the checkout, for example "wsx1/packets.json".
func DataPath(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(ModuleRoot(t), "..", "shared", "data", filepath.FromSlash(name))
	if _, err := os.Stat(path); err != nil {
		Missing(t, "the outside test data is missing: %v", err)
	}
	return path
}

// Data returns that file's content, unpacked if its name ends in .gz.
func Data(t testing.TB, name string) []byte {
	t.Helper()
	content, err := os.ReadFile(DataPath(t, name))
	if err == nil && strings.HasSuffix(name, ".gz") {
		var unpacked io.Reader
		if unpacked, err = gzip.NewReader(bytes.NewReader(content)); err == nil {
			content, err = io.ReadAll(unpacked)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return content
}

// DataLines returns the lines of a JSON Lines file of outside test data.
func DataLines(t testing.TB, name string) [][]byte {
	t.Helper()
	return bytes.Split(bytes.TrimSpace(Data(t, name)), []byte("\n"))
}
