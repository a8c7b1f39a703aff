// Package compare finds the first tick at which recordings of one match differ.
package compare

import (
	"errors"
	"fmt"
	"slices"

	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/recording/wsr"
	"github.com/wsxd/wsxd/internal/render"
	"github.com/wsxd/wsxd/internal/rules"
)

// maxRecordings matches the size of a lobby.
const maxRecordings = 32

// Verdicts. Only VerdictAgree is a pass and only VerdictDiffer a desync.
const (
	VerdictAgree       = "agree"
	VerdictDiffer      = "differ"
	VerdictOtherMatch  = "other-match"
	VerdictNotCompared = "not-compared"
)

// Options adjust a comparison.
type Options struct {
	// AnyMatch compares recordings whose game, match id or setup differ.
	AnyMatch bool
	Epsilon  float64
}

// Result is what a comparison found.
type Result struct {
	Verdict string `json:"verdict"`
	// Summary is the verdict in a sentence, and Next what to do about it.
	Summary string `json:"summary"`
	Next    string `json:"next"`
	// Compared counts the ticks that two recordings or more have, and Matched
	// those of them at which all agree.
	Compared     int64    `json:"compared"`
	Matched      int64    `json:"matched"`
	ModsCompared bool     `json:"modsCompared"`
	Recordings   []Side   `json:"recordings"`
	Notes        []string `json:"notes"`
	// Divergence is nil unless the verdict is VerdictDiffer.
	Divergence *Divergence `json:"divergence"`
}

// Side describes one of the recordings.
type Side struct {
	File      string  `json:"file"`
	Player    string  `json:"player"`
	Build     string  `json:"build"`
	Ticks     int64   `json:"ticks"`
	Compared  int64   `json:"compared"`
	FirstTick *uint32 `json:"firstTick"`
	LastTick  *uint32 `json:"lastTick"`
	Complete  bool    `json:"complete"`
	Problem   string  `json:"problem"`
}

func newSide(r *Recording) Side {
	return Side{File: r.Name, Player: r.Header.Player, Build: r.Header.Build}
}

func (s *Side) count(tick uint32, compared bool) {
	if s.Ticks++; s.Ticks == 1 {
		s.FirstTick, s.LastTick = new(tick), new(tick)
	}
	if *s.LastTick = tick; compared {
		s.Compared++
	}
}

// Recordings compares two recordings or more.
func Recordings(recordings []*Recording, options Options) (*Result, error) {
	if len(recordings) < 2 {
		return nil, errors.New("a comparison takes two recordings or more; `wsxd inspect` shows one, and `wsxd replay` checks a game against it")
	} else if len(recordings) > maxRecordings {
		return nil, fmt.Errorf("a comparison takes at most %d recordings", maxRecordings)
	}
	result := &Result{ModsCompared: true, Notes: []string{}}
	for _, r := range recordings {
		result.Recordings = append(result.Recordings, newSide(r))
	}
	for _, other := range recordings[1:] {
		if err := result.checkHeaders(recordings[0], other, options); err != nil || result.Verdict != "" {
			result.ModsCompared = false
			return result, err
		}
	}
	err := result.compareTicks(recordings, options)
	if errors.Is(err, errReusedContributor) {
		result.ModsCompared = false
		result.note("Only the engine hash is compared: %v.", err)
		err = result.compareTicks(recordings, options)
	}
	if err == nil && result.Divergence == nil && !result.ModsCompared && len(recordings) > 2 {
		err = result.compareModsInPairs(recordings, options)
	}
	return result, err
}

// compareModsInPairs keeps one recording whose mods hash says nothing from hiding
// a desync between two others. The rest cannot vote on that, so nobody is blamed.
func (r *Result) compareModsInPairs(recordings []*Recording, options Options) error {
	for i, a := range recordings {
		for _, b := range recordings[:i] {
			pair, err := Recordings([]*Recording{b, a}, options)
			if err != nil {
				return err
			}
			if d := pair.Divergence; d != nil {
				d.Suspects = []string{}
				r.Verdict, r.Summary, r.Next, r.Divergence = pair.Verdict, pair.Summary, pair.Next, d
				r.note("The mods hashes of %s and %s can be compared with each other, and differ.", b.Name, a.Name)
				return nil
			}
		}
	}
	return nil
}

func (r *Result) note(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

// checkHeaders sets a verdict if the two cannot be compared.
func (r *Result) checkHeaders(a, b *Recording, options Options) error {
	x, y := &a.Header, &b.Header
	other, err := otherMatch(a, b)
	switch {
	case other != "" && !options.AnyMatch:
		r.Verdict, r.Summary = VerdictOtherMatch, fmt.Sprintf("%s and %s are not of the same match: %s", a.Name, b.Name, other)
		r.Next = "Pick recordings of one match (`wsxd inspect` shows each one's id), or pass --any-match to compare these all the same."
		return nil
	case other != "":
		r.note("%s is not of the same match as %s: %s", b.Name, a.Name, other)
	}
	if x.HashVersion != y.HashVersion {
		r.Verdict = VerdictNotCompared
		r.Summary = fmt.Sprintf("Nothing compared: %s has hash version %d, and %s has %d.", a.Name, x.HashVersion, b.Name, y.HashVersion)
		r.Next = "Record the match with builds that hash in the same way."
		return nil
	}
	if !SameText(x.Build, y.Build) {
		r.note("Builds differ: %q in %s, %q in %s.", x.Build, a.Name, y.Build, b.Name)
	}
	if !SameText(x.Content, y.Content) {
		r.note("Content differs: %q in %s, %q in %s.", x.Content, a.Name, y.Content, b.Name)
	}
	if !slices.Equal(x.Compare, y.Compare) {
		r.note("Traces and inputs are not compared: %s counts %s, and %s counts %s.", a.Name, rules.NameSteps(x.Compare), b.Name, rules.NameSteps(y.Compare))
	}
	if r.ModsCompared && !SameContributors(x.Contributors, y.Contributors) {
		r.ModsCompared = false
		r.note("Only the engine hash is compared: %s and %s have other contributors.", a.Name, b.Name)
	}
	return err
}

// otherMatch returns why two recordings cannot be of one match, or "".
func otherMatch(a, b *Recording) (string, error) {
	for _, field := range [][3]string{{"games", a.Header.Game, b.Header.Game}, {"match ids", a.Header.Match, b.Header.Match}} {
		if field[1] != "" && field[2] != "" && !SameText(field[1], field[2]) {
			return fmt.Sprintf("the %s are %q and %q.", field[0], field[1], field[2]), nil
		}
	}
	difference, err := SetupDifference(a.Setup, b.Setup)
	if difference != "" {
		return "the setup differs: " + difference, nil
	}
	return "", err
}

func (r *Result) compareTicks(recordings []*Recording, options Options) error {
	t, err := scan(recordings, r.ModsCompared)
	if err != nil {
		return err
	}
	r.Compared, r.Matched, r.Recordings = t.compared, t.matched, t.sides
	if t.parted != nil {
		if r.Divergence, err = explain(recordings, t, r.ModsCompared, options.Epsilon); err != nil {
			return err
		}
	}
	for i, side := range t.sides {
		r.noteLimits(side, t.cursors[i].Marks)
	}
	r.conclude(recordings, t)
	return nil
}

func (r *Result) noteLimits(side Side, marks wsr.Marks) {
	switch {
	case side.Problem != "":
		r.note("%s is incomplete: %s.", side.File, side.Problem)
	case marks.SourceDamaged:
		r.note("%s is incomplete: it is a copy of a damaged file.", side.File)
	case marks.Cut:
		r.note("%s stops before its match did, at a size limit.", side.File)
	}
	if alone := side.Ticks - side.Compared; alone > 0 && side.Compared > 0 {
		r.note("Not compared: %d of the ticks in %s, which no other recording has.", alone, side.File)
	}
}

func (r *Result) conclude(recordings []*Recording, t *tally) {
	if d := r.Divergence; d != nil {
		r.Verdict, r.Summary, r.Next = VerdictDiffer, "The recordings differ "+render.Where(d.Window)+".", d.next()
		return
	}
	for _, side := range r.Recordings {
		if side.Compared == 0 {
			r.Verdict, r.Summary = VerdictNotCompared, fmt.Sprintf("Nothing compared for %s: it has no tick in common with another recording.", side.File)
			r.Next = "Pick recordings that cover the same part of the match."
			return
		}
	}
	gap := t.uncovered(recordings)
	if !rules.Passes(model.Coverage{Compared: uint64(r.Compared), Cut: gap != nil}) {
		r.Verdict, r.Next = VerdictNotCompared, gap.next
		r.Summary = fmt.Sprintf("Not compared in full: %s. The %d ticks that the recordings share agree.", gap.why, r.Compared)
		return
	}
	r.Verdict, r.Summary = VerdictAgree, fmt.Sprintf("The recordings agree on all %d ticks that they share.", r.Compared)
	r.Next = "Nothing to fix in these ticks. If the games still drifted apart, hash more of their state."
}
