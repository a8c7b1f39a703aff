package analysis

import "slices"

// The causes here lie in state that the engine's hash does not cover.

func (p *pair) hiddenState() *cause {
	if calls := p.calls; calls != nil && p.agreedAt(calls.Tick) && calls.Tick < p.tick && !calls.isStructural() && !calls.healed {
		return suggest(HiddenState, Likely, Grounds{Observation: DifferedUnhashed, Tick: calls.Tick, Step: calls.StepDifference, Shape: InTrace}).signedAt(calls.entry)
	}
	// The call or the input that wrote it says more than the field does.
	if p.tick == p.Tick || !p.agreedAt(p.tick) || p.key == nil || p.calls.isStructural() || p.linkedInput() != nil {
		return nil
	}
	return suggest(HiddenState, Likely, Grounds{Observation: DifferedUnhashed, Field: p.key}).signed(ByOrigin, withoutAxis(p.key.Pattern))
}

// suspiciousDifference was always there. It signs nothing: if it is harmless, it would join all of a game's bugs.
func (p *pair) suspiciousDifference() *cause {
	found := p.standingDifference()
	if found == nil || !p.past.early[0].isSuspicious() {
		return nil
	}
	found.Confidence = likelyIf(p.past.early[0].linked && p.past.early[0].isSteady())
	return found
}

// standingDifference is one that may have nothing to do with the desync: it was always there, or went away.
func (p *pair) standingDifference() *cause {
	if len(p.past.early) == 0 || p.past.start() != nil {
		return nil
	}
	field := p.past.early[0]
	if field.runs > 2 || field.cosmetic && !field.wasEqual && !field.isSteady() {
		return nil
	}
	return suggest(HiddenState, Possible, Grounds{Observation: DifferedUnhashed, Tick: p.past.moments[0][field.at].Tick, Field: &field.first})
}

// occasionalContributor returns the one that differs while everything hashed on every tick agrees.
func (r *Report) occasionalContributor() *ContributorPair {
	var found *ContributorPair
	for i, c := range slices.Backward(r.Contributors) {
		if c.Differs || c.Name == r.Contrib {
			if c.Every <= 1 {
				return nil
			}
			found = &r.Contributors[i]
		}
	}
	if r.Engine.Differs {
		return nil
	}
	return found
}

func (p *pair) blindSpot() *cause {
	blind := p.occasionalContributor()
	if blind == nil {
		return nil
	}
	marks := []string{blind.Name}
	if p.key != nil {
		marks = append(marks, owner(p.key.Pattern))
	}
	return suggest(HiddenState, Likely, Grounds{Observation: BlindSpot, Contributor: blind}).signed(ByBlindSpot, marks...)
}

func (p *pair) differingContributor() *ContributorPair {
	if i := slices.IndexFunc(p.Contributors, func(c ContributorPair) bool { return c.Name == p.Contrib }); i >= 0 {
		return &p.Contributors[i]
	} else if p.Contrib != "" {
		return &ContributorPair{Name: p.Contrib}
	}
	return nil
}

func (p *pair) contributorAlone() *cause {
	c := p.differingContributor()
	if c == nil || p.Engine.Differs || p.Test || p.occasionalContributor() != nil {
		return nil
	}
	seen := ContributorAlone
	if c.Differs && (*c.Ours == 0 || *c.Theirs == 0) {
		seen = ContributorFailed
	}
	return suggest(Mod, Likely, Grounds{Observation: seen, Contributor: c}).orEffect()
}

func (p *pair) contributorToo() *cause {
	c := p.differingContributor()
	if c == nil || !p.Engine.Differs {
		return nil
	}
	return suggest(Mod, Possible, Grounds{Observation: ContributorToo, Contributor: c})
}

func (p *pair) earlyCheck() *cause {
	for _, check := range p.Checks {
		if !check.OK && p.agreedAt(check.Tick) {
			return suggest(HiddenState, Possible, Grounds{Observation: CheckFailedEarly, Tick: check.Tick})
		}
	}
	return nil
}
