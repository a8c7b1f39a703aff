//go:build unix

package client_test

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os/exec"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/wsxd/wsxd/client"
	"github.com/wsxd/wsxd/internal/testutil/clienttest"
)

// BenchmarkClients reports, for each client, the medians of:
//
//	queue-ns     queueing a tick of six component hashes
//	flush/write  flushing it, over a bare write of the same bytes
//	absent-ns    a frame without a daemon
//	scope-ns     entering a scope, setting its entity and leaving it
//	traced-ns    a tick of 100 entries, each with two scopes and an entity, and a checkpoint
//	hash-ns      a tick of 1,000 entities of 8 fields, without details
//	pull-ns      the same, kept for pulling
//	push-ns      the same, pushed and flushed, with one entity changed: the default
//	json-ns      the same, pushed to a daemon without the stream
//
// The socket is read between the timed batches, on the same thread.
func BenchmarkClients(b *testing.B) {
	for _, language := range clienttest.Languages {
		b.Run(language, func(b *testing.B) {
			reportFigures(b, func() map[string]float64 { return measure(b, language, 1001) })
		})
	}
}

func TestTicksAllocateNothing(t *testing.T) {
	for _, language := range clienttest.Languages {
		t.Run(language, func(t *testing.T) {
			figures := measure(t, language, 3)
			if allocations, ok := figures["allocations"]; !ok || allocations+figures["shed"] != 0 {
				t.Errorf("got %v", figures)
			}
		})
	}
}

func measure(t testing.TB, language string, rounds int) map[string]float64 {
	var command []string
	switch language {
	case "go":
		return measureGo(t, rounds)
	case "c":
		command = []string{builder.Build(t, "bench-c", "gcc", append([]string{"-O2", "-o", "OUT", "client/testdata/bench.c"}, clienttest.StrictC...)...)}
	case "csharp":
		command = builder.CSharp(t, "bench.exe", "client/testdata/Bench.cs")
	}
	output, err := exec.Command(command[0], append(command[1:], socketPath(t), fmt.Sprint(rounds))...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return parseFigures(t, string(output))
}

type entity struct {
	x, y, vx, vy   float32
	angle          float64
	health, target int32
	flags          uint32
}

func randomEntities() []entity {
	entities, random := make([]entity, 1000), rand.New(rand.NewPCG(1, 1))
	for i := range entities {
		a, b, n := float32(random.Int32())/7e6, float32(random.Int32())/9e6, random.Int32N(1000)
		entities[i] = entity{a, b, b, a, float64(random.Int32()) / 1e9, n, n, uint32(n)}
	}
	return entities
}

func describe(s *client.State, entities []entity) {
	writeEntities(s, entities)
	s.Send()
}

func writeEntities(s *client.State, entities []entity) {
	s.Array("entities")
	for i := 0; s.Active() && i < len(entities); i++ {
		e := &entities[i]
		s.Object("")
		s.Float32("x", e.x)
		s.Float32("y", e.y)
		s.Float32("vx", e.vx)
		s.Float32("vy", e.vy)
		s.Float64("angle", e.angle)
		s.Int("health", int64(e.health))
		s.Int("target", int64(e.target))
		s.Uint("flags", uint64(e.flags))
		s.End()
	}
}

func traceTick(c *client.Client) {
	defer c.Scope("combat").End()
	for id := range int64(100) {
		c.Entity(id)
		scope := c.Scope("spawn")
		c.TraceAt("draw", id, false)
		scope.End()
	}
	c.CheckpointState("combat", func(s *client.State) { s.Int("x", 1) })
}

// rawSocket returns a non-blocking descriptor that the runtime does not watch.
func rawSocket(t testing.TB, conn net.Conn, err error) (fd int) {
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	raw, err := conn.(*net.UnixConn).SyscallConn()
	if err != nil || raw.Control(func(original uintptr) { fd, err = syscall.Dup(int(original)) }) != nil || err != nil {
		t.Fatal("cannot copy the socket: ", err)
	}
	return fd
}

type goBench struct {
	client  *client.Client
	readers []int
	sink    []byte
	rounds  int
	figures map[string]float64
}

func (g *goBench) timeBatch(step func(), batch int) float64 {
	for _, fd := range g.readers {
		for n := 1; n > 0; n, _ = syscall.Read(fd, g.sink) {
			g.client.Flush()
		}
	}
	start := time.Now()
	for range batch {
		step()
	}
	return float64(time.Since(start)) / float64(batch)
}

// measure reports the ratio to the baseline, if there is one, less the queueing.
func (g *goBench) measure(name string, step func(), batch int, baseline func()) {
	for range 260 {
		g.timeBatch(step, 1)
	}
	g.figures["allocations"] += testing.AllocsPerRun(20, func() { g.timeBatch(step, 1) })
	samples := make([]float64, g.rounds)
	for i := range samples {
		if samples[i] = g.timeBatch(step, batch); baseline != nil {
			samples[i] = (samples[i] - g.figures["queue-ns"]) / g.timeBatch(baseline, batch)
		}
	}
	slices.Sort(samples)
	g.figures[name] = samples[g.rounds/2]
}

func measureGo(t testing.TB, rounds int) map[string]float64 {
	const batch = 100
	daemon := listen(t, "unix", socketPath(t))
	c, absent := client.Open(client.Options{Game: "bench", Address: daemon.address}), client.Open(client.Options{Game: "bench"})
	conn, err := net.Dial("unix", daemon.listener.Addr().String())
	bare := rawSocket(t, conn, err)
	g := goBench{client: c, sink: make([]byte, 1<<20), rounds: rounds, figures: map[string]float64{}}
	for range 2 {
		conn, err := daemon.listener.Accept()
		g.readers = append(g.readers, rawSocket(t, conn, err))
	}
	defer func() {
		for _, fd := range append(g.readers, bare) {
			syscall.Close(fd)
		}
		c.Close()
		absent.Close()
	}()
	entities := randomEntities()
	tick := client.Tick{Number: 100000, Components: []uint64{1, 2, 3, 4, 5, 6}}
	queue := func() {
		tick.Number++
		c.Tick(tick)
	}
	c.Begin(client.Match{ID: "hashes"})
	absent.Begin(client.Match{ID: "absent"})
	g.timeBatch(queue, 1)
	line := make([]byte, c.Stats().QueuedBytes)

	g.measure("queue-ns", queue, batch, nil)
	g.measure("flush/write", func() { queue(); c.Flush() }, batch, func() { _, _ = syscall.Write(bare, line) })
	g.measure("absent-ns", func() { describe(absent.State(1), entities); absent.Poll() }, batch, nil)
	g.measure("scope-ns", func() { scope := c.Scope("combat"); c.Entity(7); scope.End() }, 100*batch, nil)
	g.measure("traced-ns", func() { traceTick(c); queue() }, 1, nil)
	for name, details := range map[string]client.DetailMode{"hash-ns": client.NoDetails, "pull-ns": client.PullDetails, "json-ns": client.PushDetails} {
		c.Begin(client.Match{ID: name, Components: []string{"entities"}, Details: details})
		g.measure(name, func() { tick.Number++; describe(c.State(tick.Number), entities) }, 1, nil)
	}
	_, _ = syscall.Write(g.readers[0], []byte(welcome+"\n"))
	c.Next(-1)
	c.Begin(client.Match{ID: "stream", Components: []string{"entities"}})
	g.measure("push-ns", func() {
		tick.Number++
		entities[tick.Number%1000].x++
		describe(c.State(tick.Number), entities)
	}, 1, nil)
	g.figures["shed"] = float64(c.Stats().ShedTicks + c.Stats().ShedDetails)
	return g.figures
}
