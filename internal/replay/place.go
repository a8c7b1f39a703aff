package replay

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/model"
)

// Place is where a game is to stop.
type Place struct {
	Tick uint32 `json:"tick"`
	// Entry counts the tick's trace from 0, without local entries. Nil is the start of the tick.
	Entry *int `json:"entry"`
	// Why says what is known of the place.
	Why string `json:"why"`
}

// UnmarshalText reads TICK or TICK:ENTRY.
func (p *Place) UnmarshalText(text []byte) error {
	tickText, entryText, hasEntry := strings.Cut(string(text), ":")
	tick, err := strconv.ParseUint(strings.TrimSpace(tickText), 10, 32)
	if *p = (Place{Tick: uint32(tick), Why: "as asked"}); err == nil && hasEntry {
		var entry uint64
		entry, err = strconv.ParseUint(strings.TrimSpace(entryText), 10, 31)
		p.Entry = new(int(entry))
	}
	if err != nil {
		return fmt.Errorf("%.40q is not a place: give a tick, or a tick and a trace entry as in 120:3", text)
	}
	return nil
}

func (p *Place) flag() string {
	if p.Entry == nil {
		return fmt.Sprintf("--break-at %d", p.Tick)
	}
	return fmt.Sprintf("--break-at %d:%d", p.Tick, *p.Entry)
}

func (p *Place) String() string {
	if p.Entry == nil {
		return fmt.Sprintf("the start of tick %d, %s", p.Tick, p.Why)
	}
	return fmt.Sprintf("trace entry %d of tick %d, %s", *p.Entry, p.Tick, p.Why)
}

// placeIn serves either side of a report, since both have the same trace up to where they part.
func placeIn(report *analysis.Report) *Place {
	if t := report.Trace; t != nil && !t.Routine && t.Index >= 0 {
		place := &Place{Tick: t.Tick, Entry: new(t.Index), Why: fmt.Sprintf("where the traces part (%.200s)", t.Site)}
		if o := report.Origin; o != nil && o.Tick < t.Tick {
			place.Why += fmt.Sprintf("; the states differ from tick %d on", o.Tick)
		}
		return place
	}
	if o := report.Origin; o != nil {
		return &Place{Tick: o.Tick, Why: "the first whose states are known to differ"}
	}
	return placeOf(analysis.WindowOf(report))
}

func placeOf(w model.Window) *Place {
	if w.Exact || w.LastAgreedTick == nil || *w.LastAgreedTick >= w.Tick {
		return &Place{Tick: w.Tick, Why: "the first whose hashes differ"}
	}
	return &Place{Tick: *w.LastAgreedTick + 1, Why: fmt.Sprintf("the first that may hold the cause of the difference at tick %d", w.Tick)}
}

// locate needs a first pass unless the user or a bundle names the place. If that pass finds none, it returns its result instead.
func (r *replayer) locate(ctx context.Context) (*Place, *Result, error) {
	if r.Break.At != nil {
		return r.Break.At, nil, nil
	}
	if report := r.Recording.Report(); report != nil && r.Reference == nil {
		return placeIn(report), nil, nil
	}
	first := *r
	first.Break, first.unbundled, first.DumpAt, first.Pace = nil, false, nil, Pace{}
	if game, known := withoutDebugger(r.Game); game != nil {
		first.Game, first.unattended = game, true
		r.notify("first pass, without the debugger, to find the place")
	} else if known {
		ctx, first.Timeout, first.debugged = r.Break.Ended, forever, true
		r.notify("first pass, to find the place: let the game run to its end and leave the debugger, which then starts again")
	} else {
		r.notify("first pass, to find the place; if this command starts a debugger, let the game run to its end and leave it")
	}
	result, err := first.replay(ctx)
	if err != nil || result.Interrupted {
		return nil, result, err
	}
	place := r.placeAfter(result)
	if place == nil {
		result.Notes = append(result.Notes, "The first pass found no difference to stop at. Name a tick with --break-at.")
	} else {
		r.notify("the next time, %s saves the first pass", place.flag())
		if place.Entry == nil && r.Reference == nil && r.summary.States == 0 {
			r.notify("the very trace entry takes the good side's trace: add --reference, or record with --record-states")
		}
	}
	return place, result, nil
}

func (r *replayer) placeAfter(first *Result) *Place {
	d := first.Divergence
	if ref := first.Reference; ref != nil && ref.Divergence != nil {
		d = ref.Divergence
	}
	switch report := r.Recording.Report(); {
	case d != nil && d.report != nil:
		return placeIn(d.report)
	case d != nil:
		return placeOf(d.Window)
	case first.Matched == 0:
		return nil
	case report != nil:
		return placeIn(report)
	case len(r.summary.Divergences) > 0: // the game does again what the recorded one did
		return placeOf(r.summary.Divergences[0].Window)
	}
	return nil
}

// withoutDebugger returns the game's own command, if that can be told, and whether the command is a debugger's.
func withoutDebugger(command []string) (game []string, known bool) {
	if len(command) == 0 {
		return nil, false
	}
	// The debuggers that wsxd knows, each with the argument after which the game's command stands, if any.
	gameFollows := map[string]string{
		"gdb": "--args", "gdb-multiarch": "--args", "rust-gdb": "--args", "cgdb": "--args",
		"lldb": "--", "rust-lldb": "--", "dlv": "", "gdbserver": "", "winedbg": "", "cdb": "", "windbg": "",
	}
	name := strings.TrimSuffix(strings.ToLower(filepath.Base(command[0])), ".exe")
	mark, known := gameFollows[strings.TrimRight(name, "-0123456789")]
	if at := slices.Index(command, mark); mark != "" && at > 0 && at+1 < len(command) {
		game = slices.Clone(command[at+1:])
		// Unlike a shell, a debugger looks in the current folder first.
		if info, err := os.Stat(game[0]); err == nil && !info.IsDir() && filepath.Base(game[0]) == game[0] {
			game[0] = "." + string(filepath.Separator) + game[0]
		}
	}
	return game, known
}
