package bundle

import (
	"fmt"
	"slices"
	"strings"

	"github.com/wsxd/wsxd/internal/diff"
)

// A member counts as having just left if it went within this many ticks of the desync.
const justLeft = 150

// lead is a suggestion drawn from the evidence, never a proof.
type lead struct {
	brief string // for the headline, if the lead says more than the differing field does
	text  string
	next  string // what to do about it
}

// findLeads applies every rule, the most telling first.
func (f *findings) findLeads() []lead {
	var leads []lead
	for _, rule := range []func() *lead{
		f.testLead, f.buildLead, f.inputLead, f.firstTickLead, f.blindSpotLead, f.traceLead,
		f.nonFiniteLead, f.overflowLead, f.localeLead, f.orderLead, f.contributorLead, f.roundingLead,
		f.spellingLead, f.missingLead, f.rollbackLead, f.valueLead, f.departureLead, f.equalDetailsLead, f.earlyCheckLead,
		f.timeZoneLead, f.noDetailLead,
	} {
		if found := rule(); found != nil {
			found.text = oneLine(found.text)
			leads = append(leads, *found)
		}
	}
	return leads
}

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

// differingEnvironment lists the values that could matter, among the keys that contain one of the words.
func (f *findings) differingEnvironment(words ...string) string {
	var found []string
	for _, e := range f.environment {
		if !e.harmless && e.about(words...) && len(found) < 6 {
			found = append(found, e.key+" "+clip(e.ours, 100)+" -> "+clip(e.theirs, 100))
		}
	}
	return strings.Join(found, ", ")
}

func (f *findings) testLead() *lead {
	if !f.Test {
		return nil
	}
	return &lead{
		text: "This was a test: --desync-test corrupted a hash on purpose, so the states should be equal.",
		next: "nothing to fix; run without --desync-test.",
	}
}

func (f *findings) buildLead() *lead {
	for _, e := range f.environment {
		if subject, ok := map[string]string{"build": "The builds differ", "content": "The content differs", "mods": "The mods differ"}[e.key]; ok {
			return &lead{
				text: fmt.Sprintf("%s (%s), which alone may explain everything else here.", subject, e.values()),
				next: fmt.Sprintf("play again with the same %s on every machine before looking further.", e.key),
			}
		}
	}
	return nil
}

func (f *findings) inputLead() *lead {
	if f.input == nil || f.input.Routine {
		return nil
	}
	brief := fmt.Sprintf("the inputs differ at tick %d", f.input.Tick)
	text := fmt.Sprintf("The inputs differ at tick %d, so the simulation may be sound and the fault may lie in how inputs are delivered.", f.input.Tick)
	next := "check that no machine runs a tick before it has every player's input for it."
	if departure := f.departure(f.input.Tick); departure != "" {
		brief += ", when a member left"
		text += " " + departure + "."
		next = "check that all machines agree on the last tick for which a leaving player's input counts."
	}
	return &lead{brief, text, next}
}

// departure describes a member that left at about the given tick. News of it may
// come a little later, since the game and the lobby notice separately.
func (f *findings) departure(tick uint32) string {
	for _, peer := range f.Peers {
		if peer.LeftAtTick == nil {
			continue
		}
		switch before := int64(tick) - int64(*peer.LeftAtTick); {
		case before >= 0 && before <= justLeft:
			return fmt.Sprintf("A member left just before: %s, at tick %d", peer.Peer, *peer.LeftAtTick)
		case before < 0 && before >= -justLeft && !peer.Differs && peer.Engine == nil:
			return fmt.Sprintf("A member left just before or after: %s, seen gone by tick %d", peer.Peer, *peer.LeftAtTick)
		}
	}
	return ""
}

func (f *findings) departureLead() *lead {
	departure := f.departure(f.Tick)
	if departure == "" || f.inputLead() != nil {
		return nil
	}
	return &lead{text: departure + ". Machines may have handled its leaving on different ticks."}
}

func (f *findings) firstTickLead() *lead {
	ours, theirs := f.isTick(f.FirstTick), f.isTick(f.theirs().FirstTick)
	switch {
	case !ours && !theirs, f.Test:
		return nil
	case ours && theirs:
		return &lead{
			brief: "differs from the first tick",
			text:  "The state differs from its first tick on both sides, so the machines may have started from different setups, seeds or saved states.",
			next:  "compare what each machine loads and initialises before the first tick.",
		}
	}
	who := "This machine"
	if theirs {
		who = "The other side (" + f.theirName() + ")"
	}
	return &lead{
		brief: "a late joiner differs from its first tick",
		text:  fmt.Sprintf("%s joined or resumed at tick %d and differs from its first tick: look at saving and loading, above all at state that is rebuilt rather than saved.", who, f.Tick),
		next:  "save and load on one machine in mid-match, and compare the state before and after with `wsxd diff`.",
	}
}

func (f *findings) blindSpotLead() *lead {
	blind := f.blindSpot()
	if blind == nil {
		return nil
	}
	return &lead{
		brief: "a blind spot of the per-tick hash, " + f.window(),
		text: fmt.Sprintf("The per-tick hash missed it: it still agrees, and only %s, computed every %d ticks, differs. That suggests a blind spot, with the cause %s.",
			blind.Name, blind.Every, f.window()),
		next: "add the fields above to the per-tick hash; the next desync then has its exact tick.",
	}
}

func (f *findings) traceLead() *lead {
	t := f.trace
	switch {
	case t == nil || t.Routine:
		return nil
	case f.inputLead() != nil && f.input.Tick <= t.Tick, f.lateStart():
		return nil // a consequence
	case t.OnlyOn != "":
		return &lead{
			brief: fmt.Sprintf("only %s has the trace entry %s", f.sideName(t.OnlyOn), t.Site),
			text: fmt.Sprintf("The traces part at tick %d, where only %s has an entry from %s. That call may depend on something local, such as an effect, the camera or a setting; if it draws from the shared random stream, it shifts every later draw.",
				t.Tick, f.sideName(t.OnlyOn), t.Site),
			next: fmt.Sprintf("read the condition around %s; give local effects a random stream of their own.", t.Site),
		}
	case f.change(diff.Order) != nil:
		return nil
	}
	return &lead{
		text: fmt.Sprintf("The traces part at tick %d, entry %d (%s -> %s), so the cause probably ran just before that.", t.Tick, t.Index, t.Ours, t.Theirs),
		next: fmt.Sprintf("read the code that leads up to %s.", t.Site),
	}
}

func (f *findings) nonFiniteLead() *lead {
	change := f.change(diff.NonFinite)
	if change == nil {
		return nil
	}
	return &lead{
		text: fmt.Sprintf("%s is NaN or infinite (%s -> %s), which suggests a division by zero, a zero-length vector being normalised, or the root of a negative number.", change.Path, change.Ours, change.Theirs),
		next: fmt.Sprintf("guard the divisions that feed %s, and find why only one side got there.", change.Path),
	}
}

func (f *findings) overflowLead() *lead {
	change := f.change(diff.Overflow)
	if change == nil {
		return nil
	}
	return &lead{
		text: fmt.Sprintf("%s looks like an overflow (%s). A float too large for an integer converts differently between CPUs and compilers, and integer widths vary too.", change.Path, change.Notes[0]),
		next: fmt.Sprintf("clamp the value before the conversion that feeds %s.", change.Path),
	}
}

func (f *findings) localeLead() *lead {
	locales, key := f.differingEnvironment("locale", "lang", "culture"), f.keyChange()
	if locales == "" || key == nil || !slices.Contains([]diff.Trait{diff.Order, diff.Value, diff.Missing}, key.Trait) {
		return nil
	}
	return &lead{
		text: fmt.Sprintf("The locales differ (%s). If %s depends on sorting, letter case, number formats or the length of translated text, that may be the cause.", locales, key.Path),
		next: fmt.Sprintf("run both sides under one locale; if they then agree, make the code behind %s ignore the language.", key.Path),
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

func (f *findings) contributorLead() *lead {
	if f.Contrib == "" || f.Engine.Differs || f.blindSpot() != nil {
		return nil
	}
	for _, c := range f.Contributors {
		if c.Name == f.Contrib && c.Differs && (*c.Ours == 0 || *c.Theirs == 0) {
			return &lead{
				brief: "contributor " + c.Name + " failed on one side",
				text:  fmt.Sprintf("Contributor %s gave no hash on one side, so it may have failed or been switched off there.", c.Name),
				next:  "search that machine's logs for " + c.Name + ".",
			}
		}
	}
	return &lead{
		brief: "contributor " + f.Contrib,
		text:  fmt.Sprintf("The engine agrees and contributor %s differs. It may read something local, such as a setting, the clock or the camera, or hash state that need not be shared.", f.Contrib),
		next:  fmt.Sprintf("check what %s reads besides the shared state and the inputs.", f.Contrib),
	}
}

func (f *findings) roundingLead() *lead {
	key := f.keyChange()
	if key == nil || key.Trait != diff.LastBits && key.Trait != diff.SignedZero && key.Kind != diff.Drift || key.Trait == diff.Spelling {
		return nil
	}
	text := fmt.Sprintf("%s differs only slightly (%s), which suggests floating-point rounding: fused multiply-add, fast-math, another order of operations or another maths library.", key.Path, strings.Join(numericNotes(key), ", "))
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

// explained reports whether something earlier than the fields accounts for them.
func (f *findings) explained() bool {
	return f.inputLead() != nil || f.firstTickLead() != nil || f.trace != nil && f.trace.OnlyOn != "" && !f.trace.Routine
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
	if key == nil || key.Trait != diff.Value && key.Trait != diff.OtherType || key.Kind == diff.Drift || f.explained() {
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

func (f *findings) earlyCheckLead() *lead {
	for _, check := range f.Checks {
		if !check.OK && f.LastAgreedTick != nil && check.Tick <= *f.LastAgreedTick {
			return &lead{text: fmt.Sprintf("The game's own check failed at tick %d, while the hashes still agreed, so they may miss state that it covers.", check.Tick)}
		}
	}
	return nil
}

func (f *findings) timeZoneLead() *lead {
	zones := f.differingEnvironment("timezone")
	if zones == "" || f.explained() || f.valueLead() == nil {
		return nil
	}
	return &lead{text: fmt.Sprintf("The time zones differ (%s), which may matter if the simulation reads the date or the time of day.", zones)}
}

func (f *findings) noDetailLead() *lead {
	if f.fields != nil {
		return nil
	}
	next := "have the game send a detail with each tick, or answer want-detail, and reproduce it."
	if f.local.detail != nil || f.peer.detail != nil {
		next = "get the other player's bundle and run `wsxd diff` on the two; each supplies what the other lacks."
	}
	return &lead{text: fmt.Sprintf("No field can be named, since %s. The cause probably lies in the state behind %s.", f.noFields, f.whatDiffers()), next: next}
}
