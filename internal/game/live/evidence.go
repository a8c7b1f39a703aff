package live

import (
	"cmp"
	"slices"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/game"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/peer"
)

// Collect calls then once our own side of a report's evidence is in. The draft
// has the vote and the members, and lacks what UnpackEvidence adds.
func (c *Comparer) Collect(m *Match, report *peer.Report, then func(*game.Draft)) {
	window := model.Window{Tick: report.Tick, Exact: report.Exact, LastAgreedTick: report.LastAgreed}
	c.Session.Collect(m.Match, window, &report.Ours, func(draft *game.Draft) {
		draft.Test, draft.Contrib = m.CausedByTest(&report.Verdict), report.Contributor
		draft.Suspect, draft.Incident, draft.Members = report.Suspect, report.Incident, m.bundleMembers(report)
		draft.Unheard = len(report.Unheard)
		for _, g := range report.Groups {
			draft.Groups = append(draft.Groups, model.Group{
				Engine: model.Hash(g.Engine), Mods: model.Hash(g.Mods), Players: g.Players, Spectators: g.Spectators, Ours: g.Ours,
			})
		}
		then(draft)
	})
}

func (m *Match) bundleMembers(report *peer.Report) []bundle.Member {
	members := make([]bundle.Member, 0, len(report.Members))
	for _, p := range report.Members {
		known := m.Participant(p.ID)
		members = append(members, bundle.Member{
			Side: bundle.Side{
				ID: p.ID, Name: known.Name, Spectator: p.Spectator, FirstTick: p.FirstTick, Hashes: memberHashes(report, &p), Environment: known.Environment,
			},
			Differs: slices.Contains(report.Peers, p.ID),
			State:   string(p.State), Protocol: p.Protocol, Version: p.Version, Content: p.Content, ContributorsMatch: p.ContributorsMatch,
			Compared: p.Compared, LastCommonTick: p.LastCommonTick, TheirTick: p.TheirTick, DivergedTick: p.DivergedTick, LeftAtTick: known.leftAtTick,
		})
	}
	// The bundle's "peer" is the first member that differs, and must be the one that the verdict describes.
	rank := func(m bundle.Member) int {
		if at := slices.Index(report.Peers, m.ID); at >= 0 {
			return at
		}
		return len(report.Peers)
	}
	slices.SortStableFunc(members, func(a, b bundle.Member) int { return rank(a) - rank(b) })
	return members
}

func memberHashes(report *peer.Report, p *peer.Status) *bundle.Hashes {
	at := slices.IndexFunc(report.Groups, func(g peer.Group) bool { return slices.Contains(g.Members, p.ID) })
	if at < 0 {
		return nil
	}
	// The verdict's full hashes are those of the first group after ours.
	if at != 1 {
		return &bundle.Hashes{Engine: report.Groups[at].Engine, Mods: report.Groups[at].Mods}
	}
	hashes := game.Hashes(&report.Theirs)
	if !report.ComponentsKnown {
		hashes.Components = nil
	}
	if !report.ContributorsMatch || !p.ContributorsMatch {
		hashes.Contributors = nil
	}
	return hashes
}

// UnpackEvidence adds what the peers sent. It is slow, and safe on any goroutine.
func UnpackEvidence(evidence *bundle.Evidence, report *peer.Report) {
	for _, group := range report.Groups {
		if group.Ours {
			continue
		}
		theirs := groupEvidence(&group)
		evidence.Test = evidence.Test || theirs.test
		for i := range evidence.Members {
			m := &evidence.Members[i]
			if m.ID == group.From && group.Evidence != nil || theirs.Detail == nil && theirs.Steps == nil && slices.Contains(group.Members, m.ID) {
				theirs.Fill(&m.Side)
			}
		}
	}
}

func groupEvidence(group *peer.Group) (evidence sharedEvidence) {
	var err error
	if group.Evidence == nil {
		evidence.NoDetail = group.Absent
	} else if group.Bare {
		evidence.TickEvidence = bareEvidence(group.Evidence)
	} else if evidence, err = unpack(group.Evidence); err != nil {
		evidence.NoDetail = "the peer's evidence cannot be read: " + err.Error()
	} else if evidence.Detail == nil {
		evidence.NoDetail = "on the peer's machine, " + cmp.Or(evidence.NoDetail, "there was no detail")
	}
	return evidence
}
