package blobs

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/wsxd/wsxd/internal/files/retain"
	"github.com/wsxd/wsxd/internal/hub/blobs/s3test"
	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func noise(seed byte, size int) []byte {
	content := make([]byte, size)
	must(rand.NewChaCha8([32]byte{seed}).Read(content))
	return content
}

func hashOf(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}

func put(t *testing.T, store Store, content []byte) (string, error) {
	file := filepath.Join(t.TempDir(), "zip")
	must(0, os.WriteFile(file, content, 0o600))
	return hashOf(content), store.Put(t.Context(), hashOf(content), file)
}

func get(ctx context.Context, store Store, id string) ([]byte, error) {
	blob, err := store.Open(ctx, id)
	if err != nil {
		return nil, err
	}
	defer blob.Close()
	return io.ReadAll(io.NewSectionReader(blob, 0, blob.Size))
}

func sizes(ctx context.Context, store Store) (map[string]int64, error) {
	found := map[string]int64{}
	return found, store.Each(ctx, func(info Info) error {
		found[info.ID] = info.Size
		return nil
	})
}

func claimed(t *testing.T, location string) Store {
	store := must(New(Config{Location: location}))
	must(0, store.Claim(t.Context()))
	return store
}

// suite is what every store must do. open returns an empty one.
func suite(t *testing.T, open func(*testing.T) Store) {
	ctx := t.Context()
	t.Run("keeps, lists and deletes", func(t *testing.T) {
		store, want := open(t), map[string]int64{}
		for i, size := range []int{0, 1, 5000, blockSize - 1, blockSize, blockSize + 1} {
			content := noise(byte(i), size)
			must(put(t, store, content))
			id := must(put(t, store, content))
			want[id] = int64(size)
			if !bytes.Equal(must(get(ctx, store, id)), content) {
				t.Errorf("%d bytes came back changed", size)
			}
			if info := must(store.Stat(ctx, id)); info.Size != int64(size) || time.Since(info.Stored).Abs() > time.Hour {
				t.Errorf("%d bytes are described as %+v", size, info)
			}
		}
		if got := must(sizes(ctx, store)); !maps.Equal(got, want) {
			t.Errorf("listed %v, want %v", got, want)
		}
		stop := errors.New("stop")
		if err := store.Each(ctx, func(Info) error { return stop }); !errors.Is(err, stop) {
			t.Errorf("a listing went on: %v", err)
		}
		cancelled, cancel := context.WithCancel(ctx)
		if err := store.Each(cancelled, func(Info) error { cancel(); return nil }); err == nil {
			t.Error("a cancelled listing passed for a whole one")
		}
		for id := range want {
			must(0, errors.Join(store.Delete(ctx, id), store.Delete(ctx, id)))
		}
		if got := must(sizes(ctx, store)); len(got) > 0 {
			t.Errorf("left: %v", got)
		}
	})
	t.Run("has no unknown id", func(t *testing.T) {
		store := open(t)
		for _, id := range []string{hashOf(nil), "", "a", "../" + markName, strings.Repeat("../", 21) + "a", strings.ToUpper(hashOf(nil))} {
			_, opening := store.Open(ctx, id)
			_, asking := store.Stat(ctx, id)
			if deleting := store.Delete(ctx, id); !errors.Is(opening, fs.ErrNotExist) || !errors.Is(asking, fs.ErrNotExist) || deleting != nil {
				t.Errorf("%q: %v, %v, %v", id, opening, asking, deleting)
			}
		}
	})
	t.Run("reads as memory does", func(t *testing.T) {
		store, content := open(t), noise(1, (keptBlocks+2)*blockSize+77)
		blob := must(store.Open(ctx, must(put(t, store, content))))
		defer blob.Close()
		random := rand.New(rand.NewPCG(1, 2))
		for range 60 {
			size := random.IntN(1 << random.IntN(23))
			offset := int64(random.IntN(keptBlocks+4)*blockSize + random.IntN(200) - 100)
			got, want := make([]byte, size+1), make([]byte, size+1)
			n, err := blob.ReadAt(got, offset)
			wantN, wantErr := bytes.NewReader(content).ReadAt(want, offset)
			if n != wantN || (err == nil) != (wantErr == nil) || errors.Is(err, io.EOF) != errors.Is(wantErr, io.EOF) || !bytes.Equal(got, want) {
				t.Fatalf("%d bytes at %d: %d, %v; want %d, %v", size+1, offset, n, err, wantN, wantErr)
			}
		}
		if blob.Err() != nil {
			t.Errorf("a read beyond the ends counts as an outage: %v", blob.Err())
		}
	})
}

func TestFolderBesideTheDatabase(t *testing.T) {
	suite(t, func(t *testing.T) Store { return Folder(filepath.Join(t.TempDir(), "bundles")) })
}

func TestNamedFolder(t *testing.T) {
	suite(t, func(t *testing.T) Store { return claimed(t, filepath.Join(t.TempDir(), "new", "bundles")) })
}

func TestFolderOnAnotherFileSystem(t *testing.T) {
	suite(t, func(t *testing.T) Store {
		dir := testenv.SmallDisk(t, 16<<20)
		t.Cleanup(func() {
			if left, _ := os.ReadDir(Folder(dir).incoming()); len(left) > 0 {
				t.Errorf("left behind: %v", left)
			}
		})
		return claimed(t, dir)
	})
}

func TestFullFolderIsUnavailable(t *testing.T) {
	dir := testenv.SmallDisk(t, 1<<20)
	store := claimed(t, dir)
	if _, err := put(t, store, noise(1, 2<<20)); !errors.Is(err, ErrUnavailable) {
		t.Errorf("got %v", err)
	}
	must(put(t, store, noise(2, 900<<10))) // The failed copy takes no room.
}

func TestFolderThatIsNotMountedIsNotEmpty(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "mount")
	store := claimed(t, dir)
	id := must(put(t, store, []byte("zip")))
	must(0, errors.Join(os.Rename(dir, dir+"-away"), os.Mkdir(dir, 0o700)))
	wantUnavailable(t, store, id)
	must(0, errors.Join(os.Remove(dir), os.Rename(dir+"-away", dir)))
	must(get(t.Context(), store, id))
}

func TestSweepSparesRunningCopies(t *testing.T) {
	dir := t.TempDir()
	store := claimed(t, dir)
	old, running := must(retain.Temp(Folder(dir).incoming())), must(retain.Temp(Folder(dir).incoming()))
	must(0, errors.Join(old.Close(), running.Close(), os.Chtimes(old.Name(), time.Time{}, time.Now().Add(-2*time.Hour))))
	must(0, store.Sweep(t.Context(), time.Now().Add(-time.Hour)))
	if left := must(os.ReadDir(Folder(dir).incoming())); len(left) != 1 || left[0].Name() != filepath.Base(running.Name()) {
		t.Errorf("left: %v", left)
	}
}

// wantUnavailable checks that no call succeeds, and that none calls the zip gone.
func wantUnavailable(t *testing.T, store Store, id string) {
	t.Helper()
	ctx := t.Context()
	failures := map[string]error{"Check": store.Check(ctx), "Delete": store.Delete(ctx, id)}
	_, failures["Put"] = put(t, store, []byte("another"))
	_, failures["Open"] = store.Open(ctx, id)
	_, failures["Stat"] = store.Stat(ctx, id)
	_, failures["Each"] = sizes(ctx, store)
	for call, err := range failures {
		if !errors.Is(err, ErrUnavailable) || errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: %v", call, err)
		} else if strings.Contains(err.Error(), s3test.SecretKey) || strings.Contains(err.Error(), s3test.AccessKey) {
			t.Errorf("%s shows a key: %v", call, err)
		}
	}
}
