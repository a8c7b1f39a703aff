package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/lazy"
	"github.com/wsxd/wsxd/internal/render/term"
)

// Sides names a report's two sides for a reader who sits at none of the machines, as on the hub.
// Names and order follow the sides' parts in the vote, and so do not depend on who wrote the report.
type Sides struct {
	Ours   string `json:"ours"`
	Theirs string `json:"theirs"`
	// TheirsFirst is the order in which values are given.
	TheirsFirst bool `json:"theirsFirst,omitempty"`
	// FirstIsRight says that the vote proves the first side right, and the second wrong.
	FirstIsRight bool `json:"firstIsRight,omitempty"`
}

// SidesOf puts the side first that the other is measured by.
func SidesOf(r *analysis.Report) Sides {
	switch ours, theirs := analysis.Roles(r); {
	case r.Source == analysis.SourceReplay:
		return Sides{Ours: "the replay", Theirs: theirName(r), TheirsFirst: true}
	case ours == analysis.RoleMajority:
		return Sides{Ours: "the " + RightSide(r), Theirs: "the suspect", FirstIsRight: true}
	case theirs == analysis.RoleMajority:
		return Sides{Ours: "the suspect", Theirs: "the " + RightSide(r), TheirsFirst: true, FirstIsRight: true}
	case theirs == analysis.RoleSuspect:
		return Sides{Ours: "the suspect", Theirs: "another suspect", TheirsFirst: true}
	case ours == analysis.RoleSuspect:
		return Sides{Ours: "the suspect", Theirs: "the other side", TheirsFirst: true}
	case orderInTie(r) > 0:
		return Sides{Ours: "side B", Theirs: "side A", TheirsFirst: true}
	}
	return Sides{Ours: "side A", Theirs: "side B"}
}

// orderInTie goes by what is most likely to set the sides apart in the bug's other incidents too.
func orderInTie(r *analysis.Report) int {
	ours, theirs := r.Environment, analysis.PeerOf(r).Environment
	for _, key := range []string{"build", "os", "arch", "locale"} {
		if ours[key] != "" && theirs[key] != "" && ours[key] != theirs[key] {
			return strings.Compare(ours[key], theirs[key])
		}
	}
	key := cmp.Or(analysis.KeyChange(r.Differences), new(diff.Change))
	return cmp.Or(strings.Compare(key.Ours, key.Theirs), strings.Compare(fmt.Sprint(r.Engine.Ours, r.Mods.Ours), fmt.Sprint(r.Engine.Theirs, r.Mods.Theirs)))
}

// Heads returns the names as a table has them, ours first.
func (s Sides) Heads() [2]string {
	return [2]string{capitalized(strings.TrimPrefix(s.Ours, "the ")), capitalized(strings.TrimPrefix(s.Theirs, "the "))}
}

// Both says whose each of two values is.
func (s Sides) Both(ours, theirs string) string {
	first, second := ours+" on "+s.Ours, theirs+" on "+s.Theirs
	if s.TheirsFirst {
		first, second = second, first
	}
	return first + ", " + second
}

// sidedNotes are the notes of package diff that take sides. Reports store them as text, and
// other notes quote the game, so each is known by its whole form.
var sidedNotes = []struct {
	form   *lazy.Pattern
	reword func(s Sides, parts []string) string
}{
	{lazy.Regexp(`^(\d+ \w+ (?:as|of) \S+): (\S+) -> (\S+)$`), func(s Sides, p []string) string { return p[1] + ": " + s.Both(p[2], p[3]) }},
	{lazy.Regexp(`^(at 0x.*) ([0-9a-f]+) against ([0-9a-f]+)(, last agreed [0-9a-f]+)?$`), func(s Sides, p []string) string { return p[1] + ": " + s.Both(p[2], p[3]) + p[4] }},
	{lazy.Regexp(`^(` + typeWords + `) against (` + typeWords + `)$`), func(s Sides, p []string) string { return s.Both(p[1], p[2]) }},
	{lazy.Regexp(`^moved: we have it (in .*), they (in .*)$`), func(s Sides, p []string) string { return "moved: " + s.Both(p[1], p[2]) }},
	{lazy.Regexp(`^(\[\d+\]) is (\[\d+\]) on their side$`), func(s Sides, p []string) string { return s.Both(p[1], p[2]) }},
	{lazy.Regexp(`^(\d+ (?:new )?entit.* (?:higher|lower)|[\d, bits]+\(0x[0-9a-f]+\) only) on (our|their) side$`), func(s Sides, p []string) string {
		return p[1] + " on " + map[string]string{"our": s.Ours, "their": s.Theirs}[p[2]]
	}},
	// The names go first, since a page may cut the quoted texts.
	{lazy.Regexp(`^(at 0x\S+|(?:their )?line \d+)(.* against .*)$`), func(s Sides, p []string) string {
		return s.where(p[1]) + " (" + s.Ours + " against " + s.Theirs + ")" + p[2]
	}},
}

const typeWords = `an object|a list|a string|a boolean|a number|null|a redacted value`

// Notes rewords a change's notes, which know only "ours" and "theirs".
func (s Sides) Notes(notes []string) []string {
	notes = slices.Clone(notes)
	for i, note := range notes {
		for _, sided := range sidedNotes {
			if parts := sided.form.Get().FindStringSubmatch(note); parts != nil {
				notes[i] = sided.reword(s, parts)
				break
			}
		}
	}
	return notes
}

// where rewords a place in a long text, which may be a line that only they have.
func (s Sides) where(place string) string {
	if line, only := strings.CutPrefix(place, "their "); only {
		return line + " of " + s.Theirs
	}
	return place
}

func (v Viewpoint) where(field *diff.Change) string {
	if v.outside {
		return v.Sides.where(field.Where)
	}
	return field.Where
}

// both gives two values. Their writer reads them as in a diff, ours first.
func (v Viewpoint) both(ours, theirs string) string {
	if v.outside {
		return v.Both(ours, theirs)
	}
	return ours + diff.Arrow + theirs
}

func (v Viewpoint) values(field *diff.Change) string {
	if field.Where != "" {
		return "see the diff"
	}
	padded := field.Padded()
	return v.both(term.Clip(padded.Ours, 60), term.Clip(padded.Theirs, 60))
}

func (v Viewpoint) distance(field *diff.Change) string {
	measures := diff.Measures(field)
	if v.outside {
		measures = v.Notes(measures)
	}
	return cmp.Or(strings.Join(measures, ", "), v.values(field))
}

// setting gives both values of one, of which theirs may be that of a third machine.
func (v Viewpoint) setting(r *analysis.Report, s analysis.Setting) string {
	if i := slices.IndexFunc(r.Peers, func(p analysis.Peer) bool { return p.Peer == s.Peer }); v.outside && i >= 0 {
		other, peer := r.Peers[i], analysis.PeerOf(r)
		if analysis.PairOf(other.Engine, peer.Engine).Differs || r.Mods.Differs && analysis.PairOf(other.Mods, peer.Mods).Differs {
			own, _ := analysis.Roles(r)
			if role := analysis.RoleOf(r, other.Engine, other.Mods); role == analysis.RoleMajority {
				v.Theirs = "the " + RightSide(r)
			} else if v.Theirs = "a third machine"; own == analysis.RoleMajority {
				v.Theirs = "another suspect"
			}
		}
	}
	show := func(value string) string { return term.Clip(shownValue(strings.TrimSpace(value)), 100) }
	return v.both(show(s.Ours), show(s.Theirs))
}

func (g grounds) settings() string {
	var each []string
	for _, s := range g.Settings {
		each = append(each, s.Key+" "+g.v.setting(g.f.Report, s))
	}
	if g.v.outside {
		return strings.Join(each, "; ")
	}
	return strings.Join(each, ", ")
}
