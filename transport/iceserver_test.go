package transport

import (
	"strings"
	"testing"
)

func TestParseICEServer(t *testing.T) {
	for text, want := range map[string]ICEServer{
		"stun:example.org":                            {URL: "stun:example.org:3478"},
		"\ufeff STUN://Example.org:19302/\r\n":        {URL: "stun:example.org:19302"},
		"stun:[2001:db8::1]":                          {URL: "stun:[2001:db8::1]:3478"},
		"turn:Ann:Pw@192.0.2.1:99?transport=udp":      {"turn:192.0.2.1:99", "Ann", "Pw"},
		"turn://ann:p%3Aw@[::1]:99?transport=TCP":     {"turn:[::1]:99?transport=tcp", "ann", "p:w"},
		"turns:1700000000:ann:a+b/c=@example.org":     {"turns:example.org:5349", "1700000000:ann", "a+b/c="},
		"turn:ann@example.org:100%?@turn.example.org": {"turn:turn.example.org:3478", "ann@example.org", "100%?"},
	} {
		if got, err := ParseICEServer(text); err != nil || got != want {
			t.Errorf("%q: %+v, %v", text, got, err)
		}
	}
}

func TestBadICEServerNamesTheCauseButNotThePassword(t *testing.T) {
	for text, want := range map[string]string{
		"":                                  "does not start with",
		"example.org:3478":                  "does not start with",
		"ann:hunter2@example.org":           "does not start with",
		"turn:example.org":                  "needs a user name",
		"turn:hunter2@example.org":          "needs a user name",
		"turn:ann:hunter2":                  "port",
		"turn:ann:hunter2@example.org:0":    "port",
		"turn:ann:hunter2@":                 "host",
		"stun:224.0.0.1":                    "host",
		"stun:example.org?transport=tcp":    "what follows",
		"turns:a:hunter2@b?transport=udp":   "what follows",
		"turn:example.org?password=hunter2": "what follows",
	} {
		if _, err := ParseICEServer(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: %v, want %q", text, err, want)
		}
	}
}

func FuzzParseICEServer(f *testing.F) {
	f.Add("turn://ann:p%3Aw@[::1]:99?transport=tcp")
	f.Add("stun:example.org")
	f.Fuzz(func(t *testing.T, text string) {
		server, err := ParseICEServer(text)
		if err != nil {
			return
		}
		if target, err := server.parse(); err != nil || target.String() != server.URL || strings.Contains(server.URL, "@") {
			t.Fatalf("%q gives %q, which reads as %v, %v", text, server.URL, target, err)
		}
	})
}
