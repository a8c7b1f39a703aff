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
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/internal/daemon/panel"
	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/files/logbook"
	"github.com/wsxd/wsxd/internal/files/userdir"
	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/game/match"
	"github.com/wsxd/wsxd/internal/hub/upload"
	"github.com/wsxd/wsxd/internal/sysinfo"
	"github.com/wsxd/wsxd/internal/version"
	"github.com/wsxd/wsxd/lobby"
	"github.com/wsxd/wsxd/peer"
	"github.com/wsxd/wsxd/proto"
)

// carriedHashRate leaves the pacing of a game's own link mostly to the game, and still stops a flood.
const carriedHashRate = 1 << 20

const addressCheckEvery = 2 * time.Second

// Daemon is one running sidecar.
type Daemon struct {
	cfg      Config
	started  time.Time
	identity lobby.Identity
	machine  map[string]string

	log     *zap.Logger
	console *console
	book    *logbook.Book
	socket  *gamesock.Server
	panel   *panel.Server
	uploads *upload.Queue
	address userdir.Address

	calls      chan func()
	packets    chan inbound
	stop       chan struct{}
	stopped    chan struct{}
	packer     *worker
	bundler    *worker
	background sync.WaitGroup
	// scraping lets one scrape at a time into the event loop's queue.
	scraping sync.Mutex

	// The rest belongs to the event loop.
	now      time.Duration
	detector *peer.Detector
	recent   *match.Recent
	privacy  privacy
	network  network
	roster   roster
	game     game
	sessions sessions
	intake   intake
	findings []*status.Finding
	totals   status.Totals
	troubles troubles
	outcome  Outcome
	stopping bool
	waiter   *waiter
}

// Start opens the daemon's sockets and runs it until Close.
func Start(cfg Config) (*Daemon, error) {
	if err := cfg.applyDefaults(); err != nil {
		return nil, err
	}
	identity := lobby.NewIdentity()
	d := &Daemon{
		cfg: cfg, started: time.Now(), identity: identity, machine: sysinfo.Collect(),
		console: newConsole(cfg.Console),
		book:    logbook.Open(logbook.Config{Dir: cfg.Dir, LogFiles: cfg.LogFiles}),
		calls:   make(chan func(), callQueue), packets: make(chan inbound, packetQueue),
		stop: make(chan struct{}), stopped: make(chan struct{}),
		recent: match.NewRecent(cfg.DetailMemory),
		totals: status.Totals{QueueDrops: map[string]uint64{dropReply: 0, dropEvidenceJob: 0}, PacketsDropped: map[string]uint64{dropGameAbsent: 0}},
		detector: peer.New(peer.Config{
			Self: identity.ID(), Instance: rand.Uint32(), Version: version.Number, BatchTicks: cfg.BatchTicks, HistoryTicks: cfg.HistoryTicks,
			HashRate: peer.DefaultHashRate, EvidenceRate: cfg.EvidenceRate, Linger: cfg.Linger,
		}),
	}
	if cfg.GameCarriesPackets {
		d.detector.SetHashRate(carriedHashRate)
	}
	d.log = newLogger(&cfg, d.console, d.book.Session())
	d.packer, d.bundler = d.startWorker(), d.startWorker()
	d.privacy = newPrivacy(d.book, &cfg)
	d.privacy.noteMember(d.identity.ID(), cfg.Name)
	if err := d.open(); err != nil {
		close(d.stop)
		close(d.stopped)
		d.release()
		return nil, err
	}
	d.log.Info("started", zap.String("version", version.Number), zap.String("name", cfg.Name),
		zap.String("socket", d.address.Socket), zap.String("http", d.address.HTTP), zap.String("dir", cfg.Dir))
	d.bundler.submit(d.pruneBundles)
	d.background.Go(d.keepAddressFile)
	go d.run()
	return d, nil
}

func (c *Config) applyDefaults() (err error) {
	c.Name = cmp.Or(c.Name, madeUpName())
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

func (d *Daemon) open() (err error) {
	d.socket, err = gamesock.Listen(gamesock.Config{
		Address: d.cfg.Socket, Token: d.cfg.SocketToken, Version: version.Number, Keys: d.memberKeys(),
		Refused: func(reason string) {
			d.log.Warn("refused a connection to the game socket", zap.String("reason", reason))
		},
	})
	if err != nil {
		return err
	}
	d.privacy.noteSecret(d.socket.Token())
	d.address = userdir.Address{Socket: d.socket.Address(), Token: d.socket.Token(), PID: os.Getpid()}
	for _, part := range []struct {
		lost  string
		start func() error
	}{
		{"no status page or metrics", d.openPanel},
		{"no uploads", d.openUploads},
		{"no lobby", d.openNetwork},
	} {
		if err := part.start(); err != nil && !d.cfg.BestEffort {
			return err
		} else if err != nil {
			d.trouble(part.lost, err)
		}
	}
	if err := userdir.WriteAddress(d.cfg.AddressFile, d.address); err != nil {
		d.trouble("no address file", err)
	}
	if err := d.book.Err(); err != nil {
		d.trouble(troubleFolder, err)
	}
	return nil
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
		case <-d.stop:
			return
		}
	}
}

func (d *Daemon) openPanel() (err error) {
	if d.cfg.NoHTTP {
		return nil
	}
	if d.panel, err = panel.Serve(d.cfg.HTTP, d.Status); err == nil {
		d.address.HTTP = d.panel.Address()
	}
	return err
}

func (d *Daemon) openUploads() (err error) {
	if d.cfg.Upload != "" {
		d.uploads, err = upload.Start(upload.Config{
			Dir: d.bundleDir(), URL: d.cfg.Upload, Token: d.cfg.HubToken, AllowInsecure: d.cfg.AllowInsecureHub, Log: d.log,
		})
	}
	return err
}

func (d *Daemon) memberKeys() map[string]string {
	if d.cfg.NoExchange {
		return nil
	}
	return map[string]string{proto.MemberKey: proto.MemberKeyValue, proto.ExtensionKey: proto.MemberKeyValue}
}

func (d *Daemon) bundleDir() string { return filepath.Join(d.cfg.Dir, "bundles") }

// Address says where a game and a scraper reach the daemon.
func (d *Daemon) Address() userdir.Address { return d.address }

// GameOutput returns a writer for a launched game's output, which bundles quote.
func (d *Daemon) GameOutput() io.Writer { return d.book.Game() }

// Log is the daemon's logger.
func (d *Daemon) Log() *zap.Logger { return d.log }
