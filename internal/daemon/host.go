package daemon

import (
	"context"
	"io"
	"time"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/files/userdir"
	"github.com/wsxd/wsxd/internal/game"
	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/redact"
	"github.com/wsxd/wsxd/internal/version"
)

// Guest is what a Host runs on its loop, in place of one game and its lobby.
type Guest interface {
	Handle(conn *gamesock.Conn, messages []gamesock.Message)
	// Advance does what has become due. It is called about once a second, and many times that while it reports busy.
	Advance() (busy bool)
	// Describe completes a status that has the Host's part.
	Describe(*status.Status)
}

// busyEvery is how often a busy Guest advances.
const busyEvery = 25 * time.Millisecond

// Host is a daemon without the network: the loop, the socket, the address file, logs, bundles and
// the status page. Keep, Redactor, Announce and Write belong to the loop.
type Host struct {
	d     *Daemon
	guest Guest
	// report is the console of Print.
	report *console
	// Session is how to configure each game's.
	Session game.Config
}

// OpenHost serves so many games, with a socket of its own for each of so many instances. Run must follow.
func OpenHost(cfg Config, games, instances int, report io.Writer) (*Host, error) {
	if err := cfg.applyDefaults(); err != nil {
		return nil, err
	}
	d := assembleCore(cfg)
	d.self.shown.Store(&persona{name: "dev"})
	d.findings = &findings{core: d.core, bundler: d.loop.startWorker()}
	h := &Host{d: d, report: newConsole(report), Session: d.sessionConfig()}
	d.monitor = &monitor{core: d.core, account: h.snapshot, concluded: make(chan struct{})}
	err := d.openSocket(games, instances)
	if err == nil {
		err = d.openPanel()
	}
	if err != nil {
		close(d.loop.stop)
		close(d.loop.stopped)
		h.release(nil)
		return nil, err
	}
	return h, nil
}

// Run starts the loop, and lets games find the socket.
func (h *Host) Run(guest Guest) {
	d := h.d
	h.guest = guest
	d.publishAddress()
	d.log.Info("started", zap.String("version", version.Number), zap.String("socket", d.address.Socket), zap.String("http", d.address.HTTP), zap.String("dir", d.cfg.Dir))
	d.findings.pruneBundles()
	d.loop.background.Go(d.keepAddressFile)
	go d.run(h.serve)
}

func (h *Host) serve() error {
	loop, alarm := h.d.loop, time.NewTimer(0)
	defer alarm.Stop()
	for idle := false; ; {
		select {
		case batch := <-h.d.socket.Batches():
			loop.readClock()
			h.guest.Handle(batch.Conn, batch.Messages)
		case call := <-loop.calls:
			loop.readClock()
			call()
		case <-alarm.C:
			loop.readClock()
			h.d.findings.retry()
			busy := h.guest.Advance()
			if idle = !loop.checkWaiter() && !busy; idle {
				alarm.Reset(upkeepEvery)
			} else {
				alarm.Reset(busyEvery)
			}
			continue
		case <-loop.stop:
			return nil
		}
		if idle {
			idle = false
			alarm.Reset(busyEvery)
		}
	}
}

// Address says where a game and a scraper reach the Host.
func (h *Host) Address() userdir.Address { return h.d.address }

// GameOutput is as a Daemon's.
func (h *Host) GameOutput() io.Writer { return h.d.GameOutput() }

// Socket is the games'.
func (h *Host) Socket() *gamesock.Server { return h.d.socket }

// Await runs first on the loop, and returns once holds is true there or ctx is done. One goroutine may wait at a time.
func (h *Host) Await(ctx context.Context, first func(), holds func() bool) {
	h.d.loop.await(ctx, first, holds)
}

// Post runs call on the loop, unless that has ended.
func (h *Host) Post(call func()) { h.d.loop.post(call) }

// Print writes a line of outside text to the report, and never blocks.
func (h *Host) Print(line string) { _, _ = io.WriteString(h.report, line) }

// Keep protects a declared build from redaction.
func (h *Host) Keep(build string) { h.d.privacy.Keep(build) }

// Redactor is the one that evidence would pass on its way to a peer.
func (h *Host) Redactor() *redact.Redactor { return h.d.privacy.Outbound() }

// Announce dates a finding, and adds it to the status.
func (h *Host) Announce(finding *status.Finding) {
	finding.VerdictAt = h.d.loop.wallClock(h.d.loop.now)
	h.d.findings.note(finding)
}

// Backlogged reports that bundles should wait before Write, which loses those that find its queue full.
func (h *Host) Backlogged() bool { return len(h.d.findings.bundler.jobs) > workerQueue/8 }

// Write stores a draft's bundle after complete has run elsewhere, and tells the session. written may come late, or never.
func (h *Host) Write(session *game.Session, m *game.Match, draft *game.Draft, complete func(), written func(string, *bundle.Report)) {
	h.d.findings.write(&writing{session: session, match: m, tick: draft.Tick, onWritten: written}, draft, complete)
}

func (h *Host) snapshot() *status.Status {
	d := h.d
	out := d.monitor.emptyStatus()
	out.Dev, out.Warnings = true, append(out.Warnings, d.troubles.sentences()...)
	for _, finding := range d.findings.list {
		out.Findings = append(out.Findings, *finding)
	}
	out.Totals = status.Totals{
		Desyncs: d.findings.desyncs, Bundles: d.findings.bundles, BundleErrors: d.findings.bundleErrors, PacketsDropped: map[string]uint64{},
		QueueDrops: map[string]uint64{dropLogLine: d.console.dropped.Load() + h.report.dropped.Load() + d.book.Dropped()},
	}
	h.guest.Describe(out)
	return out
}

// Close waits until written says that the Guest's bundles are, and then has it conclude, off the loop.
// The outcome has only Status and Failed.
func (h *Host) Close(written func() bool, conclude func()) Outcome {
	d := h.d
	d.stopLoop(func() {}, written)
	d.outcome.Status = d.monitor.stoppedStatus()
	if !d.outcome.Failed {
		d.outcome.Failed = guarded(func() error {
			conclude()
			d.outcome.Status = h.snapshot()
			return nil
		}) != nil
	}
	h.release(d.outcome.Status)
	return d.outcome
}

func (h *Host) release(last *status.Status) {
	h.d.monitor.conclude(last)
	h.d.releaseCore()
	h.report.close()
}
