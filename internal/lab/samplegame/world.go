package samplegame

import (
	"fmt"
	"slices"
)

const (
	maxPlayers    = 32
	maxStateBytes = 16 << 20

	wormsPerTeam = 4
	fullEnergy   = 100
	fieldWidth   = 640
	columns      = 16
)

// setup is all that a replay needs to start a match again. The bug is not part of it.
type setup struct {
	Seed       uint64 `json:"seed"`
	Players    int    `json:"players"`
	StateBytes int    `json:"stateBytes"`
}

func (s setup) validate() error {
	if s.Players < 1 || s.Players > maxPlayers {
		return fmt.Errorf("a match has 1 to %d players, not %d", maxPlayers, s.Players)
	}
	if s.StateBytes < 0 || s.StateBytes > maxStateBytes {
		return fmt.Errorf("a state can be padded to 0 to %d bytes, not %d", maxStateBytes, s.StateBytes)
	}
	return nil
}

// world is the state that all machines must agree on.
type world struct {
	tick        uint32
	msLeft      int32
	bannerTicks int
	random      uint64
	worms       []worm
	shells      []shell
	teams       []team
	weather     weather
	terrain     [columns]int32
}

type worm struct {
	id, team      int
	x, vx, facing float32
	energy        int32
	mass, crates  int32
}

type shell struct {
	id           uint32
	x, y, vx, vy float32
}

type team struct {
	moves int64
	// mass is the sum over the team's worms. It is derived, so a save leaves it out.
	mass int32
}

// weather is a mod: it has a hash of its own, and the game does not read it.
type weather struct {
	wind      int32
	raindrops int64
}

func newWorld(s setup) world {
	w := world{random: s.Seed, teams: make([]team, s.Players)}
	for i := range s.Players * wormsPerTeam {
		born := worm{id: i + 1, team: i / wormsPerTeam, energy: fullEnergy}
		born.x, born.mass = float32(w.next()%fieldWidth), int32(5+w.next()%5)
		w.worms = append(w.worms, born)
		w.teams[born.team].mass += born.mass
	}
	for i := range w.terrain {
		w.terrain[i] = int32(400 + w.next()%200)
	}
	return w
}

func (w *world) clone() world {
	copied := *w
	copied.worms, copied.shells, copied.teams = slices.Clone(w.worms), slices.Clone(w.shells), slices.Clone(w.teams)
	return copied
}

// next advances the shared random numbers.
func (w *world) next() uint64 {
	w.random = w.random*6364136223846793005 + 1442695040888963407
	return w.random >> 33
}

// checksum is the game's own, coarse sync check: it covers only the worms' energy and places.
func (w *world) checksum() uint32 {
	var sum uint32
	for _, worm := range w.worms {
		sum = (sum*31+uint32(worm.energy))*31 + uint32(worm.x)
	}
	return sum
}

// noise gives well-mixed bits for a seed and a place in its sequence.
func noise(seed, a, b uint64) uint64 {
	x := seed
	for _, word := range [...]uint64{a, b, 0} {
		x = (x ^ x>>31 + word + 1) * 0x9e3779b97f4a7c15
	}
	return x >> 32
}
