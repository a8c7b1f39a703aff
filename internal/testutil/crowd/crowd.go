// Package crowd is the state that the benchmarks of the state stream share:
// entities of 17 fields, some of which move.
package crowd

import (
	"encoding/binary"
	"math"
	"math/rand/v2"

	"github.com/wsxd/wsxd/client"
	"github.com/wsxd/wsxd/internal/record"
)

// Everything as movingEvery changes every field of every entity on every tick.
const Everything = 0

var (
	floatNames = [...]string{"x", "y", "z", "vx", "vy", "vz", "angle", "speed"}
	intNames   = [...]string{"id", "team", "health", "mana", "target", "order", "cooldown", "ammo", "flags"}
)

type entity struct {
	floats [len(floatNames)]float32
	ints   [len(intNames)]int32
}

// Crowd is a seeded state.
type Crowd struct {
	entities    []entity
	movingEvery int
	random      *rand.Rand
}

// New makes a crowd in which one of movingEvery entities, drawn anew for each
// tick, changes its place, velocity and angle.
func New(entities, movingEvery int) *Crowd {
	c := &Crowd{make([]entity, entities), movingEvery, rand.New(rand.NewPCG(1, 1))}
	for i := range c.entities {
		c.scramble(&c.entities[i])
		c.entities[i].ints[0] = int32(i)
	}
	return c
}

func (c *Crowd) scramble(e *entity) {
	for i := range e.floats {
		e.floats[i] = c.random.Float32() * 1000
	}
	for i := range e.ints {
		e.ints[i] = (e.ints[i] + 1 + c.random.Int32N(999)) % 1000
	}
}

// Step runs a tick.
func (c *Crowd) Step() {
	for i := range c.entities {
		if e := &c.entities[i]; c.movingEvery == Everything {
			c.scramble(e)
		} else if c.random.IntN(c.movingEvery) == 0 {
			for f := range 7 {
				e.floats[f] += c.random.Float32() - 0.5
			}
		}
	}
}

// Describe writes the top-level member "entities".
func (c *Crowd) Describe(s *client.State) {
	s.Array("entities")
	for i := range c.entities {
		e := &c.entities[i]
		s.Object("")
		for f, name := range &intNames {
			s.Int(name, int64(e.ints[f]))
		}
		for f, name := range &floatNames {
			s.Float32(name, e.floats[f])
		}
		s.End()
	}
	s.End()
}

// Record appends the record that a client makes of Describe.
func (c *Crowd) Record(dst []byte) []byte {
	dst = record.Append(dst, record.Array, "entities", 0)
	for i := range c.entities {
		e := &c.entities[i]
		dst = record.Append(dst, record.Object, "", 0)
		for f, name := range &intNames {
			dst = record.Append(dst, record.Int, name, uint64(e.ints[f]))
		}
		for f, name := range &floatNames {
			dst = record.Append(dst, record.Float32, name, uint64(math.Float32bits(e.floats[f])))
		}
		dst = append(dst, byte(record.End))
	}
	return append(dst, byte(record.End))
}

// Values appends each entity's integers and then its floats, as a C program holds them.
func (c *Crowd) Values(dst []byte) []byte {
	for i := range c.entities {
		dst, _ = binary.Append(dst, binary.NativeEndian, c.entities[i].ints[:]) // these types cannot fail
		dst, _ = binary.Append(dst, binary.NativeEndian, c.entities[i].floats[:])
	}
	return dst
}
