package render

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/analysis/diff"
)

// The experiments that settle a lead.
const (
	runTriage   = "run `wsxd triage BUNDLE -- GAME`"
	besideOther = "one beside the other with `wsxd replay BUNDLE --reference OTHER -- GAME`"
	stopThere   = "`wsxd replay BUNDLE --break -- gdb --args GAME`"
)

// wording is a lead in words.
type wording struct {
	// brief is for the headline, if the lead says more than the differing field does.
	brief string
	// title names the bug without the sides, values and indexes of one match.
	title      string
	text, next string
}

// grounds are a lead's, with nothing nil, since a stored report may lack any part.
type grounds struct {
	analysis.Grounds
	kind analysis.Kind
	f    *analysis.Findings
	v    Viewpoint
	// path is the field's, pattern that without indexes, and who names the Side.
	path, pattern, who string
}

// Word fills in the headline, and the words of each lead.
func (v Viewpoint) Word(f *analysis.Findings) {
	leads := make([]analysis.Lead, len(f.Leads))
	f.Hints = []string{}
	for i, lead := range f.Leads {
		w := v.word(f, lead)
		lead.Text, lead.Next = oneLine(w.text), oneLine(w.next)
		leads[i], f.Hints = lead, append(f.Hints, lead.Text)
	}
	f.Leads, f.Headline = leads, v.headline(f)
}

func (v Viewpoint) word(f *analysis.Findings, lead analysis.Lead) wording {
	g := grounds{Grounds: lead.RestsOn, kind: lead.Kind, f: f, v: v, who: v.side(lead.RestsOn.Side)}
	g.path, g.pattern = "the state behind "+differingHashes(f.Report), differingHashes(f.Report)
	if g.Field != nil {
		g.path, g.pattern = v.placeOf(g.Field), subscript.Get().ReplaceAllString(cmp.Or(g.Field.Pattern, g.Field.Path), "[]")
	}
	g.Field, g.Step = cmp.Or(g.Field, new(diff.Change)), cmp.Or(g.Step, new(analysis.StepDifference))
	g.Contributor = cmp.Or(g.Contributor, new(analysis.ContributorPair))
	for _, words := range []func(grounds) wording{wordCircumstance, wordHidden, wordTrace, wordMachine, wordField} {
		if w := words(g); w.text != "" {
			w.text += g.whereElse(w.text)
			return w
		}
	}
	// A later version of wsxd has seen something that this one has no words for.
	return wording{title: g.pattern + " differs", text: lead.Text, next: lead.Next}
}

// whereElse adds what is known of the place, as far as the text has not said it.
func (g grounds) whereElse(text string) (more string) {
	if g.System != "" {
		more += fmt.Sprintf(" The first checkpoint to differ is the one after %s.", g.System)
	}
	if g.Step.Site != "" && g.kind != analysis.Input && !strings.Contains(text, g.Step.Site) {
		more += fmt.Sprintf(" The traces part at %s.", callOf(g.Step))
	}
	if g.Field.Path != "" && !strings.Contains(text, g.Field.Path) {
		more += fmt.Sprintf(" It shows in %s.", g.path)
	}
	if len(g.Also) > 0 {
		more += " Also differing: " + strings.Join(g.Also, ", ") + "."
	}
	if len(g.Settings) > 0 && !strings.Contains(text, g.settings()) {
		if g.Settings[0].Outvoted {
			return more + " The outvoted side stands out by " + g.settings() + "."
		}
		more += " The machines differ in " + g.settings() + "."
	}
	return more
}

func (v Viewpoint) placeOf(field *diff.Change) string {
	switch {
	case field.Where != "":
		return field.Path + " at " + v.where(field)
	case field.Entity != "":
		return field.Path + " (" + field.Entity + ")"
	}
	return field.Path
}

// callOf names a trace entry by its site, and by its callers and entity if the game sent them.
func callOf(step *analysis.StepDifference) string {
	call := step.Site
	if step.Scope != "" {
		call += " in " + step.Scope
	}
	if step.Entity != "" {
		call += " for entity " + step.Entity
	}
	return call
}

// codeOf is where to start reading: a shared function says less than its caller.
func codeOf(step *analysis.StepDifference) string {
	if names := strings.Split(step.Scope, analysis.ScopeMark); step.Scope != "" {
		return step.Site + " in " + strings.Join(names[max(len(names)-2, 0):], analysis.ScopeMark)
	}
	return step.Site
}

func (g grounds) firstSetting() analysis.Setting {
	if len(g.Settings) == 0 {
		return analysis.Setting{}
	}
	return g.Settings[0]
}

// when says when the cause ran.
func (g grounds) when() string {
	if g.Tick != g.f.Tick {
		return fmt.Sprintf("in tick %d", g.Tick)
	}
	return during(g.f.Report)
}
