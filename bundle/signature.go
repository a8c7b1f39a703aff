package bundle

import (
	"regexp"
	"slices"
	"strings"

	"github.com/wsxd/wsxd/internal/analysis/diff"
)

// signatureVersion changes whenever the rule below would sign some evidence differently.
const signatureVersion = "v1"

// sign names the bug by the earliest link in the chain of cause and effect that
// the evidence shows, since later links vary from match to match. It uses
// nothing that depends on which side is ours.
func (d *dossier) sign(contrasts []contrast) (cause, signature string) {
	cause, marks := d.marks(contrasts)
	slices.Sort(marks)
	return cause, signatureVersion + "-" + digest(append([]string{d.game, cause}, slices.Compact(marks)...))
}

func (d *dossier) marks(contrasts []contrast) (cause string, marks []string) {
	paths := map[diff.Trait][]string{}
	var all, extraSites, sites []string
	inputsDiffer := false
	for _, c := range contrasts {
		inputsDiffer = inputsDiffer || c.input != nil && !c.input.Routine
		if c.trace != nil && !c.trace.Routine {
			if sites = append(sites, stableSite(c.trace.Site)); c.trace.OnlyOn != "" {
				extraSites = append(extraSites, stableSite(c.trace.Site))
			}
		}
		if c.fields == nil {
			continue
		}
		for _, row := range c.fields.Paths {
			if row.Trait != diff.Spelling {
				paths[row.Trait] = append(paths[row.Trait], row.Path)
				all = append(all, row.Path)
			}
		}
	}
	if slices.Contains(all, diff.Elsewhere) {
		all = []string{diff.Elsewhere} // which paths were counted depends on the side
	}
	rounding := slices.Concat(paths[diff.Rounding], paths[diff.SignedZero])

	switch blind := d.blindSpot(); {
	case d.Test && len(all) == 0:
		return "test", nil
	case inputsDiffer:
		return "input", nil
	case d.lateStart():
		return "first-tick", nil // which fields a bad load has reached varies with the moment
	case blind != nil:
		return "blind-spot", append(mapped(all, owner), withoutTokens(blind.Name))
	case len(paths[diff.Order]) > 0:
		return "order", paths[diff.Order]
	case len(extraSites) > 0:
		return "trace", extraSites
	case len(paths[diff.NonFinite]) > 0:
		return "non-finite", mapped(paths[diff.NonFinite], withoutAxis)
	case len(paths[diff.Overflow]) > 0:
		return "overflow", paths[diff.Overflow]
	case len(all) > 0 && len(rounding) == len(all):
		return "drift", mapped(rounding, owner)
	case len(all) > 0:
		return "value", all
	case len(sites) > 0:
		return "trace", sites
	}
	return "hash", mapped(append([]string{d.Contrib}, d.Differing...), withoutTokens)
}

func mapped(texts []string, change func(string) string) []string {
	changed := make([]string, len(texts))
	for i, text := range texts {
		changed[i] = change(text)
	}
	return changed
}

var (
	firstEntity = regexp.MustCompile(`^.*?(\[\]|\*)`)
	axis        = regexp.MustCompile(`(\.[xyzwXYZW]|\[\])$`)
	token       = regexp.MustCompile(`hash:[0-9a-f]{8}|%[A-Z]+%`)
	fileAndLine = regexp.MustCompile(`(\.\w+)[:(]\d+(:\d+)?\)?`)
	siteIndex   = regexp.MustCompile(`\[\d+\]|#\d+`)
)

// owner cuts a path back to its entity, for causes that reach a varying choice of an entity's fields.
func owner(path string) string {
	if entity := firstEntity.FindString(path); entity != "" {
		return entity
	}
	return withoutAxis(path)
}

func withoutAxis(path string) string { return axis.ReplaceAllString(path, "") }

func withoutTokens(text string) string { return token.ReplaceAllString(text, "*") }

// stableSite drops what moves between builds. A line number stays if only it tells the calls in a file apart.
func stableSite(site string) string {
	site = siteIndex.ReplaceAllString(withoutTokens(siteKey(site)), "")
	if withoutLine := fileAndLine.ReplaceAllString(site, "$1"); strings.ContainsAny(withoutLine, " :(@") {
		return withoutLine
	}
	return site
}
