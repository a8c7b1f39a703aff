package samplegame

import (
	"cmp"
	"math"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/wsxd/wsxd/client"
)

const (
	tickMs = 20
	// noTimeLimitMs stands for "unlimited", and is far more than an int32 holds.
	noTimeLimitMs = 1e15

	drag        = 0.9
	push        = 0.25
	gravity     = 0.5
	blastRadius = 24
	blastDamage = 20

	sharedRain, localRain = 2, 3
	raceTicks             = 4
)

// simulation advances a world. Every product is narrowed before it is added,
// which keeps the compiler from fusing the two on some processors.
type simulation struct {
	world
	bug     Bug
	bugTick uint32
	locale  string
	// tracer is nil while nobody watches.
	tracer     *client.Client
	checkpoint func(*client.State) // if set, it describes the state after each system
	// dust is for this screen only.
	dust uint64
}

// has reports whether a bug is at work in this tick.
func (s *simulation) has(bug Bug) bool { return s.bug == bug && s.tick >= s.bugTick }

// draw returns a shared random number below n.
func (s *simulation) draw(n int) int {
	value := int(s.next() % uint64(n))
	if s.tracer != nil {
		s.tracer.TraceCaller(int64(value))
	}
	return value
}

func (s *simulation) step(inputs []input) {
	s.tick++
	s.run("clock", s.runClock)
	s.run("crawl", func() { s.crawl(inputs) })
	s.run("face", s.face)
	s.run("sting", s.sting)
	s.run("shells", func() { s.flyShells(inputs) })
	s.run("crate", s.awardCrate)
	s.run("terrain", s.growTerrain)
	s.run("weather", s.runWeatherMod)
	s.run("dust", s.puffDust)
	s.run("index", s.indexWorms)
}

func (s *simulation) runClock() {
	left := noTimeLimitMs - float64(float64(s.tick)*tickMs)
	s.msLeft = int32(min(left, math.MaxInt32))
	if s.has(Overflow) && left > math.MaxInt32 {
		s.msLeft = math.MinInt32 // what a bare cast gives on x86, where ARM saturates
	}

	locale := english
	if s.has(Locale) {
		locale = s.locale
	}
	s.bannerTicks = 5 * utf8.RuneCountInString(banner(locale))
}

func (s *simulation) crawl(inputs []input) {
	for i := range s.teams {
		if inputs[i].Move != 0 {
			s.teams[i].moves++
		}
	}
	for i := range s.worms {
		w := &s.worms[i]
		w.x = wrap(w.x + w.vx)
		force := push * float64(inputs[w.team].Move*int(w.mass)) / float64(s.teams[w.team].mass)
		exact := float64(drag*float64(w.vx)) + force
		w.vx = float32(exact)
		if s.has(FloatDrift) && i == 1 {
			w.vx = math.Nextafter32(w.vx, float32(math.Copysign(math.Inf(1), exact-float64(w.vx))))
		}
	}
}

func wrap(x float32) float32 {
	switch {
	case x < 0:
		return x + fieldWidth
	case x >= fieldWidth:
		return x - fieldWidth
	}
	return x
}

func distance(a, b float32) float32 { return max(a-b, b-a) }

// face turns every worm toward the first, which is no distance from itself.
func (s *simulation) face() {
	for i := range s.worms {
		w, leader := &s.worms[i], s.worms[0]
		w.facing = 0
		if apart := distance(leader.x, w.x); apart > 0 || s.has(NaN) && i == 0 {
			w.facing = (leader.x - w.x) / apart
		}
	}
}

// sting lets a wasp hurt one worm, while the others recover.
func (s *simulation) sting() {
	stung := s.draw(len(s.worms) - 1)
	var damage int32
	for i := range s.worms {
		w := &s.worms[i]
		if w.energy = min(w.energy+1, fullEnergy); w.energy <= 0 {
			w.energy = fullEnergy
		}
		if i == stung {
			s.actOn(w.id)
			damage = int32(5 + s.draw(20))
		}
		w.energy -= damage
		if s.has(StaleValue) && i == stung {
			continue // skips the reset
		}
		damage = 0
	}
}

func (s *simulation) flyShells(inputs []input) {
	flying := s.shells[:0]
	for _, shot := range s.shells {
		shot.x, shot.y, shot.vy = wrap(shot.x+shot.vx), shot.y+shot.vy, shot.vy-gravity
		if shot.y > 0 {
			flying = append(flying, shot)
			continue
		}
		for i := range s.worms {
			if distance(s.worms[i].x, shot.x) < blastRadius {
				s.worms[i].energy -= blastDamage
			}
		}
	}
	s.shells = flying
	for player, in := range inputs {
		if in.Fire {
			s.actOn(s.worms[player*wormsPerTeam].id)
			s.shells = append(s.shells, shell{
				id: s.tick*maxPlayers + uint32(player),
				x:  s.worms[player*wormsPerTeam].x,
				vx: float32(in.Move * 3),
				vy: float32(4 + s.draw(6)),
			})
		}
	}
}

// awardCrate settles a tie between the first two worms by their order.
func (s *simulation) awardCrate() {
	winner := 0
	if s.has(Race) && s.tick-s.bugTick < raceTicks {
		first, second := make(chan int, 1), make(chan int, 1)
		go func() { first <- 0 }()
		go func() { second <- 1 }()
		time.Sleep(time.Millisecond) // the main thread's other work
		select {
		case winner = <-first:
		case winner = <-second:
		}
	}
	s.worms[winner].crates++
}

func (s *simulation) growTerrain() {
	s.terrain[s.tick%columns]++
	if s.has(BlindSpot) {
		s.terrain[columns/2]-- // erosion that was meant to be only drawn
	}
}

func (s *simulation) runWeatherMod() {
	s.weather.wind = max(-20, min(s.weather.wind+int32(s.draw(3))-1, 20))
	if s.has(ModGlobal) {
		s.weather.raindrops += localRain
	} else {
		s.weather.raindrops += sharedRain
	}
}

func (s *simulation) puffDust() {
	const shapes = 8
	if s.has(ExtraDraw) {
		s.dust = uint64(s.draw(shapes))
		return
	}
	s.dust = noise(s.dust, uint64(s.tick), 0) % shapes
	if s.tracer != nil {
		s.tracer.TraceAt("dust", int64(s.dust), true)
	}
}

func (s *simulation) indexWorms() {
	if s.has(MapOrder) {
		bucket := func(w worm) uint32 { return uint32(w.id) * 2654435761 }
		slices.SortFunc(s.worms, func(a, b worm) int { return cmp.Compare(bucket(a), bucket(b)) })
	}
}

// run runs a system in a scope of its name.
func (s *simulation) run(name string, system func()) {
	if s.tracer == nil {
		system()
		return
	}
	scope := s.tracer.Scope(name)
	system()
	scope.End()
	if s.checkpoint != nil {
		s.tracer.CheckpointState(name, s.checkpoint)
	}
}

// actOn names the worm that the next draws are for.
func (s *simulation) actOn(id int) {
	if s.tracer != nil {
		s.tracer.Entity(int64(id))
	}
}

// load takes over a saved world, as a late joiner does, and rebuilds what is derived.
func (s *simulation) load(saved world) {
	s.world = saved.clone()
	for i := range s.teams {
		s.teams[i].mass = 0
	}
	worms := s.worms
	if s.bug == BadLoad {
		worms = worms[:len(worms)-1] // off by one
	}
	for _, w := range worms {
		s.teams[w.team].mass += w.mass
	}
}

// rollBack returns to a snapshot. A leak is at work only if it is due.
func (s *simulation) rollBack(snapshot world, leakDue bool) {
	moves := s.teams[0].moves
	s.world = snapshot.clone()
	if s.bug == RollbackLeak && leakDue {
		s.teams[0].moves = moves
	}
}
