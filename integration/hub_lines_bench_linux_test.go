package integration

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wsxd/wsxd/internal/hub/index/indextest"
	"github.com/wsxd/wsxd/internal/hub/store"
	"github.com/wsxd/wsxd/internal/hub/upload"
	"github.com/wsxd/wsxd/internal/matchline"
)

// benchLine is the nth line of matches of four, one in 50 of them desynced, in 200 builds over 30 days.
func benchLine(n int) matchline.Line {
	match := n / 4
	line := matchline.Line{Game: "arena", Builds: []string{fmt.Sprint("1.", match%200)}, Outcome: matchline.InSync, Age: uint32(match / 200 % 30 * 86400)}
	for seat := range 4 {
		line.Tags = append(line.Tags, matchline.Tag(1+match*4+(n+seat)%4))
	}
	if match%50 == 0 {
		line.Outcome = matchline.Desync
	}
	return line
}

// sending says how many lines a request has, and how many clients send at once.
type sending struct{ lines, clients int }

var inBatches, oneByOne = sending{matchline.MaxLines, 4}, sending{1, 64}

// postLines sends so many whole matches' lines to the hubs in turn, and demands that each match counts once.
func postLines(b *testing.B, hubs []*bundleHub, from, count int, how sending) (perSecond float64) {
	var tester struct{ Testers []store.Tester }
	token, before := hubs[0].token("beta"), hubs[0].matchCount()
	defer hubs[0].call(http.MethodDelete, "api/v1/testers?name=beta", nil, &tester)
	var next atomic.Int64
	var clients sync.WaitGroup
	began := time.Now()
	for i := range how.clients {
		clients.Go(func() {
			client, _ := upload.NewClient(hubs[i%len(hubs)].url, token, false)
			defer client.Close()
			for {
				batch, first := matchline.Batch{Format: matchline.Format}, int(next.Add(int64(how.lines)))-how.lines
				for n := first; n < min(first+how.lines, count); n++ {
					batch.Lines = append(batch.Lines, benchLine(from+n))
				}
				if batch.Lines == nil {
					return
				}
				if err := client.Call(b.Context(), http.MethodPost, matchline.Route, batch, new(matchline.Receipt)); err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	clients.Wait()
	took := time.Since(began)
	if counted := hubs[0].matchCount() - before; counted != count/4 {
		b.Errorf("%d lines made %d matches", count, counted)
	}
	return float64(count) / took.Seconds()
}

func (h *bundleHub) matchCount() (matches int) {
	var page struct{ Builds store.MatchBuilds }
	h.call(http.MethodGet, "api/v1/builds?limit=1000", nil, &page)
	for _, build := range page.Builds {
		matches += build.Matches
	}
	return matches
}

// timeLines posts 100,000 new lines in batches, and then 40,000 one by one.
func timeLines(b *testing.B, hubs ...*bundleHub) {
	const batched, single = 100_000, 40_000
	from := 4 * hubs[0].matchCount()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(postLines(b, hubs, from, batched, inBatches), "batched-lines/s")
	b.ReportMetric(postLines(b, hubs, from+batched, single, oneByOne), "single-lines/s")
}

// BenchmarkMatchLines posts to an empty hub on SQLite, and to two on PostgreSQL. Run it with -benchtime 1x.
func BenchmarkMatchLines(b *testing.B) {
	b.Run("sqlite", func(b *testing.B) { timeLines(b, startBundleHub(b, "--tester-rate", "0")) })
	b.Run("postgres", func(b *testing.B) {
		flags := []string{"--tester-rate", "0", "--database", indextest.Durable(b, ""), "--blobs", b.TempDir()}
		timeLines(b, startBundleHub(b, flags...), startBundleHub(b, flags...))
	})
}
