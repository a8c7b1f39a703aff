package render

import (
	"fmt"

	"github.com/wsxd/wsxd/internal/analysis"
)

// wordTrace words what the traces and the random generator show.
func wordTrace(g grounds) wording {
	call, code := callOf(g.Step), codeOf(g.Step)
	entries := g.v.both(g.Step.Ours, g.Step.Theirs)
	switch g.Observation {
	case analysis.ExtraCall:
		w := wording{
			fmt.Sprintf("only %s has the trace entry %s", g.who, code), "Only one side calls " + code,
			fmt.Sprintf("The traces part at tick %d, where only %s has an entry from %s. That call may depend on something local, such as an effect, the camera or a setting.", g.Tick, g.who, call),
			fmt.Sprintf("stop at %s with %s, to see what its condition reads that is not shared.", code, stopThere),
		}
		if g.kind == analysis.RandomDraws {
			w.text += " It draws from the shared random stream, and so shifts every later draw."
			w.next = fmt.Sprintf("read the condition around %s; give local effects a random stream of their own.", code)
		}
		if g.OtherPlatforms {
			w.text += " Between two builds, it may also stand in an assert, a log line or code that only one of them has."
			w.next = fmt.Sprintf("read the condition around %s, and check that it is compiled into both builds.", code)
		}
		return w
	case analysis.OtherCall:
		return wording{
			fmt.Sprintf("only %s reaches %s", g.who, code), "The sides branch apart at " + code,
			fmt.Sprintf("The traces part at tick %d, where %s reaches %s and %s runs other code (%s). The condition between them reads something that differs.", g.Tick, g.who, call, g.v.other(g.Side), entries),
			fmt.Sprintf("stop at %s with %s, to see the condition that leads there.", code, stopThere),
		}
	case analysis.CallsReordered:
		return wording{
			"calls in another order at " + code, "Calls come in another order at " + code,
			fmt.Sprintf("Both sides make the same calls in another order, from %s at tick %d on (%s). That suggests iterating over a hash map or set, an unstable sort, or sorting by address.", call, g.Tick, entries),
			fmt.Sprintf("find the loop around %s, and order it by a stable id.", code),
		}
	case analysis.CallValueDiffers:
		w := wording{
			"the traces part at " + code, "Traces part at " + code,
			fmt.Sprintf("The traces part at tick %d, entry %d (%s), so the cause probably ran just before %s.", g.Tick, g.Step.Index, entries, call),
			fmt.Sprintf("stop at %s with %s, to see what led up to it.", code, stopThere),
		}
		if g.f.Fields != nil && g.f.Fields.Total == 0 {
			w.text += " The states are equal again at the tick's end."
		}
		return w
	case analysis.LocalEntry:
		return wording{
			"follows the local entry " + code, "A local value from " + code + " reaches the simulation",
			fmt.Sprintf("%s differs in the tick in which the local entry %s does (%s), while the shared calls are the same. The simulation seems to use that local value.", g.path, call, entries),
			fmt.Sprintf("check whether the result of %s reaches %s; if so, take it from the shared generator or the inputs.", code, g.path),
		}
	case analysis.GeneratorAhead:
		w := wording{
			"the random generator differs", "The shared generator " + g.pattern + " is drawn from unevenly",
			fmt.Sprintf("The random generator %s differs, so the sides drew from it a different number of times, and the other fields may only follow from that.", g.path),
			"record every draw as a trace entry with its call site; the next desync then names the call.",
		}
		if g.Count > 0 {
			w.brief = fmt.Sprintf("%s is %s ahead", g.who, Counted(g.Count, "draw"))
			w.text = fmt.Sprintf("The random generator %s is %s ahead on %s, and the other fields may only follow from that. Code that runs on one machine, such as an effect or a bot, may draw from it.",
				g.path, Counted(g.Count, "draw"), g.who)
		}
		if g.Step.Site != "" {
			w.next = fmt.Sprintf("look for a draw without a trace entry shortly before %s.", code)
		}
		return w
	case analysis.GeneratorReseeded:
		return wording{
			"the random generator was overwritten", "The shared generator " + g.pattern + " is reseeded",
			fmt.Sprintf("On %s no likely number of draws leads from the last agreed state of the generator %s to its present one, so it was seeded again or overwritten.", g.who, g.path),
			fmt.Sprintf("break on writes to %s %s that are no draw.", g.path, g.when()),
		}
	}
	return wording{}
}
