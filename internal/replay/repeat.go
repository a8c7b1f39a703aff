package replay

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/wsxd/wsxd/internal/files/retain"
	"github.com/wsxd/wsxd/internal/recording/compare"
	"github.com/wsxd/wsxd/internal/render"
)

// Repeat is how the runs of a repeated replay relate to each other.
type Repeat struct {
	Runs int `json:"runs"`
	// Outcomes group the runs that computed the same ticks, the largest first.
	Outcomes []Outcome `json:"outcomes"`
	// Disagreement compares the first two runs that differ.
	Disagreement *compare.Divergence `json:"disagreement"`
	// Recordings are the files of those two, with all their states.
	Recordings []string `json:"recordings"`
}

// Outcome is one way in which runs went.
type Outcome struct {
	// Runs are numbered from 1.
	Runs    []int  `json:"runs"`
	Verdict string `json:"verdict"`
	Matched int64  `json:"matched"`
	// DivergedTick is where these runs left the recording.
	DivergedTick *uint32 `json:"divergedTick"`

	digest uint64
}

// series is the state of a repeated replay.
type series struct {
	*replayer
	report Repeat
	shown  *Result
	// base is the run that others are compared with. A race cannot be had again,
	// so each run keeps all its states until two have disagreed.
	base        *attempt
	baseNumber  int
	basePath    string
	notes       []string
	interrupted bool
}

func (r *replayer) repeat(ctx context.Context) (*Result, error) {
	s := &series{replayer: r, report: Repeat{Recordings: []string{}}}
	defer func() { s.setBase(nil, 0, "") }()
	for pace := r.Pace; s.report.Runs < r.Repeat; r.Pace = pace {
		run, err := r.play(ctx, s.report.Disagreement == nil)
		if err != nil {
			return nil, err
		}
		s.interrupted = run.halt == haltedByUser
		if s.interrupted && s.report.Runs > 0 {
			run.discard()
			break
		}
		s.add(run)
		if s.interrupted || run.match == nil { // another launch would fare no better
			break
		}
	}
	return s.conclude(), nil
}

func (s *series) add(run *attempt) {
	s.report.Runs++
	number, result, digest := s.report.Runs, run.result, run.checker.outcome.Sum64()
	s.notify("run %d of %d: %s", number, s.Repeat, result.Summary)
	if s.shown == nil || s.shown.Passed && !result.Passed {
		s.shown = result
	}
	at := slices.IndexFunc(s.report.Outcomes, func(o Outcome) bool { return o.digest == digest && o.Verdict == result.Verdict })
	if at >= 0 {
		s.report.Outcomes[at].Runs = append(s.report.Outcomes[at].Runs, number)
	} else {
		outcome := Outcome{Runs: []int{number}, Verdict: result.Verdict, Matched: result.Matched, digest: digest}
		if result.Divergence != nil {
			outcome.DivergedTick = &result.Divergence.Tick
		}
		s.report.Outcomes = append(s.report.Outcomes, outcome)
	}
	if at < 0 && s.report.Disagreement == nil && run.match != nil {
		if err := s.compareWithBase(run, number); err != nil {
			s.notes = append(s.notes, fmt.Sprintf("Run %d was not compared with the others: %v.", number, err))
		}
	}
	if run != s.base {
		run.discard()
	}
}

func (s *series) setBase(run *attempt, number int, path string) {
	if s.base != nil {
		s.base.discard()
	}
	s.base, s.baseNumber, s.basePath = run, number, path
}

func (s *series) compareWithBase(run *attempt, number int) error {
	path, err := run.match.Recorder.Path(), run.recordingErr
	if err == nil && s.base != nil {
		err = s.compareRuns([]int{s.baseNumber, number}, []string{s.basePath, path})
	}
	// Of two runs that agree, the longer has more to compare.
	if err == nil && (s.base == nil || run.checker.played > s.base.checker.played) {
		s.setBase(run, number, path)
	}
	return err
}

func (s *series) compareRuns(numbers []int, paths []string) error {
	var pair []*compare.Recording
	for i, path := range paths {
		recording, err := compare.Open(path)
		if err != nil {
			return err
		}
		defer recording.Close()
		recording.Name, pair = fmt.Sprint("run ", numbers[i]), append(pair, recording)
	}
	result, err := compare.Recordings(pair, compare.Options{AnyMatch: true, Epsilon: s.Epsilon})
	if err != nil || result.Divergence == nil {
		return err
	}
	s.report.Disagreement = result.Divergence
	for i, recording := range pair {
		kept := s.outputPath(fmt.Sprintf("run%d.wsr", numbers[i]))
		err := retain.WriteNew(kept, func(w io.Writer) error {
			_, err := io.Copy(w, recording.Reader())
			return err
		})
		if err != nil {
			s.notes = append(s.notes, fmt.Sprintf("The recording of %s was not kept: %v.", recording.Name, err))
			continue
		}
		s.report.Recordings = append(s.report.Recordings, kept)
	}
	return nil
}

func (s *series) conclude() *Result {
	r, report := s.shown, &s.report
	slices.SortStableFunc(report.Outcomes, func(a, b Outcome) int { return len(b.Runs) - len(a.Runs) })
	r.Repeat, r.Dumps, r.Notes = report, s.dumps, append(r.Notes, s.notes...)
	switch d := report.Disagreement; {
	case d != nil:
		r.Verdict = VerdictNondeterministic
		r.Summary = fmt.Sprintf("The game is not deterministic: %d runs had %d outcomes, and %s and %s differ %s.", report.Runs, len(report.Outcomes), d.Ours, d.Theirs, render.Where(d.Window))
		r.Next = "Look in that tick for what varies between runs: threads, clocks, addresses, the order of a hash map, memory that is never set."
	case r.Passed && report.Runs < s.Repeat:
		r.Verdict, r.Next = VerdictStoppedShort, "Let all runs finish for a verdict."
		r.Summary = fmt.Sprintf("Not passed: the replay was stopped after %d of %d runs, which all matched.", report.Runs, s.Repeat)
	case r.Passed:
		r.Summary = fmt.Sprintf("All %d runs agree, and match the recording on all %d ticks.", report.Runs, r.Ticks)
		r.Next = "Keep this in the game's CI, and run it on each platform that you ship."
	case len(report.Outcomes) == 1 && report.Runs > 1:
		r.Notes = append(r.Notes, fmt.Sprintf("All %d runs went the same way, so this is not a matter of chance.", report.Runs))
	}
	r.Interrupted = s.interrupted
	r.Passed = r.Verdict == VerdictMatch
	return r
}
