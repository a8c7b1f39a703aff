package blobs

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/wsxd/wsxd/internal/hub/blobs/s3test"
)

func TestBucket(t *testing.T) {
	server, prefixes := s3test.Start(t), 0
	suite(t, func(t *testing.T) Store {
		prefixes++
		return claimed(t, server.URL(fmt.Sprintf("suite/%d ü", prefixes)))
	})
	for name, test := range map[string]func(*testing.T, *s3test.Server){
		"keeps prefixes apart":        keepsPrefixesApart,
		"says what is misconfigured":  saysWhatIsMisconfigured,
		"reads in few requests":       readsInFewRequests,
		"takes no outage for a loss":  takesNoOutageForALoss,
		"gives up once for a queue":   givesUpOnceForAQueue,
		"keeps writes through a kill": keepsWritesThroughAKill,
	} {
		t.Run(name, func(t *testing.T) { test(t, server) })
	}
}

func keepsPrefixesApart(t *testing.T, server *s3test.Server) {
	for i, prefix := range []string{"", "hub", "hub2", "hub/ab"} {
		store := claimed(t, server.URL(prefix))
		must(put(t, store, []byte{byte(i)}))
		defer func() {
			if got := must(sizes(t.Context(), store)); len(got) != 1 {
				t.Errorf("%q lists %v", prefix, got)
			}
		}()
	}
}

func saysWhatIsMisconfigured(t *testing.T, server *s3test.Server) {
	withoutAWS(t)
	for _, c := range []struct{ old, new, want string }{
		{"@" + s3test.Bucket, "@other", `no bucket "other"`},
		{s3test.SecretKey, s3test.SecretKey + "x", "refuses the keys from the URL"},
		{s3test.AccessKey, s3test.AccessKey + "x", "refuses the keys from the URL"},
		{s3test.AccessKey + ":" + s3test.SecretKey + "@", "", "needs keys"},
		{"http://", "", "wrong region or endpoint"},
	} {
		store := must(New(Config{Location: strings.Replace(server.URL("wrong"), c.old, c.new, 1)}))
		if err := store.Claim(t.Context()); !errors.Is(err, ErrMisconfigured) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("want %q, got %v", c.want, err)
		}
		wantUnavailable(t, store, hashOf(nil))
	}
}

func readsInFewRequests(t *testing.T, server *s3test.Server) {
	gate := server.NewGate()
	store := claimed(t, gate.URL("requests"))
	for _, blocks := range []int{1, 12} {
		var packed bytes.Buffer
		writer := zip.NewWriter(&packed)
		for i := range 10 {
			must(must(writer.Create(strconv.Itoa(i))).Write(noise(byte(i), blocks*blockSize/11)))
		}
		must(0, writer.Close())
		before := gate.Requests.Load()
		blob := must(store.Open(t.Context(), must(put(t, store, packed.Bytes()))))
		for _, entry := range must(zip.NewReader(blob, blob.Size)).File {
			must(io.Copy(io.Discard, must(entry.Open())))
		}
		if requests, kept := gate.Requests.Load()-before, len(blob.content.(*object).blocks); requests > int64(1+blocks) || kept > keptBlocks {
			t.Errorf("storing and reading %d blocks took %d requests, and %d are kept", blocks, requests, kept)
		}
	}
}

func takesNoOutageForALoss(t *testing.T, server *s3test.Server) {
	gate := server.NewGate()
	content := noise(1, 2*blockSize)
	id := must(put(t, claimed(t, gate.URL("outage")), content))
	for name, fault := range map[string]s3test.Fault{
		"404": s3test.Status(http.StatusNotFound), "503": s3test.Status(http.StatusServiceUnavailable),
		"an echo of the keys": func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
			http.Error(w, r.Header.Get("Authorization")+s3test.SecretKey, http.StatusBadRequest)
		},
	} {
		t.Run(name, func(t *testing.T) {
			gate.Set(nil)
			store := claimed(t, gate.URL("outage"))
			blob := must(store.Open(t.Context(), id))
			gate.Set(fault)
			_, err := blob.ReadAt(make([]byte, 1), blockSize)
			if !errors.Is(err, ErrUnavailable) || errors.Is(err, fs.ErrNotExist) || blob.Err() == nil {
				t.Errorf("a read: %v, remembered as %v", err, blob.Err())
			}
			wantUnavailable(t, store, id)
			gate.Set(nil)
			if !bytes.Equal(must(io.ReadAll(io.NewSectionReader(blob, 0, blob.Size))), content) {
				t.Error("it came back changed")
			}
		})
	}
}

func givesUpOnceForAQueue(t *testing.T, server *s3test.Server) {
	gate := server.NewGate()
	id := must(put(t, claimed(t, gate.URL("hang")), []byte("zip")))
	store := must(New(Config{Location: gate.URL("hang"), Patience: 50 * time.Millisecond})).(*remote)
	gate.Set(s3test.Hang)
	wantUnavailable(t, store, id)
	if store.hung.Load() == nil {
		t.Fatal("the hang was not noted")
	}
	gate.Set(nil)
	store.patience = time.Hour // That stretches the moment after a hang.
	wantUnavailable(t, store, id)
	store.hung.Store(new(time.Now().Add(-time.Hour)))
	must(get(t.Context(), store, id))
}

// keepsWritesThroughAKill is about SeaweedFS: docs/hub-cluster.md relies on it.
func keepsWritesThroughAKill(t *testing.T, server *s3test.Server) {
	store, dir := claimed(t, server.URL("kill")), t.TempDir()
	acknowledged := make(chan string, 1000)
	var writers sync.WaitGroup
	for writer := range 8 {
		writers.Go(func() {
			for i := range cap(acknowledged) / 8 {
				content := fmt.Appendf(noise(byte(i), 3000<<(i%8)), "%d", writer)
				file := filepath.Join(dir, strconv.Itoa(writer))
				if os.WriteFile(file, content, 0o600) != nil || store.Put(t.Context(), hashOf(content), file) != nil {
					return
				}
				acknowledged <- hashOf(content)
			}
		})
	}
	go func() { writers.Wait(); close(acknowledged) }()
	var ids []string
	for id := range acknowledged {
		if ids = append(ids, id); len(ids) == 200 {
			server.Kill()
		}
	}
	if len(ids) < 200 {
		t.Fatalf("only %d were stored", len(ids))
	}
	wantUnavailable(t, store, ids[0])

	// While it comes up, it must not call a zip gone either.
	up, asked := make(chan struct{}), make(chan error)
	go func() {
		for {
			_, err := get(t.Context(), store, ids[0])
			if listed, failure := sizes(t.Context(), store); failure == nil && len(listed) < len(ids) {
				err = fmt.Errorf("it lists %d of %d", len(listed), len(ids))
			}
			select {
			case <-up:
			case <-time.After(10 * time.Millisecond):
				if err == nil || errors.Is(err, ErrUnavailable) {
					continue
				}
			}
			asked <- err
			return
		}
	}()
	server.Restart()
	close(up)
	if err := <-asked; err != nil && !errors.Is(err, ErrUnavailable) {
		t.Errorf("while it came up: %v", err)
	}
	store = claimed(t, server.URL("kill"))
	for _, id := range ids {
		if content, err := get(t.Context(), store, id); err != nil || hashOf(content) != id {
			t.Errorf("%s is lost: %v", id, err)
		}
	}
}
