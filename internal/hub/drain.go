package hub

import (
	"context"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
)

const (
	// Anyone may ask whether the hub is ready, so an answer is kept for readyFor.
	readyFor    = time.Second
	readyWithin = 3 * time.Second
)

// readiness is whether a proxy should send requests here.
type readiness struct {
	draining atomic.Bool

	mu        sync.Mutex
	checkedAt time.Time
	problem   string
}

func (h *Hub) serveReadiness(w http.ResponseWriter, _ *http.Request) {
	problem := "the hub is shutting down"
	if !h.ready.draining.Load() {
		problem = h.storageProblem()
	}
	if problem != "" {
		http.Error(w, problem, http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}

// storageProblem names what is away, and leaves the details to the log.
func (h *Hub) storageProblem() string {
	h.ready.mu.Lock()
	defer h.ready.mu.Unlock()
	if time.Since(h.ready.checkedAt) < readyFor {
		return h.ready.problem
	}
	ctx, cancel := context.WithTimeout(context.Background(), readyWithin)
	defer cancel()
	problem := ""
	_, _, err := h.store.Totals(ctx)
	if err != nil {
		problem = "the database is away"
	} else if err = h.store.CheckBlobs(ctx); err != nil {
		problem = "the store of bundles is away"
	}
	if problem != "" && problem != h.ready.problem {
		h.log.Warn("not ready: "+problem, zap.Error(err))
	}
	h.ready.checkedAt, h.ready.problem = time.Now(), problem
	return problem
}

// handOver passes the lobbies and their members to the other hubs, and
// serves on while the proxy finds out. A hub that is alone has nobody to wait for.
func (h *Hub) handOver() {
	if h.ready.draining.Swap(true) || !h.cluster.Drain() {
		return
	}
	h.log.Info("passing lobbies to the other hubs")
	h.lobbies.Close()
	time.Sleep(h.config.DrainNotice)
}
