package render

import (
	"fmt"

	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/analysis/diff"
)

// wordField words what the differing field itself shows.
func wordField(g grounds) wording {
	switch g.Observation {
	case analysis.FieldTrait:
		return wordTrait(g)
	case analysis.DealtOut:
		return wording{
			"the same values on other entities", g.pattern + " is dealt out in another order",
			fmt.Sprintf("Both sides gave out the same values of %s, but to other entities, first %s. That suggests visiting them in another order: by a hash map or set, an unstable sort, or by address.", g.pattern, g.path),
			fmt.Sprintf("find the loop that writes %s, and order it by a stable id.", g.pattern),
		}
	case analysis.OnOneSide:
		return wordOneSide(g)
	case analysis.NothingStandsOut:
		return wording{
			title: g.pattern + " differs",
			text: fmt.Sprintf("Nothing singles out a cause: %s differs.%s It may come from something outside the shared state: a stale or uninitialised variable, a cache, a setting or the clock.%s",
				g.path, g.whoChanged(), g.alike()),
			next: map[string]string{
				analysis.LacksInputs:      "send each tick's `input`, which rules the netcode in or out and lets `wsxd replay` reproduce this.",
				analysis.LacksTraces:      "record the shared random draws as trace entries; the next desync then says where the sides part.",
				analysis.LacksContent:     "a data file or a launch argument may differ: send a hash of the data as `content` in `begin`, or use `wsxd run` with --content PATH and --share-args.",
				analysis.LacksCheckpoints: "add a checkpoint after each system; the next desync then names the one that strays.",
				analysis.LacksWatch:       fmt.Sprintf("put what %s is computed from into `watch`; the next desync then shows which of it differed first.", g.path),
			}[g.Lacking],
		}
	}
	return wording{}
}

// whoChanged is a sentence on the field's last agreed value, if that is known.
func (g grounds) whoChanged() string {
	switch field := g.Field; {
	case field.Agreed == "" || field.Where != "" || field.Trait == diff.Missing:
		return ""
	case field.Agreed == field.Ours:
		return fmt.Sprintf(" It was %s when last agreed, and only %s changed it.", field.Agreed, g.v.Theirs)
	case field.Agreed == field.Theirs:
		return fmt.Sprintf(" It was %s when last agreed, and only %s changed it.", field.Agreed, g.v.Ours)
	}
	return fmt.Sprintf(" It was %s when last agreed, and both sides changed it differently.", g.Field.Agreed)
}

func wordTrait(g grounds) wording {
	field, path, name := g.Field, g.path, g.pattern
	switch {
	case g.kind == analysis.NonFinite:
		return wording{
			"NaN or infinity", name + " is not a finite number",
			fmt.Sprintf("%s is NaN or infinite (%s), which suggests a division by zero, a zero-length vector being normalised, or the root of a negative number.", path, g.v.values(field)),
			fmt.Sprintf("guard the divisions that feed %s, and find why only one side got there.", path),
		}
	case g.kind == analysis.Overflow:
		how := g.v.distance(field)
		if field.AtLimit {
			how = "one side is at an integer's limit: " + how
		}
		return wording{
			"an overflow", name + " looks like an overflow",
			fmt.Sprintf("%s looks like an overflow (%s). A float too large for an integer converts differently between CPUs and compilers, and integer widths vary too.", path, how),
			fmt.Sprintf("clamp the value before the conversion that feeds %s.", path),
		}
	case g.kind == analysis.IDCounter:
		return wording{
			"new things have other ids", "An id counter differs",
			fmt.Sprintf("The entities of %s are alike but for their ids (%s). So the counter that hands out ids differs: at some earlier time one side took an id that the other did not.", path, g.v.values(field)),
			"put the id counter into the hash, which gives the tick at which it strays, and trace each id that is taken.",
		}
	case field.Trait == diff.Moved:
		return wording{
			"another element was picked", "Another element is picked between " + g.pattern + " and " + field.OtherList,
			fmt.Sprintf("The sides have the same elements, but swapped between %s and %s. So each picked another, which suggests a tie that is settled by an unstable sort, a hash map's order or an address.", path, field.OtherList),
			fmt.Sprintf("find where an element moves between %s and %s, and settle ties by a stable id.", g.pattern, field.OtherList),
		}
	case g.kind == analysis.Order:
		return wording{
			title: name + " is in another order",
			text:  fmt.Sprintf("%s has the same elements, another order. That suggests iterating over a hash map or set, an unstable sort, or sorting by address.", path),
			next:  fmt.Sprintf("find where %s is built, and order it by a stable id.", path),
		}
	case field.Trait == diff.Spelling:
		return wording{
			title: name + " is printed in two ways",
			text:  fmt.Sprintf("%s seems to be one float, printed with more digits on one side. If the hash is taken from the detail, that alone makes it differ.", path),
			next:  "print floats in the same way on every platform, or send hashes of their bits.",
		}
	}
	w := wording{
		"float drift", "Float drift in " + g.pattern,
		fmt.Sprintf("%s differs only slightly (%s), which suggests floating-point rounding: fused multiply-add, fast-math, another order of operations or another maths library.", path, g.v.distance(field)),
		fmt.Sprintf("compare the floating-point flags of both builds and the arithmetic behind %s, or use fixed point there.", path),
	}
	if g.Alike {
		w.text = fmt.Sprintf("%s differs only slightly (%s), which suggests floating-point rounding.%s That leaves sums taken in another order, as threads or hash maps do, or a changed rounding mode.", path, g.v.distance(field), g.alike())
		w.next = runTriage + ", which shows whether the result varies from run to run or with the number of cores."
	}
	return w
}

func wordOneSide(g grounds) wording {
	switch field := g.Field; {
	case field.Trait == diff.Moved:
		return wording{
			title: "Only one side moves an element of " + g.pattern,
			text:  fmt.Sprintf("%s is in %s on the other side, so the condition for moving it may differ.", g.path, field.OtherList),
			next:  "read the code that moves " + g.path + ".",
		}
	case field.Trait == diff.Missing && field.Agreed != "":
		return wording{
			title: "Only one side removes " + g.pattern,
			text:  fmt.Sprintf("%s existed at the last agreed tick and is gone only on %s, so the condition for removing it may differ.", g.path, g.who),
			next:  "read the code that removes " + g.path + ".",
		}
	case field.Trait == diff.Missing:
		return wording{
			title: "Only one side has " + g.pattern,
			text:  fmt.Sprintf("%s exists only on %s, so the condition for creating or removing it may differ.", g.path, g.who),
			next:  "read the code that creates and removes " + g.path + ".",
		}
	}
	return wording{
		title: "Only one side changes " + g.pattern,
		text: fmt.Sprintf("%s was %s when last agreed, and only %s changed it. The code that did may read something outside the shared state: a stale or uninitialised variable, a cache, a setting or the clock.",
			g.path, g.Field.Agreed, g.who),
		next: fmt.Sprintf("break on writes to %s %s, and check the condition that leads there.", g.path, g.when()),
	}
}
