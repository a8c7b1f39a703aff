package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"time"

	"go.uber.org/zap/zapcore"

	"github.com/wsxd/wsxd/internal/daemon"
	"github.com/wsxd/wsxd/transport"
)

const maxBatchTicks = 1000

var errRecordStates = errors.New("--record-states needs the recordings that --no-record turns off; leave out one")

type runCmd struct {
	Socket      string        `group:"The game" placeholder:"ADDR" help:"The game's socket: unix:PATH or tcp:127.0.0.1:PORT. Default: a private one."`
	SocketToken string        `group:"The game" placeholder:"TOKEN" help:"What a game on TCP or in a browser must send in hello. Default: made up."`
	AddressFile string        `group:"The game" placeholder:"PATH" help:"Where a game that wsxd did not launch finds the socket. Default: 'address' in the default folder."`
	SteamWait   time.Duration `group:"The game" default:"1m" help:"How long to wait for Steam to start again a game that exited at once."`
	ShareArgs   bool          `group:"The game" help:"Tell peers the game's arguments, redacted, so that reports can compare them."`
	Content     []string      `group:"The game" sep:"none" placeholder:"PATH" help:"A data file, or a folder of them, whose hashes reports compare; repeatable."`

	webFlags

	Host       string   `group:"The lobby" placeholder:"ADDR" help:"Serve a lobby at host:port and enter it."`
	Join       string   `group:"The lobby" placeholder:"ADDR" help:"Enter the lobby at host:port, a URL or an invite."`
	Lobby      string   `group:"The lobby" placeholder:"NAME" help:"The lobby's name. Default: 'default'; on a hub, the game's choice."`
	Secret     string   `group:"The lobby" placeholder:"S" help:"The lobby's secret. A host beyond loopback makes one up."`
	Name       string   `group:"The lobby" placeholder:"PLAYER" help:"Our display name. Default: made up."`
	Transport  string   `group:"The lobby" default:"quic" help:"quic, or game: the game carries the packets."`
	UDPPort    uint16   `group:"The lobby" placeholder:"N" help:"A fixed UDP port, for firewalls."`
	ICEServer  []string `group:"The lobby" placeholder:"URL" help:"A STUN or TURN server: stun:host:port, turn:user:password@host:port."`
	RelayOnly  bool     `group:"The lobby" help:"Hide our addresses from other members; needs TURN or a hub."`
	NoExchange bool     `group:"The lobby" help:"Record only, and exchange nothing."`
	Impair     string   `group:"The lobby" placeholder:"SPEC" help:"Damage our UDP packets, as in loss=10%,delay=40ms,jitter=10ms."`

	BatchTicks   int           `group:"Comparing" placeholder:"N" help:"Ticks between hash packets; fewer gives a quicker verdict. By default chosen by the lobby's size and loss, 25 at most."`
	OnDesync     string        `group:"Comparing" default:"notify" help:"notify, or bundle-only: no message for the player's screen."`
	DesyncTest   *uint32       `group:"Comparing" placeholder:"TICK" help:"Corrupt our engine hash once, at the first tick from TICK on."`
	Linger       time.Duration `group:"Comparing" default:"15s" help:"Longest wait, after a match or the game, for last comparisons, bundles and uploads."`
	DetailMemory byteSize      `group:"Comparing" default:"64MiB" help:"Memory for the history of states, traces and inputs."`
	EvidenceRate *byteSize     `group:"Comparing" placeholder:"SIZE" help:"Bytes a second for sending details to peers. Default: 256KiB; with --transport game, 64KiB to each, hashes included."`
	Epsilon      epsilon       `group:"Comparing" default:"${epsilon}" help:"Floats closer than this are called drift."`

	Check       bool   `group:"For CI" help:"Exit 1 on a desync; 2 if the game failed or too few peers were compared to the last tick."`
	ExpectPeers int    `group:"For CI" default:"1" help:"The peers that --check demands."`
	GameExitOK  []int  `name:"game-exit-ok" group:"For CI" placeholder:"CODE" help:"An exit code of the game that --check takes as it takes 0; repeatable."`
	Result      string `group:"For CI" placeholder:"FILE" help:"Write the final status there, as JSON."`
	JSON        bool   `group:"For CI" help:"Print the final status as JSON, after the game's output."`

	Dir              string        `group:"Output" placeholder:"D" help:"Folder for bundles, recordings and logs. Default: the user's application data."`
	HTTP             string        `group:"Output" placeholder:"ADDR" help:"Address of /metrics, /status, /healthz and the page, or off. Default: 127.0.0.1:9405 or the next free port."`
	LogFile          []string      `group:"Output" sep:"none" placeholder:"PATH" help:"A game log whose end goes into bundles; repeatable."`
	NoRecord         bool          `group:"Output" help:"Write no recordings."`
	RecordStates     bool          `group:"Output" help:"Keep the state of every tick in recordings, as its changes."`
	RecordMaxAge     time.Duration `group:"Output" default:"720h" help:"Remove recordings older than this."`
	RecordMaxSize    byteSize      `group:"Output" default:"2GiB" help:"Remove the oldest recordings beyond this."`
	Upload           string        `group:"Output" placeholder:"URL" help:"Send bundles to this hub."`
	ReportMatches    bool          `group:"Output" help:"Also send that hub a line about each match, for its desync rate: no states or names."`
	HubToken         string        `group:"Output" placeholder:"T" help:"The tester's token for the hub."`
	AllowInsecureHub bool          `group:"Output" help:"Let the token travel without TLS beyond loopback."`
	LogLevel         string        `group:"Output" default:"info" help:"debug, info, warn or error."`
	LogFormat        string        `group:"Output" default:"auto" help:"console, json, or auto: JSON when standard error is a file."`

	Game []string `arg:"" optional:"" help:"The game and its arguments, after --."`
}

func (s byteSize) int() int { return int(min(int64(s), math.MaxInt)) }

// choose returns the choice that value names, in any letter case.
func choose(flag, value string, choices ...string) (string, error) {
	for _, choice := range choices {
		if foldKey(strings.TrimSpace(value)) == foldKey(choice) {
			return choice, nil
		}
	}
	return "", fmt.Errorf("%s must be one of %s, not %q", flag, strings.Join(choices, ", "), value)
}

func (c *runCmd) daemonConfig() (daemon.Config, error) {
	config := daemon.Config{
		Socket: c.Socket, Web: c.web(), SocketToken: c.SocketToken, AddressFile: c.AddressFile, Dir: c.Dir,
		HTTP: c.HTTP, NoHTTP: strings.EqualFold(c.HTTP, "off"),
		Host: c.Host, Join: c.Join, Lobby: c.Lobby, Secret: c.Secret, Name: c.Name,
		UDPPort: int(c.UDPPort), RelayOnly: c.RelayOnly, NoExchange: c.NoExchange,
		BatchTicks: c.BatchTicks, DetailMemory: c.DetailMemory.int(),
		Linger: c.Linger, Epsilon: float64(c.Epsilon), TestTick: c.DesyncTest, Check: c.Check, ExpectPeers: c.ExpectPeers,
		BestEffort: len(c.Game) > 0 && !c.Check,
		NoRecord:   c.NoRecord, RecordStates: c.RecordStates, RecordMaxAge: c.RecordMaxAge, RecordMaxBytes: int64(c.RecordMaxSize), LogFiles: c.LogFile,
		Upload: c.Upload, HubToken: c.HubToken, AllowInsecureHub: c.AllowInsecureHub, ReportMatches: c.ReportMatches,
		Game: c.Game, ShareArgs: c.ShareArgs, Content: c.Content,
		Console: os.Stderr, OnInvite: c.printInvite,
	}
	carrier, carrierErr := choose("--transport", c.Transport, "quic", "game")
	onDesync, onDesyncErr := choose("--on-desync", c.OnDesync, "notify", "bundle-only")
	format, formatErr := choose("--log-format", c.LogFormat, "auto", "console", "json")
	level, levelErr := choose("--log-level", c.LogLevel, "debug", "info", "warn", "error")
	impair, impairErr := transport.ParseImpairment(c.Impair)
	for _, err := range []error{carrierErr, onDesyncErr, formatErr, levelErr, impairErr} {
		if err != nil {
			return config, err
		}
	}
	config.GameCarriesPackets, config.BundleOnly, config.Impair = carrier == "game", onDesync == "bundle-only", impair
	config.ConsoleJSON = format == "json" || format == "auto" && isRegularFile(os.Stderr)
	config.LogLevel, _ = zapcore.ParseLevel(level) // chosen above
	if c.EvidenceRate != nil {
		config.EvidenceRate = c.EvidenceRate.int()
	}
	for _, text := range c.ICEServer {
		server, err := transport.ParseICEServer(text)
		if err != nil {
			return config, fmt.Errorf("--ice-server: %w", err)
		}
		config.ICEServers = append(config.ICEServers, server)
	}
	return config, c.checkCombination(config.GameCarriesPackets)
}

func (c *runCmd) checkCombination(gameCarries bool) error {
	switch {
	case c.Host != "" && c.Join != "":
		return errors.New("--host and --join exclude each other: one daemon hosts, and the others join it")
	case gameCarries && (c.Host != "" || c.Join != ""):
		return errors.New("--transport game has no lobby of its own; leave out --host and --join")
	case gameCarries && c.Impair != "":
		return errors.New("--impair damages wsxd's own UDP packets, and --transport game has none")
	case c.BatchTicks < 0 || c.BatchTicks > maxBatchTicks:
		return fmt.Errorf("--batch-ticks must be from 1 to %d, or 0 to let wsxd choose", maxBatchTicks)
	case c.DetailMemory == 0 || c.EvidenceRate != nil && *c.EvidenceRate == 0 || c.RecordMaxSize == 0:
		return errors.New("--detail-memory, --evidence-rate and --record-max-size must be above 0")
	case c.NoRecord && c.RecordStates:
		return errRecordStates
	case c.ExpectPeers < 0 || c.Linger < 0 || c.RecordMaxAge < 0:
		return errors.New("--expect-peers, --linger and --record-max-age cannot be negative")
	}
	return nil
}

func isRegularFile(file *os.File) bool {
	info, err := file.Stat()
	return err == nil && info.Mode().IsRegular()
}
