package userdir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

var example = Address{Socket: "tcp:127.0.0.1:49152", Token: "EXAMPLE=TOKEN", HTTP: "127.0.0.1:9405", PID: 4242}

func TestFormat1(t *testing.T) {
	fixture, err := os.ReadFile("testdata/address-1")
	if err != nil {
		t.Fatal(err)
	}
	edited := "\ufeff" + strings.ReplaceAll(string(fixture), "\n", " \r\n") + "later=ignored"
	for _, content := range []string{string(fixture), edited} {
		if got, err := parseAddress([]byte(content)); got != example || err != nil {
			t.Errorf("%q: %+v, %v", content, got, err)
		}
	}
	if _, err := parseAddress([]byte("format=2\n")); err == nil {
		t.Error("a later format was read")
	}
}

func TestTheFileIsPrivateAndBelongsToTheLatestDaemon(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "address")
	t.Setenv("WSXD_ADDRESS_FILE", path)
	later := Address{Socket: "unix:/a b/s", Fallback: "tcp:127.0.0.1:1", PID: 7}
	if err := errors.Join(WriteAddress("", example), WriteAddress("", later), RemoveAddress("", example)); err != nil {
		t.Fatal(err)
	}
	if got, err := ReadAddress(path); got != later || err != nil {
		t.Fatalf("got %+v, %v", got, err)
	}
	if info, _ := os.Stat(path); runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("mode %v", info.Mode())
	}
	if err := RemoveAddress("", later); err != nil {
		t.Fatal(err)
	}
	if _, err := ReadAddress(""); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestTheFileIsReplacedWhileSomeoneReadsIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "address")
	if err := WriteAddress(path, Address{Socket: "old"}); err != nil {
		t.Fatal(err)
	}
	reader, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	if err := WriteAddress(path, example); err != nil {
		t.Fatal(err)
	}
	if got, err := ReadAddress(path); got != example || err != nil {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestDefaultsOnLinux(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("Linux only")
	}
	t.Setenv("HOME", "/home/a")
	for xdg, want := range map[string]string{"": "/home/a/.local/share/wsxd", "relative": "/home/a/.local/share/wsxd", "/data": "/data/wsxd"} {
		t.Setenv("XDG_DATA_HOME", xdg)
		if got, err := Default(); got != want || err != nil {
			t.Errorf("XDG_DATA_HOME=%s: %s, %v", xdg, got, err)
		}
	}

	t.Setenv("XDG_RUNTIME_DIR", "/no/such/folder")
	t.Setenv("TMPDIR", "/"+strings.Repeat("long", 30))
	first, err := DefaultSocket()
	second, _ := DefaultSocket()
	if err != nil || first == second || !strings.HasPrefix(first, "unix:/tmp/") {
		t.Fatalf("%s and %s, %v", first, second, err)
	}
	if info, _ := os.Stat(filepath.Dir(strings.TrimPrefix(first, "unix:"))); info.Mode().Perm() != 0o700 {
		t.Errorf("mode %v", info.Mode())
	}
}

func FuzzParseAddress(f *testing.F) {
	f.Add([]byte("format=1\nsocket=unix:/s\npid=1\n"))
	f.Fuzz(func(t *testing.T, content []byte) {
		if address, _ := parseAddress(content); strings.Contains(address.Socket+address.Token+address.HTTP, "\n") {
			t.Fatalf("a value spans lines: %+v", address)
		}
	})
}
