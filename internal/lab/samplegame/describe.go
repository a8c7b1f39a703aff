package samplegame

import (
	"strings"

	"github.com/wsxd/wsxd/client"
)

const (
	terrainEvery = 50
	sceneryRow   = 250
)

var (
	components   = []string{"clock", "rng", "worms", "shells", "teams"}
	contributors = []client.Contributor{{Name: "weather"}, {Name: "terrain", Every: terrainEvery}}
)

// describe is all that the game does to get both its hashes and its detail.
func (g *game) describe(s *client.State) {
	s.Object("clock")
	s.Uint("tick", uint64(g.sim.tick))
	s.Int("msLeft", int64(g.sim.msLeft))
	s.Int("bannerTicks", int64(g.sim.bannerTicks))
	s.End()

	s.Uint("rng", g.sim.random)
	describeEach(s, "worms", g.sim.worms, func(w worm) {
		s.Int("id", int64(w.id))
		s.Int("team", int64(w.team))
		s.Float32("x", w.x)
		s.Float32("vx", w.vx)
		s.Float32("facing", w.facing)
		s.Int("energy", int64(w.energy))
		s.Int("mass", int64(w.mass))
		s.Int("crates", int64(w.crates))
	})
	describeEach(s, "shells", g.sim.shells, func(shot shell) {
		s.Uint("id", uint64(shot.id))
		s.Float32("x", shot.x)
		s.Float32("y", shot.y)
		s.Float32("vx", shot.vx)
		s.Float32("vy", shot.vy)
	})
	describeEach(s, "teams", g.sim.teams, func(t team) {
		s.Int("moves", t.moves)
		s.Int("mass", int64(t.mass))
	})

	s.Object("weather")
	s.Int("wind", int64(g.sim.weather.wind))
	s.Int("raindrops", g.sim.weather.raindrops)
	s.End()

	if s.Due("terrain") {
		s.Array("terrain")
		for _, height := range g.sim.terrain {
			s.Int("", int64(height))
		}
		s.End()
	}
	if len(g.scenery) > 0 {
		describeEach(s, "scenery", g.scenery, func(row string) { s.String("tiles", row) })
	}

	s.Object("local")
	s.Float32("camera", g.sim.worms[g.options.Player%g.setup.Players*wormsPerTeam].x)
	s.Uint("dust", g.sim.dust)
	s.End()
}

func describeEach[T any](s *client.State, name string, list []T, describe func(T)) {
	s.Array(name)
	for _, element := range list {
		s.Object("")
		describe(element)
		s.End()
	}
	s.End()
}

// makeScenery returns rows of tiles that bring a state's JSON to about StateBytes.
func makeScenery(s setup) []string {
	const tiles, stateBytes, teamBytes = "....,,,__~~^^#ox", 400, 440
	const rowBytes = sceneryRow + len(`{"tiles":""},`)
	rows := make([]string, max(s.StateBytes-stateBytes-teamBytes*s.Players, 0)/rowBytes)
	for y := range rows {
		var row strings.Builder
		for x := range uint64(sceneryRow / 5) {
			row.WriteString(strings.Repeat(string(tiles[noise(s.Seed, x, uint64(y))%uint64(len(tiles))]), 5))
		}
		rows[y] = row.String()
	}
	return rows
}
