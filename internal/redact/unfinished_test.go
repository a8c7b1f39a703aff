package redact

import (
	"strings"
	"testing"
)

func TestWhereverALineIsCutNoPartOfAnIdentityStays(t *testing.T) {
	r := New(Identities{Users: []string{"Quiz Zyx Jr"}, Players: []string{"Qöz, Zyx", "山田太郎"}, Secrets: []string{"qqq zzz! 777 xxx"}})
	const earlier = "PersonaName: Xyz Qux Zzz\n"
	for _, line := range []string{
		"a QUIZ ZYX JR left", "met Qöz, Zyx here", "は山田太郎が", "sent qqq zzz! 777 xxx here", "sentqqq zzz! 777 xxx", "farewell Xyz Qux Zzz",
		"peer 77.77.77.77:80", "peer [7777:77::7]:80", "id 76561197977777777 left", "STEAM_0:1:7777 [U:1:7777]", "mail qx.zy@xyz.qq sent",
		"at wss://qx:zy!77@host/", `in C:\Users\Qx Zy\file`, `{"token":"qqqqzzzz77777777"}`, `password="qq zz 77" set`, "token qqqqzzzz77777777",
		"[main/INFO]: Qxz left the game", "\x1b[31m77.77.77.77\x1b[0m", "+login qxz z77 +run",
	} {
		for cut := range len(line) + 1 {
			if strings.HasPrefix(line, "sentq") && cut < len("sentqqq zzz! ") {
				continue // within a word, a few letters are no secret
			}
			got, _ := r.Log(append([]byte(earlier), EndLine([]byte(line[:cut]))...), false)
			if strings.ContainsAny(masked(string(got)), "qxyzQXYZ7山田太郎") {
				t.Errorf("%q became %q", line[:cut], got)
			}
		}
	}
}

func TestAGamesLastWordsStay(t *testing.T) {
	r := New(Identities{Users: []string{"Jane Doe"}, Secrets: []string{"correct horse battery"}})
	for open, want := range map[string]string{
		"FATAL: out of memory in Grid::grow at tick 41": "FATAL: out of memory in Grid::grow at tick " + CutMark,
		"assertion failed (hp >= 0)":                    "assertion failed (hp >= 0)" + CutMark,
		"the sum is not correct!":                       "the sum is not correct!" + CutMark,
		`{"fatal":"no map","tick":4`:                    `{"fatal":"no map","tick"` + CutMark,
		"メモリが足りません":                                     "メモリが足りません" + CutMark,
		"Jane Doe fell; so did Jane D":                  "%USERNAME% fell; so did %USERNAME%" + CutMark,
		" \r":                                           "",
	} {
		if got, _ := r.Log(EndLine([]byte(open)), false); string(got) != want {
			t.Errorf("%q became %q", open, got)
		}
	}
}
