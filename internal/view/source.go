// Package view shows a desync as a timeline, for `wsxd inspect --html`, the live page and the hub.
// All comparing is done here; the script only draws.
package view

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/lazy"
	"github.com/wsxd/wsxd/internal/model"
)

// File is a bundle, and its name in the commands to copy.
type File struct {
	*bundle.Bundle
	Name string
}

// Source is the evidence that a timeline is made from, and what was found in it.
type Source struct {
	Findings
	// Heads names the two sides, ours first.
	Heads  [2]string
	Checks []Check
	// Pause is called between ticks, when Timeline holds the least memory.
	Pause func()

	file File
	// lender is another player's bundle, whose own side is the one that file lacks.
	lender  *File
	field   string
	engines [2]*model.Hash
	absent  []bundle.Absence
}

// New takes findings that were made before, from the file and its lender, if it has one. It analyses nothing.
func New(found Findings, file File, lender *File) *Source {
	s := &Source{Findings: found, Heads: found.Sides.Heads(), Pause: func() {}, file: file, lender: lender}
	if s.engines = [2]*model.Hash{file.Report.Engine.Ours, file.Report.Engine.Theirs}; lender != nil {
		s.engines[1] = lender.Report.Engine.Ours
	}
	return s
}

// Join starts from the first bundle that has both states. If none has, another lends the side that the first lacks.
func Join(files ...File) (*Source, error) {
	for _, other := range files[1:] {
		if !analysis.SameDesync(files[0].Report, other.Report) {
			return nil, fmt.Errorf("%s and %s: %w", files[0].Name, other.Name, bundle.ErrOtherIncident)
		}
	}
	best := slices.IndexFunc(files, func(f File) bool { return hasOwn(f) && holds(f.Bundle, bundle.EntryDetailPeer) })
	if best < 0 {
		best = max(0, slices.IndexFunc(files, hasOwn))
	}
	file, report := files[best], files[best].Report
	var lender *File
	var others []*bundle.Bundle
	if i := slices.IndexFunc(files, func(f File) bool { return hasOwn(f) && differ(report, f.Report) }); i >= 0 && !holds(file.Bundle, bundle.EntryDetailPeer) {
		lender, others = &files[i], append(others, files[i].Bundle)
	}
	if lender != nil || report.Signature == "" {
		fresh, err := bundle.Analyze(cmp.Or(report.Epsilon, bundle.DefaultEpsilon), file.Bundle, others...)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file.Name, err)
		}
		report = fresh.Report
	}
	s := New(FindingsOf(report), file, lender)
	s.absent = report.Absent
	for _, f := range files {
		check := CheckOf(f.Report.Checks)
		if check.Machine = s.machineWith(f.Report.Engine.Ours); f.Bundle == file.Bundle {
			check.Machine = s.Heads[0]
		}
		s.Checks = append(s.Checks, check)
	}
	return s, nil
}

func hasOwn(f File) bool { return holds(f.Bundle, bundle.EntryDetailLocal) }

// differ reports whether the writers of two reports are known to have had different states.
func differ(a, b *bundle.Report) bool {
	return analysis.PairOf(a.Engine.Ours, b.Engine.Ours).Differs || a.Mods.Compared && analysis.PairOf(a.Mods.Ours, b.Mods.Ours).Differs
}

// Names lists the files that the timeline draws on.
func (s *Source) Names() string {
	if s.lender != nil {
		return s.file.Name + " and " + s.lender.Name
	}
	return s.file.Name
}

// Follow makes a field the first that is plotted, whether it differs or not.
func (s *Source) Follow(field string) error {
	path, err := diff.ParsePath(field)
	if err != nil {
		return err
	}
	types, _ := diff.ParseFieldTypes(s.file.Report.FieldTypes) // Timeline notes the error.
	track, err := path.Track(s.sides(), diff.TrackOptions{Types: types, Tick: s.Tick})
	if err == nil {
		s.field = track.Path
	}
	return err
}

func (s *Source) sides() []diff.Side {
	sides := Sides(s.file.Bundle)
	if s.lender != nil {
		sides[1] = Sides(s.lender.Bundle)[0]
	}
	sides[0].Name, sides[1].Name = s.Heads[0], s.Heads[1]
	for i := 2; i < len(sides); i++ {
		sides[i].Name = "Further state (" + sides[i].Name + ")"
	}
	return sides
}

type command struct {
	Purpose string `json:"purpose"`
	Line    string `json:"line"`
}

// What matches these means the same in every shell: bare, and between double quotes.
var (
	bareWord   = lazy.Regexp(`^[\w/][\w./-]*$`)
	quotedWord = lazy.Regexp(`^[\pL\pN_/.](\\?[\pL\pN_ ./:=()\[\]~+,-])*$`)
)

// word writes outside text as one argument, or else gives the reader a placeholder to fill in.
func word(text, placeholder string) string {
	switch {
	case bareWord.Get().MatchString(text):
		return text
	case quotedWord.Get().MatchString(text):
		return `"` + text + `"`
	}
	return placeholder
}

func (s *Source) inspectCommand() string { return "wsxd inspect " + word(s.file.Name, "BUNDLE.zip") }

func (s *Source) commands() []command {
	file := word(s.file.Name, "BUNDLE.zip")
	all, both := []command{{"Read it in a terminal", s.inspectCommand()}}, file
	if s.lender != nil {
		both += " " + word(s.lender.Name, "OTHER.zip")
		all = append(all, command{"Compare the two bundles", "wsxd diff " + both})
	}
	if holds(s.file.Bundle, bundle.EntryRecording) {
		all = append(all, command{"Play it again", "wsxd replay " + file + " -- GAME"}, command{"Look for the cause by experiment", "wsxd triage " + both + " -- GAME"})
	}
	all = append(all, command{"Write this page; add the player's whole recording for the game's later checks", "wsxd inspect " + both + " --html desync.html"})
	return all
}
