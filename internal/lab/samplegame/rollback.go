package samplegame

const deepestRollback = 6

// predictor plays as rollback netcode does: it guesses that the other players
// keep their controls, and simulates again when their real inputs arrive.
type predictor struct {
	*game
	confirmed world
	guess     []input
}

func newPredictor(g *game) *predictor {
	return &predictor{game: g, confirmed: g.sim.clone(), guess: botInputs(g.setup, g.sim.tick)}
}

func (p *predictor) advance() {
	now, own := p.sim.tick+1, p.options.Player%p.setup.Players
	p.guess[own] = botInputs(p.setup, now)[own]
	p.runTick(p.guess)
	if !p.inputsArrive(now) {
		return
	}
	p.sim.rollBack(p.confirmed, p.confirmed.tick+1 == p.sim.bugTick)
	for p.sim.tick < now {
		p.guess = botInputs(p.setup, p.sim.tick+1)
		p.runTick(p.received(p.guess))
		p.check(p.guess)
	}
	p.confirmed = p.sim.clone()
	p.client.Confirm(now)
}

// inputsArrive stands for a network whose lag differs for each player. It rolls
// back the bug's tick alone, so that a leak shows at exactly that tick.
func (p *predictor) inputsArrive(tick uint32) bool {
	return noise(p.setup.Seed+2, uint64(p.options.Player), uint64(tick))%3 == 0 ||
		tick-p.confirmed.tick == deepestRollback || tick == p.options.LastTick ||
		tick+1 == p.sim.bugTick || tick == p.sim.bugTick
}

// repeatLeak does the rollback that leaks where there is no lag to cause one:
// before the first tick of a live match.
func (g *game) repeatLeak(inputs []input) {
	if g.sim.bug != RollbackLeak || g.sim.tick+1 != g.sim.bugTick || g.client.Replaying() {
		return
	}
	snapshot, tracer := g.sim.clone(), g.sim.tracer
	g.sim.tracer = nil
	g.sim.step(inputs)
	g.sim.rollBack(snapshot, true)
	g.sim.tracer = tracer
}
