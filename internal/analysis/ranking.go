package analysis

import (
	"cmp"
	"slices"
)

const mostLeads = 4

// ranking is the one order of causes: the earliest link in the chain of cause and effect comes first.
// The leads, the headline and a bug's title follow it, and the first cause with a mark gives the signature.
var ranking = []func(*pair) *cause{
	// What went into the simulation.
	(*pair).test,
	(*pair).syncTested,
	(*pair).setup,
	(*pair).input,
	(*pair).fromTheStart,

	// What one machine went through, where that can hardly be chance.
	(*pair).rareRollback,
	(*pair).tellingLoad,

	// What differed before the rest.
	(*pair).hiddenState,
	(*pair).suspiciousDifference,
	(*pair).blindSpot,
	(*pair).contributorAlone,

	// Differences that no other difference leads to.
	(*pair).machineValue,
	(*pair).localeFits,
	(*pair).nonFinite,
	(*pair).overflow,
	(*pair).rounding,
	(*pair).renumbered,
	(*pair).unusualCall,
	(*pair).platformFits,
	(*pair).atLimit,
	(*pair).reordered,
	(*pair).dealtInOtherOrder,
	(*pair).linkedInput,

	// Circumstances that bring about any of the differences below.
	(*pair).anyLoad,
	(*pair).redoneTick,

	// Differences that may be causes or effects.
	(*pair).tracesPart,
	(*pair).removedAlone,
	(*pair).generator,
	(*pair).localEntry,
	(*pair).eachItsOwn,
	(*pair).madeOrRemoved,

	// What sets the machines apart, when the difference itself says nothing.
	(*pair).standingDifference,
	(*pair).localeMayFit,
	(*pair).outvotedSetting,
	(*pair).platformMayFit,
	(*pair).otherPlatform,
	(*pair).otherSetting,
	(*pair).usesRollback,
	(*pair).memberLeft,

	// What is left.
	(*pair).callValue,
	(*pair).noFieldDiffers,
	(*pair).changedOnOneSide,
	(*pair).unexplained,

	// Asides, which never lead.
	(*pair).otherArguments,
	(*pair).anyPlatform,
	(*pair).contributorToo,
	(*pair).earlyCheck,
	(*pair).earlierInput,
}

// rank returns the leads, one of a kind, and the mark that signs them.
func (p *pair) rank() (leads []Lead, signed *mark) {
	leads, signed = p.rankAtFocus()
	start := p.past.start()
	if start == nil {
		return leads, signed
	}
	// What differed earlier may be harmless, so the desync's own tick gets its say.
	later, laterMark := p.atDesync().rankAtFocus()
	own := later[0]
	if own.Confidence == Possible || slices.ContainsFunc(leads, func(l Lead) bool { return l.Kind == own.Kind }) {
		return leads, signed
	}
	if needsNoOrigin := []Kind{NonFinite, Overflow, RandomDraws, LocalSource}; !start.linked && slices.Contains(needsNoOrigin, own.Kind) {
		leads[0].Confidence, signed = Possible, laterMark
	}
	own.Confidence = Possible
	leads = slices.Insert(leads, 1, own)
	return leads[:min(len(leads), mostLeads)], signed
}

func (p *pair) rankAtFocus() (leads []Lead, signed *mark) {
	for _, rule := range ranking {
		found := rule(p)
		if found == nil {
			continue
		}
		signed = cmp.Or(signed, found.mark)
		lead := found.Lead
		lead.RestsOn.Tick = cmp.Or(lead.RestsOn.Tick, p.tick)
		if len(leads) == 0 {
			if found.mayBeEffect && p.hasCircumstance() {
				lead.Confidence = Possible
			}
			p.locate(&lead)
			leads = append(leads, lead)
			continue
		}
		sameKind := func(other Lead) bool { return other.Kind == lead.Kind }
		if len(leads) < mostLeads && !slices.ContainsFunc(leads, sameKind) && !isBeside(lead, leads[0]) {
			// However well it fits, it may only follow from the first.
			lead.Confidence = Possible
			leads = append(leads, lead)
		}
	}
	return leads, signed
}

// hasCircumstance reports whether anything is known that sets a suspect apart.
func (p *pair) hasCircumstance() bool {
	joined, _ := p.loaded()
	rolledBack := slices.ContainsFunc(p.suspects(), func(m machine) bool {
		latest, _ := p.rollbacksOf(m)
		return latest != nil
	})
	return joined != nil || rolledBack || len(p.Groups) > 2 || p.settings.worthNaming(preference, toolchain, language) != nil
}

// isBeside reports whether a further lead would only distract from the first.
func isBeside(lead, first Lead) bool {
	switch first.Confidence {
	case Shown:
		return true
	case Likely:
		return lead.Kind == Unexplained || lead.RestsOn.Observation == OnOneSide ||
			lead.RestsOn.Observation == InputDiffered && lead.RestsOn.Tick != first.RestsOn.Tick
	}
	return lead.Kind == Unexplained && slices.Contains([]Observation{StatesEqual, HiddenByRedaction, OnOneSide}, first.RestsOn.Observation)
}

// locate adds to the first lead all that is known of where the sides part, whatever its kind.
func (p *pair) locate(lead *Lead) {
	g := &lead.RestsOn
	if lead.Kind == Test {
		return
	}
	g.Field, g.System = cmp.Or(g.Field, p.key), p.system()
	if t := p.trace; g.Step == nil && t != nil && !t.Routine && t.shape != checkpointDiffers {
		g.Step = t.StepDifference
	}
	const mostFields = 4
	changes := slices.Concat(p.changes, p.draws)
	if p.tick < p.Tick && p.fields != nil {
		changes = append(changes, p.fields.Changes...)
	}
	for _, c := range changes {
		if len(g.Also) < mostFields && (g.Field == nil || c.Pattern != g.Field.Pattern) && !slices.Contains(g.Also, c.Pattern) {
			g.Also = append(g.Also, c.Pattern)
		}
	}
	switch {
	case g.Settings != nil:
	case lead.Kind == Branch || lead.Kind == Unexplained:
		g.Settings = p.settings.worthNaming(preference, toolchain, language)
	case slices.Contains([]Kind{RandomDraws, LocalSource, Mod, Order, Overflow, NonFinite}, lead.Kind):
		g.Settings = p.settings.worthNaming(preference, toolchain)
	}
	g.OtherPlatforms = len(g.Settings) > 0 && !slices.ContainsFunc(g.Settings, func(s Setting) bool { return s.topic != toolchain || s.Key == "os" })
}
