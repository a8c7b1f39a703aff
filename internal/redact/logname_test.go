package redact

import (
	"strings"
	"testing"
)

func TestLogName(t *testing.T) {
	r := New(Identities{Players: []string{"game"}})
	for path, want := range map[string]string{
		`C:\logs\game.log`: "game.log", "/tmp/a<b>:c++.txt": "a_b__c++.txt", "..": "log", "Out.log": "3-Out.log",
		"game.txt": r.LogName(r.String("game")+".txt", nil), strings.Repeat("é", 300): strings.Repeat("é", 50),
	} {
		if got := r.LogName(path, []string{"out.log", "2-OUT.log"}); got != want || got == "game.txt" {
			t.Errorf("%q became %q, not %q", path, got, want)
		}
	}
}
