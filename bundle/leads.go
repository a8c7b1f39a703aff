package bundle

import (
	"fmt"
	"slices"
	"strings"

	"github.com/wsxd/wsxd/internal/analysis/diff"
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
		f.nonFiniteLead, f.overflowLead, f.strongLocaleLead, f.orderLead, f.contributorLead, f.roundingLead,
		f.spellingLead, f.missingLead, f.rollbackLead, f.valueLead, f.weakLocaleLead, f.departureLead, f.equalDetailsLead, f.earlyCheckLead,
		f.timeZoneLead, f.noDetailLead,
	} {
		if found := rule(); found != nil {
			found.text = oneLine(found.text)
			leads = append(leads, *found)
		}
	}
	return leads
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
		if peer.LeftAtTick == nil || peer.Differs {
			continue
		}
		// A game that runs fast is far ahead when the news comes, so the member's own last tick is the better witness.
		left := *peer.LeftAtTick
		if peer.TheirTick != nil {
			left = min(left, *peer.TheirTick)
		}
		switch before := int64(tick) - int64(left); {
		case before >= 0 && before <= justLeft:
			return fmt.Sprintf("A member left just before: %s, at tick %d", peer.Peer, left)
		case before < 0 && before >= -justLeft && peer.Engine == nil:
			return fmt.Sprintf("A member left just before or after: %s, seen gone by tick %d", peer.Peer, left)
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
		next:  "on a single machine, save in mid-match, load again, and compare the state before and after with `wsxd diff`.",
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

// localeIsBorneOut reports whether more points at the locale than that two players' differ, as they often do.
func (f *findings) localeIsBorneOut() bool {
	key, compared := f.keyChange(), 0
	for _, peer := range f.Peers {
		if peer.Engine != nil && len(peer.Environment) > 0 {
			compared++
		}
	}
	return key != nil && (compared > 1 || key.Trait == diff.Order || strings.HasPrefix(key.Ours, `"`))
}

func (f *findings) strongLocaleLead() *lead {
	found := f.localeLead()
	if found == nil || !f.localeIsBorneOut() {
		return nil
	}
	found.brief = "the locales differ"
	return found
}

func (f *findings) weakLocaleLead() *lead {
	if f.localeIsBorneOut() {
		return nil
	}
	return f.localeLead()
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

// explained reports whether something earlier than the fields accounts for them.
func (f *findings) explained() bool {
	return f.inputLead() != nil || f.firstTickLead() != nil || f.trace != nil && f.trace.OnlyOn != "" && !f.trace.Routine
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
