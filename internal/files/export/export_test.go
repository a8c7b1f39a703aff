package export

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wsxd/wsxd/internal/files/logbook"
	"github.com/wsxd/wsxd/internal/files/retain"
	"github.com/wsxd/wsxd/internal/hub/hubtest"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/recording/recorder"
	"github.com/wsxd/wsxd/internal/recording/wsr"
	"github.com/wsxd/wsxd/internal/redact"
	"github.com/wsxd/wsxd/internal/states"
)

const planted = "quillon brisk-otter 9000000000000000123 203.0.113.9 open-sesame"

func launch(t *testing.T, dir string) (zipped []byte) {
	logbook.Open(logbook.Config{Dir: dir}).Close()
	own := filepath.Join(dir, "quillon.log")
	zipped = hubtest.Desync{}.Bundles(t)[0]
	for path, content := range map[string]string{own: planted, "bundles/ours.zip": string(zipped), "bundles/earlier.zip": "", "recordings/junk.wsr": planted} {
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		_ = retain.Replace(path, []byte(content))
	}
	book := logbook.Open(logbook.Config{Dir: dir, LogFiles: []string{own}, Secrets: []string{"open-sesame"}})
	defer book.Close()
	book.NoteMember(9000000000000000123, "brisk-otter")
	book.NoteKeep("1.2.3.4")
	book.NoteBundle("ours.zip")
	book.NoteBundle("pruned.zip")
	book.NoteRecording("junk.wsr")
	book.GameLine(planted + " build 1.2.3.4")
	fmt.Fprintf(book.Session(), `{"msg":"joined","who":%q}`+"\n", planted)
	match := recorder.Start(recorder.Config{Dir: filepath.Join(dir, "recordings"), Header: wsr.Header{Match: planted}, OnCreate: book.NoteRecording})
	match.Tick(&wsr.Tick{Tick: 1, State: model.State{Engine: 5}}, states.Sent{})
	match.End(wsr.EndMatch)
	_ = match.Wait(context.Background())
	return zipped
}

func TestExportHoldsTheLastLaunchRedacted(t *testing.T) {
	dir, out := t.TempDir(), filepath.Join(t.TempDir(), "out.zip")
	zipped, known := launch(t, dir), redact.Identities{Users: []string{"quillon"}}
	if _, err := Write(out, dir, known, time.Now()); err != nil {
		t.Fatal(err)
	}
	archive, _ := zip.OpenReader(out)
	defer archive.Close()
	text, _ := fs.ReadFile(archive, manifestName)
	var manifest Manifest
	if _ = json.Unmarshal(text, &manifest); len(manifest.Files) != 5 || len(archive.File) != 6 || len(manifest.Absent) != 2 {
		t.Fatalf("got %s", text)
	}
	for _, file := range manifest.Files {
		content, _ := fs.ReadFile(archive, file.Name)
		if int64(len(content)) != file.Size {
			t.Errorf("%+v has %d bytes", file, len(content))
		}
		if file.Kind == KindRecording {
			summary, err := wsr.Summarize(bytes.NewReader(content))
			if err != nil || summary.Ticks != 1 {
				t.Fatalf("got %+v, %v", summary, err)
			}
			content = []byte(summary.Header.Match)
		}
		text = append(text, content...)
	}
	for _, word := range strings.Fields(planted) {
		if bytes.Contains(text, []byte(word)) {
			t.Errorf("%s survived", word)
		}
	}
	if !bytes.Contains(text, []byte("build 1.2.3.4")) {
		t.Error("the build did not survive")
	}

	paths, err := UnpackBundles(out, t.TempDir())
	if content, _ := os.ReadFile(paths[0]); err != nil || len(paths) != 1 || !slices.Equal(content, zipped) {
		t.Errorf("unpacked %v, %v", paths, err)
	}
	if _, err := UnpackBundles(paths[0], t.TempDir()); !errors.Is(err, ErrNotExport) {
		t.Errorf("a bundle gave %v", err)
	}
	if _, err := Write(out, dir, known, time.Now()); !errors.Is(err, fs.ErrExist) {
		t.Errorf("writing over an export gave %v", err)
	}
}

func TestLinesWithNULsAreLeftOutAndCounted(t *testing.T) {
	const log = "before\nq\x00u\x00i\x00l\x00l\x00\nstray \x00\nafter\n"
	dir, out := t.TempDir(), filepath.Join(t.TempDir(), "out.zip")
	own := filepath.Join(dir, "own.log")
	_ = retain.Replace(own, []byte(log))
	book := logbook.Open(logbook.Config{Dir: dir, LogFiles: []string{own}})
	fmt.Fprint(book.Game(), log)
	book.Close()
	manifest, err := Write(out, dir, redact.Identities{}, time.Now())
	if err != nil {
		t.Fatal(err)
	}
	archive, _ := zip.OpenReader(out)
	defer archive.Close()
	for _, name := range []string{"logs/game.log", "logs/own.log"} {
		counted := slices.ContainsFunc(manifest.Absent, func(a Absence) bool { return a.Entry == name && strings.HasPrefix(a.Reason, "2 of its lines") })
		if text, _ := fs.ReadFile(archive, name); string(text) != "before\nafter\n" || !counted {
			t.Errorf("%s is %q, absent %v", name, text, manifest.Absent)
		}
	}
}

func TestWhatMayHoldAnUnsavedNameIsLeftOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, out := t.TempDir(), filepath.Join(t.TempDir(), "out.zip")
		own := filepath.Join(dir, "own.log")
		book := logbook.Open(logbook.Config{Dir: dir, LogFiles: []string{own}})
		synctest.Wait()
		// With a damaged key the notes fail as on a full disk, while logs could still be written.
		_ = retain.Replace(filepath.Join(dir, "export.key"), []byte("damaged"))
		_ = retain.Replace(own, []byte("brisk-otter joined\n"))
		book.AddSecret("open-sesame")
		book.NoteMember(7, "brisk-otter")
		book.GameLine("brisk-otter joined")
		book.Close()
		manifest, err := Write(out, dir, redact.Identities{}, time.Now())
		if err != nil || len(manifest.Files) != 0 || len(manifest.Absent) != 2 || !strings.Contains(manifest.Absent[1].Reason, "full disk") {
			t.Errorf("got %+v, %v", manifest, err)
		}
	})
}

func TestFormatOneOpens(t *testing.T) {
	if paths, err := UnpackBundles("testdata/format-1.zip", t.TempDir()); err != nil || len(paths) != 1 {
		t.Errorf("got %v, %v", paths, err)
	}
}

func FuzzUnpackBundles(f *testing.F) {
	sample, _ := os.ReadFile("testdata/format-1.zip")
	f.Add(sample)
	f.Fuzz(func(t *testing.T, content []byte) {
		file, dir := filepath.Join(t.TempDir(), "in.zip"), t.TempDir()
		_ = os.WriteFile(file, content, 0o600)
		paths, _ := UnpackBundles(file, dir)
		for _, path := range paths {
			if filepath.Dir(path) != dir {
				t.Fatalf("wrote %s", path)
			}
		}
	})
}
