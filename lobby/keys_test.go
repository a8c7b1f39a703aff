package lobby

import (
	"bytes"
	"crypto/ecdh"
	"crypto/ed25519"
	"encoding/hex"
	"fmt"
	"strings"
	"testing"
)

type testSeat struct {
	seat     seat
	exchange *ecdh.PrivateKey
}

func seatFrom(t testing.TB, keys lobbyKeys, seed []byte) testSeat {
	identity := Identity{ed25519.NewKeyFromSeed(seed)}
	exchange, err := ecdh.X25519().NewPrivateKey(mac(seed, nil))
	if err != nil {
		t.Fatal(err)
	}
	return testSeat{newSignedSeat(identity, exchange, keys), exchange}
}

func newSeat(t testing.TB, keys lobbyKeys) testSeat { return seatFrom(t, keys, randomBytes(32)) }

func (s testSeat) to(t testing.TB, keys lobbyKeys, other testSeat) *channel {
	c, err := newChannel(keys, s.exchange, s.seat, other.seat)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// Daemons of different releases meet in one lobby, so none of these may change.
func TestDerivationsAreFixed(t *testing.T) {
	keys := deriveKeys("friday", "correct horse")
	ann, bob := seatFrom(t, keys, bytes.Repeat([]byte{1}, 32)), seatFrom(t, keys, bytes.Repeat([]byte{2}, 32))
	got := fmt.Sprintln(
		ID("friday"), memberID(ann.seat.Key),
		hex.EncodeToString(keys.doorPublic()[:8]),
		hex.EncodeToString(deriveKeys("friday", "").doorPublic()[:8]),
		hex.EncodeToString(deriveKeys("friday", fixedSecret).doorPublic()[:8]),
		hex.EncodeToString(ann.seat.Signature[:8]),
		hex.EncodeToString(ann.to(t, keys, bob).seal(kindSignal, []byte("hi"))),
	)
	if want := "5362144518643511510 7822907334787276148 9cc3b2d3ad73b143 2eb35a5879f1302d 108deb4b879d9ff1 99f9baa7617e074c 0100000000000000cff1d824c3439830740baed007f7a635c57a18\n"; got != want {
		t.Fatalf("got %s", got)
	}
}

const fixedSecret = "ws1-e45sscdrv44aqgj27uybxn6ivzlqqcza"

func TestOnlyMadeUpSecretsSkipTheStretch(t *testing.T) {
	for secret, want := range map[string]bool{
		NewSecret():                            true,
		fixedSecret:                            true,
		strings.ToUpper(fixedSecret):           true,
		fixedSecret[:len(fixedSecret)-1]:       false,
		secretPrefix + strings.Repeat("a", 32): false,
		"hunter2":                              false,
	} {
		if _, got := madeUp(secret); got != want {
			t.Errorf("%s: %v", secret, got)
		}
	}
}

// FuzzMessage gives any message to both ends. None was made with the secret,
// so none may pass for a member's.
func FuzzMessage(f *testing.F) {
	keys, identity := deriveKeys("friday", fixedSecret), NewIdentity()
	ours, theirs := seatFrom(f, keys, bytes.Repeat([]byte{1}, 32)), seatFrom(f, keys, bytes.Repeat([]byte{2}, 32))
	roster := message{Type: typeRoster, Seats: []seat{ours.seat, theirs.seat}}
	f.Add(encode(roster))
	f.Add(encode(message{Type: typeEnter, Protocol: 1, Door: keys.doorPublic(), Seat: &theirs.seat}))
	f.Add(encode(message{Type: typeRelay, Peer: memberID(theirs.seat.Key), Sealed: bytes.Repeat([]byte{1}, 40)}))
	f.Add([]byte(`{"type":"roster","seats":[{},null]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := decode(data)
		if err != nil {
			return
		}
		if new(Server).checkEntry(m, []byte("challenge")) == nil {
			t.Fatal("admitted without answering the challenge")
		}
		client, _ := newClient(Config{Identity: identity})
		client.keys = func() lobbyKeys { return keys }
		s := newSession(client, nil)
		s.out.hangUp()
		s.exchange, s.seat = ours.exchange, ours.seat
		_, _ = s.handle(roster), s.handle(m)
		if len(client.view.Members)+len(client.view.Left) > 0 {
			t.Fatalf("forged: %+v", client.view)
		}
	})
}

func BenchmarkStretch(b *testing.B) {
	for b.Loop() {
		deriveKeys("friday", "correct horse")
	}
}
