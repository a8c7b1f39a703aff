package store

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/wsxd/wsxd/bundle"
)

// Retell rewords a bundle's own sentence for a reader who sits at none of the machines.
func Retell(report *bundle.Report, sentence string) string {
	ours, theirs := "one side", "the other side"
	switch report.Suspect {
	case bundle.SuspectUs:
		ours = "the suspect"
	case bundle.SuspectThem:
		ours, theirs = "the majority", "the suspect"
	}
	return strings.NewReplacer("this machine", ours, "the peer", theirs).Replace(sentence)
}

var subscript = regexp.MustCompile(`\[[^\]"]*\]`)

// titleOf names a bug without the values and indexes of any one incident.
func titleOf(report *bundle.Report) string {
	hashed := cmp.Or(report.Contrib, strings.Join(report.Differing, ", "), "the state")
	field := hashed
	if len(report.Differences) > 0 {
		field = subscript.ReplaceAllString(report.Differences[0].Path, "[]")
	}
	switch cause := report.Cause; {
	case cause == "input":
		return "Machines ran a tick with different inputs"
	case cause == "trace" && report.Trace != nil && report.Trace.OnlyOn != "":
		return "Only one side calls " + report.Trace.Site
	case cause == "trace" && report.Trace != nil:
		return "Traces part at " + report.Trace.Site
	case cause == "first-tick":
		return field + " differs from a machine's first tick"
	case cause == "blind-spot":
		return field + " differs unseen by the per-tick hash"
	case cause == "order":
		return field + " is in another order"
	case cause == "non-finite":
		return field + " is not a finite number"
	case cause == "overflow":
		return field + " looks like an overflow"
	case cause == "drift":
		return "Float drift in " + field
	case len(report.Differences) == 0:
		return "The hash of " + hashed + " differs"
	case report.DifferenceCount > 1:
		return field + " and further fields differ"
	}
	return field + " differs"
}
