package render

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/render/term"
)

// lead is a cause in words.
type lead struct {
	brief string // for the headline, if the cause says more than the differing field does
	text  string
	next  string // what to do about it
}

// Hints words each cause, in their order.
func (v Viewpoint) Hints(f *analysis.Findings) []string {
	hints := []string{}
	for _, cause := range f.Causes {
		hints = append(hints, oneLine(v.lead(f, cause).text))
	}
	return hints
}

func (v Viewpoint) next(f *analysis.Findings) string {
	for _, cause := range f.Causes {
		if next := v.lead(f, cause).next; next != "" {
			return next
		}
	}
	return "read the code that writes the first field above."
}

func (v Viewpoint) lead(f *analysis.Findings, c analysis.Cause) lead {
	if c.Field != nil {
		return v.fieldLead(f, c)
	}
	switch c.Kind {
	case analysis.Test:
		return lead{
			text: "This was a test: --desync-test corrupted a hash on purpose, so the states should be equal.",
			next: "nothing to fix; run without --desync-test.",
		}
	case analysis.Setup:
		s := c.Settings[0]
		subject := map[string]string{"build": "The builds differ", "content": "The content differs", "mods": "The mods differ"}[s.Key]
		return lead{
			text: fmt.Sprintf("%s (%s), which alone may explain everything else here.", subject, bothValues(s)),
			next: fmt.Sprintf("play again with the same %s on every machine before looking further.", s.Key),
		}
	case analysis.Input:
		return inputLead(c)
	case analysis.MemberLeft:
		return lead{text: departure(c.Departure) + ". Machines may have handled its leaving on different ticks."}
	case analysis.FirstTick:
		return lead{
			brief: "differs from the first tick",
			text:  "The state differs from the first tick that both sides have, so the machines may have started from different setups, seeds or saved states.",
			next:  "compare what each machine loads and initialises before the first tick.",
		}
	case analysis.Load:
		return lead{
			brief: "a late joiner differs from its first tick",
			text:  fmt.Sprintf("%s joined or resumed at tick %d and differs from its first tick: look at saving and loading, above all at state that is rebuilt rather than saved.", capitalized(v.side(c.Side)), f.Tick),
			next:  "on a single machine, save in mid-match, load again, and compare the state before and after with `wsxd diff`.",
		}
	case analysis.BlindSpot:
		return lead{
			brief: "a blind spot of the per-tick hash, " + during(f.Report),
			text: fmt.Sprintf("The per-tick hash missed it: it still agrees, and only %s, computed every %d ticks, differs. That suggests a blind spot, with the cause %s.",
				c.Contributor.Name, c.Contributor.Every, during(f.Report)),
			next: "add the fields above to the per-tick hash; the next desync then has its exact tick.",
		}
	case analysis.UnlistedField:
		return lead{text: fmt.Sprintf("%s. The report lists only %d of the %d differing fields; diff.txt has more.", Title(f.Report), len(f.Differences), f.DifferenceCount)}
	case analysis.ExtraCall:
		return lead{
			brief: fmt.Sprintf("only %s has the trace entry %s", v.side(c.Side), c.Step.Site),
			text: fmt.Sprintf("The traces part at tick %d, where only %s has an entry from %s. That call may depend on something local, such as an effect, the camera or a setting; if it draws from the shared random stream, it shifts every later draw.",
				c.Step.Tick, v.side(c.Side), c.Step.Site),
			next: fmt.Sprintf("read the condition around %s; give local effects a random stream of their own.", c.Step.Site),
		}
	case analysis.TracesPart:
		return lead{
			text: fmt.Sprintf("The traces part at tick %d, entry %d (%s -> %s), so the cause probably ran just before that.", c.Step.Tick, c.Step.Index, c.Step.Ours, c.Step.Theirs),
			next: fmt.Sprintf("read the code that leads up to %s.", c.Step.Site),
		}
	case analysis.FailedContributor:
		return lead{
			brief: "contributor " + f.Contrib + " failed on one side",
			text:  fmt.Sprintf("Contributor %s gave no hash on one side, so it may have failed or been switched off there.", f.Contrib),
			next:  "search that machine's logs for " + f.Contrib + ".",
		}
	case analysis.Contributor:
		return lead{
			brief: "contributor " + f.Contrib,
			text:  fmt.Sprintf("The engine agrees and contributor %s differs. It may read something local, such as a setting, the clock or the camera, or hash state that need not be shared.", f.Contrib),
			next:  fmt.Sprintf("check what %s reads besides the shared state and the inputs.", f.Contrib),
		}
	case analysis.EarlyCheck:
		return lead{text: fmt.Sprintf("The game's own check failed at tick %d, while the hashes still agreed, so they may miss state that it covers.", c.Check.Tick)}
	case analysis.TimeZone:
		return lead{text: fmt.Sprintf("The time zones differ (%s), which may matter if the simulation reads the date or the time of day.", settings(c.Settings))}
	case analysis.Redacted:
		return redactedLead(f.Report)
	case analysis.Undescribed:
		return undescribedLead(differingHashes(f.Report), c.MayBeHidden)
	}
	return v.noStatesLead(f)
}

func inputLead(c analysis.Cause) lead {
	l := lead{
		brief: fmt.Sprintf("the inputs differ at tick %d", c.Step.Tick),
		text:  fmt.Sprintf("The inputs differ at tick %d, so the simulation may be sound and the fault may lie in how inputs are delivered.", c.Step.Tick),
		next:  "check that no machine runs a tick before it has every player's input for it.",
	}
	if c.Departure != nil {
		l.brief += ", when a member left"
		l.text += " " + departure(c.Departure) + "."
		l.next = "check that all machines agree on the last tick for which a leaving player's input counts."
	}
	return l
}

func departure(d *analysis.Departure) string {
	if d.Before {
		return fmt.Sprintf("A member left just before: %s, at tick %d", d.Peer, d.Tick)
	}
	return fmt.Sprintf("A member left just before or after: %s, seen gone by tick %d", d.Peer, d.Tick)
}

func redactedLead(r *analysis.Report) lead {
	const most = 3
	named := r.Hidden[:min(len(r.Hidden), most)]
	fields := strings.Join(named, ", ")
	if more := r.HiddenCount - len(named); more > 0 {
		fields += " or " + Counted(more, "more field")
	}
	return lead{
		brief: "redaction may hide the difference, in " + fields,
		text: fmt.Sprintf("No readable field differs, but redaction hides part of %s, so the difference may lie there. If not, the detail lacks some state that goes into %s.",
			fields, differingHashes(r)),
		next: fmt.Sprintf("check whether a user's name, a home path or a secret gets into %s; `wsxd compare` on the players' own recordings shows the values.", fields),
	}
}

func undescribedLead(hashes string, mayBeHidden bool) lead {
	l := lead{
		brief: "the hashes differ in " + hashes + ", but the details are equal",
		text:  fmt.Sprintf("The hashes differ but the details are equal: the detail probably lacks some state that goes into %s, or rounds its floats; or the hash takes in padding, addresses or a hash map's order.", hashes),
		next:  "write into the detail everything that goes into " + hashes + ", with floats in full.",
	}
	if mayBeHidden {
		l.text += " The difference may also lie in a value that redaction hides."
	}
	return l
}

func (v Viewpoint) noStatesLead(f *analysis.Findings) lead {
	next := "have the game send a detail with each tick, or answer want-detail, and reproduce it."
	switch {
	case !f.Detail.Local && !f.Detail.Peer:
	case f.Source == analysis.SourceReplay:
		next = fmt.Sprintf("save the state of a run that matches and of one that does not with `wsxd replay --dump-at %d`, and `wsxd diff` the two.", f.Tick)
	default:
		next = "get the other player's bundle and run `wsxd diff` on the two; each supplies what the other lacks."
	}
	return lead{text: fmt.Sprintf("No field can be named, since %s. The cause probably lies in the state behind %s.", v.whyNoFields(f), differingHashes(f.Report)), next: next}
}

func (v Viewpoint) fieldLead(f *analysis.Findings, c analysis.Cause) lead {
	field, path := c.Field, c.Field.Path
	switch c.Kind {
	case analysis.Locale, analysis.PossibleLocale:
		l := lead{
			text: fmt.Sprintf("The locales differ (%s). If %s depends on sorting, letter case, number formats or the length of translated text, that may be the cause.", settings(c.Settings), path),
			next: fmt.Sprintf("run both sides under one locale; if they then agree, make the code behind %s ignore the language.", path),
		}
		if c.Kind == analysis.Locale {
			l.brief = "the locales differ"
		}
		return l
	case analysis.Order:
		return lead{
			text: fmt.Sprintf("%s has the same elements, another order. That suggests iterating over a hash map or set, an unstable sort, or sorting by address.", path),
			next: fmt.Sprintf("find where %s is built, and order it by a stable id.", path),
		}
	case analysis.NonFinite:
		return lead{
			brief: "NaN or infinity",
			text:  fmt.Sprintf("%s is NaN or infinite (%s -> %s), which suggests a division by zero, a zero-length vector being normalised, or the root of a negative number.", path, field.Ours, field.Theirs),
			next:  fmt.Sprintf("guard the divisions that feed %s, and find why only one side got there.", path),
		}
	case analysis.Overflow:
		return lead{
			brief: "a likely overflow",
			text:  fmt.Sprintf("%s looks like an overflow (%s). A float too large for an integer converts differently between CPUs and compilers, and integer widths vary too.", path, distance(field)),
			next:  fmt.Sprintf("clamp the value before the conversion that feeds %s.", path),
		}
	case analysis.Rounding:
		text := fmt.Sprintf("%s differs only slightly (%s), which suggests floating-point rounding: fused multiply-add, fast-math, another order of operations or another maths library.", path, distance(field))
		if len(c.Settings) > 0 {
			text += " The machines differ in " + settings(c.Settings) + "."
		}
		return lead{"float drift", text, fmt.Sprintf("compare the floating-point flags of both builds and the arithmetic behind %s, or use fixed point there.", path)}
	case analysis.Spelling:
		return lead{
			text: fmt.Sprintf("%s seems to be one float, printed with more digits on one side. If the hash is taken from the detail, that alone makes it differ.", path),
			next: "print floats in the same way on every platform, or send hashes of their bits.",
		}
	case analysis.Missing:
		if field.Agreed != "" {
			return lead{
				text: fmt.Sprintf("%s existed at the last agreed tick and is gone only on %s, so the condition for removing it may differ.", path, v.side(c.Side)),
				next: "read the code that removes " + path + ".",
			}
		}
		return lead{
			text: fmt.Sprintf("%s exists only on %s, so the condition for creating or removing it may differ.", path, v.other(c.Side)),
			next: "read the code that creates and removes " + path + ".",
		}
	case analysis.Rollback:
		return lead{
			text: fmt.Sprintf("The game uses rollback, and %s differs at a confirmed tick. It may not be restored on rollback, so that ticks simulated twice count twice.", path),
			next: fmt.Sprintf("check that %s is part of the state that is saved and restored.", path),
		}
	}
	history := "differs"
	if c.Side != "" {
		history = fmt.Sprintf("was %s when last agreed, and only %s changed it", field.Agreed, v.side(c.Side))
	} else if field.Agreed != "" {
		history = fmt.Sprintf("was %s when last agreed, and both sides changed it differently", field.Agreed)
	}
	return lead{
		text: fmt.Sprintf("%s %s. Its new value may come from something outside the shared state: a stale or uninitialised variable, a cache, a setting or the clock.", path, history),
		next: fmt.Sprintf("break on writes to %s %s, and check where each operand comes from.", path, during(f.Report)),
	}
}

func distance(field *diff.Change) string {
	return cmp.Or(strings.Join(diff.Measures(field), ", "), field.Ours+" -> "+field.Theirs)
}

func bothValues(s analysis.Setting) string { return shownValue(s.Ours) + " -> " + shownValue(s.Theirs) }

func settings(all []analysis.Setting) string {
	var each []string
	for _, s := range all {
		each = append(each, s.Key+" "+term.Clip(shownValue(s.Ours), 100)+" -> "+term.Clip(shownValue(s.Theirs), 100))
	}
	return strings.Join(each, ", ")
}
