package hub

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/wsxd/wsxd/internal/hub/store"
)

// metrics holds counts only: no name of a tester, game or lobby is a label.
type metrics struct {
	http.Handler
	registry            *prometheus.Registry
	uploads             *prometheus.CounterVec
	pruned, wrongTokens prometheus.Counter
}

func newMetrics(h *Hub) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(snapshot{h}, h.matches)
	prometheus.WrapRegistererWithPrefix("wsxd_hub_", registry).MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	in := promauto.With(registry)
	m := &metrics{
		registry:    registry,
		Handler:     promhttp.HandlerFor(registry, promhttp.HandlerOpts{}),
		uploads:     in.NewCounterVec(prometheus.CounterOpts{Name: "wsxd_hub_uploads_total", Help: "Uploads, by how they ended."}, []string{"result"}),
		pruned:      in.NewCounter(prometheus.CounterOpts{Name: "wsxd_hub_bundles_pruned_total", Help: "Bundles removed for age or space."}),
		wrongTokens: in.NewCounter(prometheus.CounterOpts{Name: "wsxd_hub_wrong_tokens_total", Help: "Requests with a token that the hub does not know."}),
	}
	for _, result := range []string{"stored", "duplicate", "limited", "refused", "failed"} {
		m.uploads.WithLabelValues(result)
	}
	return m
}

// snapshot reads the hub's parts at each scrape.
type snapshot struct{ hub *Hub }

// Describe sends nothing, which leaves the series free to come and go.
func (snapshot) Describe(chan<- *prometheus.Desc) {}

func (s snapshot) Collect(out chan<- prometheus.Metric) {
	emit := func(kind prometheus.ValueType, name, help string, value float64, labels prometheus.Labels) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("wsxd_hub_"+name, help, nil, labels), kind, value)
	}
	gauge := func(name, help string, value float64) { emit(prometheus.GaugeValue, name, help, value, nil) }
	// The other series come in time, whatever the database does.
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	if bundles, bytes, err := s.hub.store.Totals(ctx); err == nil {
		gauge("bundles", "Bundles in the store.", float64(bundles))
		gauge("stored_bytes", "Size of the stored bundles.", float64(bytes))
	}
	if overview, err := s.hub.store.Overview(ctx, store.Filter{}); err == nil {
		gauge("incidents", "Desyncs of which the store has a bundle.", float64(overview.Incidents))
		gauge("open_bugs", "Bugs that are not marked fixed, or have reopened.", float64(overview.Open))
	}
	if s.hub.config.Webhook != "" {
		if waiting, err := s.hub.store.WaitingEvents(ctx); err == nil {
			gauge("webhook_queued", "Events that wait for the webhook, of all hubs.", float64(waiting))
		}
	}
	hubs, linked := s.hub.cluster.Counts()
	gauge("hubs", "Hubs that use the database, this one included.", float64(hubs))
	gauge("linked_hubs", "Other hubs to which this one has a link.", float64(linked))
	lobbies, members := s.hub.lobbies.Counts()
	gauge("lobbies", "Lobbies with a member, whose home is this hub.", float64(lobbies))
	gauge("lobby_members", "Members of those lobbies.", float64(members))
	if s.hub.relay == nil {
		return
	}
	stats := s.hub.relay.Stats()
	gauge("relay_allocations", "TURN allocations.", float64(stats.Allocations))
	emit(prometheus.CounterValue, "relayed_bytes_total", "Bytes that TURN passed on.", float64(stats.BytesRelayed), nil)
	for reason, count := range stats.Refused {
		emit(prometheus.CounterValue, "relay_refused_total", "What TURN refused, by reason.", float64(count), prometheus.Labels{"reason": reason})
	}
}
