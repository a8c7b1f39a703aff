package analysis

import (
	"slices"
	"strings"

	"github.com/wsxd/wsxd/internal/analysis/diff"
)

// The causes here come from what sets the machines apart. Players' machines differ in
// many ways, so a setting is a confident lead only if the differing values fit it.

func (p *pair) setup() *cause {
	differing := p.settings.about(sharedSetup)
	if differing == nil {
		return nil
	}
	// The most particular one says the most: a file rather than the hash of all content.
	slices.SortStableFunc(differing, func(a, b Setting) int { return trueFirst(strings.Contains(a.Key, "."), strings.Contains(b.Key, ".")) })
	first := differing[0]
	// A match's setup may also say which player this is.
	sure := !first.varies && (!strings.HasPrefix(first.Key, "setup.") || first.Outvoted || p.beganAt(p.tick))
	found := suggest(Setup, likelyIf(sure), Grounds{Observation: SetupDiffers, Settings: differing})
	if first.Key == "build" || !sure || strings.HasPrefix(first.Key, "setup.") {
		return found // two builds or setups may differ in any way
	}
	return found.signed(BySetup, first.Key, first.option)
}

func (p *pair) otherArguments() *cause {
	differing := slices.DeleteFunc(p.settings.about(maybeSetup), func(s Setting) bool { return s.varies })
	if len(differing) == 0 {
		return nil
	}
	return suggest(Setup, Possible, Grounds{Observation: SetupDiffers, Settings: differing})
}

// machineValue is a value that can only have come from the machine, or that equals one of its settings.
func (p *pair) machineValue() *cause {
	for i, c := range slices.Concat(p.changes, p.draws) {
		grounds := Grounds{Observation: MachineValue, Field: &c, Shape: machineShape(c, i >= len(p.changes))}
		if grounds.Shape != "" {
			return suggest(LocalSource, Likely, grounds).signedBy(p, &c)
		}
		for _, s := range p.settings.about(preference, timeZone) {
			if strings.Trim(c.Ours, `"`) == s.Ours && strings.Trim(c.Theirs, `"`) == s.Theirs && len(s.Ours+s.Theirs) > 2 && !slices.Contains(truthValues, s.Ours) {
				grounds.Observation, grounds.Settings = ValueOfSetting, []Setting{s}
				return suggest(LocalSource, Likely, grounds)
			}
		}
	}
	return nil
}

var truthValues = []string{"true", "false"}

func (p *pair) eachItsOwn() *cause {
	if len(p.Groups) < 3 || p.key == nil {
		return nil
	}
	// Three platforms may give three results as well.
	return suggest(LocalSource, likelyIf(p.settings.about(toolchain) == nil), Grounds{Observation: EachItsOwn, Count: len(p.Groups), Field: p.key})
}

// inStep reports whether both sides ran the same code, as far as can be seen.
func (p *pair) inStep() bool {
	return p.key != nil && len(p.draws) == 0 && !p.calls.isStructural() && p.firstWith(diff.Missing, diff.Renumbered) == nil
}

func (p *pair) platformCause(confidence Confidence, shape Shape, topics ...topic) *cause {
	differing := p.settings.about(topics...)
	if differing == nil {
		return nil
	}
	return suggest(Platform, confidence, Grounds{Observation: PlatformsDiffer, Settings: differing, Field: p.key, Shape: shape})
}

func (p *pair) platformFits() *cause {
	shape := platformShape(p.changes)
	if p.calls != nil && p.calls.exchanged {
		shape = Exchanged
	} else if shape == "" || !p.inStep() {
		return nil
	}
	if p.settings.outvoted(preference) != nil && p.settings.outvoted(toolchain) == nil {
		return nil
	}
	return p.platformCause(likelyIf(p.platformsSetApart() && p.settings.outvoted(preference) == nil), shape, toolchain)
}

// platformMayFit takes another processor for a reason too, and a count that only one side changed.
func (p *pair) platformMayFit() *cause {
	if p.key == nil || !p.inStep() || !isOffByOne(*p.key) || p.key.Agreed == p.key.Ours || p.key.Agreed == p.key.Theirs {
		return nil
	}
	return p.platformCause(Possible, OffByOne, toolchain, processor)
}

// platformsSetApart is false for values in which agreeing machines differ too.
func (p *pair) platformsSetApart() bool {
	return slices.ContainsFunc(p.settings, func(s Setting) bool { return s.topic == toolchain && !s.Harmless && !s.varies })
}

func (p *pair) otherPlatform() *cause {
	if p.key == nil || !p.platformsSetApart() {
		return nil
	}
	return p.platformCause(Possible, "", toolchain)
}

func (p *pair) anyPlatform() *cause {
	if p.key == nil {
		return nil
	}
	return p.platformCause(Possible, "", toolchain)
}

func (p *pair) localeFits() *cause {
	differing := p.settings.about(language)
	if differing == nil || len(p.draws) > 0 && p.calls.isStructural() && p.calls.unusual {
		return nil
	}
	const mostLists = 3 // each takes a pass over both states
	lists := 0
	for i, c := range p.changes {
		if c.Trait == diff.Order {
			if lists++; lists > mostLists {
				continue
			}
		}
		if shape := localeShape(c, p.states); shape != "" {
			sure := shape != Translated || p.settings.outvoted(language) != nil
			return suggest(Locale, likelyIf(sure), Grounds{Observation: LocalesDiffer, Settings: differing, Field: &p.changes[i], Shape: shape})
		}
	}
	return nil
}

// localeMayFit needs more than that two players' languages differ, as they often do.
func (p *pair) localeMayFit() *cause {
	differing := p.settings.about(language)
	if differing == nil {
		return nil
	}
	for i, c := range p.changes {
		if shape := looseLocaleShape(c); shape != "" {
			return suggest(Locale, Possible, Grounds{Observation: LocalesDiffer, Field: &p.changes[i], Settings: differing, Shape: shape})
		}
	}
	return nil
}

func (p *pair) outvotedSetting() *cause { return p.settingCause(p.settings.outvoted(preference)) }

func (p *pair) otherSetting() *cause {
	differing := p.settings.about(preference)
	if p.key != nil && calendarWords.In(p.key.Pattern) {
		differing = append(differing, p.settings.about(timeZone)...)
	}
	return p.settingCause(differing)
}

func (p *pair) settingCause(differing []Setting) *cause {
	if differing == nil || p.key == nil {
		return nil
	}
	if contentWords.In(differing[0].Key) {
		return suggest(Setup, Possible, Grounds{Observation: SetupDiffers, Settings: differing})
	}
	return suggest(LocalSource, Possible, Grounds{Observation: SettingDiffers, Settings: differing, Field: p.key})
}
