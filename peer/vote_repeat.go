package peer

import (
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/rules"
)

// A member that joins after a desync differs from one side of it at once. That is
// no new desync if an older member is on the newcomer's side: the two older ones
// had parted already, and have the tick at which they did.

// older reports whether a member's match starts before a tick.
func older(p *remote, tick uint32) bool { return p.theirs.started && p.theirs.first < tick }

// repeatsWith reports whether the witness shows a dissenter's finding to be an
// earlier desync, and else whether it may yet.
func (v *vote) repeatsWith(dissenter, witness *remote) (shown, possible bool) {
	found, ourFirst := dissenter.dispute.finding, v.match.history.first
	weJoined := older(dissenter, ourFirst)
	joinedAt, newcomer := dissenter.theirs.first, model.HashesOf(&found.Theirs)
	if weJoined {
		joinedAt, newcomer = ourFirst, model.HashesOf(&found.Ours)
	}
	if witness == dissenter || found.window.LastAgreedTick != nil || dissenter.theirs.first == ourFirst {
		return false, false
	}
	if weJoined && found.known == hashesOnly {
		return false, false // it no longer answers, so the older members may never have compared it
	}
	hashes, settled := v.hashesOf(witness)
	if !settled {
		// What has agreed with us since the newcomer's start had not parted from us before it.
		cleared := !weJoined && witness.compared > 0 && witness.lastCommon.tick >= joinedAt && witness.dispute.pending() == nil && witness.dispute.finding == nil
		return false, v.awaits(witness) && !cleared
	}
	sameSide := hashes != nil && !rules.Differ(*hashes, newcomer, found.ModsOnly()) && (witness.modsCompared() || !found.ModsOnly())
	if rules.StepsDiffer(found.Ours.Steps, found.Theirs.Steps) && found.Ours.Engine == found.Theirs.Engine {
		sameSide = sameSide && hashes.Steps == newcomer.Steps
	}
	partedEarlier := witness.dispute.partedBy(v.tick) && !witness.dispute.partedAt(v.tick)
	return sameSide && older(witness, joinedAt) && (weJoined || partedEarlier), false
}

// repeats reports whether that holds for every dissenter, and else whether it may yet.
func (v *vote) repeats() (shown, possible bool) {
	shown, possible = true, true
	for _, dissenter := range v.dissenters() {
		var anyShown, anyPossible bool
		for _, witness := range v.match.remotes {
			shown, possible := v.repeatsWith(dissenter, witness)
			anyShown, anyPossible = anyShown || shown, anyPossible || possible
		}
		shown, possible = shown && anyShown, possible && (anyShown || anyPossible)
	}
	return shown, possible && !shown
}

func (v *vote) mayRepeat() bool {
	_, possible := v.repeats()
	return possible
}

// markRepeat reports whether the vote repeats an earlier desync, and if so marks its findings.
func (v *vote) markRepeat() bool {
	shown, _ := v.repeats()
	for _, p := range v.dissenters() {
		p.dispute.finding.repeats = shown
	}
	return shown
}
