package daemon

import (
	"io"
	"time"

	"go.uber.org/zap/zapcore"

	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/transport"
)

// DefaultDetailMemory is the usual value of Config.DetailMemory.
const DefaultDetailMemory = 64 << 20

// Config is what `wsxd run` decides. The zero value is a lone daemon on a
// private socket that uses the user's default folder.
type Config struct {
	Socket, SocketToken string
	Web                 gamesock.Web
	// AddressFile is where games and `wsxd status` find the daemon; empty is the default place.
	AddressFile string
	Dir         string
	// HTTP is the panel's address; empty is the default port or the next free one.
	HTTP   string
	NoHTTP bool

	// Host and Join exclude each other.
	Host, Join    string
	Lobby, Secret string
	// Name is shown to other members; empty makes one up for each lobby.
	Name       string
	UDPPort    int
	ICEServers []transport.ICEServer
	RelayOnly  bool
	Impair     transport.Impairment
	NoExchange bool
	// GameCarriesPackets replaces the lobby and the network with the game's own.
	GameCarriesPackets bool

	// BatchTicks trades time to a verdict against packets a second; zero lets the detector choose.
	BatchTicks   int
	quickBatches bool
	// HistoryTicks trades memory against how far apart games may run; zero is 360,000.
	HistoryTicks int
	// DetailMemory bounds the history of states, traces and inputs; zero is DefaultDetailMemory.
	DetailMemory int
	// EvidenceRate trades time to a bundle against the player's link, in bytes a second; zero is 256 KiB/s,
	// and a quarter of that to each peer if the game carries the packets.
	EvidenceRate int
	Linger       time.Duration
	Epsilon      float64

	// Game is the command that will be launched, if any. ShareArgs tells peers its arguments, redacted.
	Game      []string
	ShareArgs bool
	// Content names data files and their folders, whose hashes peers are told.
	Content []string

	// BundleOnly leaves the player's message out of desync events.
	BundleOnly bool
	// TestTick, if set, corrupts our engine hash once, at the first tick that reaches it.
	TestTick *uint32
	// Check holds the game back rather than lose a tick, and waits for ExpectPeers.
	Check       bool
	ExpectPeers int
	// BestEffort turns a panel or lobby that cannot start into a warning.
	BestEffort bool

	NoRecord       bool
	RecordStates   bool
	RecordMaxAge   time.Duration
	RecordMaxBytes int64
	LogFiles       []string

	Upload, HubToken string
	AllowInsecureHub bool
	// ReportMatches sends the Upload hub a line about each match.
	ReportMatches bool

	// Console receives the log besides the launch's own file; nil is none.
	Console     io.Writer
	ConsoleJSON bool
	LogLevel    zapcore.Level
	// OnInvite is given the text with which others join. It bypasses the log, as it may hold a secret.
	OnInvite func(arguments string)
}
