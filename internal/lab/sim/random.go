package sim

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/wsxd/wsxd/peer"
	"github.com/wsxd/wsxd/proto"
)

type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func (d dice) upTo(longest time.Duration) time.Duration {
	return time.Duration(d.Int64N(int64(longest) + 1))
}

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// Random returns the scenario of a seed, which picks both the kinds of trouble
// and their rates.
func Random(seed uint64) *Scenario {
	d := dice{rand.New(rand.NewPCG(seed, 0))}
	s := &Scenario{
		Seed:        seed,
		Matches:     pick(d, 1, 1, 1, 2, 3),
		Pause:       pick(d, 0, d.upTo(3*time.Second)),
		DetailBytes: pick(d, 1, 1024, 2400, 2400, 2400, 2400, 2400, 70_000),
		BatchTicks:  pick(d, 0, 0, 25, 5, 1+d.IntN(80)),
		HashRate:    pick(d, 0, peer.DefaultHashRate),
		Linger:      2 * time.Minute,
		Contributors: pick(d, nil, nil,
			[]proto.Contributor{{Name: "a", Version: 1}, {Name: "b", Version: 2}},
			[]proto.Contributor{{Name: "a", Version: 1}, {Name: "full", Version: 1, Every: 2 + d.Uint32N(40)}}),
	}
	players := pick(d, 2, 2, 2, 3, 3, 4)
	if d.oneIn(25) {
		players = 5 + d.IntN(12)
	}
	length := 1 + d.Uint32N(uint32(1200/players))
	common := Player{Stride: pick[uint32](d, 1, 1, 1, 1, 1, 2, 7, 60), Pace: time.Duration(pick(d, 20, 20, 20, 16, 33, 1)) * time.Millisecond}
	span := length * common.Stride
	common.First = pick(d, 0, 1, d.Uint32N(1<<31), math.MaxUint32-span)
	common.Last = common.First + span
	duration := time.Duration(length) * common.Pace
	faults := []Fault{d.fault(s, common), d.fault(s, common)}
	mixed := d.oneIn(3)
	// WSX1 cannot tell matches apart, so plain players must move on together.
	s.Together = mixed || d.oneIn(2)
	for range players {
		s.Players = append(s.Players, d.player(common, duration, mixed, faults))
	}
	for n := range s.Players {
		if mixed && s.Matches > 1 {
			s.Players[n].StartAt = min(s.Players[n].StartAt, 20*time.Millisecond)
		}
	}
	// A daemon that exits cannot wait for a member that it has not heard of.
	lateJoiner := slices.ContainsFunc(s.Players, func(p Player) bool { return p.JoinAt > 0 })
	for n := range s.Players {
		s.Players[n].Exits = s.Players[n].Exits && !lateJoiner && duration > 2*time.Second && s.Players[n].Last-s.Players[n].First == span
	}
	s.Network = d.network(players, duration*time.Duration(s.Matches))
	inTen := pick(d, 10, 10, 5, 0)
	for n := range s.Players {
		s.Players[n].Questions = d.IntN(10) < inTen
	}
	if inTen == 10 {
		s.PackTime = pick(d, 0, 0, 0, time.Second, time.Minute)
	}
	if d.oneIn(4) {
		for range 1 + d.IntN(2) {
			p := &s.Players[d.IntN(players)]
			p.Authority = p.Kind == Extended
		}
	}
	if d.oneIn(4) {
		d.compareSteps(s)
	}
	return s
}

// compareSteps has most extended players hash their traces, and may move the faults there.
func (d dice) compareSteps(s *Scenario) {
	usual, inTrace := [2]bool{true, d.oneIn(2)}, d.oneIn(2)
	for n := range s.Players {
		p := &s.Players[n]
		if p.Kind == Extended {
			p.Compares, p.PartialOneIn = pick(d, usual, usual, usual, usual, [2]bool{true, !usual[1]}, [2]bool{}), pick[uint64](d, 0, 0, 5)
		}
		if inTrace && p.Fault.Kind != NoFault {
			p.Fault.Kind = InTrace
		}
	}
}

func (d dice) fault(s *Scenario, common Player) Fault {
	span := common.Last - common.First
	offset := pick(d, 0, span, d.Uint32N(span+1), d.Uint32N(span+1), d.Uint32N(span+1))
	return Fault{Kind: pick(d, Lasting, Lasting, OneTick, InMods), Match: d.IntN(s.Matches), Tick: common.First + offset}
}

func (d dice) player(p Player, duration time.Duration, mixed bool, faults []Fault) Player {
	if mixed {
		p.Kind = pick(d, Extended, Extended, Extended, Plain, Plain, Silent)
	}
	p.Spectator, p.OtherMods, p.Uneven, p.Exits, p.Hangs = d.oneIn(8), d.oneIn(12), d.oneIn(3), d.oneIn(2), d.oneIn(20)
	p.StartAt = pick(d, 0, d.upTo(100*time.Millisecond), d.upTo(4*time.Second))
	if d.oneIn(5) {
		p.Pace = p.Pace * time.Duration(50+d.IntN(100)) / 100
	}
	if d.oneIn(6) {
		p.First += d.Uint32N(p.Last - p.First + 1)
	}
	if d.oneIn(8) {
		p.Last -= d.Uint32N(p.Last - p.First + 1)
	}
	if d.oneIn(10) {
		p.SkipOneIn = 2 + d.Uint64N(30)
	}
	if d.oneIn(6) {
		p.ReusesOneIn = 1 + d.Uint64N(3)
	}
	if d.oneIn(8) {
		p.JoinAt = d.upTo(duration + 3*time.Second)
	}
	if d.oneIn(12) {
		p.LeaveAt = 1 + d.upTo(duration+time.Second)
	}
	if d.oneIn(12) {
		p.RestartAt = 1 + d.upTo(duration+time.Second)
	}
	if d.oneIn(3) {
		p.Fault = pick(d, faults...)
		p.Fault.Variant = d.Uint64N(2)
	}
	return p
}

func (d dice) network(players int, duration time.Duration) Network {
	n := Network{
		Delay:       pick(d, 25*time.Millisecond, d.upTo(150*time.Millisecond)),
		Jitter:      pick(d, 0, 0, d.upTo(30*time.Millisecond), d.upTo(600*time.Millisecond)),
		Loss:        pick(d, 0, 0.1, 0.3, 0.5, d.Float64()/2),
		Burst:       pick(d, 0, 0, 0.6),
		Duplication: pick(d, 0, 0, d.Float64()/3),
	}
	for range pick(d, 0, 0, 1, 1, 2) {
		o := Outage{From: pick(d, Everyone, d.IntN(players)), To: pick(d, Everyone, d.IntN(players)), Resets: d.oneIn(2)}
		o.Start = pick(d, 0, d.upTo(duration+time.Second), d.upTo(duration+time.Second))
		o.End = o.Start + d.upTo(pick(d, 3*time.Second, 5*time.Second, 20*time.Second))
		n.Outages = append(n.Outages, o)
	}
	return n
}
