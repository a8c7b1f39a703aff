// Package daemon is the sidecar. One event loop owns the detector and all state
// of the matches; sockets, disk and scrapes reach it through bounded queues.
package daemon

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/internal/daemon/panel"
	"github.com/wsxd/wsxd/internal/files/logbook"
	"github.com/wsxd/wsxd/internal/files/userdir"
	"github.com/wsxd/wsxd/internal/game"
	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/game/live"
	"github.com/wsxd/wsxd/internal/hub/upload"
	"github.com/wsxd/wsxd/internal/recording/recorder"
	"github.com/wsxd/wsxd/internal/version"
	"github.com/wsxd/wsxd/peer"
	"github.com/wsxd/wsxd/proto"
)

const (
	addressCheckEvery = 2 * time.Second
	// pullPatience is how long a game may play on without answering want-detail.
	pullPatience = 10 * time.Second
)

// core is what the daemon's parts share. From detector on, it belongs to the event loop.
type core struct {
	cfg  Config
	self *self
	loop *loop
	log  *zap.Logger
	book *logbook.Book
	// uploads is nil without a hub.
	uploads *upload.Queue

	detector *peer.Detector
	comparer *live.Comparer
	session  *game.Session
	privacy  *privacy
	troubles troubles
	// instance is the detector's: random, and new in each lobby.
	instance uint32
	// reporter is nil without --report-matches.
	reporter *reporter
}

// Daemon is one running sidecar: it wires the parts, and runs their loop.
type Daemon struct {
	*core
	console *console
	socket  *gamesock.Server
	panel   *panel.Server
	address userdir.Address

	network      *network
	findings     *findings
	monitor      *monitor
	backpressure backpressure
	// playing is what uploads was last told.
	playing bool
	outcome Outcome
}

// Start opens the daemon's sockets and runs it until Close.
func Start(cfg Config) (*Daemon, error) {
	if err := cfg.applyDefaults(); err != nil {
		return nil, err
	}
	d := assemble(cfg)
	if err := d.open(); err != nil {
		close(d.loop.stop)
		close(d.loop.stopped)
		d.release()
		return nil, err
	}
	d.log.Info("started", zap.String("version", version.Number), zap.String("name", d.self.shown.Load().name),
		zap.String("socket", d.address.Socket), zap.String("http", d.address.HTTP), zap.String("dir", cfg.Dir))
	d.findings.pruneBundles()
	d.loop.background.Go(d.keepAddressFile)
	if len(cfg.Content) > 0 {
		go d.hashContent()
	}
	go d.run(d.serve)
	return d, nil
}

func assembleCore(cfg Config) *Daemon {
	c := &core{cfg: cfg, self: new(self), loop: newLoop(), book: logbook.Open(logbook.Config{Dir: cfg.Dir, LogFiles: cfg.LogFiles})}
	d := &Daemon{core: c, console: newConsole(cfg.Console)}
	c.log = newLogger(&cfg, d.console, c.book.Session())
	c.troubles.log = c.log
	c.privacy = newPrivacy(c.book, &cfg)
	return d
}

func assemble(cfg Config) *Daemon {
	d := assembleCore(cfg)
	c := d.core
	c.instance = rand.Uint32()
	c.detector = peer.New(peer.Config{
		Self: rand.Uint64(), Instance: c.instance, Version: version.Number, BatchTicks: cfg.BatchTicks, HistoryTicks: cfg.HistoryTicks,
		HashRate: peer.DefaultHashRate, EvidenceRate: cfg.EvidenceRate, LinkRate: cfg.linkRate(), Linger: cfg.Linger, Questions: true, QuickBatches: cfg.quickBatches,
	})
	packer := c.loop.startWorker()
	d.network = newNetwork(c)
	d.findings = &findings{core: c, network: d.network, bundler: c.loop.startWorker()}
	d.monitor = &monitor{core: c, network: d.network, findings: d.findings, console: d.console, packer: packer, concluded: make(chan struct{})}
	d.monitor.account = d.monitor.snapshot
	d.backpressure = backpressure{core: c, network: d.network}
	c.comparer = live.New(live.Config{
		Game: c.sessionConfig(), Detector: c.detector, Network: d.network, Privacy: c.privacy, Background: packer.submit,
		BatchTicks: cfg.BatchTicks, TestTick: cfg.TestTick, Check: cfg.Check, ExpectPeers: cfg.ExpectPeers,
		OnVerdict: d.findings.announce, OnReport: d.findings.collect,
		OnClose: func(m *live.Match, members []peer.Status) { c.reporter.look(m, members) },
		OnForget: func(m *live.Match) {
			c.reporter.forget(m)
			d.outcome.add(m)
			d.monitor.keepFigures(m)
		},
	})
	c.session = c.comparer.Session
	c.claimPlayer()
	return d
}

func (c *core) sessionConfig() game.Config {
	cfg := game.Config{
		Now: func() time.Duration { return c.loop.now }, Log: c.log, GameLog: c.book.GameLine,
		Machine: c.machine(), DetailMemory: c.cfg.DetailMemory, PullPatience: pullPatience,
		Background: c.loop.startWorker().submit,
	}
	if !c.cfg.NoRecord {
		cfg.Recording = &recorder.Config{
			Dir: filepath.Join(c.cfg.Dir, "recordings"), Limits: recorder.Limits{MaxAge: c.cfg.RecordMaxAge, MaxBytes: c.cfg.RecordMaxBytes},
			States:   c.cfg.RecordStates,
			OnCreate: c.book.NoteRecording,
			OnError:  func(err error) { c.loop.post(func() { c.troubles.add("the recording is incomplete", err) }) },
		}
	}
	return cfg
}

func (c *Config) applyDefaults() (err error) {
	c.quickBatches = c.BatchTicks == 0
	c.BatchTicks = cmp.Or(c.BatchTicks, peer.DefaultBatchTicks)
	c.HistoryTicks = cmp.Or(c.HistoryTicks, peer.DefaultHistoryTicks)
	c.DetailMemory = cmp.Or(c.DetailMemory, DefaultDetailMemory)
	if c.Dir == "" {
		if c.Dir, err = userdir.Default(); err != nil {
			return fmt.Errorf("there is no default folder, so give --dir: %w", err)
		}
	}
	c.Dir, err = filepath.Abs(c.Dir)
	return err
}

func (d *Daemon) openSocket(games, instances int) (err error) {
	d.socket, err = gamesock.Listen(gamesock.Config{
		Address: d.cfg.Socket, Web: d.cfg.Web, Token: d.cfg.SocketToken, Version: version.Number, Keys: d.cfg.memberKeys(), Games: games, Instances: instances,
		Refused: func(reason string) {
			d.log.Warn("refused a connection to the game socket", zap.String("reason", reason))
		},
	})
	if err != nil {
		return err
	}
	for _, secret := range d.socket.Secrets() {
		d.privacy.noteSecret(secret)
	}
	d.address = userdir.Address{Socket: d.socket.Address(), Fallback: d.socket.Fallback(), Token: d.socket.Token(), PID: os.Getpid()}
	return nil
}

func (d *Daemon) open() error {
	if err := d.openSocket(0, 0); err != nil {
		return err
	}
	for _, part := range []struct {
		lost  string
		start func() error
	}{
		{"no status page or metrics", d.openPanel},
		{"no uploads", d.openUploads},
		{"no lobby", d.network.open},
	} {
		if err := part.start(); err != nil && !d.cfg.BestEffort {
			return err
		} else if err != nil {
			d.troubles.add(part.lost, err)
		}
	}
	d.publishAddress()
	return nil
}

func (d *Daemon) publishAddress() {
	if err := userdir.WriteAddress(d.cfg.AddressFile, d.address); err != nil {
		d.troubles.add("no address file", err)
	}
	if err := d.book.Err(); err != nil {
		d.troubles.add(troubleFolder, err)
	}
}

// keepAddressFile writes ours again after a later daemon of this user has replaced it and then stopped.
func (d *Daemon) keepAddressFile() {
	clock := time.NewTicker(addressCheckEvery)
	defer clock.Stop()
	for {
		select {
		case <-clock.C:
			if _, err := userdir.ReadAddress(d.cfg.AddressFile); errors.Is(err, fs.ErrNotExist) {
				_ = userdir.WriteAddress(d.cfg.AddressFile, d.address) // the first attempt reported what can go wrong
			}
		case <-d.loop.stop:
			return
		}
	}
}

func (d *Daemon) openPanel() (err error) {
	if d.cfg.NoHTTP {
		return nil
	}
	if d.panel, err = panel.Serve(d.cfg.HTTP, d.cfg.bundleDir(), d.monitor.status); err == nil {
		d.address.HTTP = d.panel.Address()
	}
	return err
}

func (d *Daemon) openUploads() (err error) {
	if d.cfg.Upload != "" {
		d.uploads, err = upload.Start(upload.Config{
			Dir: d.cfg.bundleDir(), URL: d.cfg.Upload, Token: d.cfg.HubToken, AllowInsecure: d.cfg.AllowInsecureHub, Log: d.log,
		})
	} else if d.cfg.ReportMatches { // No error: removing the upload line is how a tester opts out.
		d.log.Warn("no match is reported, since --report-matches has no --upload hub to send to")
	}
	if d.uploads != nil && d.cfg.ReportMatches {
		d.reporter = newReporter(d.monitor, d.uploads.StartLines(filepath.Join(d.cfg.Dir, "matches")))
	}
	return err
}

func (c *Config) memberKeys() map[string]string {
	if c.NoExchange {
		return nil
	}
	return map[string]string{proto.MemberKey: proto.MemberKeyValue, proto.ExtensionKey: proto.MemberKeyValue}
}

func (c *Config) bundleDir() string { return filepath.Join(c.Dir, "bundles") }

// Address says where a game and a scraper reach the daemon.
func (d *Daemon) Address() userdir.Address { return d.address }

// WebURL is where a page reaches it, with the token; or empty.
func (d *Daemon) WebURL() string { return d.socket.WebURL(0) }

// GameOutput returns a writer for a launched game's output, which bundles quote.
func (d *Daemon) GameOutput() io.Writer { return d.book.Game() }

// Log is the daemon's logger.
func (d *Daemon) Log() *zap.Logger { return d.log }
