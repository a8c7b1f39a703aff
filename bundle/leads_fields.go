package bundle

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/wsxd/wsxd/internal/analysis/diff"
)

// The leads here come from the differing fields; those in leads.go from the circumstances.

func (f *findings) change(traits ...diff.Trait) *diff.Change {
	if f.fields != nil {
		for i, change := range f.fields.Changes {
			if slices.Contains(traits, change.Trait) {
				return &f.fields.Changes[i]
			}
		}
	}
	return nil
}

func (f *findings) nonFiniteLead() *lead {
	change := f.change(diff.NonFinite)
	if change == nil {
		return nil
	}
	return &lead{
		brief: "NaN or infinity",
		text:  fmt.Sprintf("%s is NaN or infinite (%s -> %s), which suggests a division by zero, a zero-length vector being normalised, or the root of a negative number.", change.Path, change.Ours, change.Theirs),
		next:  fmt.Sprintf("guard the divisions that feed %s, and find why only one side got there.", change.Path),
	}
}

func (f *findings) overflowLead() *lead {
	change := f.change(diff.Overflow)
	if change == nil {
		return nil
	}
	return &lead{
		brief: "a likely overflow",
		text:  fmt.Sprintf("%s looks like an overflow (%s). A float too large for an integer converts differently between CPUs and compilers, and integer widths vary too.", change.Path, change.Notes[0]),
		next:  fmt.Sprintf("clamp the value before the conversion that feeds %s.", change.Path),
	}
}

func (f *findings) orderLead() *lead {
	change := f.change(diff.Order)
	if change == nil {
		return nil
	}
	return &lead{
		text: fmt.Sprintf("%s has the same elements, another order. That suggests iterating over a hash map or set, an unstable sort, or sorting by address.", change.Path),
		next: fmt.Sprintf("find where %s is built, and order it by a stable id.", change.Path),
	}
}

func (f *findings) roundingLead() *lead {
	key := f.keyChange()
	if key == nil || key.Trait != diff.Rounding && key.Trait != diff.SignedZero && key.Kind != diff.Drift || key.Trait == diff.Spelling {
		return nil
	}
	distance := cmp.Or(strings.Join(numericNotes(key), ", "), key.Ours+" -> "+key.Theirs)
	text := fmt.Sprintf("%s differs only slightly (%s), which suggests floating-point rounding: fused multiply-add, fast-math, another order of operations or another maths library.", key.Path, distance)
	if machines := f.differingEnvironment("arch", "cpu", "os", "env."); machines != "" {
		text += " The machines differ in " + machines + "."
	}
	return &lead{
		brief: "float drift",
		text:  text,
		next:  fmt.Sprintf("compare the floating-point flags of both builds and the arithmetic behind %s, or use fixed point there.", key.Path),
	}
}

func numericNotes(change *diff.Change) []string {
	return slices.DeleteFunc(slices.Clone(change.Notes), func(note string) bool {
		return !strings.Contains(note, " as f") && !strings.HasPrefix(note, "drift of") && !strings.HasPrefix(note, "zeros of")
	})
}

func (f *findings) spellingLead() *lead {
	key := f.keyChange()
	if key == nil || key.Trait != diff.Spelling {
		return nil
	}
	return &lead{
		text: fmt.Sprintf("%s seems to be one float, printed with more digits on one side. If the hash is taken from the detail, that alone makes it differ.", key.Path),
		next: "print floats in the same way on every platform, or send hashes of their bits.",
	}
}

func (f *findings) missingLead() *lead {
	change := f.keyChange()
	if change == nil || change.Trait != diff.Missing || f.explained() {
		return nil
	}
	has, lacks := f.sideName(onOurs), f.sideName(onTheirs)
	if change.Ours == diff.None {
		has, lacks = lacks, has
	}
	if change.Agreed != "" {
		return &lead{
			text: fmt.Sprintf("%s existed at the last agreed tick and is gone only on %s, so the condition for removing it may differ.", change.Path, lacks),
			next: "read the code that removes " + change.Path + ".",
		}
	}
	return &lead{
		text: fmt.Sprintf("%s exists only on %s, so the condition for creating or removing it may differ.", change.Path, has),
		next: "read the code that creates and removes " + change.Path + ".",
	}
}

func (f *findings) rollbackLead() *lead {
	key := f.keyChange()
	if !f.Rollback || key == nil || key.Trait != diff.Value && key.Trait != diff.Missing || f.explained() {
		return nil
	}
	return &lead{
		text: fmt.Sprintf("The game uses rollback, and %s differs at a confirmed tick. It may not be restored on rollback, so that ticks simulated twice count twice.", key.Path),
		next: fmt.Sprintf("check that %s is part of the state that is saved and restored.", key.Path),
	}
}

func (f *findings) valueLead() *lead {
	key := f.keyChange()
	if key == nil || key.Trait != diff.Value && key.Trait != diff.OtherType || key.Kind == diff.Drift || f.explained() || f.blindSpot() != nil || f.contributorLead() != nil {
		return nil
	}
	var history string
	switch key.Agreed {
	case "":
		history = "differs"
	case key.Ours:
		history = fmt.Sprintf("was %s when last agreed, and only %s changed it", key.Agreed, f.sideName(onTheirs))
	case key.Theirs:
		history = fmt.Sprintf("was %s when last agreed, and only %s changed it", key.Agreed, f.sideName(onOurs))
	default:
		history = fmt.Sprintf("was %s when last agreed, and both sides changed it differently", key.Agreed)
	}
	return &lead{
		text: fmt.Sprintf("%s %s. Its new value may come from something outside the shared state: a stale or uninitialised variable, a cache, a setting or the clock.", key.Path, history),
		next: fmt.Sprintf("break on writes to %s %s, and check where each operand comes from.", key.Path, f.window()),
	}
}

func (f *findings) equalDetailsLead() *lead {
	if f.fields == nil || f.fields.Total > 0 || f.Test {
		return nil
	}
	text := fmt.Sprintf("The hashes differ but the details are equal: the detail probably lacks some state that goes into %s, or rounds its floats; or the hash takes in padding, addresses or a hash map's order.", f.whatDiffers())
	if f.fields.HiddenTotal > 0 || token.Match(f.local.detail) {
		text += " The difference may also lie in a value that redaction hides."
	}
	return &lead{
		brief: "the hashes differ in " + f.whatDiffers() + ", but the details are equal",
		text:  text,
		next:  "write into the detail everything that goes into " + f.whatDiffers() + ", with floats in full.",
	}
}

func (f *findings) noDetailLead() *lead {
	if f.fields != nil {
		return nil
	}
	next := "have the game send a detail with each tick, or answer want-detail, and reproduce it."
	switch {
	case f.local.detail == nil && f.peer.detail == nil:
	case f.Source == SourceReplay:
		next = fmt.Sprintf("save the state of a run that matches and of one that does not with `wsxd replay --dump-at %d`, and `wsxd diff` the two.", f.Tick)
	default:
		next = "get the other player's bundle and run `wsxd diff` on the two; each supplies what the other lacks."
	}
	return &lead{text: fmt.Sprintf("No field can be named, since %s. The cause probably lies in the state behind %s.", f.noFields, f.whatDiffers()), next: next}
}
