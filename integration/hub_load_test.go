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
	"regexp"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wsxd/wsxd/bundle"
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

// distinctBundles spreads bundles over incidents, bugs, 20 builds and 30 days.
func distinctBundles(t testing.TB, count, perIncident, bugs, noise int) [][]byte {
	originals, zips := hubtest.Desync{}.Bundles(t), make([][]byte, count)
	for i := range zips {
		incident := i / perIncident
		zips[i] = hubtest.Vary(t, originals[i%3], noise, func(r *bundle.Report) {
			r.Incident, r.Signature, r.Build = fmt.Sprint("i", incident), fmt.Sprint(r.Signature, incident%bugs), fmt.Sprint("1.", incident%20)
			r.Serial, r.Created = i, time.Now().Add(-time.Duration(incident%719)*time.Hour).Format(time.RFC3339)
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
		tokens[i] = h.token(fmt.Sprint("qa-", i))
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

func (h *bundleHub) fill(zips [][]byte) {
	h.fromClients(50, zips, func(token string, zip []byte) {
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

// BenchmarkHubUploads sends 100 KB bundles from 50 clients.
func BenchmarkHubUploads(b *testing.B) {
	b.Run("sqlite", func(b *testing.B) { benchmarkUploads(b) })
	b.Run("postgres", func(b *testing.B) { benchmarkUploads(b, "--database", indextest.Start(b).Database(b)) })
}

func benchmarkUploads(b *testing.B, flags ...string) {
	h, zips := startBundleHub(b, flags...), distinctBundles(b, b.N, 3, 20, 97_000)
	b.ResetTimer()
	h.fill(zips)
	b.StopTimer()
	h.interrupt()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "uploads/s")
	b.ReportMetric((h.cmd.ProcessState.UserTime()+h.cmd.ProcessState.SystemTime()).Seconds()*1000/float64(b.N), "hub-cpu-ms/upload")
}

// BenchmarkHubFull stores 50,000 small bundles, and times every page and list. Run it with -benchtime 1x.
func BenchmarkHubFull(b *testing.B) {
	const stored = 50_000
	for _, shape := range []struct {
		name              string
		perIncident, bugs int
	}{{"usual", 3, 200}, {"one-bug", 1, 1}, {"all-distinct", 1, stored}, {"one-incident", stored, 1}} {
		b.Run(shape.name, func(b *testing.B) {
			h := startBundleHub(b)
			h.fill(distinctBundles(b, stored, shape.perIncident, shape.bugs, 0))
			var slowest time.Duration
			var report string
			for _, path := range []string{
				"/", "/?build=1.0", "/?state=fixed", "/bugs/v1-0", "/incidents", "/incidents/i0", "/testers", "/metrics",
				"/api/v1/bugs", "/api/v1/incidents", "/api/v1/incidents?game=pong&cursor=" + fmt.Sprint(time.Now().AddDate(0, 0, -29).UnixMicro()),
			} {
				took := h.medianTime(path)
				slowest, report = max(slowest, took), fmt.Sprintf("%s%.24s %.1f ms, ", report, path, took.Seconds()*1000)
			}
			b.Log(report)
			b.ReportMetric(slowest.Seconds()*1000, "slowest-page-ms")
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", h.cmd.Process.Pid))
			if peak := regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status); peak != nil {
				kilobytes, _ := strconv.ParseFloat(string(peak[1]), 64)
				b.ReportMetric(kilobytes*1024/1e6, "peak-MB")
			}
			h.interrupt()
			began := time.Now()
			h.start(b)
			b.ReportMetric(time.Since(began).Seconds(), "restart-s")
		})
	}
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
