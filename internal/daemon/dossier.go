package daemon

import (
	"cmp"
	"context"
	"io"
	"os"
	"slices"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/files/logbook"
	"github.com/wsxd/wsxd/internal/recording/recorder"
	"github.com/wsxd/wsxd/internal/version"
	"github.com/wsxd/wsxd/peer"
	"github.com/wsxd/wsxd/proto"
)

// dossier is a bundle's evidence as the event loop knows it. A worker completes
// it with what is slow to get: the peers' parcels, the logs and the recording.
type dossier struct {
	evidence bundle.Evidence
	groups   []peer.Group
	recorder *recorder.Recorder
}

func (d *Daemon) newDossier(s *session, report *peer.Report, ours, agreed parcel) *dossier {
	begin := s.match.Begin
	evidence := bundle.Evidence{
		At: d.wallClock(d.now), PID: os.Getpid(), Serial: s.serial, Tick: report.Tick,
		Exact: report.Exact, LastAgreedTick: report.LastAgreed, Test: s.causedByTest(&report.Verdict),
		Suspect: report.Suspect, Incident: report.Incident,
		Version: version.Number, Game: s.hello.Game, Build: s.hello.Build, Match: begin.Match,
		HashVersion: begin.HashVersion, TickMs: begin.TickMs, Rollback: begin.Rollback,
		Components: s.match.Components(), ModList: begin.ModList, Contrib: report.Contributor,
		Local: bundle.Side{
			ID: cmp.Or(d.roster.carriedSelf, d.identity.ID()), Name: d.cfg.Name, Spectator: begin.Spectator,
			FirstTick: d.summarize(s).FirstTick, Hashes: bundleHashes(&report.Ours, true, true), Environment: s.environment,
		},
		Agreed: agreed.detail, Checks: s.checks.all(), Reasons: map[string]string{},
		Identities: d.privacy.identities(), Epsilon: d.cfg.Epsilon,
	}
	ours.fill(&evidence.Local)
	if agreed.noDetail != "" {
		evidence.Reasons[bundle.EntryDetailAgreed] = agreed.noDetail
	}
	evidence.Contributors = begin.Contributors
	for _, g := range report.Groups {
		evidence.Groups = append(evidence.Groups, bundle.Group{
			Engine: bundle.Hash(g.Engine), Mods: bundle.Hash(g.Mods), Players: g.Players, Spectators: g.Spectators, Ours: g.Ours,
		})
	}
	evidence.Members = d.bundleMembers(s, report)
	return &dossier{evidence: evidence, groups: report.Groups, recorder: s.recorder}
}

func bundleHashes(state *proto.State, withComponents, withContributors bool) *bundle.Hashes {
	hashes := &bundle.Hashes{Engine: state.Engine, Mods: state.Mods}
	if withComponents {
		hashes.Components = slices.Clone(state.Components[:])
	}
	if withContributors && len(state.Contributors) > 0 {
		hashes.Contributors = state.Contributors
	}
	return hashes
}

func (d *Daemon) bundleMembers(s *session, report *peer.Report) []bundle.Member {
	links := d.network.stats().Links
	members := make([]bundle.Member, 0, len(report.Members))
	for _, p := range report.Members {
		known := s.participant(p.ID)
		m := bundle.Member{
			Side:    bundle.Side{ID: p.ID, Name: known.name, Spectator: p.Spectator, FirstTick: p.FirstTick, Environment: known.environment},
			Differs: slices.Contains(report.Peers, p.ID),
			State:   string(p.State), Protocol: p.Protocol, Version: p.Version, Content: p.Content, ContributorsMatch: p.ContributorsMatch,
			Compared: p.Compared, LastCommonTick: p.LastCommonTick, TheirTick: p.TheirTick, DivergedTick: p.DivergedTick,
			LeftAtTick: known.leftAtTick, Link: (*bundle.Link)(linkStatus(links, p.ID)),
		}
		for i, g := range report.Groups {
			if !slices.Contains(g.Members, p.ID) {
				continue
			}
			// The verdict's full hashes are those of the first group after ours.
			if m.Hashes = (&bundle.Hashes{Engine: g.Engine, Mods: g.Mods}); i == 1 {
				m.Hashes = bundleHashes(&report.Theirs, report.ComponentsKnown, report.ContributorsMatch && p.ContributorsMatch)
			}
		}
		members = append(members, m)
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

func (p parcel) fill(side *bundle.Side) {
	side.Detail, side.NoDetail = p.detail, p.noDetail
	for _, step := range p.steps {
		side.Steps = append(side.Steps, bundle.Step(step))
	}
}

// complete does the slow part, off the event loop.
func (file *dossier) complete(book *logbook.Book) bundle.Evidence {
	evidence := &file.evidence
	for _, group := range file.groups {
		if group.Ours {
			continue
		}
		theirs := openEvidence(&group)
		evidence.Test = evidence.Test || theirs.test
		for i := range evidence.Members {
			m := &evidence.Members[i]
			if m.ID == group.From && group.Evidence != nil || theirs.detail == nil && theirs.steps == nil && slices.Contains(group.Members, m.ID) {
				theirs.fill(&m.Side)
			}
		}
	}
	for _, log := range book.Recent(evidence.At) {
		if log.Absent != "" {
			evidence.Reasons["logs/"+log.Name] = log.Absent
		}
		if log.Absent == "" || len(log.Text) > 0 {
			evidence.Logs = append(evidence.Logs, bundle.Log{Name: log.Name, Text: log.Text})
		}
	}
	var err error
	if evidence.Recording, err = readRecording(file.recorder); err != nil {
		evidence.Reasons[bundle.EntryRecording] = err.Error()
	}
	return *evidence
}

func openEvidence(group *peer.Group) parcel {
	switch {
	case group.Evidence == nil:
		return parcel{noDetail: group.Absent}
	case group.Bare:
		return bareParcel(group.Evidence)
	}
	opened, err := unpackParcel(group.Evidence)
	if err != nil {
		return parcel{noDetail: "the peer's evidence cannot be read: " + err.Error()}
	}
	if opened.detail == nil {
		opened.noDetail = "on the peer's machine, " + cmp.Or(opened.noDetail, "there was no detail")
	}
	return opened
}

func readRecording(r *recorder.Recorder) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), diskPatience)
	defer cancel()
	snapshot, err := r.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	defer snapshot.Close()
	// More than a whole bundle's limit could never be included.
	return io.ReadAll(io.LimitReader(snapshot, bundle.MaxSize+1))
}
