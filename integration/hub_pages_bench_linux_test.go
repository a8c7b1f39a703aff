package integration

import (
	"cmp"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/wsxd/wsxd/internal/hub/store"
)

var hubData = flag.String("hub-data", "", "folder in which the hub's benchmarks keep what they fill, for the next run")

// keptFolder returns a folder in -hub-data, and a function that runs a fill unless an earlier run has finished it.
func keptFolder(b *testing.B) (dir string, once func(fill func())) {
	dir = filepath.Join(cmp.Or(*hubData, b.TempDir()), b.Name())
	done := filepath.Join(dir, "filled")
	if _, err := os.Stat(done); err == nil {
		return dir, func(func()) {}
	}
	if err := cmp.Or(os.RemoveAll(dir), os.MkdirAll(dir, 0o755)); err != nil {
		b.Fatal(err)
	}
	return dir, func(fill func()) {
		began := time.Now()
		if fill(); b.Failed() {
			b.FailNow()
		}
		b.ReportMetric(time.Since(began).Seconds(), "fill-s")
		writeHubFile(b, dir, "filled", nil)
	}
}

// BenchmarkHubFull uploads 50,000 small bundles to a hub on SQLite, and times every page and search. Run it with -benchtime 1x.
func BenchmarkHubFull(b *testing.B) {
	const stored = 50_000
	for _, shape := range []struct {
		name              string
		perIncident, bugs int
	}{{"usual", 3, 200}, {"one-bug", 1, 1}, {"all-distinct", 1, stored}, {"one-incident", stored, 1}} {
		b.Run(shape.name, func(b *testing.B) {
			dir, once := keptFolder(b)
			h := startBundleHub(b, "--dir", dir, "--tester-rate", "0")
			once(func() {
				h.fill(distinctBundles(b, stored, shape.perIncident, shape.bugs, 0))
				postLines(b, []*bundleHub{h}, 0, stored, inBatches)
				h.triageSome()
			})
			h.timePages(b)
			b.ReportMetric(h.memoryMB("VmHWM"), "peak-MB")
			h.interrupt()
			began := time.Now()
			h.start(b)
			b.ReportMetric(time.Since(began).Seconds(), "restart-s")
		})
	}
}

// triageSome marks the largest bug and every third of the next as fixed, and ignores as many.
func (h *bundleHub) triageSome() {
	for i, bug := range h.bugs() {
		if state := [...]string{"/fixed", "/ignored", ""}[i%3]; state != "" {
			h.call(http.MethodPut, "api/v1/bugs/"+bug.Signature+state, nil, new(store.Bug))
		}
	}
}

// pages returns a path for each page, sort and kind of search, on a hub with distinctBundles.
func (h *bundleHub) pages() (paths []string) {
	largest, incidents, bugs := h.bugs()[0], h.gauge("incidents"), h.gauge("open_bugs")
	bug, day := "/bugs/"+largest.Signature, time.Now().AddDate(0, 0, -25).Format(time.DateOnly)
	last := func(items, perPage int) string { return fmt.Sprint("page=", 1+max(items-1, 0)/perPage) }
	paths = []string{
		"/?state=fixed", "/?state=ignored", "/?state=test", "/?game=pong", "/incidents/" + largest.Latest, "/incidents/i0" + firstCopy,
		"/incidents?" + last(incidents, 50), "/incidents?sort=oldest&" + last(incidents, 50), bug + "?" + last(largest.Incidents, 50),
		"/builds", "/builds?game=arena&page=5", "/builds?build=1.7", "/testers", "/testers?page=50", "/testers?q=qa-7", "/metrics",
		"/api/v1/builds", "/api/v1/testers", "/api/v1" + bug, "/api/v1/incidents", "/api/v1/incidents?q=position",
		fmt.Sprint("/api/v1/incidents?game=pong&cursor=", time.Now().AddDate(0, 0, -29).UnixMicro()),
	}
	for _, sort := range []string{store.SortIncidents, store.SortLastSeen, store.SortNewest} {
		paths = append(paths, "/?sort="+sort, "/?build=1.0&sort="+sort, "/?sort="+sort+"&"+last(bugs, 20), "/api/v1/bugs?sort="+sort)
	}
	for _, search := range []string{
		"", "match=match7" + firstCopy, "match=nothing",
		// A match, a bug's field, two numbers, a field that all incidents have, one that only old ones have, and all headlines.
		"q=match7" + firstCopy, "q=" + fieldOf(7), "q=4711", "q=77", "q=position", "q=retired", "q=gold",
		// Absent: a word, one too short for an index, and phrases whose parts all incidents have.
		"q=nothing", "q=qz", "q=position.x+players", "q=wind.speed.x", "q=gold+gold",
	} {
		for _, within := range []string{"/incidents?", "/incidents?sort=oldest&", "/incidents?page=100&", "/incidents?build=1.0&", "/incidents?game=pong&",
			"/incidents?tester=qa-7" + firstCopy + "&", "/incidents?to=" + day + "&", "/incidents?from=" + day + "&", bug + "?", bug + "?build=1.0&"} {
			paths = append(paths, within+search)
		}
	}
	return paths
}

// timePages reports the median and the slowest of the pages. With -v it lists them all.
func (h *bundleHub) timePages(b *testing.B) {
	paths, took := h.pages(), map[string]float64{}
	for _, path := range paths {
		took[path] = h.medianTime(path).Seconds() * 1000
	}
	slices.SortFunc(paths, func(a, b string) int { return cmp.Compare(took[b], took[a]) })
	for _, path := range paths {
		b.Logf("%6.1f ms %s", took[path], path)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(took[paths[0]], "slowest-page-ms")
	b.ReportMetric(took[paths[len(paths)/2]], "median-page-ms")
}

func (h *bundleHub) medianTime(path string) time.Duration {
	times := make([]time.Duration, 11)
	for i := range times {
		began := time.Now()
		if status, answer := hubRequest(http.MethodGet, h.url+path, bundleHubAdmin, nil); status != http.StatusOK {
			h.t.Fatalf("%s gave %d: %s", path, status, answer)
		}
		times[i] = time.Since(began)
	}
	slices.Sort(times)
	return times[len(times)/2]
}
