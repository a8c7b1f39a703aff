package render

import (
	"cmp"
	"slices"
	"strings"

	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/lazy"
)

// headline is the findings in one line: what undermines them all, the first lead, and its field.
func (v Viewpoint) headline(f *analysis.Findings) string {
	var parts []string
	if len(f.Settings) > 0 && f.Settings[0].Key == "build" {
		parts = append(parts, "builds differ ("+v.setting(f.Report, f.Settings[0])+")")
	}
	if f.Test {
		parts = append(parts, "a test, made with --desync-test")
	}
	var key *diff.Change
	if len(f.Leads) > 0 {
		first := f.Leads[0]
		if brief := v.word(f, first).brief; brief != "" && first.Confidence == analysis.Possible {
			parts = append(parts, "possibly: "+brief)
		} else if brief != "" {
			parts = append(parts, brief)
		}
		key = first.RestsOn.Field
		if first.RestsOn.Observation == analysis.DifferedUnhashed && first.RestsOn.Shape != analysis.InTrace {
			return oneLine(strings.Join(parts, "; "))
		}
	}
	switch {
	case key != nil && key.Trait != "":
		field := key.Path + " " + v.values(key)
		if v.outside {
			field = key.Path + " is " + v.values(key)
		}
		if key.Trait == diff.Order {
			field = key.Path + " has the same elements, another order"
		} else if key.Trait == diff.Missing && key.Entity != "" {
			field = v.placeOf(key) + " is on one side only"
		} else if key.Where != "" {
			field = key.Path + " differs at " + v.where(key)
		}
		if more := f.DifferenceCount - 1; more > 0 {
			field += ", and " + Counted(more, "more field")
		}
		parts = append(parts, field)
	case f.Fields == nil:
		parts = append(parts, "the hashes differ in "+differingHashes(f.Report)+"; "+v.whyNoFields(f))
	case f.Fields.Total > 0:
		parts = append(parts, "the states differ in "+Counted(f.Fields.Total, "field"))
	}
	return oneLine(strings.Join(parts, "; "))
}

func (v Viewpoint) whyNoFields(f *analysis.Findings) string {
	switch {
	case f.Unreadable != nil:
		return "a state cannot be read (" + f.Unreadable.Error() + ")"
	case f.Detail.Peer:
		return v.stateOf(v.Ours, "our") + " is missing"
	case f.Detail.Local:
		return v.stateOf(v.Theirs, "their") + " is missing"
	}
	return "both states are missing"
}

// differingHashes names them as closely as they are known.
func differingHashes(r *analysis.Report) string {
	var parts []string
	if len(r.Differing) == 1 {
		parts = append(parts, "component "+r.Differing[0])
	} else if len(r.Differing) > 1 {
		parts = append(parts, "components "+strings.Join(r.Differing, ", "))
	}
	if r.Contrib != "" {
		parts = append(parts, "contributor "+r.Contrib)
	}
	switch {
	case len(parts) > 0:
		return strings.Join(parts, " and ")
	case !r.Engine.Differs && r.Mods.Differs:
		return "the mods hash"
	}
	return "the engine hash"
}

var subscript = lazy.Regexp(`\[[^\]"]*\]`)

var aboutMachines = []analysis.Observation{analysis.SetupDiffers, analysis.SettingDiffers, analysis.PlatformsDiffer, analysis.LocalesDiffer}

// Title names a bug by its first lead, without the sides, values and indexes of any one incident.
func Title(r *analysis.Report) string {
	found := analysis.Reported(r)
	first := found.Leads[0]
	// What sets one incident's machines apart is too weak to name a bug by.
	if first.Confidence == analysis.Possible && first.RestsOn.Field != nil && slices.Contains(aboutMachines, first.RestsOn.Observation) {
		first.RestsOn.Observation = analysis.NothingStandsOut
	}
	return oneLine(cmp.Or(asThirdParty(r).word(found, first).title, "The hashes differ"))
}
