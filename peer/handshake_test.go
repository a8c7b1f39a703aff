package peer

import (
	"slices"
	"testing"
	"time"

	"github.com/wsxd/wsxd/proto"
)

func (r *rig) helloTimes() (times []time.Duration) {
	for _, s := range r.sent {
		if s.decoded.Kind() == proto.KindHello {
			times = append(times, s.at/time.Second)
		}
	}
	return times
}

func TestHelloCadence(t *testing.T) {
	r := newRig(t, Config{}, plainKeys)
	r.begin("one")
	r.wait(2500 * ms)
	r.hear(r.hello(true))
	r.wait(22500 * ms)
	for range 25 {
		r.hear(r.hello(false))
		r.wait(100 * ms)
	}
	if got, want := r.helloTimes(), []time.Duration{0, 1, 2, 12, 22, 25, 26, 27}; !slices.Equal(got, want) {
		t.Errorf("HELLO at seconds %d, want %d", got, want)
	}
}

func TestAMemberWithoutTheKeyIsSentNothing(t *testing.T) {
	for value, want := range map[string]State{"": NoExchange, "2": VersionMismatch} {
		r := newRig(t, Config{}, map[string]string{proto.MemberKey: value, proto.ExtensionKey: "1"})
		r.wantState(want)
		r.begin("one")
		r.hear(r.hello(false), &proto.CompsRequest{MatchKey: r.key, Tick: 1})
		r.play(healthy, 1, 100)
		r.LinkUp(r.clock, other)
		r.End(r.clock)
		r.drain()
		r.wantState(want)
		equal(t, "packets", len(r.sent), 0)
		equal(t, "settled at once", r.Settled(), true)
	}
}

func TestStatesFollowTheHello(t *testing.T) {
	r := newRig(t, Config{}, plainKeys)
	r.begin("one")
	r.play(healthy, 1, 30)
	ignoresTheRest := func(want State) {
		t.Helper()
		r.hearHashes(seeded(9), 1, 30)
		r.hear(&proto.CompsRequest{MatchKey: r.key, Tick: 1})
		r.wantState(want)
		equal(t, "packets other than HELLO", len(r.sent)-len(r.helloTimes()), 0)
	}
	ignoresTheRest(Waiting)

	hello := r.hello(true)
	hello.MatchKey++
	r.hear(hello)
	ignoresTheRest(OtherMatch)

	hello = r.hello(true)
	hello.HashVersion = 2
	r.hear(hello)
	ignoresTheRest(VersionMismatch)

	r.hear(r.hello(true))
	r.wantState(Exchanging)

	later := r.hello(true).Append(nil)
	later[5] = 2
	r.Receive(r.clock, other, later)
	r.wantState(VersionMismatch)
	equal(t, "protocol", r.status().Protocol, 2)
}

func TestDroppedPacketsAreCountedByReason(t *testing.T) {
	r := newRig(t, Config{}, plainKeys)
	r.begin("one")
	request := (&proto.CompsRequest{MatchKey: r.key}).Append(nil)
	r.Receive(0, other, request)
	r.hear(r.hello(true), &proto.CompsRequest{MatchKey: 5}, &proto.Comps{MatchKey: r.key})
	r.Receive(0, 99, request)
	for _, data := range []string{"junk", "WSX1\x03\x02\x08\x00", "WSX1\x03\x01\x08\x00", "WSXE\x63\x01\x08\x00"} {
		r.Receive(0, other, []byte(data))
	}
	r.SetMembers(0, []Member{{ID: other}})
	r.Receive(0, other, request)
	for reason, count := range r.Totals().Dropped {
		equal(t, reason, count == 1, reason != "rate_limited")
	}
}

func TestRekeyMovesTheMatchToAnotherLobby(t *testing.T) {
	r := newRig(t, Config{}, plainKeys)
	r.begin("one")
	r.play(healthy, 1, 30)
	r.key = proto.MatchKey(1, 2)
	r.Rekey(r.clock, r.key)
	r.hear(r.hello(true))
	r.hearHashes(healthy, 1, 30)
	equal(t, "compared", r.status().Compared, 30)
}
