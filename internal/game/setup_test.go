package game

import (
	"strings"
	"testing"
)

func TestALongSetupKeepsItsShortMembersAndHashesNoIdentity(t *testing.T) {
	setup := func(name, id, tile string) string {
		return describeSetup([]byte(`{"seed": 7, "players":[{"name":"` + name + `","id":` + id + `,"tiles":[` + strings.Repeat("1,", 500) + tile + `]}]}`))
	}
	got := setup("marta", "76561198000000001", "1")
	if !strings.HasSuffix(got, `,"seed":7}`) || len(got) > maxSetupText {
		t.Errorf("got %s", got)
	}
	if setup("jo", "76561198000000002", "1") != got || setup("marta", "76561198000000001", "2") == got {
		t.Error("the outline must follow the tiles, and neither names nor ids")
	}
	if got := describeSetup([]byte("[" + strings.Repeat("1,", 500) + "1]")); !strings.HasPrefix(got, "(long") || describeSetup(nil) != "" {
		t.Errorf("a long list is %s", got)
	}
}
