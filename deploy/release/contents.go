package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
)

const licencesFile = "THIRD-PARTY-LICENSES.txt"

// tree gathers the files of one archive, and keeps the first errors.
type tree struct {
	source fs.FS
	files  []file
	err    error
}

func (r release) tree() *tree { return &tree{source: os.DirFS(r.root)} }

func (t *tree) add(name string, mode fs.FileMode, content []byte) {
	t.files = append(t.files, file{name, mode, content})
}

// copy adds the checkout's files that match a pattern to a folder of the archive.
func (t *tree) copy(folder, pattern string, mode fs.FileMode) {
	names, _ := fs.Glob(t.source, pattern)
	if len(names) == 0 {
		t.err = errors.Join(t.err, fmt.Errorf("the checkout has no %s", pattern))
	}
	for _, name := range names {
		content, err := fs.ReadFile(t.source, name)
		// Whatever the checkout's line ends are, cmd.exe needs CRLF and everything else LF.
		if content = bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n")); path.Ext(name) == ".cmd" {
			content = bytes.ReplaceAll(content, []byte("\n"), []byte("\r\n"))
		}
		t.add(path.Join(folder, path.Base(name)), mode, content)
		t.err = errors.Join(t.err, err)
	}
}

// copyFolder adds all that is under a folder of the checkout.
func (t *tree) copyFolder(folder, source string) {
	err := fs.WalkDir(t.source, source, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			t.copy(folder+strings.TrimPrefix(path.Dir(name), source), name, 0o644)
		}
		return err
	})
	t.err = errors.Join(t.err, err)
}

func (t *tree) addManual(folder string, b build) {
	t.copy(folder, "README.md", 0o644)
	t.copy(folder+"/docs", "docs/*.md", 0o644)
	t.copy(folder+"/examples", "deploy/config/*.toml", 0o644)
	t.add(path.Join(folder, licencesFile), 0o644, b.licences)
}

// pack returns a target's archive and, for Linux, its Debian package.
func (r release) pack(b build) ([]file, error) {
	name, t := fmt.Sprintf("wsxd-%s-%s-%s", r.version, b.goos, b.goarch), r.tree()
	t.addManual(name, b)
	t.addClients(name+"/client", r.npmPackage)
	if b.goos == "windows" {
		t.add(name+"/wsxd.exe", 0o755, b.binary)
		t.copy(name, "deploy/launchers/*.cmd", 0o644)
		content, err := zipOf(t.files)
		return []file{{name: name + ".zip", content: content}}, errors.Join(t.err, err)
	}
	t.add(name+"/wsxd", 0o755, b.binary)
	t.copy(name, "deploy/launchers/*.sh", 0o755)
	if b.goos == "linux" {
		t.copy(name+"/systemd", "deploy/systemd/*.service", 0o644)
	}
	content, err := tarballOf("", t.files)
	artifacts := []file{{name: name + ".tar.gz", content: content}}
	if err = errors.Join(t.err, err); err != nil || b.goos != "linux" {
		return artifacts, err
	}
	deb, err := r.debianPackage(b)
	return append(artifacts, deb), err
}

func (r release) debianPackage(b build) (file, error) {
	data := r.tree()
	data.add("usr/bin/wsxd", 0o755, b.binary)
	data.copy("etc/wsxd", "deploy/config/hub.toml", 0o644)
	data.copy("usr/lib/systemd/system", "deploy/systemd/wsxd-hub.service", 0o644)
	data.copy("usr/lib/systemd/user", "deploy/systemd/wsxd.service", 0o644)
	data.addManual("usr/share/doc/wsxd", b)
	own, err := fs.ReadFile(data.source, "deploy/debian/copyright")
	data.add("usr/share/doc/wsxd/copyright", 0o644, append(own, b.licences...))
	size := 0
	for _, f := range data.files {
		size += len(f.content)
	}

	// To Debian, 1.0~rc1 comes before 1.0.
	number, control := strings.ReplaceAll(r.version, "-", "~"), r.tree()
	control.copy(".", "deploy/debian/control", 0o644)
	control.copy(".", "deploy/debian/conffiles", 0o644)
	control.copy(".", "deploy/debian/p*", 0o755)
	if err := errors.Join(err, data.err, control.err); err != nil {
		return file{}, err
	}
	control.files[0].content = fmt.Appendf(control.files[0].content, "Version: %s\nArchitecture: %s\nInstalled-Size: %d\n", number, b.goarch, size>>10+1)

	controlTar, controlErr := tarballOf("./", control.files)
	dataTar, dataErr := tarballOf("./", data.files)
	content := arOf([]file{{name: "debian-binary", content: []byte("2.0\n")}, {name: "control.tar.gz", content: controlTar}, {name: "data.tar.gz", content: dataTar}})
	return file{name: fmt.Sprintf("wsxd_%s_%s.deb", number, b.goarch), content: content}, errors.Join(controlErr, dataErr)
}
