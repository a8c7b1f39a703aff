package integration

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/hub/blobs/s3test"
	"github.com/wsxd/wsxd/internal/hub/hubtest"
	"github.com/wsxd/wsxd/internal/hub/index/indextest"
)

var hubLoadClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}

// hubRequest returns the status, or 0 if no answer came.
func hubRequest(method, url, token string, body []byte) (int, []byte) {
	request, _ := http.NewRequest(method, url, bytes.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := hubLoadClient.Do(request)
	if err != nil {
		return 0, nil
	}
	defer response.Body.Close()
	content, _ := io.ReadAll(response.Body)
	return response.StatusCode, content
}

// firstCopy is in every name and value that must differ when BenchmarkHubLarge copies a row.
const firstCopy = "-c0"

// bugOf puts a tenth of the incidents into the first bug, unless each has one of its own.
func bugOf(incident, incidents, bugs int) int {
	if bugs >= incidents {
		return incident
	}
	return (incident - incident/10) % bugs * min(incident%10, 1)
}

// fieldOf spells a bug's number in letters, since a search is quicker among fields that differ only in digits.
func fieldOf(bug int) string {
	return "skill_" + strings.Map(func(digit rune) rune { return digit - '0' + 'a' }, fmt.Sprint(bug)) + "_level"
}

// distinctBundles spreads bundles over incidents and bugs, and in order over 20 builds and 30 days.
// All differ in the same fields, and in one of their bug's; the oldest fifth in one more.
func distinctBundles(t testing.TB, count, perIncident, bugs, noise int) [][]byte {
	originals, zips := hubtest.Desync{}.Bundles(t), make([][]byte, count)
	incidents, now := (count+perIncident-1)/perIncident, time.Now()
	for i := range zips {
		incident := i / perIncident
		bug := bugOf(incident, incidents, bugs)
		zips[i] = hubtest.Vary(t, originals[i%3], noise, func(r *bundle.Report) {
			r.Incident, r.Match = fmt.Sprint("i", incident, firstCopy), fmt.Sprint("match", incident, firstCopy)
			r.Signature, r.Build = fmt.Sprint(r.Signature, bug), fmt.Sprint("1.", incident*20/incidents)
			r.Serial, r.Created = i, now.Add(-719*time.Hour/time.Duration(incidents)*time.Duration(incidents-incident)).Format(time.RFC3339)
			change := r.Differences[0]
			change.Ours, change.Theirs = fmt.Sprint(incident, firstCopy), fmt.Sprint(incident+1, firstCopy)
			r.Differences[0] = change
			for _, change.Path = range []string{
				fieldOf(bug), "units[3].position.x", "units[3].position.y", "units[3].velocity.x",
				"players[1].score", "world.wind.speed", "projectiles[0].target",
			} {
				r.Differences = append(r.Differences, change)
			}
			if change.Path = "world.retired"; incident < incidents/5 {
				r.Differences = append(r.Differences, change)
			}
			r.DifferenceCount = len(r.Differences)
		})
	}
	return zips
}

// fromClients sends every zip once, from that many testers at a time.
func (h *bundleHub) fromClients(clients int, zips [][]byte, send func(token string, zip []byte)) (wait func()) {
	var next atomic.Int64
	var all sync.WaitGroup
	tokens := make([]string, clients)
	for i := range tokens {
		tokens[i] = h.token(fmt.Sprint("qa-", i, firstCopy))
	}
	for _, token := range tokens {
		all.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(zips)); i = next.Add(1) - 1 {
				send(token, zips[i])
			}
		})
	}
	return all.Wait
}

const fillers = 50

func (h *bundleHub) fill(zips [][]byte) {
	h.fromClients(fillers, zips, func(token string, zip []byte) {
		if status, answer := hubRequest(http.MethodPost, h.url+"/api/v1/bundles", token, zip); status != http.StatusCreated {
			h.t.Errorf("got %d: %s", status, answer)
		}
	})()
}

func TestKillingTheHubLosesAndDoublesNothing(t *testing.T) {
	t.Parallel()
	const uploads = 1000
	h, zips := startBundleHub(t), distinctBundles(t, uploads, 3, 5, 0)
	route, seed := h.url+"/api/v1/bundles", rand.Uint64()
	t.Log("seed", seed)
	var acknowledged atomic.Int64
	// An acknowledged bundle is never sent again, so a loss would show at the end.
	wait := h.fromClients(8, zips, func(token string, zip []byte) {
		for t.Context().Err() == nil {
			if status, answer := hubRequest(http.MethodPost, route, token, zip); status != 0 {
				if acknowledged.Add(1); status/100 != 2 {
					t.Errorf("got %d: %s", status, answer)
				}
				return
			}
			time.Sleep(10 * time.Millisecond)
		}
	})
	t.Cleanup(wait)
	kills := 0
	for random := rand.New(rand.NewPCG(seed, 0)); acknowledged.Load() < uploads; kills++ {
		goal := min(uploads, acknowledged.Load()+1+random.Int64N(80))
		waitFor(t, "uploads", func() bool { return acknowledged.Load() >= goal })
		h.kill()
		h.start(t)
	}
	t.Log(kills, "kills")

	listed := map[string]int{}
	for _, incident := range h.incidents() {
		for _, stored := range incident.Bundles {
			if listed[stored.ID]++; stored.Tester == "" {
				t.Errorf("%s has no sender", stored.ID)
			}
		}
	}
	for _, zip := range zips {
		id := fmt.Sprintf("%x", sha256.Sum256(zip))
		if content, _ := os.ReadFile(filepath.Join(h.dir, "bundles", id[:2], id+".zip")); listed[id] != 1 || !bytes.Equal(content, zip) {
			t.Errorf("%s is listed %d times, with %d of %d bytes", id, listed[id], len(content), len(zip))
		}
	}
	incidents := 0
	for _, bug := range h.bugs() {
		incidents += bug.Incidents
	}
	files, _ := filepath.Glob(filepath.Join(h.dir, "bundles", "*", "*"))
	if left, _ := os.ReadDir(filepath.Join(h.dir, "incoming")); len(files) != uploads || len(left) > 0 || incidents != (uploads+2)/3 {
		t.Errorf("%d files, %d left over, %d incidents", len(files), len(left), incidents)
	}
}

// BenchmarkHubUploads sends 3,000 bundles of 100 KB from 50 clients. Run it with -benchtime 1x.
func BenchmarkHubUploads(b *testing.B) {
	b.Run("sqlite", func(b *testing.B) { benchmarkUploads(b) })
	b.Run("postgres+s3", func(b *testing.B) {
		benchmarkUploads(b, "--database", indextest.Durable(b, ""), "--blobs", s3test.Start(b).URL("uploads"))
	})
}

func benchmarkUploads(b *testing.B, flags ...string) {
	const uploads = 3000
	h, zips := startBundleHub(b, flags...), distinctBundles(b, uploads, 3, 20, 97_000)
	b.ResetTimer()
	h.fill(zips)
	b.StopTimer()
	h.interrupt()
	b.ReportMetric(uploads/b.Elapsed().Seconds(), "uploads/s")
	b.ReportMetric((h.cmd.ProcessState.UserTime()+h.cmd.ProcessState.SystemTime()).Seconds()*1000/uploads, "hub-cpu-ms/upload")
}
