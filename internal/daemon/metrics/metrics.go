// Package metrics presents the daemon's status as Prometheus series. It keeps
// no state, so a peer's series vanish with the peer.
package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/render/term"
)

const maxScrapesAtOnce = 8

// Handler serves the snapshot, and the Go and process series, from a registry of its own.
func Handler(snapshot func() *status.Status) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collector(snapshot),
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		ErrorHandling:       promhttp.ContinueOnError,
		MaxRequestsInFlight: maxScrapesAtOnce,
		// A compressor takes a megabyte of the daemon's memory to save a few kilobytes.
		DisableCompression: true,
	})
}

type collector func() *status.Status

// Describe names nothing, which lets the set of series follow the status.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (snapshot collector) Collect(out chan<- prometheus.Metric) {
	s := snapshot()
	collectDaemon(series{out: out}, s)
	for _, peer := range s.Peers {
		if !peer.Left {
			collectPeer(series{out: out}, peer)
		}
	}
}

// series emits metrics under a set of labels.
type series struct {
	out           chan<- prometheus.Metric
	names, values []string
}

func (s series) with(name, value string) series {
	s.names = append(s.names[:len(s.names):len(s.names)], name)
	s.values = append(s.values[:len(s.values):len(s.values)], term.Safe(value))
	return s
}

func (s series) describe(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("wsxd_"+name, help, s.names, nil)
}

func (s series) counter(name, help string, value uint64) {
	s.out <- prometheus.MustNewConstMetric(s.describe(name, help), prometheus.CounterValue, float64(value), s.values...)
}

func (s series) gauge(name, help string, value float64) {
	s.out <- prometheus.MustNewConstMetric(s.describe(name, help), prometheus.GaugeValue, value, s.values...)
}

func (s series) flag(name, help string, set bool) {
	if set {
		s.gauge(name, help, 1)
	} else {
		s.gauge(name, help, 0)
	}
}

// gaugeIfKnown leaves a gap in the graph where a zero would be a claim.
func gaugeIfKnown[N uint32 | int64 | float64](s series, name, help string, value *N) {
	if value != nil {
		s.gauge(name, help, float64(*value))
	}
}
