package peer

import (
	"slices"
	"testing"
	"time"

	"github.com/wsxd/wsxd/proto"
)

const (
	other = 7
	ms    = time.Millisecond
)

var (
	lobbyKey     = proto.MatchKey(1001, 2002)
	contributors = []proto.Contributor{{Name: "camera", Version: 1}, {Name: "probe", Version: 2}}
	plainKeys    = map[string]string{proto.MemberKey: "1"}
	extendedKeys = map[string]string{proto.MemberKey: "1", proto.ExtensionKey: "1"}
)

// game gives the state at each tick.
type game func(tick uint32) proto.State

func folded(s proto.State) proto.State {
	s.Engine, s.Mods = proto.FoldEngine(s.Components), proto.FoldMods(contributors, s.Contributors)
	return s
}

func seeded(seed uint64) game {
	return func(tick uint32) proto.State {
		n := seed<<32 + uint64(tick)
		return folded(proto.State{Components: [6]uint64{n, 1, 2, 3, 4, 5}, Contributors: []uint64{n + 1, n + 2}})
	}
}

var healthy = seeded(0)

// from returns the game with a change to every state from a tick on.
func (g game) from(first uint32, change func(*proto.State)) game {
	return func(tick uint32) proto.State {
		s := g(tick)
		if tick >= first {
			change(&s)
		}
		return s
	}
}

func breakEngine(s *proto.State) { s.Components[2]++; *s = folded(*s) }
func breakProbe(s *proto.State)  { s.Contributors[1] += 99; *s = folded(*s) }

type sent struct {
	Packet
	at      time.Duration
	decoded proto.Packet
}

// rig is a detector whose peer, member other, the test plays by hand.
type rig struct {
	*testing.T
	*Detector
	clock  time.Duration
	key    uint64
	serial int
	sent   []sent
	seen   []Event
}

func newRig(t *testing.T, config Config, keys map[string]string) *rig {
	config.Linger = 15 * time.Second
	r := &rig{T: t, Detector: New(config)}
	r.SetMembers(0, []Member{{other, keys}})
	return r
}

// plainRig has begun a match and shaken hands with a plain peer.
func plainRig(t *testing.T) *rig {
	r := newRig(t, Config{}, plainKeys)
	r.begin("one")
	r.hear(r.hello(true))
	return r
}

func (r *rig) begin(id string) {
	r.serial = r.Begin(r.clock, Match{ID: id, LobbyKey: lobbyKey, HashVersion: 1, Contributors: contributors})
	if r.key = lobbyKey; r.members[other].extended {
		r.key = proto.ExtendedMatchKey(lobbyKey, id)
	}
	r.drain()
}

func (r *rig) drain() {
	r.Advance(r.clock)
	for _, p := range r.Packets() {
		p.Data = slices.Clone(p.Data)
		decoded, err := new(proto.Decoder).Decode(p.Data)
		if err != nil {
			r.Fatalf("sent %x: %v", p.Data, err)
		}
		r.sent = append(r.sent, sent{p, r.clock, decoded})
	}
	r.seen = append(r.seen, r.Events()...)
}

// wait lets time pass, waking the detector only when it asked for that.
func (r *rig) wait(span time.Duration) {
	end := r.clock + span
	for spins := 0; r.Detector.Deadline() <= end; spins++ {
		if spins > 100_000 {
			r.Fatalf("the deadline stays at %v", r.Detector.Deadline())
		}
		r.clock = max(r.clock, r.Detector.Deadline())
		r.drain()
	}
	r.clock = end
}

// play runs ticks at 50 a second.
func (r *rig) play(g game, from, to uint32) {
	for tick := from; tick <= to; tick++ {
		r.wait(20 * ms)
		r.Tick(r.clock, tick, new(g(tick)))
		r.drain()
	}
}

func (r *rig) hear(packets ...proto.Packet) {
	for _, packet := range packets {
		r.Receive(r.clock, other, packet.Append(nil))
		r.drain()
	}
}

func (r *rig) hello(seen bool) *proto.Hello {
	return &proto.Hello{HashVersion: 1, MatchKey: r.key, FirstTick: 1, ListHash: proto.ContributorListHash(contributors), Seen: seen, Version: "0.12.0"}
}

// hearHashes delivers the peer's ticks, in as many packets as they need.
func (r *rig) hearHashes(g game, from, to uint32) {
	for ; from <= to; from += 40 {
		packet := &proto.Hashes{MatchKey: r.key, FirstTick: from, Present: 1<<40 - 1}
		for tick := from; tick <= min(to, from+39); tick++ {
			packet.Pairs = append(packet.Pairs, proto.Pair{Engine: g(tick).Engine, Mods: g(tick).Mods})
		}
		r.hear(packet)
	}
}

// answerComps answers each COMPS? as it comes, and returns how many there were.
func (r *rig) answerComps(g game) (answered int) {
	for {
		requests := take[*proto.CompsRequest](r)
		if len(requests) == 0 {
			return answered
		}
		for _, request := range requests {
			answered++
			r.wait(50 * ms)
			r.hear(&proto.Comps{MatchKey: r.key, Tick: request.Tick, Have: true, State: g(request.Tick)})
		}
	}
}

// take removes the sent packets of one type and returns them.
func take[P proto.Packet](r *rig) (packets []P) {
	r.sent = slices.DeleteFunc(r.sent, func(s sent) bool {
		packet, ok := s.decoded.(P)
		if ok {
			packets = append(packets, packet)
		}
		return ok
	})
	return packets
}

func eventsOf[E Event](events []Event) (found []E) {
	for _, e := range events {
		if e, ok := e.(E); ok {
			found = append(found, e)
		}
	}
	return found
}

func only[E Event](t testing.TB, events []Event) E {
	t.Helper()
	found := eventsOf[E](events)
	if len(found) != 1 {
		t.Fatalf("got %d events of type %T, want one: %+v", len(found), *new(E), found)
	}
	return found[0]
}

func (r *rig) status() Status { return r.Peers(r.serial)[0] }

func (r *rig) wantState(want State) {
	r.Helper()
	if s := r.status(); s.State != want {
		r.Fatalf("state %q (%s), want %q", s.State, s.Reason, want)
	}
}

func (r *rig) wantNoAlarm() {
	r.Helper()
	r.wait(20 * time.Second)
	if verdicts := eventsOf[Verdict](r.seen); len(verdicts) > 0 {
		r.Fatalf("false alarm: %+v", verdicts)
	}
}

// wantWindow checks a verdict; a lastAgreed of -1 stands for none.
func wantWindow(t testing.TB, v Verdict, lastAgreed int64, tick uint32, exact bool) {
	t.Helper()
	got := int64(-1)
	if v.LastAgreed != nil {
		got = int64(*v.LastAgreed)
	}
	if got != lastAgreed || v.Tick != tick || v.Exact != exact {
		t.Errorf("verdict after %d at %d, exact %v; want after %d at %d, exact %v", got, v.Tick, v.Exact, lastAgreed, tick, exact)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
