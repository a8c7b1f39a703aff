package render

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/render/term"
)

// Headline is the findings in one line: what undermines them all, the first cause, and the key field.
func (v Viewpoint) Headline(f *analysis.Findings) string {
	var parts []string
	if len(f.Settings) > 0 && f.Settings[0].Key == "build" {
		parts = append(parts, "builds differ ("+bothValues(f.Settings[0])+")")
	}
	if f.Test {
		parts = append(parts, "a test, made with --desync-test")
	}
	for _, cause := range f.Causes {
		if brief := v.lead(f, cause).brief; brief != "" && (cause.Field == nil || cause.Field == f.Key) {
			parts = append(parts, brief)
			break
		}
	}
	switch key := f.Key; {
	case key != nil:
		field := key.Path + " " + term.Clip(key.Ours, 60) + " -> " + term.Clip(key.Theirs, 60)
		if key.Trait == diff.Order {
			field = key.Path + " has the same elements, another order"
		}
		if more := f.Fields.Total - 1; more > 0 {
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
		return f.Unreadable.Error()
	case f.Detail.Peer:
		return v.ourState + " is missing"
	case f.Detail.Local:
		return v.theirState + " is missing"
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

var subscript = regexp.MustCompile(`\[[^\]"]*\]`)

// Title names a bug by the cause that signed it, without the sides, values and indexes of any one incident.
func Title(r *analysis.Report) string {
	hashed := cmp.Or(r.Contrib, strings.Join(r.Differing, ", "), "the state")
	field := hashed
	if signing := analysis.SigningField(r); signing != nil {
		field = subscript.ReplaceAllString(signing.Path, "[]")
	} else if r.DifferenceCount > 0 {
		field = "A field"
	}
	switch cause := r.Cause; {
	case cause == analysis.ByInput:
		return "Machines ran a tick with different inputs"
	case cause == analysis.ByTrace && r.Trace != nil && r.Trace.OnlyOn != "":
		return "Only one side calls " + r.Trace.Site
	case cause == analysis.ByTrace && r.Trace != nil:
		return "Traces part at " + r.Trace.Site
	case cause == analysis.ByFirstTick && analysis.WindowOf(r).FromStart():
		return field + " differs from a machine's first tick"
	case cause == analysis.ByBlindSpot:
		return field + " differs unseen by the per-tick hash"
	case cause == analysis.ByOrder:
		return field + " is in another order"
	case cause == analysis.ByNonFinite:
		return field + " is not a finite number"
	case cause == analysis.ByOverflow:
		return field + " looks like an overflow"
	case cause == analysis.ByDrift:
		return "Float drift in " + field
	case r.DifferenceCount == 0:
		return "The hash of " + hashed + " differs"
	case r.DifferenceCount > 1:
		return field + " and further fields differ"
	}
	return field + " differs"
}
