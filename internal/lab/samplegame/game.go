// Package samplegame is a small deterministic game on the Go client: teams of
// worms crawl, get stung and shell each other. Its bugs can be switched on.
package samplegame

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"runtime"
	"strings"
	"time"

	"github.com/wsxd/wsxd/client"
	"github.com/wsxd/wsxd/internal/render/term"
)

// DefaultBugTick is where a bug strikes, in the demo too.
const DefaultBugTick = 120

const (
	checkEvery = 50
	// A fast game hands over its ticks once a frame, as a real one would.
	frameTime = time.Millisecond
	// lastRequests is how long a game whose details are pulled outlasts its match.
	lastRequests    = 2 * time.Second
	mostErrorsShown = 5
	// mostKeptTicks bounds the five seconds of states that a fast game keeps for pulling.
	mostKeptTicks = 50_000
)

// Options describe one machine's part in one match.
type Options struct {
	// Match defaults to one that is named after the seed.
	Match      string
	Build      string
	Seed       uint64
	Players    int
	StateBytes int
	// Player is this machine's, from 0. It decides only the camera and the lag.
	Player int
	// FirstTick and LastTick bound the ticks that are sent. A match starts at 1.
	FirstTick, LastTick uint32
	// Speed multiplies 50 ticks a second. Zero is flat out, and implies Wait.
	Speed float64
	// Wait waits for a slow daemon instead of shedding.
	Wait    bool
	Bug     Bug
	BugTick uint32
	Details client.DetailMode

	Resume, Rollback, Spectator bool
	// Checkpoints hashes the state after each system.
	Checkpoints bool
	// TickCost and SnapshotBytes make the game as heavy as a real one, for benchmarks.
	TickCost      time.Duration
	SnapshotBytes int
	// Leave leaves the lobby after the last tick.
	Leave bool
	// Hold, if set, must give a line before the match begins.
	Hold io.Reader

	// Address and Token default to those that the client finds.
	Address, Token string
	Out            io.Writer
}

type game struct {
	options Options
	client  *client.Client
	setup   setup
	scenery []string
	sim     simulation
	// server is the correct simulation that the game's own check consults.
	server simulation
	locale string
	// underWay is set once this process has run or loaded a tick.
	underWay       bool
	saved, padding []byte

	inputText   []byte
	checkFailed bool
	errorsShown int
}

// Play plays one match, or replays one under `wsxd replay`. It needs no daemon.
// When ctx is cancelled it ends the match and returns ctx's error.
func Play(ctx context.Context, options Options) error {
	options.BugTick = cmp.Or(options.BugTick, DefaultBugTick)
	if options.Bug == BadLoad {
		options.FirstTick = cmp.Or(options.FirstTick, options.BugTick)
	}
	options.FirstTick = cmp.Or(options.FirstTick, 1)
	options.Rollback = options.Rollback || options.Bug == RollbackLeak
	g := &game{options: options, setup: setup{options.Seed, options.Players, options.StateBytes}}
	if err := g.validate(); err != nil {
		return err
	}

	if g.locale = english; options.Bug == Locale {
		g.locale = playersLocale()
	}
	g.client = client.Open(client.Options{
		Game: "wsxd-sample", Build: options.Build,
		Env:     map[string]string{"compiler": runtime.Version(), "locale": g.locale},
		Address: options.Address, Token: options.Token,
		BufferBytes: 8<<20 + 2*options.StateBytes,
		Wait:        options.Wait || options.Speed == 0,
		Save:        g.save, Load: g.load,
	})
	var err error
	if g.client.Replaying() {
		err = g.replay(ctx)
	} else {
		err = g.playLive(ctx)
	}
	if lost := g.client.Close(); lost != nil {
		g.say("%v", lost)
	}
	return err
}

func (g *game) validate() error {
	switch o := g.options; {
	case o.Player < 0:
		return fmt.Errorf("players count from 0, so there is no player %d", o.Player)
	case o.Speed < 0 || math.IsNaN(o.Speed):
		return fmt.Errorf("the speed must be positive, or 0 for flat out, not %v", o.Speed)
	case o.SnapshotBytes < 0 || o.SnapshotBytes > maxStateBytes:
		return fmt.Errorf("a snapshot can be padded to 0 to %d bytes, not %d", maxStateBytes, o.SnapshotBytes)
	case o.TickCost < 0 || o.TickCost > time.Second:
		return fmt.Errorf("a tick can cost 0 to 1s, not %v", o.TickCost)
	}
	return g.setup.validate()
}

// begin simulates up to the first tick, as a late joiner's host has, and starts the match.
func (g *game) begin(match string, firstTick uint32, rollback bool) {
	g.scenery = makeScenery(g.setup)
	g.sim = simulation{world: newWorld(g.setup), bug: g.options.Bug, bugTick: g.options.BugTick, locale: g.locale}
	g.server = simulation{world: newWorld(g.setup)}
	g.skipTo(firstTick)
	if !g.client.Replaying() { // a replay loads only when it is told to
		g.sim.load(g.sim.world)
	}
	g.sim.tracer = g.client
	if g.options.Checkpoints {
		g.sim.checkpoint = g.describe
	}

	keepTicks := mostKeptTicks
	if g.options.Speed > 0 && !g.client.Replaying() {
		keepTicks = int(min(max(g.options.Speed, 1)*5000/tickMs, mostKeptTicks))
	}
	setupText, _ := json.Marshal(g.setup) // numbers cannot fail
	g.client.Begin(client.Match{
		ID: match, Setup: setupText, TickMs: tickMs,
		Components: components, Contributors: contributors,
		ModList:  []byte(`[{"name":"weather","version":1}]`),
		Rollback: rollback, Spectator: g.options.Spectator, Resume: g.options.Resume,
		Details: g.options.Details, KeepTicks: keepTicks, KeepBytes: max(64<<20, 100*g.setup.StateBytes),
	})
}

// skipTo runs the ticks before tick without telling the daemon.
func (g *game) skipTo(tick uint32) {
	tracer := g.sim.tracer
	g.sim.tracer = nil
	for g.sim.tick+1 < tick {
		inputs := botInputs(g.setup, g.sim.tick+1)
		g.server.step(inputs)
		g.repeatLeak(inputs)
		g.sim.step(g.received(inputs))
	}
	g.sim.tracer = tracer
}

// received is what this machine has of the next tick's inputs.
func (g *game) received(inputs []input) []input {
	if g.sim.bug == LostInput && g.sim.tick+1 == g.sim.bugTick {
		inputs = append([]input{{}}, inputs[1:]...) // cleared in place of the leaver's
	}
	return inputs
}

func (g *game) playLive(ctx context.Context) error {
	o := g.options
	if o.FirstTick > o.LastTick {
		return fmt.Errorf("the first tick, %d, lies beyond the last, %d; raise --ticks", o.FirstTick, o.LastTick)
	}
	if err := g.hold(ctx); err != nil {
		return err
	}
	match := cmp.Or(o.Match, fmt.Sprintf("sample-%d", o.Seed))
	g.begin(match, o.FirstTick, o.Rollback)
	g.say("playing ticks %d to %d of match %s", o.FirstTick, o.LastTick, match)
	if !g.client.Connected() {
		g.say("no daemon found, so nothing is compared; try: wsxd run -- wsxd sample-game")
	}

	predicting := newPredictor(g)
	started, lastFrame := time.Now(), time.Now()
	for g.sim.tick < o.LastTick && ctx.Err() == nil {
		if o.Rollback {
			predicting.advance()
		} else {
			inputs := botInputs(g.setup, g.sim.tick+1)
			g.runTick(g.received(inputs))
			g.check(inputs)
		}
		var early time.Duration
		if o.Speed > 0 {
			due := float64(g.sim.tick-o.FirstTick+1) * tickMs * float64(time.Millisecond) / o.Speed
			early = time.Duration(min(due, math.MaxInt64/2)) - time.Since(started)
		}
		if early >= frameTime || time.Since(lastFrame) >= frameTime {
			g.poll()
			sleep(ctx, early)
			lastFrame = time.Now()
		}
	}
	g.end(ctx)
	return ctx.Err()
}

func (g *game) hold(ctx context.Context) error {
	if g.options.Hold == nil {
		return nil
	}
	released := make(chan error, 1)
	go func() {
		_, err := bufio.NewReader(g.options.Hold).ReadString('\n')
		released <- err
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case err := <-released:
		if err != nil {
			return fmt.Errorf("no line came to start the match: %w", err)
		}
		return nil
	}
}

func sleep(ctx context.Context, duration time.Duration) {
	if duration > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(duration):
		}
	}
}

// work keeps a core busy, since a sleep this short is not exact.
func work(cost time.Duration) {
	if cost > 0 {
		for start := time.Now(); time.Since(start) < cost; {
			continue
		}
	}
}

// runTick simulates the next tick and tells the daemon.
func (g *game) runTick(inputs []input) {
	g.inputText = appendInputs(g.inputText[:0], inputs)
	g.client.Input(g.inputText)
	g.underWay = true
	work(g.options.TickCost)
	g.sim.step(inputs)
	state := g.client.State(g.sim.tick)
	if state.Active() {
		g.describe(state)
	}
	state.Send()
}

// check follows a final tick. Like many games, this one compares a checksum
// with its server's now and then, and so learns of a desync late or never.
func (g *game) check(inputs []input) {
	g.server.step(inputs)
	if g.sim.tick%checkEvery != 0 || g.checkFailed {
		return
	}
	if g.sim.checksum() == g.server.checksum() {
		g.client.Check(g.sim.tick, true)
		return
	}
	g.checkFailed = true
	g.client.Check(g.sim.tick, false, client.Reason{Code: 1, Text: "the worms' checksum differs from the server's"})
	g.say("tick %d: the game's own check failed", g.sim.tick)
}

func (g *game) end(ctx context.Context) {
	g.client.End()
	if g.options.Leave {
		g.client.Leave()
	}
	if g.options.Details == client.PullDetails {
		for until := time.Now().Add(lastRequests); g.client.Connected() && ctx.Err() == nil && time.Now().Before(until); {
			if event, ok := g.client.Next(tickMs * time.Millisecond); ok {
				g.show(event)
			}
		}
	}
	g.poll()
	g.say("match over at tick %d, checksum %08x", g.sim.tick, g.sim.checksum())
}

func (g *game) poll() {
	for event, ok := g.client.Poll(); ok; event, ok = g.client.Poll() {
		g.show(event)
	}
}

func (g *game) show(event client.Event) {
	switch event.Kind {
	case client.EventDesync:
		if event.Message != "" {
			g.say("%s", event.Message)
		}
	case client.EventBundle:
		g.say("tick %d: the evidence is in %s", event.Tick, event.Path)
	case client.EventError:
		if g.errorsShown++; g.errorsShown <= mostErrorsShown {
			g.say("wsxd objects: %s", event.Message)
		}
	}
}

func (g *game) say(format string, args ...any) {
	fmt.Fprintln(g.options.Out, "sample game:", term.Safe(strings.TrimSpace(fmt.Sprintf(format, args...))))
}
