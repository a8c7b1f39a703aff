package main

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

// packed skips the compiler, which is slow, and packs a stand-in for the binary.
func packed(t *testing.T, goos string) []file {
	artifacts, err := release{root: testenv.ModuleRoot(t), version: "1.2.3-rc1"}.pack(build{goos: goos, goarch: "amd64", binary: []byte("odd"), licences: []byte("a library's notice")})
	if err != nil {
		t.Fatal(err)
	}
	return artifacts
}

func tool(t *testing.T, name string, args ...string) string {
	output, err := exec.Command(testenv.Program(t, name), args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", name, err, output)
	}
	return string(output)
}

func TestLinuxArtifactsUnpack(t *testing.T) {
	dir, artifacts := t.TempDir(), packed(t, "linux")
	for i, again := range packed(t, "linux") {
		if !bytes.Equal(again.content, artifacts[i].content) {
			t.Errorf("%s differs from one run to the next", again.name)
		}
		_ = os.WriteFile(filepath.Join(dir, again.name), again.content, 0o600)
	}
	deb := filepath.Join(dir, "wsxd_1.2.3~rc1_amd64.deb")
	tool(t, "tar", "-xzf", filepath.Join(dir, "wsxd-1.2.3-rc1-linux-amd64.tar.gz"), "-C", dir)
	tool(t, "dpkg-deb", "--raw-extract", deb, filepath.Join(dir, "deb"))
	for _, name := range []string{"wsxd-1.2.3-rc1-linux-amd64/wsxd", "wsxd-1.2.3-rc1-linux-amd64/wsxd-play.sh", "deb/usr/bin/wsxd", "deb/DEBIAN/prerm"} {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Mode()&0o100 == 0 {
			t.Errorf("%s is not executable: %v", name, err)
		}
	}
	if text, err := os.ReadFile(filepath.Join(dir, "deb/usr/share/doc/wsxd/copyright")); !bytes.Contains(text, []byte("wsxd itself")) || !bytes.HasSuffix(text, []byte("a library's notice")) {
		t.Errorf("the copyright file is %q, %v", text, err)
	}
	if got := tool(t, "dpkg-deb", "--show", deb); got != "wsxd\t1.2.3~rc1\n" {
		t.Errorf("dpkg reads %q", got)
	}
}

func TestWindowsLauncherHasCRLF(t *testing.T) {
	content := packed(t, "windows")[0].content
	archive, err := zip.NewReader(bytes.NewReader(content), int64(len(content)))
	if err != nil {
		t.Fatal(err)
	}
	script, err := fs.ReadFile(archive, "wsxd-1.2.3-rc1-windows-amd64/wsxd-play.cmd")
	if err != nil || bytes.Count(script, []byte("\n")) != bytes.Count(script, []byte("\r\n")) {
		t.Errorf("got %q, %v", script, err)
	}
}

func TestLicencesCoverWhatIsLinked(t *testing.T) {
	text, err := release{root: testenv.ModuleRoot(t)}.licences(nil)
	for _, want := range []string{"===== Go: LICENSE", "===== github.com/quic-go/quic-go: ", "===== modernc.org/sqlite: "} {
		if err != nil || !strings.Contains(string(text), want) {
			t.Errorf("%q is missing (%v)", want, err)
		}
	}
}

func TestBadRequestsBuildNothing(t *testing.T) {
	out := filepath.Join(t.TempDir(), "dist")
	for _, err := range []error{run(out, "1 2", targets), run(out, "1", []string{"plan9/386"})} {
		if _, missing := os.Stat(out); err == nil || missing == nil {
			t.Errorf("got %v", err)
		}
	}
}
