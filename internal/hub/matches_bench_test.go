package hub

import (
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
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

// BenchmarkMatchLines posts b.N lines in batches, and then 20,000 one by one from 64 clients in this process: to one hub
// on SQLite, and to two on PostgreSQL. Then it times the pages.
func BenchmarkMatchLines(b *testing.B) {
	dir := b.TempDir()
	var hubs []*Hub
	for len(hubs) == 0 || indextest.OnPostgres() && len(hubs) < 2 {
		h, err := Start(Config{Listen: "127.0.0.1:0", AdminToken: admin, Store: store.Config{Dir: dir, Database: indextest.For(b, dir)}})
		if err != nil {
			b.Fatal(err)
		}
		defer h.Close()
		hubs = append(hubs, h)
	}
	_, token, err := hubs[0].store.AddTester(b.Context(), "beta", time.Now())
	if err != nil {
		b.Fatal(err)
	}
	post := func(from, to, atOnce, senders int) (perSecond float64) {
		var next atomic.Int64
		var clients sync.WaitGroup
		began := time.Now()
		for i := range senders {
			clients.Go(func() {
				client, _ := upload.NewClient(hubs[i%len(hubs)].URL(), token, false)
				defer client.Close()
				for {
					batch, first := matchline.Batch{Format: matchline.Format}, from+int(next.Add(int64(atOnce)))-atOnce
					for n := first; n < min(first+atOnce, to); n++ {
						batch.Lines = append(batch.Lines, benchLine(n))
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
		return float64(to-from) / time.Since(began).Seconds()
	}
	const single = 20_000
	b.ReportMetric(post(0, b.N, matchline.MaxLines, 4), "batched-lines/s")
	if b.N == 1 {
		return // Go's trial run
	}
	b.ReportMetric(post(b.N, b.N+single, 1, 64), "single-lines/s")
	if totals, err := hubs[0].store.MatchTotals(b.Context()); err != nil || totals.Matches != (b.N+single+3)/4 {
		b.Errorf("the hub counts %+v, %v", totals, err)
	}
	for unit, path := range map[string]string{"page-ms": "/builds", "api-ms": "/api/v1/builds"} {
		b.ReportMetric(medianMs(b, hubs[0].URL()+path), unit)
	}
	b.ReportMetric(0, "ns/op")
}

func medianMs(b *testing.B, address string) float64 {
	times := make([]float64, 11)
	for i := range times {
		request, _ := http.NewRequest(http.MethodGet, address, nil)
		request.Header.Set("Authorization", "Bearer "+admin)
		began := time.Now()
		response, err := http.DefaultClient.Do(request)
		if err != nil || response.StatusCode != http.StatusOK {
			b.Fatal(response, err)
		}
		_, _ = io.Copy(io.Discard, response.Body)
		response.Body.Close()
		times[i] = math.Round(time.Since(began).Seconds()*1e4) / 10
	}
	slices.Sort(times)
	return times[len(times)/2]
}
