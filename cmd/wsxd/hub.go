package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/wsxd/wsxd/internal/files/userdir"
	"github.com/wsxd/wsxd/internal/hub"
	"github.com/wsxd/wsxd/internal/hub/relay"
	"github.com/wsxd/wsxd/internal/hub/store"
	"github.com/wsxd/wsxd/internal/render/term"
)

type hubCmd struct {
	Serve   hubServeCmd   `cmd:"" default:"withargs" help:"Run the hub; this is what plain 'wsxd hub' does."`
	Tester  hubTesterCmd  `cmd:"" help:"Add a tester to a running hub and print their config file."`
	Testers hubTestersCmd `cmd:"" help:"List a running hub's testers."`
	Revoke  hubRevokeCmd  `cmd:"" help:"Revoke a tester's tokens."`
	Move    hubMoveCmd    `cmd:"" help:"Copy the stopped hub in --dir to --database and --blobs, and check the copy."`

	Listen     string `default:"127.0.0.1:9400" placeholder:"ADDR" help:"Address for the pages, uploads and lobbies (default ${default}); :9400 serves every network."`
	Dir        string `placeholder:"D" help:"Folder for bundles and the index (default: 'hub' in the user's application data)."`
	AdminToken string `placeholder:"T" help:"Token for reading and for managing testers (default: made up, and kept in D/admin-token)."`
	hubSettings
}

func (c *hubCmd) folder() (string, error) {
	if c.Dir != "" {
		return c.Dir, nil
	}
	dir, err := userdir.Default()
	return filepath.Join(dir, "hub"), err
}

type hubServeCmd struct{}

// hubSettings belong to hubCmd, so that `wsxd hub --help` lists them.
type hubSettings struct {
	TLSCert       string `name:"tls-cert" group:"Network" placeholder:"FILE" help:"PEM certificate chain; read again when it is renewed."`
	TLSKey        string `name:"tls-key" group:"Network" placeholder:"FILE" help:"PEM key of the certificate."`
	BehindProxy   bool   `group:"Network" help:"Trust X-Forwarded-For and X-Forwarded-Host from a reverse proxy."`
	MetricsListen string `group:"Network" placeholder:"ADDR" help:"Also serve /metrics here, without a token."`

	Webhook   string `group:"Notifications" placeholder:"URL" help:"Post new and reopened bugs here, in a form for Slack and Discord. The variable keeps the URL out of the process list."`
	PublicURL string `name:"public-url" group:"Notifications" placeholder:"URL" help:"Address at which you and the testers reach this hub, for the links in those posts (default: that of --listen) and the files of the Testers page."`

	RelayListen       string       `group:"STUN and TURN" aliases:"turn-listen" placeholder:"ADDR" help:"UDP and TCP address, or 'off' (default: that of --listen)."`
	RelayHost         string       `group:"STUN and TURN" placeholder:"NAME" help:"Name by which players reach the relay, if it is not the hub's."`
	PublicIP          []netip.Addr `name:"public-ip" group:"STUN and TURN" placeholder:"IP" help:"Address at which players reach this machine, if it is behind a NAT."`
	RelayPorts        portRange    `group:"STUN and TURN" placeholder:"MIN-MAX" help:"UDP ports for relayed links (default: any)."`
	RelayAllowPrivate bool         `group:"STUN and TURN" aliases:"relay-private" help:"Also relay to private and loopback addresses, for a hub on a LAN."`

	Database string `group:"Storage" placeholder:"URL" help:"postgres://USER:PASSWORD@HOST/NAME, which several hubs may share (default: SQLite in --dir). The variable keeps the password out of the process list."`
	Blobs    string `group:"Storage" placeholder:"DIR|URL" help:"Where the zips are: a folder, or s3://BUCKET[/PREFIX][?endpoint=URL&region=NAME] with keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY (default: 'bundles' in --dir)."`

	ClusterAddress string         `group:"Several hubs" placeholder:"ADDR" help:"HOST:PORT at which the other hubs reach this one (default: that of --listen, or each address of this machine)."`
	DrainNotice    time.Duration  `group:"Several hubs" default:"3s" help:"How long a stopping hub serves on while /readyz fails, if there are other hubs."`
	DrainTime      *time.Duration `group:"Several hubs" placeholder:"TIME" help:"How long a stopping hub then waits for running uploads (default: 5s, or 20s with --database)."`

	KeepDays    uint16   `group:"Limits" default:"90" help:"Remove bundles after this many days; 0 keeps them."`
	MaxSize     byteSize `group:"Limits" default:"20GiB" help:"Remove the oldest bundles beyond this size; 0 is no limit."`
	TesterQuota byteSize `group:"Limits" default:"2GiB" help:"What a tester may store in 24 hours; 0 is no limit."`
	TesterRate  float64  `group:"Limits" default:"100" help:"Uploads a second for each tester, and ten times as many match lines; 0 is no limit."`
	TesterSeats uint16   `group:"Limits" default:"256" help:"Places in lobbies that one token may hold; 0 is no limit. Its uploads at once and its share of the relay grow with it."`
	MaxLobbies  uint16   `group:"Limits" default:"4096" help:"Lobbies at once."`
	MaxMembers  uint16   `group:"Limits" default:"8192" help:"Members of all lobbies at once."`

	Reindex   bool          `help:"Rebuild the index from the zips before serving. Testers, senders and marks stay."`
	LogLevel  zapcore.Level `default:"info" help:"debug, info, warn or error."`
	LogFormat string        `default:"console" enum:"console,json" help:"console or json."`
}

func (*hubServeCmd) Run(c *hubCmd) error {
	dir, err := c.folder()
	if err != nil {
		return err
	}
	if !(c.TesterRate >= 0 && c.TesterRate <= 1e6) {
		return errors.New("--tester-rate must be from 0 to 1000000")
	}
	log := c.logger()
	if c.MaxSize > 0 && c.MaxSize < 10_000 {
		log.Warn("--max-size has room for only the newest bundle; without a unit it counts bytes", zap.Int64("bytes", int64(c.MaxSize)))
	}
	if c.DrainNotice < 0 || c.DrainTime != nil && *c.DrainTime <= 0 {
		return errors.New("--drain-notice must be 0s or more, and --drain-time more than 0s")
	}
	token := strings.TrimSpace(c.AdminToken)
	config := c.config(dir, token, log)
	if config.Store.Blobs, err = openBlobs("--blobs", c.Blobs); err != nil {
		return err
	}
	server, err := hub.Start(config)
	if err != nil {
		return err
	}
	ctx, stop := interruptContext()
	if zips := config.Store.Blobs; zips != nil {
		log.Info("keeping bundles", zap.Stringer("blobs", zips))
	} else {
		log.Info("keeping bundles", zap.String("dir", dir))
	}
	if !server.Loopback() && c.TLSCert == "" && !c.BehindProxy {
		log.Warn("without TLS, tokens cross the network in the clear; see --tls-cert and --behind-proxy")
	}
	fmt.Println("Hub listening on", term.Safe(server.URL()))
	select {
	case <-ctx.Done():
	case err = <-server.Failed():
	}
	stop()
	return errors.Join(err, server.Close())
}

func (c *hubCmd) config(dir, token string, log *zap.Logger) hub.Config {
	return hub.Config{
		Listen: c.Listen, AdminToken: token, Log: log,
		Store:     store.Config{Dir: dir, Database: c.Database, Reindex: c.Reindex},
		Retention: store.Retention{MaxAge: time.Duration(c.KeepDays) * 24 * time.Hour, MaxBytes: int64(c.MaxSize)},
		Limits: hub.Limits{
			TesterRate: c.TesterRate, TesterQuota: int64(c.TesterQuota), TesterSeats: int(c.TesterSeats),
			Lobbies: int(c.MaxLobbies), Members: int(c.MaxMembers),
		},
		TLSCert: c.TLSCert, TLSKey: c.TLSKey, BehindProxy: c.BehindProxy, MetricsListen: c.MetricsListen,
		ClusterAddress: strings.TrimSpace(c.ClusterAddress), DrainNotice: c.DrainNotice, DrainTime: *cmp.Or(c.DrainTime, new(time.Duration)),
		Webhook: strings.TrimSpace(c.Webhook), PublicURL: strings.TrimSpace(c.PublicURL),
		Relay: relay.Config{
			Listen: c.RelayListen, Host: c.RelayHost, PublicIPs: c.PublicIP, AllowPrivate: c.RelayAllowPrivate,
			MinPort: c.RelayPorts.first, MaxPort: c.RelayPorts.last,
		},
	}
}

func (c *hubSettings) logger() *zap.Logger {
	format := zap.NewProductionEncoderConfig()
	format.EncodeTime = zapcore.ISO8601TimeEncoder
	encoder := zapcore.NewConsoleEncoder(format)
	if c.LogFormat == "json" {
		encoder = zapcore.NewJSONEncoder(format)
	}
	// Sampling keeps a flood of requests from becoming a flood of lines.
	return zap.New(zapcore.NewSamplerWithOptions(zapcore.NewCore(encoder, zapcore.Lock(os.Stderr), c.LogLevel), time.Second, 20, 1000))
}

// byteSize is a flag such as 500MB or 20GiB.
type byteSize int64

func (s *byteSize) UnmarshalText(text []byte) error {
	size := strings.TrimSpace(string(text))
	bytes, err := humanize.ParseBytes(size)
	// 1.5 is no count of bytes, and 1,5GB would be read as 15.
	lacksUnit := strings.Trim(size, "0123456789") == "."
	if err != nil || bytes > math.MaxInt64 || lacksUnit || strings.Contains(size, ",") {
		return fmt.Errorf("%q is not a size such as 4096, 500MB or 20GiB", text)
	}
	*s = byteSize(bytes)
	return nil
}

type portRange struct{ first, last uint16 }

func (r *portRange) UnmarshalText(text []byte) error {
	from, to, _ := strings.Cut(string(text), "-")
	first, firstErr := strconv.ParseUint(strings.TrimSpace(from), 10, 16)
	last, lastErr := strconv.ParseUint(strings.TrimSpace(to), 10, 16)
	if cmp.Or(firstErr, lastErr) != nil || first == 0 || first > last {
		return fmt.Errorf("%q is not a range of ports such as 49152-50151", text)
	}
	*r = portRange{uint16(first), uint16(last)}
	return nil
}
