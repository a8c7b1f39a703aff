package samplegame

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
)

// save writes this machine's world and its server's.
func (g *game) save() ([]byte, error) {
	a := archive{bytes: g.saved[:0]}
	a.world(&g.sim.world)
	a.world(&g.server.world)
	a.word(&g.sim.dust)
	if len(g.padding) < g.options.SnapshotBytes {
		g.padding = make([]byte, g.options.SnapshotBytes)
		_, _ = rand.NewChaCha8([32]byte{}).Read(g.padding) // cannot fail
	}
	g.saved = append(a.bytes, g.padding[min(len(a.bytes), len(g.padding)):]...)
	return g.saved, nil
}

// load rolls back where the match is under way, and else starts from the save as a late joiner does.
func (g *game) load(tick uint32, data []byte) error {
	a, ours, servers, dust := archive{bytes: data, loading: true}, g.sim.clone(), g.server.clone(), uint64(0)
	a.world(&ours)
	a.world(&servers)
	a.word(&dust)
	if a.short {
		return errors.New("the snapshot is cut short")
	}
	if ours.tick != tick {
		return fmt.Errorf("the snapshot is of tick %d, not %d", ours.tick, tick)
	}
	if g.underWay {
		g.sim.rollBack(ours, tick+1 >= g.sim.bugTick)
	} else {
		g.sim.load(ours)
	}
	g.server.world, g.sim.dust, g.underWay = servers, dust, true
	return nil
}

// archive saves or loads, so that one list of fields serves both.
type archive struct {
	bytes          []byte
	loading, short bool
}

// world leaves out the teams' masses, which are derived, and what the setup decides.
func (a *archive) world(w *world) {
	integers(a, &w.tick)
	integers(a, &w.msLeft, &w.weather.wind)
	integers(a, &w.bannerTicks)
	integers(a, &w.random)
	integers(a, &w.weather.raindrops)
	for i := range w.worms {
		worm := &w.worms[i]
		integers(a, &worm.id)
		integers(a, &worm.energy, &worm.mass, &worm.crates)
		a.floats(&worm.x, &worm.vx, &worm.facing)
		worm.team = min(max(worm.id-1, 0)/wormsPerTeam, len(w.teams)-1)
	}
	count := uint64(len(w.shells))
	if a.word(&count); a.loading {
		w.shells = make([]shell, min(count, uint64(len(a.bytes))))
	}
	for i := range w.shells {
		shot := &w.shells[i]
		integers(a, &shot.id)
		a.floats(&shot.x, &shot.y, &shot.vx, &shot.vy)
	}
	for i := range w.teams {
		integers(a, &w.teams[i].moves)
	}
	for i := range w.terrain {
		integers(a, &w.terrain[i])
	}
}

func (a *archive) word(value *uint64) {
	if !a.loading {
		a.bytes = binary.AppendUvarint(a.bytes, *value)
		return
	}
	read, size := binary.Uvarint(a.bytes)
	*value, a.bytes, a.short = read, a.bytes[max(size, 0):], a.short || size <= 0
}

func integers[T int | int32 | int64 | uint32 | uint64](a *archive, values ...*T) {
	for _, value := range values {
		word := uint64(*value)
		a.word(&word)
		*value = T(word)
	}
}

func (a *archive) floats(values ...*float32) {
	for _, value := range values {
		bits := math.Float32bits(*value)
		integers(a, &bits)
		*value = math.Float32frombits(bits)
	}
}
