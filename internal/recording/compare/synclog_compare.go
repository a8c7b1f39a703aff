package compare

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/render"
	"github.com/wsxd/wsxd/internal/rules"
)

// logState is what one log says of one tick.
type logState struct {
	*SyncLog
	side int
	// lines holds those that count, each after a line feed.
	lines []byte
}

// SyncLogs finds the first tick at which text logs differ. Each is compared from its first tick to its last.
func SyncLogs(logs []*SyncLog, ignore diff.Ignore) (*Result, error) {
	if len(logs) < 2 || len(logs) > maxRecordings {
		return nil, fmt.Errorf("a comparison takes 2 to %d logs", maxRecordings)
	}
	r := &Result{Notes: []string{}}
	var ticks []model.Tick
	for _, log := range logs {
		r.Recordings = append(r.Recordings, Side{File: log.name, Ticks: int64(len(log.ticks)), FirstTick: new(log.first()), LastTick: new(log.last()), Complete: true})
		for _, t := range log.ticks {
			ticks = append(ticks, t.tick)
		}
		if log.lost != "" {
			r.note("Part of %s is left out: %s.", log.name, log.lost)
		} else if log.rewinds > 0 {
			r.note("The tick goes back %s in %s. Only the last run of each tick is compared, and the final ticks may be predictions.", render.Counted(log.rewinds, "time"), log.name)
		}
	}
	slices.Sort(ticks)
	var lastAgreed *model.Tick
	for _, tick := range slices.Compact(ticks) {
		states := r.wholeStates(logs, tick, ignore)
		if len(states) < 2 || !slices.ContainsFunc(states, func(s logState) bool { return len(s.lines) > 0 }) {
			continue
		}
		r.Compared++
		if !slices.ContainsFunc(states, func(s logState) bool { return !bytes.Equal(s.lines, states[0].lines) }) {
			r.Matched, lastAgreed = r.Matched+1, new(tick)
		} else if r.Divergence == nil {
			r.Divergence = r.explainLogs(states, tick, lastAgreed, ignore)
		}
		for _, s := range states {
			r.Recordings[s.side].Compared++
		}
	}
	r.concludeLogs(logs)
	return r, nil
}

// wholeStates leaves out a log that does not reach the tick, or may start or stop in the middle of it.
func (r *Result) wholeStates(logs []*SyncLog, tick model.Tick, ignore diff.Ignore) []logState {
	var states []logState
	for side, log := range logs {
		if log.first() <= tick && tick <= log.last() {
			s := logState{SyncLog: log, side: side}
			for _, line := range ignore.Lines(log.dump(tick).Text) {
				s.lines = append(append(s.lines, '\n'), line...)
			}
			states = append(states, s)
		}
	}
	return slices.DeleteFunc(slices.Clone(states), func(s logState) bool {
		for _, other := range states {
			if problem := s.cutBeside(other, tick); problem != "" {
				side := &r.Recordings[s.side]
				side.Complete, side.Problem = false, fmt.Sprintf("it %s tick %d, of which %s has more", problem, tick, other.name)
				return true
			}
		}
		return false
	})
}

func (s logState) cutBeside(other logState, tick model.Tick) string {
	if len(s.lines) >= len(other.lines) {
		return ""
	}
	atLineEnd := bytes.HasSuffix(s.text, []byte("\n"))
	switch {
	case tick == s.last() && bytes.HasPrefix(other.lines, s.lines) && (!atLineEnd || other.lines[len(s.lines)] == '\n'):
		return "ends within"
	case tick == s.first() && other.first() < tick && bytes.HasSuffix(other.lines, s.lines):
		return "starts within"
	}
	return ""
}

func (r *Result) explainLogs(states []logState, tick model.Tick, lastAgreed *model.Tick, ignore diff.Ignore) *Divergence {
	d := &Divergence{Unheard: len(r.Recordings) - len(states), DiffTick: &tick}
	for i, s := range states {
		at := slices.IndexFunc(d.Groups, func(g Group) bool { return bytes.Equal(states[g.first].lines, s.lines) })
		if at < 0 {
			at, d.Groups = len(d.Groups), append(d.Groups, Group{first: i})
		}
		d.Groups[at].Players++
		d.Groups[at].Files = append(d.Groups[at].Files, s.name)
	}
	first, second := d.blame()
	ours, theirs := states[first], states[second]
	// The others' agreement says nothing about a state that only newcomers have.
	for _, shown := range []logState{ours, theirs} {
		if !slices.ContainsFunc(states, func(s logState) bool { return r.Recordings[s.side].Compared > 0 && bytes.Equal(s.lines, shown.lines) }) {
			lastAgreed = nil
		}
	}
	d.Window, d.Differing = rules.WindowAfter(lastAgreed, tick, false), []string{}
	d.Ours, d.Theirs, d.Lines = ours.name, theirs.name, diff.CompareLines(ours.dump(tick), theirs.dump(tick), ignore)
	return d
}

func (r *Result) concludeLogs(logs []*SyncLog) {
	lost := slices.IndexFunc(logs, func(l *SyncLog) bool { return l.lost != "" })
	cut := slices.IndexFunc(r.Recordings, func(s Side) bool { return !s.Complete })
	alone := slices.IndexFunc(r.Recordings, func(s Side) bool { return s.Compared == 0 })
	for _, side := range r.Recordings {
		if !side.Complete {
			r.note("%s may be cut short: %s.", side.File, side.Problem)
		}
		if left := side.Ticks - side.Compared; left > 0 && side.Compared > 0 {
			r.note("Not compared: %d of the ticks in %s.", left, side.File)
		}
	}
	switch d := r.Divergence; {
	case d != nil:
		r.Verdict, r.Summary = VerdictDiffer, "The logs differ "+render.Where(d.Window)+"."
		r.Next = "Look at the code that wrote the first of these lines. If a line may differ, as a time or a player's name does, leave it out with --ignore."
	case lost >= 0:
		r.Verdict, r.Summary = VerdictNotCompared, fmt.Sprintf("Not compared in full: in %s, %s.", logs[lost].name, logs[lost].lost)
		r.Next = "If that line only mentions a tick, narrow the pattern, as with ^. If another match starts there, split the log."
	case alone >= 0 && cut < 0:
		r.Verdict, r.Summary = VerdictNotCompared, fmt.Sprintf("Nothing compared for %s: it shares no tick with another log, or all lines are ignored.", r.Recordings[alone].File)
		r.Next = "Pick logs that cover the same part of the match."
	case !rules.Passes(model.Coverage{Compared: uint64(r.Compared), Cut: cut >= 0}):
		r.Verdict, r.Summary = VerdictNotCompared, fmt.Sprintf("Not compared in full: %s may be cut short. The %d whole ticks that the logs share agree.", r.Recordings[cut].File, r.Compared)
		r.Next = "If that log is whole, the lines that it lacks are the difference: `wsxd diff` shows them."
	default:
		r.Verdict, r.Summary = VerdictAgree, fmt.Sprintf("The logs agree on all %d ticks that they share.", r.Compared)
		r.Next = "Nothing to fix in these ticks. If the games still drifted apart, log more of their state."
	}
}
