package hub

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/wsxd/wsxd/internal/hub/cluster"
	"github.com/wsxd/wsxd/internal/hub/store"
	"github.com/wsxd/wsxd/internal/matchline"
)

// linesPerUpload is how many match lines a tester may send for each upload of Limits.TesterRate.
const linesPerUpload = 10

// matches takes the lines of --report-matches, and answers for the desync rate.
type matches struct {
	hub     *Hub
	counter *store.MatchCounter
	lines   *prometheus.CounterVec

	mu sync.Mutex
	// rates has an entry for each token that has reported since the start.
	rates map[int64]*rate.Limiter
}

func newMatches(h *Hub) *matches {
	m := &matches{hub: h, counter: h.store.NewMatchCounter(), rates: map[int64]*rate.Limiter{}}
	m.lines = prometheus.NewCounterVec(prometheus.CounterOpts{Name: "wsxd_hub_match_lines_total", Help: "Lines about matches, by how they ended."}, []string{"result"})
	for _, result := range []string{"accepted", "refused", "failed"} {
		m.lines.WithLabelValues(result)
	}
	return m
}

func (m *matches) rateOf(tester store.Tester) *rate.Limiter {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.rates[tester.ID] == nil {
		m.rates[tester.ID] = rate.NewLimiter(rate.Inf, 0)
		if perSecond := m.hub.config.Limits.TesterRate * linesPerUpload; perSecond > 0 && tester.ID != store.Admin.ID {
			m.rates[tester.ID] = rate.NewLimiter(rate.Limit(perSecond), max(matchline.MaxLines, int(perSecond*burstSeconds)))
		}
	}
	return m.rates[tester.ID]
}

func (m *matches) add(w http.ResponseWriter, r *http.Request) error {
	tester, err := m.hub.sender(r)
	if err != nil {
		return err
	}
	limiter := m.rateOf(tester)
	if !limiter.Allow() {
		perSecond := float64(limiter.Limit())
		wait := time.Duration((1 - limiter.Tokens()) / perSecond * float64(time.Second))
		return tooMany(max(wait, time.Second), "the limit is %g match lines a second for each tester", perSecond)
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, matchline.MaxBody))
	lines, refused, invalid := matchline.Parse(body)
	// The cost is known only now, so it is paid by the requests that follow. Junk costs by its size.
	cost := min(max(len(lines)-1, len(body)>>10), matchline.MaxLines)
	limiter.ReserveN(time.Now(), cost)
	m.hub.cluster.Tell(cluster.Key{Kind: cluster.MatchLines, Of: account(tester)}, int64(1+cost))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return &refusal{status: http.StatusRequestEntityTooLarge, message: "a request has at most 1 MiB of match lines"}
	} else if err != nil {
		return &refusal{status: http.StatusRequestTimeout, message: "the request broke off"}
	} else if invalid != nil {
		return store.BadInput(invalid.Error())
	}
	beyondLimits, err := m.counter.Count(r.Context(), tester, lines, time.Now())
	if err != nil {
		m.lines.WithLabelValues("failed").Add(float64(len(lines)))
		return err
	}
	receipt := matchline.Receipt{Refused: append(append([]matchline.Refusal{}, refused...), beyondLimits...)}
	receipt.Accepted = len(lines) - len(receipt.Refused)
	m.lines.WithLabelValues("accepted").Add(float64(receipt.Accepted))
	m.lines.WithLabelValues("refused").Add(float64(len(receipt.Refused)))
	return reply(w, http.StatusOK, receipt)
}

func (m *matches) listBuilds(w http.ResponseWriter, r *http.Request) error {
	var answer struct {
		Builds store.MatchBuilds `json:"builds"`
		Next   string            `json:"next,omitempty"`
	}
	filter, page, err := selection(r)
	if err != nil {
		return err
	}
	all, err := m.hub.store.MatchBuilds(r.Context())
	if err == nil {
		answer.Builds, answer.Next, err = all.Under(filter).Page(page)
	}
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, answer)
}

func (m *matches) keepPruned(ctx context.Context) {
	for ctx.Err() == nil {
		more, err := m.hub.store.PruneMatches(ctx, time.Now())
		if err != nil && ctx.Err() == nil {
			m.hub.log.Warn("cannot forget old matches", zap.Error(err))
		}
		wait := time.Minute
		if more { // Lines get their turn in between.
			wait = 100 * time.Millisecond
		}
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
}

// Describe implements prometheus.Collector as snapshot does.
func (*matches) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector. A match can move from one outcome to another, so these are no counters.
func (m *matches) Collect(out chan<- prometheus.Metric) {
	m.lines.Collect(out)
	totals, err := m.hub.store.MatchTotals(context.Background())
	if err != nil {
		return
	}
	series := prometheus.NewDesc("wsxd_hub_matches", "Reported matches of all builds, each once, by outcome.", []string{"outcome"}, nil)
	for outcome, count := range map[string]int{
		"in_sync": totals.Matches - totals.Desynced - totals.Partly, "partly_compared": totals.Partly, "desync": totals.Desynced,
		"nothing_compared": totals.Uncompared, "test": totals.Tests,
	} {
		out <- prometheus.MustNewConstMetric(series, prometheus.GaugeValue, float64(count), outcome)
	}
}
