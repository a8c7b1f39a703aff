package daemon

import (
	"fmt"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/bounded"
	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/files/logbook"
	"github.com/wsxd/wsxd/internal/files/outbox"
	"github.com/wsxd/wsxd/internal/game"
	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/game/live"
	"github.com/wsxd/wsxd/internal/rules"
	"github.com/wsxd/wsxd/peer"
)

const findingsKept = 64

// findings tells of desyncs, and writes their bundles.
type findings struct {
	*core
	network *network
	bundler *worker

	list                           []*status.Finding
	desyncs, bundles, bundleErrors uint64
	timeToVerdict                  status.Histogram
	unwritten
}

// first returns a match's earliest desync, or nil.
func (f *findings) first(m *live.Match) (first *status.Finding) {
	for _, finding := range f.list {
		if finding.Serial == m.Serial && (first == nil || finding.Tick < first.Tick) {
			first = finding
		}
	}
	return first
}

func (f *findings) note(finding *status.Finding) {
	f.list = bounded.Append(f.list, finding, findingsKept)
	f.desyncs++
}

// announce tells the game, the log and the recording of a desync.
func (f *findings) announce(m *live.Match, v *peer.Verdict) {
	finding := &status.Finding{
		Match: m.Begin.Match, Serial: m.Serial, Tick: v.Tick, Exact: v.Exact, LastAgreedTick: v.LastAgreed,
		Peers: m.Names(v.Peers), Contrib: v.Contributor,
		Differing: append(rules.DifferingComponents(m.Begin.Components, v.ComponentMask), rules.DifferingSteps(v.Ours.Steps, v.Theirs.Steps)...),
		Test:      m.CausedByTest(v), VerdictAt: f.loop.wallClock(f.loop.now),
	}
	if at, known := f.comparer.ArrivedAt(game.Key{Serial: m.Serial, Tick: v.Tick}); known {
		finding.TickAt = new(f.loop.wallClock(at))
		f.timeToVerdict.Observe(f.loop.now - at)
	}
	f.note(finding)

	event := gamesock.Desync{
		Source: bundle.SourcePeer, Tick: v.Tick, Exact: v.Exact, LastAgreedTick: v.LastAgreed,
		Peers: finding.Peers, PeerIDs: v.Peers, Differing: finding.Differing, Contrib: v.Contributor, Authority: m.Authority(v),
		Engine: gamesock.HashPair{Ours: v.Ours.Engine, Theirs: v.Theirs.Engine},
		Mods:   gamesock.HashPair{Ours: v.Ours.Mods, Theirs: v.Theirs.Mods},
	}
	if !f.cfg.BundleOnly {
		event.Message = DescribeDesync(finding) + " The match goes on, and a report is being saved."
	}
	f.session.Announce(m.Match, event, finding.Test)
	f.log.Error("desync", zap.Uint32("tick", v.Tick), zap.Bool("exact", v.Exact), zap.Uint32p("lastAgreedTick", v.LastAgreed),
		zap.Strings("peers", finding.Peers), zap.Strings("differing", finding.Differing), zap.String("contrib", v.Contributor))
}

// DescribeDesync words a finding that has no headline yet.
func DescribeDesync(f *status.Finding) string {
	when := fmt.Sprintf("at tick %d", f.Tick)
	switch {
	case f.Exact:
	case f.LastAgreedTick != nil:
		when = fmt.Sprintf("after tick %d and by tick %d", *f.LastAgreedTick, f.Tick)
	default:
		when = fmt.Sprintf("at or before tick %d", f.Tick)
	}
	parts := strings.Join(f.Differing, ", ")
	if parts == "" {
		parts = f.Contrib
	}
	if parts != "" {
		parts = " (" + parts + ")"
	}
	kind := "Desync"
	if f.Test {
		kind = "Test desync"
	}
	return fmt.Sprintf("%s with %s %s%s.", kind, strings.Join(f.Peers, ", "), when, parts)
}

// collect writes the bundle once our own side of the evidence is in too.
func (f *findings) collect(m *live.Match, report *peer.Report) {
	f.comparer.Collect(m, report, func(draft *live.Draft) {
		draft.Local.ID = f.network.memberID()
		links := f.network.stats().Links
		for i, member := range draft.Members {
			draft.Members[i].Link = (*bundle.Link)(linkStatus(links, member.ID))
		}
		f.write(&writing{session: f.session, match: m.Match, tick: report.Tick}, draft.Draft, draft.Unpack)
	})
}

// write has the bundler call complete, and then pack and store the draft.
func (f *findings) write(w *writing, draft *game.Draft, complete func()) {
	draft.At, draft.Identities, draft.Epsilon = f.loop.wallClock(f.loop.now), f.privacy.identities(), f.cfg.Epsilon
	now := time.Now()
	f.bundler.submit(func() (err error) {
		complete()
		addLogs(&draft.Evidence, f.book.Recent(now))
		draft.AddRecording()
		if w.packed, err = bundle.Pack(draft.Evidence); err != nil {
			return err
		}
		return f.store(w)
	}, func(err error) { f.bundleDone(w, err) })
}

// store runs on the bundler.
func (f *findings) store(w *writing) (err error) {
	w.path, err = outbox.Box(f.cfg.bundleDir()).Store(w.packed, f.uploads.Hub())
	return err
}

func addLogs(evidence *bundle.Evidence, logs []logbook.Log) {
	for _, log := range logs {
		if log.Absent != "" {
			evidence.Reasons["logs/"+log.Name] = log.Absent
		}
		if log.Absent == "" || len(log.Text) > 0 {
			evidence.Logs = append(evidence.Logs, bundle.Log{Name: log.Name, Text: log.Text})
		}
	}
}

// bundleDone lets the match finish, also if its bundle has to wait for the disk.
func (f *findings) bundleDone(w *writing, err error) {
	w.finding = new(status.Finding)
	for _, known := range f.list {
		if known.Serial == w.match.Serial && known.Tick == w.tick && known.BundleAt == nil {
			w.finding = known
		}
	}
	w.finding.BundleAt = new(f.loop.wallClock(f.loop.now))
	if err != nil {
		f.bundleErrors++
		w.finding.Error = err.Error()
		f.troubles.add(troubleWriting, err)
		f.postpone(w)
	} else {
		f.written(w)
	}
	w.session.BundleDone(w.match, gamesock.Bundle{})
	f.pruneBundles()
}

func (f *findings) written(w *writing) {
	finding, report := w.finding, w.packed.Report
	f.bundles++
	finding.Bundle, finding.Suspect, finding.Headline, finding.Test = w.path, report.Suspect, report.Headline, report.Test
	finding.BundleAt, finding.Error = new(f.loop.wallClock(f.loop.now)), ""
	f.book.NoteBundle(w.path)
	f.log.Info("bundle written", zap.String("path", w.path), zap.String("suspect", report.Suspect), zap.String("finding", report.Headline))
	if f.uploads != nil {
		f.uploads.Kick()
	}
	w.session.Tell(w.match, gamesock.Bundle{Match: w.match.Begin.Match, Tick: w.tick, Path: w.path, Suspect: report.Suspect})
	if w.onWritten != nil {
		w.onWritten(w.path, report)
	}
}

// pruneBundles removes old bundles in the background.
func (f *findings) pruneBundles() {
	f.bundler.submit(func() error { return bundle.Prune(f.cfg.bundleDir(), time.Now(), f.uploads.Uploaded) }, func(err error) {
		if err != nil {
			f.log.Warn("cannot remove old bundles", zap.Error(err))
		}
	})
}
