// Command release builds wsxd's archives, Debian packages and checksums.
//
//	go run ./deploy/release [-out dist] [-version 1.2.3] [-only linux/amd64]
package main

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/wsxd/wsxd/internal/version"
)

const module = "github.com/wsxd/wsxd"

var (
	targets = []string{"linux/amd64", "linux/arm64", "windows/amd64", "windows/386", "darwin/arm64"}
	// A version must suit Debian, and the 23 bytes that HELLO has for it.
	versionPattern = regexp.MustCompile(`^\d[0-9A-Za-z.+-]{0,22}$`)
)

// file is a member of an archive, or a finished artifact.
type file struct {
	name    string
	mode    fs.FileMode
	content []byte
}

type release struct {
	root, version string
	npmPackage    []byte
}

func main() {
	out := flag.String("out", "dist", "folder for the results")
	number := flag.String("version", version.Number, "version that the binaries report")
	only := flag.String("only", strings.Join(targets, ","), "targets, separated by commas")
	flag.Parse()
	if err := run(*out, strings.TrimPrefix(*number, "v"), strings.Split(*only, ",")); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(2)
	}
}

func run(out, number string, chosen []string) error {
	if !versionPattern.MatchString(number) {
		return fmt.Errorf("%q is not a version such as 1.2.3 or 1.2.3-rc1, of at most 23 characters", number)
	}
	if i := slices.IndexFunc(chosen, func(target string) bool { return !slices.Contains(targets, target) }); i >= 0 {
		return fmt.Errorf("%q is not one of %s", chosen[i], strings.Join(targets, ", "))
	}
	root, err := release{}.goTool(nil, "list", "-m", "-f", "{{.Dir}}", module)
	if err := cmp.Or(err, os.MkdirAll(out, 0o755)); err != nil {
		return err
	}
	r, sums := release{root: root, version: number}, []byte{}
	if r.npmPackage, err = r.packJS(); err != nil {
		return err
	}
	for _, target := range chosen {
		fmt.Fprintln(os.Stderr, "building", target)
		goos, goarch, _ := strings.Cut(target, "/")
		built, err := r.build(goos, goarch)
		if err != nil {
			return fmt.Errorf("%s: %w", target, err)
		}
		artifacts, err := r.pack(built)
		if err != nil {
			return fmt.Errorf("%s: %w", target, err)
		}
		for _, artifact := range artifacts {
			if err := os.WriteFile(filepath.Join(out, artifact.name), artifact.content, 0o644); err != nil {
				return err
			}
			sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(artifact.content), artifact.name)
			fmt.Println(filepath.Join(out, artifact.name))
		}
	}
	return os.WriteFile(filepath.Join(out, "SHA256SUMS"), sums, 0o644)
}

func (r release) goTool(env []string, args ...string) (string, error) {
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Env, cmd.Stderr = r.root, append(os.Environ(), env...), os.Stderr
	output, err := cmd.Output()
	return strings.TrimSpace(string(output)), err
}

// build is one target's binary, and the licences of what is linked into it.
type build struct {
	goos, goarch     string
	binary, licences []byte
}

func (r release) build(goos, goarch string) (b build, err error) {
	b, env := build{goos: goos, goarch: goarch}, []string{"CGO_ENABLED=0", "GOOS=" + goos, "GOARCH=" + goarch}
	scratch, err := os.MkdirTemp("", "wsxd-release-")
	if err != nil {
		return b, err
	}
	defer os.RemoveAll(scratch)
	path := filepath.Join(scratch, "wsxd")
	flags := "-s -w -X " + module + "/internal/version.Number=" + r.version
	if _, err = r.goTool(env, "build", "-trimpath", "-ldflags", flags, "-o", path, "./cmd/wsxd"); err != nil {
		return b, err
	}
	if b.binary, err = os.ReadFile(path); err == nil {
		b.licences, err = r.licences(env)
	}
	return b, err
}

var licenceName = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice)`)

func (r release) licences(env []string) (text []byte, err error) {
	linked, err := r.goTool(env, "list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{else}}Go {{context.GOROOT}}{{end}}", "./cmd/wsxd")
	for _, line := range slices.Compact(slices.Sorted(strings.SplitSeq(linked, "\n"))) {
		name, dir, _ := strings.Cut(line, " ")
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if !entry.IsDir() && licenceName.MatchString(entry.Name()) {
				content, unread := os.ReadFile(filepath.Join(dir, entry.Name()))
				text, err = fmt.Appendf(text, "===== %s: %s\n\n%s\n", name, entry.Name(), content), errors.Join(err, unread)
			}
		}
	}
	return text, err
}
