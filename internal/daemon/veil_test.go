package daemon

import (
	"hash/maphash"
	"testing"

	"github.com/wsxd/wsxd/proto"
)

func TestProgressKeepsItsOrderInALobbyAndLinksNoTwo(t *testing.T) {
	v := veil{seed: maphash.MakeSeed()}
	seen := func(memberID uint64, sequence uint32) proto.Progress {
		sent := proto.Progress{MatchKey: 9, Instance: 7, Sequence: sequence, Need: 40}
		packet, err := new(proto.Decoder).Decode(v.apply(memberID, sent.Append(nil)))
		if err != nil {
			t.Fatal(err)
		}
		return *packet.(*proto.Progress)
	}
	first, next, elsewhere := seen(1, 1), seen(1, 2), seen(2, 1)
	if next != (proto.Progress{MatchKey: 9, Instance: first.Instance, Sequence: first.Sequence + 1, Need: 40}) {
		t.Errorf("%+v was followed by %+v", first, next)
	}
	if elsewhere.Instance == first.Instance || elsewhere.Sequence == first.Sequence {
		t.Errorf("two lobbies saw %+v and %+v", first, elsewhere)
	}
}
