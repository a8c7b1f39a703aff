package replay

import (
	"fmt"
	"slices"
	"time"

	"github.com/wsxd/wsxd/internal/game"
	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/rules"
)

const (
	// drillWindow is how many inputs may be on their way. The game never waits for wsxd within that.
	drillWindow = 64
	// drillExitGrace is how long one of a synctest's many launches may take to exit.
	drillExitGrace = 200 * time.Millisecond
	// openSaveBytes bounds the saves that wait to be loaded.
	openSaveBytes = 1 << 30
)

// drill is one launch of a synctest. It sends a script, and holds every version of every tick to plain play.
type drill struct {
	*attempt
	script *script
	// awaitsExit also judges the game's exit code.
	awaitsExit bool
	// evidenceOf, if not nil, is the window whose evidence to collect at the plan's stop.
	evidenceOf *model.Window

	// owed are the inputs whose ticks are to come, and asked the saves.
	owed, asked []order
	hashes      rules.Comparison
	// base is the save that the game last loaded, or nil.
	base *step
	// loaded counts the loads that the game came to.
	loaded int64
	// reachedEnd says that the script's last save was answered, with lastSave.
	reachedEnd bool
	lastSave   *save

	// At most one of difference and failure is set. The rest of the script is then left out.
	difference *difference
	failure    *failure
	draft      *game.Draft
	// failedFirst says that any refused line came after the failure, and so is not its cause.
	failedFirst bool
}

// difference is a drill's first tick that is not as in plain play.
type difference struct {
	moment
	model.Divergence
	mismatch rules.Mismatch
	// save is the tick of the latest load if there was one, and newest the highest tick played.
	save, newest uint32
}

// failure is why a drill shows nothing.
type failure struct{ verdict, why, next string }

func (t *drill) ended() bool { return t.reachedEnd || t.difference != nil || t.failure != nil }

func (t *drill) fail(next, format string, args ...any) {
	if !t.ended() {
		t.failure = &failure{VerdictStoppedShort, fmt.Sprintf(format, args...), next}
		t.failedFirst = t.session.Totals.BadLines == 0
	}
}

// exitMatters is false for most launches, of which only the ticks count.
func (t *drill) exitMatters() bool { return t.awaitsExit && t.reachedEnd }

// pace is as an attempt's.
func (t *drill) pace(now time.Time) (wake time.Time, waiting bool) {
	retry := func() (time.Time, bool) { return now.Add(retryAfter), now.Sub(t.heardAt) < t.Timeout }
	if t.ended() {
		if wake = t.heardAt.Add(lastAnswers); t.session.Pulling() && now.Before(wake) {
			return now.Add(retryAfter), true
		}
		if t.feeder.ended = t.session.Send(gamesock.ReplayEnd{}); !t.feeder.ended {
			return retry()
		}
		return wake, false
	}
	for o := t.script.next(); o != nil && t.unanswered() < drillWindow && (o.kind != orderLoad || o.saved); o = t.script.next() {
		if !t.send(o) {
			return retry()
		}
		t.script.sent()
	}
	return wake, false
}

// unanswered counts the inputs for which no tick has come, final or not.
func (t *drill) unanswered() int { return len(t.owed) - t.match.Unconfirmed() }

func (t *drill) send(o *order) (sent bool) {
	switch o.kind {
	case orderInput:
		if sent = t.session.Send(gamesock.Input{Tick: o.tick, Input: o.input}); sent {
			t.owed = append(t.owed, *o)
		}
	case orderSave:
		if sent = t.session.Send(gamesock.Save{}); sent {
			t.asked = append(t.asked, *o)
		}
	case orderLoad:
		if sent = t.session.Send(gamesock.Load{Tick: o.tick, Data: o.data}); sent && o.step == t.script.start {
			t.compareFrom(o.step)
		}
	}
	return sent
}

// compareFrom forgets the agreements before a load, which say nothing of what follows it.
func (t *drill) compareFrom(loaded *step) {
	t.base, t.hashes = loaded, rules.Comparison{List: t.hashes.List, Components: t.hashes.Components, WithMods: t.hashes.WithMods}
	t.hashes.Add(loaded.tick, &loaded.plain, &loaded.plain)
	t.loaded++
}

// take reports whether the snapshot was of use.
func (t *drill) take(m *gamesock.Snapshot) bool {
	if m.Error != "" {
		t.fail("Mend what the game names.", "the game could not save or load: %.300s", m.Error)
	}
	if len(t.asked) == 0 {
		return false
	}
	o := t.asked[0]
	if t.asked[0], t.asked = (order{}), t.asked[1:]; m.Tick != o.tick {
		t.fail("Have the game run a tick only when its input comes, and handle save and load in order with the inputs.",
			"the game saved tick %d when tick %d was its latest input", m.Tick, o.tick)
		return false
	}
	if o.backTo != nil || o.last {
		t.session.Settle()
		if len(t.owed) > 0 && t.owed[0].loads == o.loads {
			t.leftOut()
		}
	}
	switch {
	case t.ended():
	case o.last:
		t.reachedEnd, t.lastSave = true, &save{m.Tick, m.Data}
	case o.shelved:
		t.script.shelf.add(&save{m.Tick, m.Data})
	case o.toLoad && len(m.Data)*(t.script.depth+1) > openSaveBytes:
		t.fail("Lower --depth.", "%d snapshots of %d bytes take more than 1 GiB", t.script.depth+1, len(m.Data))
	case o.toLoad && !o.saved:
		o.data, o.saved = m.Data, true
	}
	if o.backTo != nil {
		if t.session.Rewind(o.backTo.tick); !t.ended() {
			t.compareFrom(o.backTo)
		}
	}
	return true
}

func (t *drill) leftOut() {
	t.fail("Have the game answer each input with a tick, also one that it has run before, and before it answers a save.", "the game left out tick %d", t.owed[0].tick)
}

// check takes a final tick.
func (t *drill) check(frame *game.Frame) {
	if t.ended() || len(t.owed) == 0 || frame.Tick < t.owed[0].tick {
		return
	}
	o := t.owed[0]
	if frame.Tick > o.tick {
		t.leftOut()
		return
	}
	t.owed[0], t.owed = order{}, t.owed[1:]
	ours, plain, at := frame.State, o.plain, moment{o.loads, o.tick}
	ours.Steps, plain.Steps = rules.WithoutInput(ours.Steps, plain.Steps)
	if t.hashes.Add(o.tick, &ours, &plain) {
		t.difference = &difference{moment: at, Divergence: *t.hashes.Divergence, mismatch: t.hashes.Mismatch, newest: o.newest}
		if t.base != nil {
			t.difference.save = t.base.tick
		}
	}
	if stop := t.script.stop; t.evidenceOf != nil && *stop == at {
		ours.Contributors = slices.Clone(ours.Contributors)
		t.session.Collect(t.match, *t.evidenceOf, &ours, func(draft *game.Draft) { t.draft = draft })
	}
}

// conclude names the failure of a game that did not come to the script's end.
func (t *drill) conclude() {
	switch {
	case t.result.Verdict != "":
		t.failure = &failure{t.result.Verdict, t.result.Summary, t.result.Next}
	case t.halt == haltedSilent && len(t.asked) > 0 && (t.unanswered() <= 0 || t.owesSaveFirst()):
		t.fail(offerSnapshots, "the game did not answer the save of tick %d within %s (--timeout)", t.asked[0].tick, t.Timeout)
	case !t.ended() || t.halt == haltedByUser:
		why, next := t.whyShort()
		t.difference, t.failure = nil, &failure{VerdictStoppedShort, why, next}
	case t.exitMatters() && t.exit != nil && t.exit.Failed(t.GameExitOK):
		t.failure = &failure{VerdictGameFailed, fmt.Sprintf("all ticks match, but the game failed (%s)", t.exit), "Read the game's output."}
	}
}

// owesSaveFirst reports that the oldest unanswered message is a save.
func (t *drill) owesSaveFirst() bool {
	input, asked := t.owed[len(t.owed)-t.unanswered()], t.asked[0]
	return asked.loads < input.loads || asked.loads == input.loads && asked.tick < input.tick
}
