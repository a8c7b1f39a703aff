package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// addClients adds the libraries in the forms that a game takes them in.
func (t *tree) addClients(folder string, npmPackage []byte) {
	t.copyFolder(folder+"/godot/addons", "client/godot/addons")
	t.add(folder+"/js/wsxd.tgz", 0o644, npmPackage)
}

// packJS builds the npm package in a copy, so that nothing stale in the checkout gets in.
func (r release) packJS() ([]byte, error) {
	scratch, err := os.MkdirTemp("", "wsxd-release-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	t := r.tree()
	t.copy(".", "client/js/*.json", 0o644)
	t.copy(".", "client/js/*.md", 0o644)
	t.copyFolder("src", "client/js/src")
	if t.err != nil {
		return nil, t.err
	}
	for _, f := range t.files {
		path := filepath.Join(scratch, f.name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, f.content, f.mode)); err != nil {
			return nil, err
		}
	}
	for _, args := range [][]string{
		{"version", r.version, "--allow-same-version", "--no-git-tag-version"},
		{"ci", "--include=dev", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund"},
		{"run", "build"},
		{"pack", "--ignore-scripts"},
	} {
		cmd := exec.Command("npm", args...)
		cmd.Dir = scratch
		if output, err := cmd.CombinedOutput(); err != nil {
			return nil, fmt.Errorf("packing the JavaScript client: npm %s: %w\n%s", args[0], err, output)
		}
	}
	packages, _ := filepath.Glob(filepath.Join(scratch, "*.tgz"))
	if len(packages) != 1 {
		return nil, fmt.Errorf("npm pack made %d packages", len(packages))
	}
	return os.ReadFile(packages[0])
}
