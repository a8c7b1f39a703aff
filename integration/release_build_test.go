package integration

import (
	"archive/zip"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

// releases are what the present code must stay compatible with.
var releases = []struct{ version, commit string }{
	{"0.1.0", "bcf899d402c36a7975f4232e9377afee2ac921a8"},
}

// edition is wsxd's source and binary: a release's, or the present ones.
type edition struct{ source, binary string }

var releaseBuilds sync.Map // commit to func() (edition, error)

// eachRelease runs a test for every release, built from git's history.
func eachRelease(t *testing.T, test func(t *testing.T, old, present edition)) {
	testenv.Long(t)
	t.Parallel()
	for _, release := range releases {
		t.Run(release.version, func(t *testing.T) {
			t.Parallel()
			root := testenv.ModuleRoot(t)
			if exec.Command(testenv.Program(t, "git"), "-C", root, "cat-file", "-e", release.commit).Run() != nil {
				testenv.Missing(t, "git's history lacks commit %s, which is release %s", release.commit, release.version)
			}
			present := edition{root, wsxdBinary(t)}
			build, _ := releaseBuilds.LoadOrStore(release.commit, sync.OnceValues(func() (edition, error) { return buildRelease(present, release.commit) }))
			old, err := build.(func() (edition, error))()
			if err != nil {
				t.Fatal(err)
			}
			test(t, old, present)
		})
	}
}

// buildRelease keeps the source in the user's cache, since Go compiles it anew at every new path.
func buildRelease(present edition, commit string) (edition, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return edition{}, err
	}
	dir, name := filepath.Split(present.binary)
	old := edition{filepath.Join(cache, "wsxd-releases", commit), filepath.Join(dir, commit, name)}
	if _, err := os.Stat(old.source); err != nil {
		if err := unpackCommit(present.source, commit, old.source); err != nil {
			return old, fmt.Errorf("cannot unpack %s: %w", commit, err)
		}
	}
	if output, err := exec.Command("go", "build", "-C", old.source, "-buildvcs=false", "-o", old.binary, "./cmd/wsxd").CombinedOutput(); err != nil {
		return old, fmt.Errorf("cannot build %s: %w\n%s", old.source, err, output)
	}
	return old, nil
}

// unpackCommit makes the folder appear whole or not at all.
func unpackCommit(repository, commit, dir string) error {
	packed, err := exec.Command("git", "-C", repository, "archive", "--format=zip", commit).Output()
	if err != nil {
		return err
	}
	files, err := zip.NewReader(bytes.NewReader(packed), int64(len(packed)))
	if err != nil {
		return err
	}
	scratch := fmt.Sprint(dir, ".", os.Getpid())
	defer os.RemoveAll(scratch)
	if err := os.CopyFS(scratch, files); err != nil {
		return err
	}
	if err := os.Rename(scratch, dir); !os.IsExist(err) { // another run may have been quicker
		return err
	}
	return nil
}

// run runs the binary to its end, demands that exit code, and returns its standard output.
func (e edition) run(t *testing.T, wantCode int, args ...string) string {
	t.Helper()
	cmd := command(t, e.binary, args...)
	cmd.Env = append(cmd.Env, "COLUMNS=1000") // a line of help for each flag
	p := startProcess(t, cmd)
	p.mustExit(wantCode)
	return p.stdout.String()
}
