// Package sim runs real detectors against made-up games and networks in virtual
// time. A scenario and its seed decide everything, so a failure can be replayed.
package sim

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/wsxd/wsxd/internal/rules"
	"github.com/wsxd/wsxd/proto"
)

// Scenario is one lobby's evening.
type Scenario struct {
	Seed    uint64
	Players []Player
	Network Network
	// Matches is how many are played in a row; 0 means one.
	Matches int
	// Pause lies between two matches. With Together it starts when the last game
	// has finished, as in a real lobby; otherwise each game goes on by itself.
	Pause    time.Duration
	Together bool
	// Contributors are the same for all, except players with OtherMods.
	Contributors []proto.Contributor
	// DetailBytes is the size of each piece of evidence.
	DetailBytes int

	// PackTime is the longest that a daemon takes to provide something, beyond a moment.
	PackTime time.Duration

	// BatchTicks of 0 lets the detectors choose.
	BatchTicks, HistoryTicks, HashRate int
	Linger                             time.Duration
}

// Kind is what a player's machine speaks.
type Kind int

// The kinds of player.
const (
	Extended Kind = iota
	Plain
	// Silent sets no member key.
	Silent
)

// keys returns the member keys of a machine of this kind.
func (k Kind) keys() map[string]string {
	return map[Kind]map[string]string{
		Extended: {proto.MemberKey: proto.MemberKeyValue, proto.ExtensionKey: proto.MemberKeyValue},
		Plain:    {proto.MemberKey: proto.MemberKeyValue},
	}[k]
}

// Player is one machine: a game and its daemon.
type Player struct {
	Kind      Kind
	Spectator bool
	// Authority is for extended players.
	Authority bool
	OtherMods bool
	// Compares says which of the trace and the input count. About one tick in PartialOneIn has neither.
	Compares     [2]bool
	PartialOneIn uint64
	// Questions makes its daemon fetch and serve evidence by questions, and be patient.
	Questions bool
	// The game runs every Stride-th tick from First to Last; 0 means each one.
	// It also skips about one tick in SkipOneIn, of its own choice.
	First, Last, Stride uint32
	SkipOneIn           uint64
	// On about one tick in ReusesOneIn before any fault, it folds in its last
	// contributor's hash without computing it.
	ReusesOneIn uint64
	// Pace is the time of one tick. Uneven makes it vary, with stalls.
	Pace   time.Duration
	Uneven bool
	// JoinAt is when it enters the lobby, and StartAt how late it begins each match.
	JoinAt, StartAt time.Duration
	// LeaveAt, unless 0, is when it vanishes. RestartAt is when its daemon is
	// replaced by a new one, while the game goes on.
	LeaveAt, RestartAt time.Duration
	// Hangs makes the game stop after its last tick without ending the match.
	Hangs bool
	// Exits makes the daemon leave as soon as its last match has settled.
	Exits bool
	// WaitsForHeadroom holds the game back rather than lose a tick.
	WaitsForHeadroom bool
	Fault            Fault
}

// FaultKind is how a game goes wrong.
type FaultKind int

// The kinds of fault.
const (
	NoFault FaultKind = iota
	// Lasting changes one component from the tick on.
	Lasting
	// OneTick changes it at that tick only.
	OneTick
	// InMods changes the last contributor from the tick on.
	InMods
	// InTrace changes only the trace of that tick.
	InTrace
)

// Fault is a game's bug. Players with equal faults agree with each other.
type Fault struct {
	Kind FaultKind
	// Match counts from 0.
	Match   int
	Tick    uint32
	Variant uint64
}

// Network is the same between any two players, apart from its outages.
type Network struct {
	// Delay is one way. Jitter is added at random, and reorders unreliable packets.
	Delay, Jitter time.Duration
	// Loss drops an unreliable packet, and holds a reliable one up by 100 ms each
	// time. Burst is the chance that a loss is followed by another.
	Loss, Burst, Duplication float64
	Outages                  []Outage
}

// Everyone stands for all players in an Outage.
const Everyone = -1

// Outage cuts the way from one player to another.
type Outage struct {
	From, To   int
	Start, End time.Duration
	// Resets loses the reliable packets too, as a new connection does.
	Resets bool
}

func (o Outage) cuts(from, to int) bool {
	return (o.From == Everyone || o.From == from) && (o.To == Everyone || o.To == to)
}

const faultyComponent = 2

func mix(a, b uint64) uint64 {
	x := (a ^ b*0x9e3779b97f4a7c15) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>31) * 0x94d049bb133111eb
	return x ^ x>>29
}

func (s *Scenario) matches() int { return max(s.Matches, 1) }

func (s *Scenario) contributorsOf(player int) []proto.Contributor {
	if s.Players[player].OtherMods {
		return []proto.Contributor{{Name: "local", Version: uint32(player)}}
	}
	return s.Contributors
}

// plays reports whether a player's game runs a tick.
func (s *Scenario) plays(player int, tick uint32) bool {
	p := &s.Players[player]
	return tick >= p.First && tick <= p.Last && tick%max(p.Stride, 1) == 0 &&
		(p.SkipOneIn == 0 || mix(uint64(player), uint64(tick))%p.SkipOneIn != 0)
}

// state writes a player's true state into state, reusing its memory.
func (s *Scenario) state(state *proto.State, player, match int, tick uint32) {
	fault := s.Players[player].Fault
	faulty := fault.Match == match && (tick == fault.Tick || tick > fault.Tick && fault.Kind != OneTick && fault.Kind != InTrace)
	world := mix(s.Seed+uint64(match)<<40, uint64(tick))
	state.Engine, state.Mods, state.Contributors = 0, 0, state.Contributors[:0]
	for c := range state.Components {
		state.Components[c] = world + uint64(c)
		if c == faultyComponent && faulty && (fault.Kind == Lasting || fault.Kind == OneTick) {
			state.Components[c] = mix(world, fault.Variant+1)
		}
		state.Engine = mix(state.Engine, state.Components[c])
	}
	trace := world
	if faulty && fault.Kind == InTrace {
		trace = mix(world, fault.Variant+1)
	}
	state.Steps = rules.JoinSteps([2]uint64{trace, world}, s.Players[player].Compares)
	if oneIn := s.Players[player].PartialOneIn; oneIn > 0 && mix(world, uint64(player))%oneIn == 0 {
		state.Steps = 0
	}
	list := s.contributorsOf(player)
	for c, contributor := range list {
		hash := mix(world, uint64(c)) | 1
		if c == len(list)-1 && faulty && fault.Kind == InMods {
			hash = mix(hash, fault.Variant+1) | 1
		}
		if tick%max(contributor.Every, 1) != 0 {
			hash = 0
		}
		state.Contributors = append(state.Contributors, hash)
	}
	if state.Mods = proto.FoldMods(list, state.Contributors); len(list) > 0 && s.reuses(player, tick) {
		state.Contributors[len(list)-1] = 0
	}
}

func (s *Scenario) reuses(player int, tick uint32) bool {
	oneIn := s.Players[player].ReusesOneIn
	return oneIn > 0 && mix(uint64(tick), uint64(player))%oneIn == 0 &&
		!slices.ContainsFunc(s.Players, func(p Player) bool { return p.Fault.Kind != NoFault && p.Fault.Tick <= tick })
}

// evidence returns what a player's daemon provides for a tick.
func (s *Scenario) evidence(player, match int, tick uint32) []byte {
	source := rand.NewPCG(uint64(player)<<32|uint64(match), uint64(tick))
	data := make([]byte, 0, s.DetailBytes+8)
	for len(data) < s.DetailBytes {
		data = binary.LittleEndian.AppendUint64(data, source.Uint64())
	}
	return data[:s.DetailBytes]
}

func matchID(match int) string { return fmt.Sprintf("match-%d", match) }

// ID returns a player's member id.
func ID(player int) uint64 { return uint64(player) + 1000 }

func playerOf(id uint64) int { return int(id - ID(0)) }
