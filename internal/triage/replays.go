package triage

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/wsxd/wsxd/internal/game"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/recording/compare"
	"github.com/wsxd/wsxd/internal/recording/wsr"
	"github.com/wsxd/wsxd/internal/render"
	"github.com/wsxd/wsxd/internal/render/term"
	"github.com/wsxd/wsxd/internal/replay"
	"github.com/wsxd/wsxd/internal/rules"
)

// This file replays the game under a condition, and says whose state came of it.

// crashesAllowed lets an experiment outlast one crash, which may have been chance.
const crashesAllowed = 1

// replays is the experiment of running the game many times under one condition.
type replays struct {
	condition
	runs int
	// gave counts the runs by the side whose state they gave; nil is neither.
	gave map[*side]int
	// first is the first run's outcome, and another one that differs from it, by varies.
	first, another *outcome
	varies         difference
	// recording is the file of the first run.
	recording string
	failures  int
	problem   string
	abandoned bool
}

// outcome is what one run had at the tick of the desync.
type outcome struct {
	state  model.State
	detail []byte
	side   *side
	// ranOthers says that the game named the other side's inputs as those that it ran.
	ranOthers bool
}

// steady reports runs that all had one outcome.
func (e *replays) steady() bool { return e.runs > 0 && e.another == nil }

// inputsOf opens a recording with a side's inputs.
func (t *triage) inputsOf(s *side) (*compare.Recording, error) {
	if t.tapes[s] == nil {
		path := filepath.Join(t.scratch, s.name+".wsr")
		file, err := os.Create(path)
		if err != nil {
			return nil, err
		}
		if err := errors.Join(t.write(file, s.tape, nil), file.Close()); err != nil {
			return nil, err
		}
		if t.tapes[s], err = compare.Open(path); err != nil {
			return nil, err
		}
		t.tapes[s].Name = t.Bundles[0].Name
	}
	return t.tapes[s], nil
}

// write stores a tape up to the aftermath, with the state at the desync if there is one.
func (t *triage) write(dst io.Writer, from tape, state []byte) error {
	w := newTapeWriter(dst, t.header, t.setup)
	for tick, input := range from.ticks {
		if int64(tick.Tick) > int64(t.tick)+aftermath {
			break
		}
		w.add(tick, input)
	}
	return w.finish(wsr.Detail{Tick: t.tick, State: state}, t.marks)
}

func (t *triage) replayConfig(recording *compare.Recording, c condition) replay.Config {
	cfg := t.Replay
	cfg.Recording, cfg.Env, cfg.NoInputs = recording, c.env(), t.NoInputs
	return cfg
}

// run adds a run to an experiment. An error means that no experiment can be made with this game.
func (t *triage) run(ctx context.Context, e *replays) error {
	inputs, err := t.inputsOf(e.inputs)
	if err != nil {
		return err
	}
	cfg, watch := t.replayConfig(inputs, e.condition), &watcher{triage: t, fed: e.inputs}
	path := filepath.Join(t.scratch, fmt.Sprintf("run%d.wsr", slices.Index(t.replays, e)))
	if e.runs > 0 || e.failures > 0 {
		cfg.Until = &t.tick
	}
	if e.runs == 0 {
		file, err := os.Create(path)
		if err != nil {
			return err
		}
		defer file.Close()
		var stop func()
		watch.file = file
		watch.nextInput, stop = iter.Pull2(e.inputs.tape.ticks)
		defer stop()
	}
	started := time.Now()
	observer := &replay.Observer{Begin: watch.begin, Tick: watch.take, StateAt: t.tick, State: func(detail []byte) { watch.detail = bytes.Clone(detail) }}
	result, output, err := replay.Trial{OneCore: e.oneCore, Observer: observer}.Run(ctx, cfg)
	switch {
	case ctx.Err() != nil:
		return nil
	case err != nil:
		return err
	case result.Verdict == replay.VerdictRefused || result.Verdict == replay.VerdictSetupDiffers || result.Verdict == replay.VerdictNotCompared:
		if !t.anyRuns() {
			return errors.New(result.Summary + " " + result.Next)
		}
	case result.LastValidTick != nil && *result.LastValidTick >= t.tick:
		if e.runs == 0 {
			if e.recording, err = path, watch.writer.finish(wsr.Detail{Tick: t.tick, State: watch.detail}, t.marks); err != nil {
				return err
			}
		}
		return t.count(e, watch, result)
	}
	hung := t.Replay.Timeout > 0 && time.Since(started) >= t.Replay.Timeout
	e.failures++
	e.problem, e.abandoned = problem(result, output), hung || e.failures > crashesAllowed
	t.advice = cmp.Or(t.advice, result.Next)
	return nil
}

func problem(result *replay.Result, output []byte) string {
	text := strings.TrimPrefix(result.Summary, "Not passed: ")
	if output = bytes.TrimSpace(output); len(output) > 0 {
		text += " Its last line: " + term.Clip(string(output[bytes.LastIndexByte(output, '\n')+1:]), 200)
	}
	return strings.TrimSuffix(text, ".")
}

func (t *triage) count(e *replays, w *watcher, result *replay.Result) error {
	t.snapshots, t.withMods = result.Snapshots, t.report.Mods.Compared && result.ModsCompared
	for _, note := range result.Notes {
		if !strings.HasPrefix(note, "The recording begins in mid-match") && !strings.HasPrefix(note, "The game's own check") {
			t.note("%s", note)
		}
	}
	if !result.Passed {
		t.note("With %s the game reached tick %d, and then: %s.", e, t.tick, problem(result, nil))
	}
	o := &outcome{state: w.state, detail: w.detail, ranOthers: w.ranOthers > 0 && w.ranOthers == len(e.inputs.inputs)}
	switch ours, theirs := t.same(&o.state, &t.ours.state), t.same(&o.state, &t.theirs.state); {
	case ours && theirs && t.firstInput == nil:
		return errors.New("the two sides differ only in hashes that this game does not compute; give it the contributors and the list to compare that they had")
	case ours && theirs: // they differ in their inputs alone
		o.side = e.inputs
	case ours:
		o.side = t.ours
	case theirs:
		o.side = t.theirs
	}
	if e.runs++; e.first == nil {
		e.first, e.gave = o, map[*side]int{}
	} else if (e.another == nil || !e.varies.touches(t.difference)) && !t.same(&o.state, &e.first.state) {
		e.another, e.varies = o, t.apart(e.first, o)
	}
	e.gave[o.side]++
	return nil
}

// same leaves out the inputs' hashes, since a game need not repeat the inputs that it is given.
func (t *triage) same(a, b *model.State) bool {
	x, y := model.HashesOf(a), model.HashesOf(b)
	x.Steps, y.Steps = rules.WithoutInput(x.Steps, y.Steps)
	return !rules.Differ(x, y, t.withMods)
}

func (t *triage) anyRuns() bool {
	return slices.ContainsFunc(t.replays, func(e *replays) bool { return e.runs > 0 })
}

// watcher follows one run.
type watcher struct {
	*triage
	fed       *side
	state     model.State
	detail    []byte
	ranOthers int
	// file, if not nil, gets a recording of the run with the inputs that it was fed.
	file      *os.File
	writer    *tapeWriter
	nextInput func() (wsr.Tick, []byte, bool)
}

func (w *watcher) begin(m *game.Match) {
	if header := w.header; w.file != nil {
		header.Contributors, header.Components, header.Compare = m.Begin.Contributors, m.Begin.Components, m.Begin.Compare
		w.writer = newTapeWriter(w.file, header, w.setup)
	}
}

func (w *watcher) take(frame *game.Frame) {
	if frame.Tick == w.tick {
		w.state = frame.State
		w.state.Contributors = slices.Clone(frame.Contributors)
	}
	if others, differs := w.other(w.fed).inputs[frame.Tick]; differs && frame.Sent.Input != nil && hashInput(frame.Sent.Input) == others {
		w.ranOthers++
	}
	for w.writer != nil && frame.Tick >= w.fed.tape.first {
		tick, input, more := w.nextInput()
		if more && tick.Tick == frame.Tick {
			w.writer.add(wsr.Tick{Tick: frame.Tick, State: frame.State}, input)
		}
		if !more || tick.Tick >= frame.Tick {
			return
		}
	}
}

// report words the experiment. wanted is how many runs it was to have, and cut why it has fewer.
func (e *replays) report(d *desync, wanted int, cut string) Experiment {
	r := Experiment{Name: e.String(), Runs: e.runs, Ours: e.gave[d.ours], Theirs: e.gave[d.theirs], Neither: e.gave[nil], Failed: e.failures}
	var words []string
	for _, s := range []*side{d.ours, d.theirs, nil} {
		if count := e.gave[s]; count > 0 {
			words = append(words, fmt.Sprintf("%s in %s", s.stateName(), render.Counted(count, "run")))
		}
	}
	if e.another != nil {
		words = append(words, "the runs differ from each other")
	}
	if e.failures > 0 {
		words = append(words, render.Counted(e.failures, "run")+" failed: "+e.problem)
	}
	switch {
	case len(words) == 0:
		return skipped(r.Name, cmp.Or(cut, causeFound))
	case cut != "" && e.runs < wanted && !e.abandoned:
		words = append(words, render.Counted(wanted-e.runs, "run")+" skipped: "+cut)
	}
	r.Result = strings.Join(words, "; ")
	return r
}

func (s *side) stateName() string {
	if s == nil {
		return "neither side's state"
	}
	return s.whose() + " state"
}
