package upload

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wsxd/wsxd/internal/files/outbox"
	"github.com/wsxd/wsxd/internal/matchline"
)

const (
	unreachable = 0
	hanging     = -1
)

// lineHub answers lines with a status, in virtual time, and takes every bundle. It refuses lines of the game "invented".
type lineHub struct {
	mu         sync.Mutex
	status     int
	retryAfter string
	requests   int
	got        []matchline.Line
}

func (h *lineHub) RoundTrip(r *http.Request) (*http.Response, error) {
	if !strings.HasSuffix(r.URL.Path, matchline.Route) {
		return always(http.StatusCreated).RoundTrip(r)
	}
	var batch matchline.Batch
	if err := json.NewDecoder(r.Body).Decode(&batch); err != nil {
		return nil, err
	}
	h.mu.Lock()
	h.requests++
	status, w, receipt := h.status, httptest.NewRecorder(), matchline.Receipt{}
	for i, line := range batch.Lines {
		if line.Game == "invented" {
			receipt.Refused = append(receipt.Refused, matchline.Refusal{Line: i, Reason: "too many builds"})
		} else if receipt.Accepted++; status == http.StatusOK {
			h.got = append(h.got, line)
		}
	}
	w.Header().Set("Retry-After", h.retryAfter)
	h.mu.Unlock()
	switch status {
	case hanging:
		<-r.Context().Done()
		return nil, r.Context().Err()
	case unreachable:
		return nil, errors.New("connection refused")
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(receipt)
	return w.Result(), nil
}

func (h *lineHub) seen() (requests int, got []matchline.Line) {
	synctest.Wait()
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.requests, h.got
}

func (h *lineHub) answer(status int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.status = status
}

func startLines(t *testing.T, dir string, hub *lineHub) *Lines {
	client, _ := NewClient("127.0.0.1:1", "token", false)
	client.http.Transport = hub
	q := start(client, Config{Dir: filepath.Join(dir, "bundles")})
	lines := q.StartLines(filepath.Join(dir, "matches"))
	t.Cleanup(func() { lines.Close(0); q.Close() })
	return lines
}

func put(lines *Lines, serial int, game string, outcome matchline.Outcome, final bool) {
	line := matchline.Line{Tags: []matchline.Tag{matchline.Tag(serial)}, Game: game, Builds: []string{"1"}, Outcome: outcome}
	lines.Put(serial, outbox.WaitingLine{Began: time.Now(), Line: line}, final)
	synctest.Wait()
}

func onDisk(dir string) int {
	entries, _ := os.ReadDir(filepath.Join(dir, "matches"))
	return len(entries)
}

func TestLinesOutlastAnAbsentHubAndGoAsOneBatchWithTheirAge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, hub := t.TempDir(), &lineHub{status: unreachable}
		lines := startLines(t, dir, hub)
		for i := range 20 {
			put(lines, 1+i, "g", matchline.InSync, true)
			time.Sleep(2 * time.Second)
		}
		if requests, _ := hub.seen(); requests > 9 {
			t.Errorf("each match undid the back-off: %d requests", requests)
		}
		lines.Close(time.Second)
		time.Sleep(time.Hour)

		hub = &lineHub{status: http.StatusOK}
		lines = startLines(t, dir, hub)
		if requests, got := hub.seen(); requests != 1 || len(got) != 20 || got[0].Age < 3600 || got[0].Age > 3640 || onDisk(dir) != 0 || lines.Status().Sent != 20 {
			t.Errorf("%d requests brought %+v, and %d files are left", requests, got, onDisk(dir))
		}
	})
}

func TestADraftIsReplacedAndSentOnlyAfterItsDaemonsDeath(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, hub := t.TempDir(), &lineHub{status: http.StatusOK}
		lines := startLines(t, dir, hub)
		put(lines, 1, "g", matchline.NothingCompared, false)
		put(lines, 1, "g", matchline.InSync, true)
		put(lines, 2, "g", matchline.PartlyCompared, false)
		put(lines, 2, "g", matchline.Desync, false)
		if _, got := hub.seen(); len(got) != 1 || got[0].Outcome != matchline.InSync || onDisk(dir) != 1 {
			t.Fatalf("the hub has %+v, and the disk %d", got, onDisk(dir))
		}
		startLines(t, dir, hub)
		if _, got := hub.seen(); len(got) != 2 || got[1].Outcome != matchline.Desync {
			t.Errorf("after a restart the hub has %+v", got)
		}
	})
}

func TestNoHubHoldsUpBundlesOrTheExitForLines(t *testing.T) {
	for status, delay := range map[int]time.Duration{
		http.StatusNotFound: 0, http.StatusUnauthorized: 0, http.StatusBadRequest: 0, http.StatusServiceUnavailable: 0, unreachable: 0, hanging: 2 * time.Second,
	} {
		synctest.Test(t, func(t *testing.T) {
			dir := t.TempDir()
			lines := startLines(t, dir, &lineHub{status: status})
			put(lines, 1, "g", matchline.InSync, true)
			put(lines, 2, "g", matchline.InSync, true)
			putBundle(t, filepath.Join(dir, "bundles"), "a.zip", []byte("a"))
			lines.queue.Kick()
			if synctest.Wait(); lines.queue.Pending() != 0 || lines.queue.Status().Uploaded != 1 || onDisk(dir) != 2 {
				t.Errorf("status %d: %+v, and %d lines are on disk", status, lines.queue.Status(), onDisk(dir))
			}
			began := time.Now()
			if lines.Close(2 * time.Second); time.Since(began) != delay || onDisk(dir) != 2 {
				t.Errorf("status %d: the exit took %v and left %d lines", status, time.Since(began), onDisk(dir))
			}
		})
	}
}

func TestLinesHonourRetryAfterAtExitToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hub := &lineHub{status: http.StatusTooManyRequests, retryAfter: "600"}
		lines := startLines(t, t.TempDir(), hub)
		put(lines, 1, "g", matchline.InSync, true)
		hub.answer(http.StatusOK)
		time.Sleep(599 * time.Second)
		put(lines, 2, "g", matchline.InSync, true)
		lines.Close(time.Second)
		if requests, _ := hub.seen(); requests != 1 {
			t.Errorf("%d requests", requests)
		}
	})
}

func TestARefusedOrDamagedLineIsKeptAndHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, hub := t.TempDir(), &lineHub{status: http.StatusOK}
		lines := startLines(t, dir, hub)
		put(lines, 1, "invented", matchline.InSync, true)
		if !strings.Contains(lines.Status().LastError, "too many builds") {
			t.Errorf("the status is %+v", lines.Status())
		}
		put(lines, 2, "", matchline.InSync, true)
		put(lines, 3, "g", matchline.InSync, true)
		time.Sleep(time.Hour)
		if requests, got := hub.seen(); requests != 2 || len(got) != 1 || onDisk(dir) != 2 {
			t.Errorf("%d requests brought %+v, and %d files are left", requests, got, onDisk(dir))
		}
	})
}

func TestALineThatTheDiskRefusesIsSentFromMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, hub := t.TempDir(), &lineHub{status: http.StatusOK}
		if err := os.WriteFile(filepath.Join(dir, "matches"), nil, 0o600); err != nil {
			t.Fatal(err)
		}
		put(startLines(t, dir, hub), 1, "g", matchline.Desync, true)
		if _, got := hub.seen(); len(got) != 1 {
			t.Errorf("the hub has %+v", got)
		}
	})
}
