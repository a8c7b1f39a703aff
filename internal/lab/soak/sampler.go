package soak

import (
	"bytes"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/wsxd/wsxd/internal/daemon/panel"
)

// maxSamples bounds the series. When it is reached, every other sample goes and the interval doubles.
const maxSamples = 400

// Sample is the daemons' use of the machine at one moment.
type Sample struct {
	Seconds float64 `json:"seconds"`
	// Compared is the sum over the matches settled so far.
	Compared           uint64 `json:"compared"`
	CPUPercent         Spread `json:"cpuPercent"`
	MemoryBytes        Spread `json:"memoryBytes"`
	HeapBytes          Spread `json:"heapBytes"`
	Goroutines         Spread `json:"goroutines"`
	Descriptors        Spread `json:"descriptors"`
	WireBytesPerSecond Spread `json:"wireBytesPerSecond"`
}

// Spread is one figure over all daemons.
type Spread struct {
	Mean  float64 `json:"mean"`
	Max   float64 `json:"max"`
	count int
}

func (s *Spread) add(value float64) {
	s.count++
	s.Mean += (value - s.Mean) / float64(s.count)
	s.Max = max(s.Max, value)
}

// sampler scrapes the daemons' metrics. Its results may be read once it has stopped.
type sampler struct {
	compared atomic.Uint64
	previous map[string]scrape

	samples               []Sample
	cpuSeconds, wireBytes float64
	peakMemory            float64
}

type scrape struct {
	at     time.Time
	values map[string]float64
}

func (s *sampler) start(nodes []*node) (stop func()) {
	var addresses []string
	for _, n := range nodes {
		addresses = append(addresses, n.Address.HTTP)
	}
	s.previous = map[string]scrape{}
	started := time.Now()
	s.sample(addresses, started) // only the counters' starting values
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for interval := time.Second; sleep(ctx, interval) == nil; {
			if s.sample(addresses, started); len(s.samples) >= maxSamples {
				s.thin()
				interval *= 2
			}
		}
	})
	return func() {
		cancel()
		running.Wait()
		s.sample(addresses, started)
	}
}

func (s *sampler) thin() {
	for i := range len(s.samples) / 2 {
		s.samples[i] = s.samples[2*i+1]
	}
	s.samples = s.samples[:len(s.samples)/2]
}

func (s *sampler) sample(addresses []string, started time.Time) {
	sample := Sample{Seconds: time.Since(started).Seconds(), Compared: s.compared.Load()}
	for i, now := range scrapeAll(addresses) {
		if now.values == nil {
			continue // it is being restarted
		}
		address := addresses[i]
		before, known := s.previous[address]
		s.previous[address] = now
		if !known {
			continue
		}
		if now.values["process_start_time_seconds"] != before.values["process_start_time_seconds"] {
			before.values = nil // a new process counts from 0
		}
		growth := func(name string) float64 { return max(0, now.values[name]-before.values[name]) }
		cpu, wire := growth("process_cpu_seconds_total"), growth("wsxd_wire_sent_bytes_total")
		s.cpuSeconds, s.wireBytes = s.cpuSeconds+cpu, s.wireBytes+wire
		s.peakMemory = max(s.peakMemory, now.values["process_resident_memory_bytes"])
		// CPU time comes in steps of 10 ms, too coarse for a rate over a moment.
		if seconds := now.at.Sub(before.at).Seconds(); seconds >= 0.5 {
			sample.CPUPercent.add(100 * cpu / seconds)
			sample.WireBytesPerSecond.add(wire / seconds)
			sample.MemoryBytes.add(now.values["process_resident_memory_bytes"])
			sample.HeapBytes.add(now.values["go_memstats_heap_inuse_bytes"])
			sample.Goroutines.add(now.values["go_goroutines"])
			sample.Descriptors.add(now.values["process_open_fds"])
		}
	}
	if sample.CPUPercent.count > 0 {
		s.samples = append(s.samples, sample)
	}
}

func scrapeAll(addresses []string) []scrape {
	scrapes := make([]scrape, len(addresses))
	var running sync.WaitGroup
	for i, address := range addresses {
		running.Go(func() {
			if body, err := panel.Get(context.Background(), address, "/metrics"); err == nil {
				scrapes[i] = scrape{time.Now(), plainSeries(body)}
			}
		})
	}
	running.Wait()
	return scrapes
}

// plainSeries reads the counters and gauges that have one series from Prometheus' text format.
func plainSeries(text []byte) map[string]float64 {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, _ := parser.TextToMetricFamilies(bytes.NewReader(text)) // what it could not read counts as 0
	values := map[string]float64{}
	for name, family := range families {
		if series := family.GetMetric(); len(series) == 1 {
			values[name] = series[0].GetCounter().GetValue() + series[0].GetGauge().GetValue()
		}
	}
	return values
}
