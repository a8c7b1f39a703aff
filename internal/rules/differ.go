// Package rules makes the judgements about runs of a game: whether a tick
// differs, where the cause lies, who is to blame, and what a pass rests on. The
// live detector, compare, replay and the hub all ask here. It is pure.
package rules

import (
	"slices"

	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/proto"
)

// Differ reports whether two versions of a tick disagree.
func Differ(a, b model.Hashes, withMods bool) bool {
	return a.Engine != b.Engine || withMods && a.Mods != b.Mods || StepsDiffer(a.Steps, b.Steps)
}

// Mismatch is a tick at which the hashes of two runs differ.
type Mismatch struct {
	Tick         model.Tick
	Ours, Theirs model.State
	// List is the contributors of both runs, and is nil if they list other ones.
	List []model.Contributor
}

// ModsOnly reports whether all agrees but the mods hashes.
func (m *Mismatch) ModsOnly() bool {
	return !Differ(model.HashesOf(&m.Ours), model.HashesOf(&m.Theirs), false)
}

func (m *Mismatch) contributorsKnown() bool {
	return len(m.Ours.Contributors) == len(m.List) && len(m.Theirs.Contributors) == len(m.List)
}

// differingContributors returns their places in the list.
func (m *Mismatch) differingContributors() (differing []int) {
	for c := 0; c < len(m.List) && m.contributorsKnown(); c++ {
		if m.Ours.Contributors[c] != m.Theirs.Contributors[c] {
			differing = append(differing, c)
		}
	}
	return differing
}

// Contributor names the first contributor that makes the mods hashes differ, or is "".
func (m *Mismatch) Contributor() string {
	if differing := m.differingContributors(); m.Ours.Mods != m.Theirs.Mods && len(differing) > 0 {
		return m.List[differing[0]].Name
	}
	return ""
}

// ComponentMask has bit i set if component i differs.
func (m *Mismatch) ComponentMask() (mask uint8) {
	for i, hash := range m.Ours.Components {
		if hash != m.Theirs.Components[i] {
			mask |= 1 << i
		}
	}
	return mask
}

// Reused reports a mismatch that is no desync: one side did not compute a
// contributor, and folded an old value into its mods hash. Had it left the
// contributor out of the fold, the contributor would have failed there. After
// this the mods hashes of the two runs say nothing more.
func (m *Mismatch) Reused() bool {
	if !m.ModsOnly() || !m.contributorsKnown() {
		return false
	}
	folds := func(s *model.State) bool { return s.Mods == proto.FoldMods(m.List, s.Contributors) }
	differing := m.differingContributors()
	if len(differing) == 0 {
		// Neither side computed it, and only one left it out.
		return slices.Contains(m.Ours.Contributors, 0) && folds(&m.Ours) != folds(&m.Theirs)
	}
	for _, c := range differing {
		side := &m.Ours
		if m.Theirs.Contributors[c] == 0 {
			side = &m.Theirs
		}
		if side.Contributors[c] != 0 || folds(side) {
			return false
		}
	}
	return true
}
