package lobby

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
)

func TestAChannelOpensOnlyWhatIsNewAndIntact(t *testing.T) {
	keys := deriveKeys("friday", fixedSecret)
	ann, bob := newSeat(t, keys), newSeat(t, keys)
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		sender, receiver := ann.to(t, keys, bob), bob.to(t, keys, ann)
		var sealed [][]byte
		newest := -1
		for i := range 100 {
			sealed = append(sealed, sender.seal(kindSignal, []byte{byte(i)}))
			pick := max(0, i-random.IntN(4))
			delivered, intact := slices.Clone(sealed[pick]), random.IntN(3) > 0
			if at := random.IntN(len(delivered)); !intact && at%2 == 0 {
				delivered[at] ^= 1 << random.IntN(8)
			} else if !intact {
				delivered = delivered[:at]
			}
			_, body, ok := receiver.open(delivered)
			if ok != (intact && pick > newest) || ok && int(body[0]) != pick {
				t.Fatalf("seed %d: message %d after %d, intact %v, opened %v", seed, pick, newest, intact, ok)
			}
			if ok {
				newest = pick
			}
		}
	}
}

func TestRoomsKeepTheirBoundsAndForgetWhoLeft(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		rs := rooms{byName: map[string][]*room{}, limit: 3}
		var admitted []*occupant
		for range 400 {
			if len(admitted) > 0 && random.IntN(4) == 0 {
				at := random.IntN(len(admitted))
				rs.remove(admitted[at])
				admitted = slices.Delete(admitted, at, at+1)
				continue
			}
			v := &occupant{id: random.Uint64N(60), send: func([]byte) {}, hangUp: func() {}}
			if rs.add(v, fmt.Sprint(random.IntN(2)), []byte{byte(random.IntN(2))}, false) == nil {
				admitted = append(admitted, v)
				if v.room.find(v.id) != v || len(v.room.members) > MaxMembers || rs.count > rs.limit {
					t.Fatalf("seed %d: %d members, %d lobbies", seed, len(v.room.members), rs.count)
				}
			}
		}
		for _, v := range admitted {
			rs.remove(v)
		}
		if rs.count != 0 || rs.members != 0 || len(rs.byName) != 0 {
			t.Fatalf("seed %d: left over: %+v", seed, rs)
		}
	}
}

// The file holds one message of each type as protocol 1 wrote it.
func TestMessagesOfProtocol1(t *testing.T) {
	content, err := os.ReadFile("testdata/protocol1.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	byType := map[string]message{}
	for line := range bytes.Lines(content) {
		m, err := decode(line)
		if err != nil || !bytes.Equal(encode(m), bytes.TrimSpace(line)) {
			t.Errorf("%s came back as %s, %v", line, encode(m), err)
		}
		byType[m.Type] = m
	}
	host := Server{only: &hostedLobby{name: "friday", keys: func() lobbyKeys { return deriveKeys("friday", fixedSecret) }}}
	if err := host.checkEntry(byType[typeEnter], byType[typeGreeting].Challenge); err != nil {
		t.Fatal(err)
	}
}
