package daemon

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/game/match"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/recording/wsr"
	"github.com/wsxd/wsxd/internal/rules"
	"github.com/wsxd/wsxd/peer"
)

const findingsKept = 64

func (s *session) names(ids []uint64) []string {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = s.participant(id).name
	}
	return names
}

// causedByTest reports whether --desync-test struck within the verdict's window.
func (s *session) causedByTest(v *peer.Verdict) bool {
	return s.testTick != nil && *s.testTick <= v.Tick && (v.LastAgreed == nil || *v.LastAgreed < *s.testTick)
}

func (d *Daemon) firstFinding(s *session) (first *status.Finding) {
	for _, f := range d.findings {
		if f.Serial == s.serial && (first == nil || f.Tick < first.Tick) {
			first = f
		}
	}
	return first
}

// announce tells the game, the log and the recording of a desync.
func (d *Daemon) announce(v *peer.Verdict) {
	s := d.sessions.find(v.Serial)
	if s == nil {
		return
	}
	finding := &status.Finding{
		Match: s.match.Begin.Match, Serial: s.serial, Tick: v.Tick, Exact: v.Exact, LastAgreedTick: v.LastAgreed,
		Peers: s.names(v.Peers), Differing: rules.DifferingComponents(s.match.Begin.Components, v.ComponentMask), Contrib: v.Contributor,
		Test: s.causedByTest(v), VerdictAt: d.wallClock(d.now),
	}
	d.noteArrival()
	if at, known := d.intake.arrivedAt(match.Key{Serial: s.serial, Tick: v.Tick}); known {
		finding.TickAt = new(d.wallClock(at))
		d.totals.TimeToVerdict.Observe(d.now - at)
	}
	d.findings = appendBounded(d.findings, finding, findingsKept)
	d.totals.Desyncs++
	s.unwritten++

	d.secure(s, v.Tick).forBundle = true
	if v.LastAgreed != nil {
		d.secure(s, *v.LastAgreed).forBundle = true
	}
	s.recorder.Divergence(wsr.Divergence{
		Source: bundle.SourcePeer, Window: model.Window{Tick: v.Tick, Exact: v.Exact, LastAgreedTick: v.LastAgreed},
		Peers: finding.Peers, Differing: finding.Differing, Contrib: v.Contributor, Test: finding.Test,
	})
	event := gamesock.Desync{
		Source: bundle.SourcePeer, Tick: v.Tick, Exact: v.Exact, LastAgreedTick: v.LastAgreed,
		Match: finding.Match, Peers: finding.Peers, PeerIDs: v.Peers, Differing: finding.Differing, Contrib: v.Contributor,
		Engine: gamesock.HashPair{Ours: v.Ours.Engine, Theirs: v.Theirs.Engine},
		Mods:   gamesock.HashPair{Ours: v.Ours.Mods, Theirs: v.Theirs.Mods},
	}
	if !d.cfg.BundleOnly {
		event.Message = describeDesync(finding) + " The match goes on, and a report is being saved."
	}
	d.tell(s, event)
	d.log.Error("desync", zap.Uint32("tick", v.Tick), zap.Bool("exact", v.Exact), zap.Uint32p("lastAgreedTick", v.LastAgreed),
		zap.Strings("peers", finding.Peers), zap.Strings("differing", finding.Differing), zap.String("contrib", v.Contributor))
}

// tell keeps a reply for a game that has lost its connection; there are two for each of a match's three bundles at most.
func (d *Daemon) tell(s *session, reply gamesock.Reply) {
	if s == d.sessions.latest() && s.endReason == wsr.EndCrash {
		s.untold = append(s.untold, reply)
		if d.game.hangUpBy == 0 {
			return
		}
	}
	d.reply(reply)
}

func describeDesync(f *status.Finding) string {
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
func (d *Daemon) collect(report *peer.Report) {
	s := d.sessions.find(report.Serial)
	if s == nil {
		return
	}
	ours, agreed := d.secure(s, report.Tick), new(pin)
	if report.LastAgreed != nil {
		agreed = d.secure(s, *report.LastAgreed)
	}
	ours.whenReady(func() {
		agreed.whenReady(func() {
			if report.LastAgreed != nil && agreed.detail != nil {
				s.recorder.Detail(*report.LastAgreed, agreed.detail, agreed.traceAt(*report.LastAgreed))
			}
			if ours.detail != nil {
				s.recorder.Detail(report.Tick, ours.detail, ours.traceAt(report.Tick))
			}
			d.writeBundle(s, d.newDossier(s, report, ours.parcel, agreed.parcel))
		})
	})
}

func (p *pin) traceAt(tick uint32) []byte {
	if n := len(p.steps); n > 0 && p.steps[n-1].Tick == tick {
		return p.steps[n-1].Trace
	}
	return nil
}

func (d *Daemon) writeBundle(s *session, file *dossier) {
	tick := file.evidence.Tick
	queued := d.bundler.submit(func() {
		var path string
		var report *bundle.Report
		var err error
		if crash := guarded(func() { path, report, err = bundle.Write(d.bundleDir(), file.complete(d.book)) }); crash != nil {
			err = crash
		}
		d.post(func() { d.bundleDone(s, tick, path, report, err) })
		d.pruneBundles()
	})
	if !queued {
		d.bundleDone(s, tick, "", nil, errors.New("too many bundles were waiting for the disk"))
	}
}

func (d *Daemon) bundleDone(s *session, tick uint32, path string, report *bundle.Report, err error) {
	s.unwritten--
	finding := new(status.Finding)
	for _, f := range d.findings {
		if f.Serial == s.serial && f.Tick == tick && f.BundleAt == nil {
			finding = f
		}
	}
	finding.BundleAt = new(d.wallClock(d.now))
	if err != nil {
		d.totals.BundleErrors++
		finding.Error = err.Error()
		d.trouble("a bundle could not be written", err)
	} else {
		d.totals.Bundles++
		finding.Bundle, finding.Suspect, finding.Headline, finding.Test = path, report.Suspect, report.Headline, report.Test
		d.book.NoteBundle(path)
		d.tell(s, gamesock.Bundle{Match: s.match.Begin.Match, Tick: tick, Path: path, Suspect: report.Suspect})
		d.log.Info("bundle written", zap.String("path", path), zap.String("suspect", report.Suspect), zap.String("finding", report.Headline))
		if d.uploads != nil {
			d.uploads.Kick()
		}
	}
	d.finishRecordings()
	d.retireSessions()
}

func (d *Daemon) pruneBundles() {
	if err := bundle.Prune(d.bundleDir(), time.Now(), d.uploads.Uploaded); err != nil {
		d.log.Warn("cannot remove old bundles", zap.Error(err))
	}
}
