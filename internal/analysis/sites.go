package analysis

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/lazy"
	"github.com/wsxd/wsxd/internal/render/term"
)

// ScopeMark parts the names of a scope.
const ScopeMark = " > "

var (
	sourceFolder = lazy.Regexp(`(?:[A-Za-z]:)?(?:[^\s/\\(]*[/\\])+([^/\\]+\.\w+[:(]\d+)`)
	fileAndLine  = lazy.Regexp(`(\.\w+)[:(](\d+)(:\d+)?\)?`)
)

func shownText(raw []byte) string {
	var text string
	if json.Unmarshal(raw, &text) != nil {
		text = string(raw)
	}
	return term.Safe(term.Clip(text, 300))
}

func (l StepLine) site() string { return cmp.Or(shownText(l.Site), "(no site)") }

func (l StepLine) scope() (names []string) {
	const innermost = 8
	var raw []json.RawMessage
	_ = json.Unmarshal(l.Scope, &raw) // anything but a list is no scope
	for _, name := range raw[max(len(raw)-innermost, 0):] {
		names = append(names, shownText(name))
	}
	return names
}

func (l StepLine) String() string {
	text := strings.Join(append(l.scope(), l.site()), ScopeMark)
	if l.Checkpoint {
		text = "checkpoint after " + text
	}
	if l.Value != nil {
		text += " = " + diff.Show(l.Value)
	}
	if l.Entity != nil {
		text += " (entity " + diff.Show(l.Entity) + ")"
	}
	return text
}

func showEntry(entries []StepLine, i int) string {
	if i >= len(entries) {
		return diff.None
	}
	return entries[i].String()
}

// siteKey drops the folder of a source file, which differs with where a build was made.
func siteKey(site string) string { return sourceFolder.Get().ReplaceAllString(site, "$1") }

// callers names the code behind trace entries, alike on both sides.
type callers struct {
	// otherBuilds leaves out lines, which then need not match.
	otherBuilds bool
	// scopes and entities count only if both sides send them.
	scopes, entities bool
	sites, scoped    map[string]string
}

func newCallers(steps []stepPair, otherBuilds, otherDaemons bool) *callers {
	var scopes, entities [2]bool
	for _, s := range steps {
		for side, entries := range [2][]StepLine{s.ours.shared, s.theirs.shared} {
			for _, entry := range entries {
				scopes[side], entities[side] = scopes[side] || entry.Scope != nil, entities[side] || entry.Entity != nil
			}
		}
	}
	// Between equal programs, the one scope on one side is the very evidence. Version 0.1.0 drops them.
	equal := !otherBuilds && !otherDaemons
	return &callers{otherBuilds, equal || scopes[0] && scopes[1], equal || entities[0] && entities[1], map[string]string{}, map[string]string{}}
}

func (c *callers) site(entry StepLine) string {
	if entry.paired != "" {
		return entry.paired
	}
	key, known := c.sites[string(entry.Site)]
	if !known {
		if key = siteKey(entry.site()); c.otherBuilds {
			key = fileAndLine.Get().ReplaceAllString(key, "$1")
		}
		c.sites[string(entry.Site)] = key
	}
	return key
}

// pairLines tells apart the calls of one file in two builds. The ticks that agreed show
// which line of ours is which of theirs; a line with no single partner stays left out.
func (c *callers) pairLines(steps []stepPair) {
	partners := [2]map[string]string{{}, {}}
	for _, s := range steps {
		a, b := s.ours.shared, s.theirs.shared
		if !s.agreed || !slices.EqualFunc(a, b, func(a, b StepLine) bool { return c.of(a) == c.of(b) }) {
			continue
		}
		for i := range a {
			sites := [2]string{string(a[i].Site), string(b[i].Site)}
			for side, site := range sites {
				if partner, seen := partners[side][site]; !seen {
					partners[side][site] = sites[1-side]
				} else if partner != sites[1-side] {
					partners[side][site] = ""
				}
			}
		}
	}
	for _, s := range steps {
		for side, entries := range [2][]StepLine{s.ours.shared, s.theirs.shared} {
			for i := range entries {
				site := string(entries[i].Site)
				if partner := partners[side][site]; partner != "" && partners[1-side][partner] == site {
					entries[i].paired = [2]string{site, partner}[side]
				}
			}
		}
	}
}

// of is the site within its scope.
func (c *callers) of(entry StepLine) string {
	if entry.Scope == nil || !c.scopes {
		return c.site(entry)
	}
	scope, known := c.scoped[string(entry.Scope)]
	if !known {
		scope = siteKey(strings.Join(entry.scope(), ScopeMark))
		c.scoped[string(entry.Scope)] = scope
	}
	return scope + ScopeMark + c.site(entry)
}

// call is the caller and the entity that it ran for.
func (c *callers) call(entry StepLine) string {
	if entry.Entity == nil || !c.entities {
		return c.of(entry)
	}
	return c.of(entry) + " " + string(entry.Entity)
}
