package store

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/wsxd/wsxd/internal/hub/blobs"
	"github.com/wsxd/wsxd/internal/hub/hubtest"
	"github.com/wsxd/wsxd/internal/hub/index/indextest"
)

func TestAFolderThatIsNotMountedLosesNothing(t *testing.T) {
	dir, mount, zips := t.TempDir(), filepath.Join(t.TempDir(), "mount"), hubtest.Desync{}.Bundles(t)
	config := Config{Dir: dir, Database: indextest.For(t, dir), Blobs: must(blobs.New(blobs.Config{Location: mount}))}
	s := open(t, config)
	add(s, zips[0])
	must(0, errors.Join(os.Rename(mount, mount+"-away"), os.Mkdir(mount, 0o700)))

	_, adding := s.Add(ctx, Admin, bytes.NewReader(zips[1]), time.Now())
	_, pruning := s.PruneOne(ctx, time.Now().Add(time.Hour), Retention{MaxAge: time.Second})
	failures := map[string]error{"adding": adding, "pruning": pruning, "catching up": s.CatchUp(ctx), "checking": s.CheckBlobs(ctx)}
	s.Close()
	_, failures["starting"] = Open(ctx, config)
	for what, err := range failures {
		if !errors.Is(err, blobs.ErrUnavailable) {
			t.Errorf("%s: %v", what, err)
		}
	}
	must(0, errors.Join(os.Remove(mount), os.Rename(mount+"-away", mount))) // Remove shows that it is still empty.
	if incidents := incidentsOf(open(t, config)); len(incidents) != 1 || len(incidents[0].Bundles) != 1 {
		t.Errorf("got %+v", incidents)
	}
}

func TestARunningHubIndexesWhatAFailedUploadLeft(t *testing.T) {
	s, zip := open(t, Config{Dir: t.TempDir()}), hubtest.Desync{}.Bundles(t)[0]
	file := filepath.Join(t.TempDir(), "zip")
	must(0, errors.Join(os.WriteFile(file, zip, 0o600), s.blobs.Put(ctx, fmt.Sprintf("%x", sha256.Sum256(zip)), file)))
	must(0, s.CatchUp(ctx))
	if incidents := incidentsOf(s); len(incidents) != 1 {
		t.Errorf("got %+v", incidents)
	}
}
