package integration

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/hub/blobs/s3test"
	"github.com/wsxd/wsxd/internal/hub/hubtest"
	"github.com/wsxd/wsxd/internal/hub/index/indextest"
)

// followManual runs a block of docs/hub-cluster.md, with these NAME=VALUE.
func followManual(t *testing.T, heading string, block int, variables ...string) string {
	t.Helper()
	shell := command(t, "sh", "-ec", shellBlocks(t, "hub-cluster.md", heading)[block])
	// rclone's library would read these.
	shell.Env = slices.DeleteFunc(shell.Env, func(entry string) bool { return strings.HasPrefix(entry, "AWS_") })
	shell.Env = append(append(shell.Env, variables...), "PATH="+filepath.Dir(wsxdBinary(t))+string(os.PathListSeparator)+os.Getenv("PATH"))
	p := startProcess(t, shell)
	p.mustExit(0)
	mustHideKeys(t, p)
	return p.stdout.String()
}

func hashesUnder(t *testing.T, dir string) map[string][sha256.Size]byte {
	hashes := map[string][sha256.Size]byte{}
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var content []byte
			content, err = os.ReadFile(path)
			hashes[path] = sha256.Sum256(content)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return hashes
}

func takesOverARelease(t *testing.T, server *s3test.Server) {
	eachRelease(t, func(t *testing.T, old, present edition) {
		playtest := startEditionPlaytest(t, old, old)
		hub, incident := playtest.hub, playtest.hub.onlyIncident(t)
		hub.ask(t, "PUT /api/v1/bugs/"+incident.Signature+"/fixed")
		hub.ask(t, "DELETE /api/v1/testers?name=qa-1")
		shown := func() promises {
			found := promises{}
			for _, path := range []string{"testers", "bugs", "bugs?state=fixed", "bugs/" + incident.Signature, "incidents", "incidents/" + incident.ID} {
				found.addFacts(t, path, hub.ask(t, "GET /api/v1/"+path), append([]string{"signature", "cause"}, sentenceKeys...)...)
			}
			for _, b := range incident.Bundles {
				found.add("bundle %s has the SHA-256 %x", b.ID, sha256.Sum256([]byte(hub.ask(t, "GET /api/v1/bundles/"+b.ID))))
			}
			return found
		}
		released, database, zips := shown(), indextest.Database(t), server.URL(t.Name())

		early := startWsxd(t, "hub", "move", "--dir", hub.dir, "--database", database, "--blobs", zips)
		early.mustExit(2)
		mustContain(t, early.stderr.String(), "stop its hub first")
		hub.kill() // The mark is then only in SQLite's log.
		before := hashesUnder(t, hub.dir)
		move := func() string {
			return followManual(t, "Move a hub", 0, "DIR="+hub.dir, "DATABASE="+database, "BLOBS="+zips)
		}
		mustContain(t, move(), "Zips: 3 ", "in the database and checked")
		mustContain(t, move(), "from an earlier move")
		if !maps.Equal(before, hashesUnder(t, hub.dir)) {
			t.Error("the move changed its source")
		}

		moved := startWsxd(t, "hub", "--listen", "127.0.0.1:0", "--admin-token", editionAdmin, "--database", database, "--blobs", zips)
		waitFor(t, "the hub", func() bool { return strings.HasSuffix(moved.stdout.String(), "\n") })
		hub.url = strings.TrimSpace(strings.TrimPrefix(moved.stdout.String(), "Hub listening on "))
		mustKeep(t, released, shown())
		if signature := hub.onlyIncident(t).Signature; !analysis.IsCurrent(signature) {
			t.Errorf("%s was not regrouped", signature)
		}
		sent := playtest.daemons[0].waitBundle()
		mustContain(t, present.run(t, 0, "upload", "--config", playtest.configs[0], "--to", hub.url, sent), "0 stored, 1 already there")
		present.run(t, 2, "upload", "--config", playtest.configs[1], "--to", hub.url, sent)

		hub = old.startHub(t, hub.dir)
		mustKeep(t, released, shown())
	})
}

func resumesAKilledMove(t *testing.T, server *s3test.Server) {
	t.Parallel()
	source, gate := startBundleHub(t), server.NewGate()
	var zips [][]byte
	for match := range 4 {
		zips = append(zips, hubtest.Desync{Match: fmt.Sprint(match)}.Bundles(t)...)
	}
	for _, zip := range zips {
		source.demand(201, "POST /api/v1/bundles", zip)
	}
	incidents := source.demand(200, "GET /api/v1/incidents", nil)
	source.interrupt()

	const stored = 5
	var begun, ended atomic.Int64
	gate.Set(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if isZip := r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, ".zip"); !isZip {
			server.ServeHTTP(w, r)
		} else if begun.Add(1) > stored {
			s3test.Hang(w, r, server)
		} else {
			server.ServeHTTP(w, r)
			ended.Add(1)
		}
	})
	target := []string{"--database", indextest.Database(t), "--blobs", gate.URL("resumed")}
	move := append([]string{"hub", "move", "--dir", source.dir}, target...)
	killed := startWsxd(t, move...)
	waitFor(t, "some zips", func() bool { return ended.Load() == stored })
	killed.kill()
	gate.Set(nil)
	mustContain(t, runWsxd(t, 0, move...), "Zips: 12 ", fmt.Sprint(stored, " were there already"))
	moved := startBundleHub(t, target...)
	moved.mustServe(zips...)
	if now := moved.demand(200, "GET /api/v1/incidents", nil); now != incidents {
		t.Errorf("before: %s\nafter: %s", incidents, now)
	}
}
