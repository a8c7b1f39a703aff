package integration

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/timeline"
)

// incidentShape makes the bundles of a desync in which player 0 strays.
type incidentShape struct {
	players, stateBytes, ticks, settings int
	oneSided                             bool
}

func (shape incidentShape) bundles(b *testing.B, match string) (zips [][]byte) {
	var pasts [2]timeline.List
	for strays := range pasts {
		for tick := 1; tick <= shape.ticks; tick++ {
			state := fmt.Appendf(nil, `{"gold":%d,"units":[`, tick+strays*(tick/shape.ticks))
			for id := 0; len(state) < shape.stateBytes; id++ {
				state = fmt.Appendf(state, `{"id":%d,"kind":"worm","x":%d.5,"y":%d,"energy":100},`, id, id*7919%100_003, id+tick*(id%100/99))
			}
			pasts[strays] = append(pasts[strays], model.Moment{Tick: uint32(tick), Detail: append(state, "{}]}"...)})
		}
	}
	side := func(player int, whole bool) bundle.Side {
		s := bundle.Side{ID: uint64(1001 + player), Hashes: &bundle.Hashes{Engine: uint64(1 + min(player, 1))}, Environment: map[string]string{}}
		for n := range shape.settings { // each machine's own, and redacted, which is the slowest to compare
			s.Environment[fmt.Sprint("env.setting", n)] = fmt.Sprintf("/home/player%d/%s/%d", player, strings.Repeat("x", 120), player)
		}
		if past := pasts[min(player, 1)]; whole {
			s.Detail, s.History = past[len(past)-1].Detail, &timeline.History{Kept: past}
		}
		return s
	}
	for player := range shape.players {
		e := bundle.Evidence{At: time.Now(), Match: match, Tick: uint32(shape.ticks), Exact: true, LastAgreedTick: new(uint32(shape.ticks - 1)), Local: side(player, true)}
		e.Agreed = pasts[0][shape.ticks-2].Detail
		for peer := range shape.players {
			if differs := (peer == 0) != (player == 0); peer != player {
				e.Members = append(e.Members, bundle.Member{Side: side(peer, differs && !shape.oneSided), Differs: differs})
			}
		}
		path, _, err := bundle.Write(b.TempDir(), e)
		if err != nil {
			b.Fatal(err)
		}
		zip, _ := os.ReadFile(path)
		zips = append(zips, zip)
	}
	return zips
}

// BenchmarkHubIncident times an incident's page and its first timeline. For the peak
// of memory, another timeline is then made while a third incident arrives. Run it with -benchtime 1x.
func BenchmarkHubIncident(b *testing.B) {
	for name, shape := range map[string]incidentShape{
		"usual":    {players: 3, stateBytes: 3000, ticks: 130, settings: 4},
		"200KB":    {players: 2, stateBytes: 200_000, ticks: 130, settings: 4},
		"lobby":    {players: 32, stateBytes: 3000, ticks: 20, settings: 48},
		"16MiB":    {players: 2, stateBytes: 16<<20 - 200, ticks: 3},
		"oneSided": {players: 2, stateBytes: 16<<20 - 200, ticks: 3, oneSided: true},
	} {
		b.Run(name, func(b *testing.B) {
			h, last := startBundleHub(b), shape.bundles(b, "last")
			h.fill(append(shape.bundles(b, "first"), shape.bundles(b, "second")...))
			incidents := h.incidents()
			fetchTimeline := func(n int) {
				if status, answer := hubRequest(http.MethodGet, h.url+"/incidents/"+incidents[n].ID+"/timeline", bundleHubAdmin, nil); status != http.StatusOK {
					b.Errorf("got %d: %s", status, answer)
				}
			}
			b.ReportMetric(h.medianTime("/incidents/"+incidents[0].ID).Seconds()*1000, "page-ms")
			began := time.Now()
			fetchTimeline(0)
			b.ReportMetric(time.Since(began).Seconds()*1000, "timeline-ms")
			var both sync.WaitGroup
			both.Go(func() { fetchTimeline(1) })
			began = time.Now()
			h.fill(last)
			b.ReportMetric(time.Since(began).Seconds()*1000, "uploads-ms")
			both.Wait()
			b.ReportMetric(h.memoryMB("VmHWM"), "peak-MB")
		})
	}
}
