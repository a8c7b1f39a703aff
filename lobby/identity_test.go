package lobby

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestADerivedIdentityBelongsToOnePlayerInOneLobby(t *testing.T) {
	type place struct {
		player string
		invite Invite
	}
	places := rapid.Custom(func(t *rapid.T) place {
		oneOf := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "") }
		return place{oneOf("one", "another"), Invite{
			Host: oneOf("a:1", "a:2", "b:1"), Prefix: oneOf("", "/x"), Lobby: oneOf("x", "xy"), Secret: oneOf("", "y"),
		}}
	})
	rapid.Check(t, func(t *rapid.T) {
		a, b := places.Draw(t, "a"), places.Draw(t, "b")
		if same := DeriveIdentity([]byte(a.player), a.invite).ID() == DeriveIdentity([]byte(b.player), b.invite).ID(); same != (a == b) {
			t.Fatalf("the same id: %t", same)
		}
	})
}

func TestADerivedIdentityIgnoresHowTheLobbyIsSpelt(t *testing.T) {
	secret, player := NewSecret(), []byte("player")
	plain := DeriveIdentity(player, Invite{Host: "a:1", Lobby: DefaultName, Secret: secret})
	if pasted := DeriveIdentity(player, Invite{Host: "a:1", Secret: "\ufeff" + strings.ToUpper(secret) + "\r\n"}); pasted.ID() != plain.ID() {
		t.Fatal("one lobby gave two identities")
	}
}
