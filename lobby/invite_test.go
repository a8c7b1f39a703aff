package lobby

import (
	"fmt"
	"strings"
	"testing"
)

var inviteCases = map[string]Invite{
	"192.0.2.1:7777":                          {Host: "192.0.2.1:7777"},
	"\ufeff \"Build-Box:7777\"\r\n":           {Host: "build-box:7777"},
	"wsxd://crème/100%#@!@box:1/café":         {Host: "box:1", Lobby: "café", Secret: "crème/100%#@!"},
	":7777":                                   {Host: "127.0.0.1:7777"},
	"[2001:DB8:0::1]:7777":                    {Host: "[2001:db8::1]:7777"},
	"[fe80::1%25eth0]:7777":                   {Host: "[fe80::1%eth0]:7777"},
	"HTTP://hub.example.org":                  {Host: "hub.example.org:80"},
	"https://hub.example.org/games/":          {Host: "hub.example.org:443", TLS: true, Prefix: "/games"},
	"wss://hub.example.org:8443/api/v1/lobby": {Host: "hub.example.org:8443", TLS: true},
	"<wsxd://ws1-abc@192.0.2.1:7777/default>": {Host: "192.0.2.1:7777", Lobby: "default", Secret: "ws1-abc"},
	"wsxds://a%20b:c@hub.example.org/x/y%2Fz": {Host: "hub.example.org:443", TLS: true, Prefix: "/x", Lobby: "y/z", Secret: "a b:c"},
}

func TestParseInvite(t *testing.T) {
	for text, want := range inviteCases {
		if got, err := ParseInvite(text); got != want || err != nil {
			t.Errorf("%q: got %s, %v", text, got.Reveal(), err)
		}
	}
}

func TestBadInvitesAreExplainedAndNotQuoted(t *testing.T) {
	for text, want := range map[string]string{
		"":                           "is empty",
		"hunter2":                    "needs a port",
		"1::1:7777":                  "brackets",
		"wsxd://hunter2@box:99999/x": "needs a port",
		"wsxd://box:1/x#hunter2":     "after ? or #",
		"ftp://box/hunter2":          "unknown scheme",
		"https://hunter2@box":        "before @",
		"wsxd://hunter2@box:1/a%0Ab": "control characters",
	} {
		_, err := ParseInvite(text)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestAPrintedInviteHidesItsSecret(t *testing.T) {
	invite := Invite{Host: "box:1", Lobby: "friday", Secret: "hunter2"}
	if got := fmt.Sprintf("%v %+v", invite, &invite); got != "wsxd://box:1/friday wsxd://box:1/friday" {
		t.Fatal(got)
	}
}

func FuzzInvite(f *testing.F) {
	for text := range inviteCases {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		invite, err := ParseInvite(text)
		if err != nil {
			return
		}
		if invite.Lobby == "" {
			invite.Lobby = DefaultName
		}
		if again, err := ParseInvite(invite.Reveal()); again != invite || err != nil {
			t.Fatalf("%q came back as %q, %v", invite.Reveal(), again.Reveal(), err)
		}
	})
}
