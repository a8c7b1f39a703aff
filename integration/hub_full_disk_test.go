package integration

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/hub"
	"github.com/wsxd/wsxd/internal/hub/hubtest"
	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

const smallDisk = 8 << 20

// fillDisk takes the last free byte, as another program might.
func fillDisk(t *testing.T, disk string) (filler string) {
	filler = filepath.Join(disk, "filler")
	if os.WriteFile(filler, make([]byte, smallDisk), 0o600) == nil {
		t.Fatal("the disk is not full")
	}
	return filler
}

func TestHubOnAFullDisk(t *testing.T) {
	t.Parallel()
	original := hubtest.Desync{}.Bundles(t)[0]
	for _, c := range []struct {
		name  string
		noise int
		// most is how many uploads are sent at most.
		most   int
		killed bool
		// lost are files without which it cannot start until it may delete zips.
		lost string
	}{
		{"filled by another program", 300_000, 12, false, ""},
		{"filled and stopped", 300_000, 1000, false, ""},
		{"filled with small zips and killed", 10_000, 1000, true, ""},
		{"filled with tiny zips and stopped", 0, 1000, false, ""},
		{"without its reserve", 300_000, 12, false, "hub.reserve"},
		{"without its index", 300_000, 12, false, "hub.[dr]*"},
	} {
		t.Run(c.name, func(t *testing.T) {
			disk := testenv.SmallDisk(t, smallDisk)
			h := &bundleHub{dir: filepath.Join(disk, "hub"), url: "http://127.0.0.1:0"}
			h.start(t)
			if _, _, err := hub.AdminTokenIn(h.dir); err != nil {
				t.Fatal(err)
			}
			next := func(n, noise int) []byte {
				return hubtest.Vary(t, original, noise, func(r *bundle.Report) { r.Incident = fmt.Sprint("full-", n) })
			}
			var kept [][]byte
			for n, refusals := 0, 0; refusals < 5 && n < c.most; n++ {
				zip := next(n, c.noise)
				if reply := request(t, h.url, "POST /api/v1/bundles", bundleHubAdmin, zip); reply.code == 201 {
					kept = append(kept, zip)
				} else if refusals++; reply.code != 503 || reply.retryAfter == "" || !strings.Contains(reply.body, "disk is full") {
					t.Fatal(reply)
				}
			}
			if c.killed {
				h.kill()
			} else {
				h.interrupt()
			}
			lost, _ := filepath.Glob(filepath.Join(h.dir, cmp.Or(c.lost, "nothing")))
			for _, file := range lost {
				os.Remove(file)
			}
			filler := fillDisk(t, disk)
			if _, _, err := hub.AdminTokenIn(h.dir); err != nil {
				t.Errorf("the admin token cannot be read: %v", err)
			}

			if c.lost != "" {
				refused := startWsxd(t, "hub", "--listen", "127.0.0.1:0", "--dir", h.dir)
				refused.mustExit(2)
				mustContain(t, refused.stderr.String(), "the disk is full; a smaller --max-size")
			} else {
				h.start(t)
				mustSeatATester(t, h.url, bundleHubAdmin)
				h.demand(503, "POST /api/v1/bundles", next(-1, 3<<20))
				for _, zip := range kept {
					h.demand(200, downloadOf(zip), nil)
				}
				h.kill()
				os.Remove(filler)
				fillDisk(t, disk)
			}

			h.flags = []string{"--max-size", fmt.Sprint(5 * len(kept[0]))}
			h.start(t)
			mustSeatATester(t, h.url, bundleHubAdmin)
			waitFor(t, "pruning", func() bool { return h.listed() <= 5 })
			h.demand(404, downloadOf(kept[0]), nil)
			h.demand(200, downloadOf(kept[len(kept)-1]), nil)
			h.demand(201, "POST /api/v1/bundles", next(-2, c.noise))
		})
	}
}
