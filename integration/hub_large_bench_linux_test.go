package integration

import (
	_ "embed"
	"path/filepath"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/wsxd/wsxd/internal/hub/index/indextest"
)

//go:embed testdata/hundredfold.sql
var hundredfold string

// BenchmarkHubLarge has two hubs on a PostgreSQL with 500,000 bundles, each an incident of its own, and 5 million match
// lines. A hundredth of them are sent, and the rest are copies of their rows, without zips. Run it with -benchtime 1x.
func BenchmarkHubLarge(b *testing.B) {
	const bundles, bugs, lines = 500_000, 2000, 5_000_000
	dir, once := keptFolder(b)
	server := ""
	if *hubData != "" {
		server = filepath.Join(dir, "postgres")
	}
	database := indextest.Durable(b, server)
	flags := []string{"--database", database, "--blobs", filepath.Join(dir, "bundles"), "--tester-rate", "0"}
	once(func() {
		h := startBundleHub(b, flags...)
		h.fill(distinctBundles(b, bundles/100, 1, bugs, 0))
		postLines(b, []*bundleHub{h}, 0, lines/100, inBatches)
		h.triageSome()
		h.interrupt()
		conn, err := pgx.Connect(b.Context(), database)
		for _, script := range []string{hundredfold, "VACUUM ANALYZE"} {
			if err == nil {
				_, err = conn.Exec(b.Context(), script)
			}
		}
		if err != nil {
			b.Fatal(err)
		}
		conn.Close(b.Context())
	})
	hubs := []*bundleHub{startBundleHub(b, flags...), startBundleHub(b, flags...)}
	if stored, matches := hubs[0].gauge("bundles"), hubs[0].matchCount(); stored < bundles || matches < lines/4 {
		b.Fatalf("the hub has %d bundles and %d matches", stored, matches)
	}
	hubs[0].timePages(b)
	timeLines(b, hubs...)
	b.ReportMetric(max(hubs[0].memoryMB("VmHWM"), hubs[1].memoryMB("VmHWM")), "peak-MB")
}
