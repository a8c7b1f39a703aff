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

// packed skips the compiler, which is slow, and packs stand-ins for the binary and the npm package.
func packed(t *testing.T, goos string) []file {
	artifacts, err := release{root: testenv.ModuleRoot(t), version: "1.2.3-rc1", npmPackage: []byte("a\r\npackage")}.pack(build{goos: goos, goarch: "amd64", binary: []byte("odd"), licences: []byte("a library's notice")})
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

func TestArchivesHoldTheClients(t *testing.T) {
	dir := t.TempDir()
	for _, goos := range []string{"linux", "darwin", "windows"} {
		artifact := packed(t, goos)[0]
		archive := os.DirFS(dir)
		if goos == "windows" {
			archive, _ = zip.NewReader(bytes.NewReader(artifact.content), int64(len(artifact.content)))
		} else {
			_ = os.WriteFile(filepath.Join(dir, artifact.name), artifact.content, 0o600)
			tool(t, "tar", "-xzf", filepath.Join(dir, artifact.name), "-C", dir)
		}
		folder := "wsxd-1.2.3-rc1-" + goos + "-amd64/"
		if content, err := fs.ReadFile(archive, folder+"client/js/wsxd.tgz"); string(content) != "a\r\npackage" {
			t.Errorf("%s has the package %q, %v", artifact.name, content, err)
		}
		scripts, _ := fs.Glob(os.DirFS(testenv.ModuleRoot(t)), "client/godot/addons/wsxd/*")
		for _, name := range append(scripts, "client/godot/addons/wsxd/wsxd.gd") {
			if info, err := fs.Stat(archive, folder+name); err != nil || info.Size() == 0 {
				t.Errorf("%s lacks %s: %v", artifact.name, name, err)
			}
		}
	}
}

func TestTheNpmPackageWorksInAnEmptyProject(t *testing.T) {
	testenv.Long(t)
	testenv.Program(t, "npm")
	content, err := release{root: testenv.ModuleRoot(t), version: "1.2.3-rc1"}.packJS()
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(t.TempDir())
	_ = os.WriteFile("wsxd.tgz", content, 0o600)
	_ = os.WriteFile("package.json", []byte("{}"), 0o600)
	tool(t, "npm", "install", "--offline", "--no-audit", "./wsxd.tgz")
	if got := tool(t, "npm", "ls"); !strings.Contains(got, "wsxd@1.2.3-rc1") {
		t.Errorf("the project has %s", got)
	}
	tool(t, "node", "--input-type=module", "-e", `import { open } from "wsxd"`)
	if _, err := os.Stat("node_modules/wsxd/dist/index.d.ts"); err != nil {
		t.Error(err)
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
