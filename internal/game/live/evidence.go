package live

import (
	"cmp"
	"maps"
	"slices"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/game"
	"github.com/wsxd/wsxd/internal/game/content"
	"github.com/wsxd/wsxd/internal/game/fetch"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/timeline"
	"github.com/wsxd/wsxd/peer"
)

// Draft is a bundle's evidence with the vote and the members, before Unpack. It may pass to another goroutine.
type Draft struct {
	*game.Draft
	report  *peer.Report
	fetched map[uint64]fetch.Result
	// files are ours, and theirFiles those of each of Members.
	files      content.Set
	theirFiles []*content.Summary
}

// Collect calls then once our own side of a report's evidence is in.
func (c *Comparer) Collect(m *Match, report *peer.Report, then func(*Draft)) {
	c.afterAftermath(m, report.Tick, func() { c.collect(m, report, then) })
}

func (c *Comparer) collect(m *Match, report *peer.Report, then func(*Draft)) {
	window := model.Window{Tick: report.Tick, Exact: report.Exact, LastAgreedTick: report.LastAgreed}
	// By now the match's history may have dropped the first differing tick, and may be freed before a pull is answered.
	fetched, earlier := c.dropFetches(func(f *fetching) bool { return f.Serial == m.Serial && f.Tick == report.Tick })
	earlier = append(earlier, c.Session.History(m.Match))
	c.Session.Collect(m.Match, window, &report.Ours, func(draft *game.Draft) {
		draft.Local.History.Kept = append(timeline.Layers{draft.Local.History.Kept}, earlier...)
		draft.Test, draft.Contrib = m.CausedByTest(&report.Verdict), report.Contributor
		draft.Suspect, draft.Incident, draft.Members = report.Suspect, report.Incident, m.bundleMembers(report)
		draft.Unheard = len(report.Unheard)
		var steps []uint64
		for _, g := range report.Groups {
			steps = append(steps, g.Steps)
			draft.Groups = append(draft.Groups, model.Group{
				Engine: model.Hash(g.Engine), Mods: model.Hash(g.Mods), Players: g.Players, Spectators: g.Spectators, Authorities: g.Authorities, Ours: g.Ours,
			})
		}
		steps[1] = report.Theirs.Steps
		draft.ShowSteps(steps, func(m *bundle.Member) int { return groupOf(report, m.ID) })
		d := &Draft{Draft: draft, report: report, fetched: fetched, files: c.Files}
		for _, member := range draft.Members {
			d.theirFiles = append(d.theirFiles, m.Participant(member.ID).files)
		}
		then(d)
	})
}

func (m *Match) bundleMembers(report *peer.Report) []bundle.Member {
	members := make([]bundle.Member, 0, len(report.Members))
	for _, p := range report.Members {
		known := m.Participant(p.ID)
		members = append(members, bundle.Member{
			Side: bundle.Side{
				ID: p.ID, Name: known.Name, Spectator: p.Spectator, Authority: p.Authority, FirstTick: p.FirstTick, Hashes: memberHashes(report, &p), Environment: known.Environment,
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

func groupOf(report *peer.Report, id uint64) int {
	return slices.IndexFunc(report.Groups, func(g peer.Group) bool { return slices.Contains(g.Members, id) })
}

func memberHashes(report *peer.Report, p *peer.Status) *bundle.Hashes {
	at := groupOf(report, p.ID)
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

// Unpack adds what the peers sent. It is slow.
func (d *Draft) Unpack() {
	for _, group := range d.report.Groups {
		if group.Ours {
			continue
		}
		from, theirs, history := d.evidenceOf(&group)
		d.Test = d.Test || theirs.test
		for i := range d.Members {
			m := &d.Members[i]
			if m.ID == from {
				m.History, d.theirFiles[i] = history, cmp.Or(theirs.toldFiles, d.theirFiles[i])
				theirs.Fill(&m.Side)
			} else if theirs.Detail == nil && theirs.Steps == nil && slices.Contains(group.Members, m.ID) {
				m.NoDetail = theirs.NoDetail
			}
		}
	}
	d.describeFiles()
}

func (d *Draft) describeFiles() {
	if d.files == nil {
		return
	}
	ours, theirs := d.files.Describe(d.theirFiles)
	// The environments are shared with the loop, and so are not written to.
	maps.Copy(ours, d.Local.Environment)
	d.Local.Environment = ours
	for i, keys := range theirs {
		if m := &d.Members[i]; keys != nil && m.Environment != nil {
			maps.Copy(keys, m.Environment)
			m.Environment = keys
		}
	}
}

// evidenceOf also takes the state from a fetch that ended before the history was in.
func (d *Draft) evidenceOf(group *peer.Group) (from uint64, evidence sharedEvidence, history *timeline.History) {
	var err error
	switch from = group.From; {
	case group.Evidence != nil && group.Bare:
		return from, sharedEvidence{TickEvidence: bareEvidence(group.Evidence)}, nil
	case group.Evidence != nil:
		evidence, err = unpack(group.Evidence)
	default:
		candidates := append([]uint64{from}, group.Members...)
		at := slices.IndexFunc(candidates, func(id uint64) bool { return d.fetched[id].State != nil })
		if at < 0 {
			evidence.NoDetail = group.Absent
			return from, evidence, nil
		}
		from = candidates[at]
		result := d.fetched[from]
		evidence, err = parseNotes(result.Notes)
		evidence.Detail, history = result.State.Detail, &result.History
	}
	if err != nil {
		evidence.NoDetail = "the peer's evidence cannot be read: " + err.Error()
	} else if evidence.Detail == nil {
		evidence.NoDetail = "on the peer's machine, " + cmp.Or(evidence.NoDetail, "there was no detail")
	}
	return from, evidence, history
}
