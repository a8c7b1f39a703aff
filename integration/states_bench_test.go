//go:build linux

package integration

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/record"
	"github.com/wsxd/wsxd/internal/testutil/crowd"
	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

// form is how a tick's state is sent. The release knows those up to asJSON.
type form int

const (
	hashesAlone form = iota
	asJSON
	asStream
)

// crowdLines makes each tick's line in every form.
type crowdLines struct {
	*crowd.Crowd
	streamed  stateStream
	tick      int
	jsonBytes int
}

func (c *crowdLines) next() [3][]byte {
	c.Step()
	c.tick++
	state := c.Record(nil)
	detail, _, _ := record.JSON(state)
	c.jsonBytes += len(detail)
	return [...][]byte{
		hashesAlone: tickLines(c.tick, 1, ""),
		asJSON:      tickLines(c.tick, 1, `,"detail":`+string(detail)),
		asStream:    tickLines(c.tick, 1, ","+c.streamed.member(state)),
	}
}

// daemonSet is daemons of one build in one match, which are sent one form of each tick.
type daemonSet struct {
	all   []*sidecar
	games []*rawGame
	form  form
	lines []byte
}

func startSet(b *testing.B, binary string, sent form, daemons int, args ...string) *daemonSet {
	all := []*sidecar{startSidecarOf(b, binary, append([]string{"--host", "127.0.0.1:0"}, args...)...)}
	for len(all) < daemons {
		all = append(all, startSidecarOf(b, binary, append([]string{"--join", all[0].lobbyAddress()}, args...)...))
	}
	waitLinked(all...)
	return &daemonSet{all: all, games: connectAll(all, `"match":"m"`), form: sent}
}

func (s *daemonSet) feed() {
	feedAll(s.games, s.lines)
	s.lines = s.lines[:0]
}

func (s *daemonSet) mean(of func(*sidecar) float64) (mean float64) {
	for _, daemon := range s.all {
		mean += of(daemon) / float64(len(s.all))
	}
	return mean
}

// crowdMatch is one crowd, played to several sets.
type crowdMatch struct {
	crowdLines
	sets []*daemonSet
}

func (m *crowdMatch) step() {
	lines := m.next()
	for _, s := range m.sets {
		s.lines = append(s.lines, lines[s.form]...)
	}
}

func (m *crowdMatch) flatOut(ticks int) {
	for tick := 1; tick <= ticks; tick++ {
		if m.step(); tick%100 == 0 {
			for _, s := range m.sets {
				s.feed()
			}
		}
	}
}

// paced gives each set its own part of a tick's 20 ms.
func (m *crowdMatch) paced(ticks int) {
	part := 20 * time.Millisecond / time.Duration(len(m.sets)+1)
	for next := time.Now(); ticks > 0; ticks, next = ticks-1, next.Add(part) {
		m.step()
		for i := range m.sets {
			next = next.Add(part)
			time.Sleep(time.Until(next))
			m.sets[(i+ticks/100)%len(m.sets)].feed()
		}
	}
}

// cost returns for each set the µs of CPU time that a daemon takes for a tick of play.
func (m *crowdMatch) cost(play func()) (micros []float64) {
	used := func(s *sidecar) float64 { return s.cpuTime().Seconds() * 1e6 }
	for _, s := range m.sets {
		micros = append(micros, s.mean(used))
	}
	from := m.tick
	play()
	time.Sleep(200 * time.Millisecond) // asking for the status again and again would count
	for i, s := range m.sets {
		last := s.all[0].waitStatus("every tick", func(now *status.Status) bool { return now.Totals.Ticks == uint64(m.tick) })
		if last.Totals.BadLines > 0 {
			s.all[0].t.Fatalf("lines were refused: %q", last.Warnings)
		}
		micros[i] = (s.mean(used) - micros[i]) / float64(m.tick-from)
	}
	return micros
}

// BenchmarkDaemonStates reports a daemon's CPU time for each tick of a crowd, flat out and at 50 ticks a
// second. The last release plays the same match. At that pace waking up is much of the cost, so the
// release also plays it without any state: floor-ratio is the ratio that would come of states that cost nothing.
func BenchmarkDaemonStates(b *testing.B) {
	present := edition{testenv.ModuleRoot(b), wsxdBinary(b)}
	old, err := buildRelease(present, releases[len(releases)-1].commit)
	if err != nil {
		b.Fatal(err)
	}
	for _, row := range []struct {
		name                           string
		form                           form
		entities, movingEvery, daemons int
		args                           []string
	}{
		{"tenth", asStream, 400, 10, 1, nil},
		{"tenth-x10", asStream, 4000, 10, 1, nil},
		{"tenth-with-peer", asStream, 400, 10, 2, nil},
		{"tenth-as-json", asJSON, 400, 10, 1, nil},
		{"everything", asStream, 400, crowd.Everything, 1, nil},
		{"everything-as-json", asJSON, 400, crowd.Everything, 1, nil},
		{"record-states", asStream, 400, 10, 1, []string{"--record-states"}},
		{"hashes", hashesAlone, 1, 10, 1, nil},
		{"hashes-15-peers", hashesAlone, 1, 10, 16, nil},
	} {
		b.Run(row.name, func(b *testing.B) {
			now, released := startSet(b, present.binary, row.form, row.daemons, row.args...), startSet(b, old.binary, min(row.form, asJSON), row.daemons)
			m := &crowdMatch{crowdLines{Crowd: crowd.New(row.entities, row.movingEvery)}, []*daemonSet{now, released}}
			if row.form != hashesAlone {
				m.sets = append(m.sets, startSet(b, old.binary, hashesAlone, row.daemons))
			}
			m.cost(func() { m.flatOut(100) })             // what a match costs once
			flatOut := m.cost(func() { m.flatOut(1500) }) // this also fills the release's memory
			paced := m.cost(func() {
				for b.Loop() {
					m.paced(600)
				}
			})
			b.ReportMetric(0, "ns/op")
			for prefix, micros := range map[string][]float64{"": paced, "flat-out-": flatOut} {
				b.ReportMetric(micros[0], prefix+"µs")
				b.ReportMetric(micros[1], "released-"+prefix+"µs")
				b.ReportMetric(micros[0]/micros[1], prefix+"ratio")
			}
			if len(paced) > 2 {
				b.ReportMetric(paced[2]/paced[1], "floor-ratio")
			}
			for unit, line := range map[string]string{"MB": "VmRSS", "private-MB": "RssAnon"} {
				memory := func(s *sidecar) float64 { return s.memoryMB(line) }
				b.ReportMetric(now.mean(memory), unit)
				b.ReportMetric(released.mean(memory), "released-"+unit)
			}
			if daemon := now.all[0]; row.args != nil {
				path := daemon.status().Match.Recording
				daemon.interrupt()
				mustContain(b, runWsxd(b, 0, "inspect", path), fmt.Sprint(m.tick, ", kept as their changes"))
				file, _ := os.Stat(path)
				b.ReportMetric(100*float64(file.Size())/float64(m.jsonBytes), "%-of-JSON-on-disk")
			}
		})
	}
}
