package redact

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
)

var known = Identities{
	Users:     []string{"max", "José Müller", "al"},
	Computers: []string{"DESKTOP-7QK2", "rig.corp.example"},
	Players:   []string{"Zoë", "[TAG]Wolf", "田中太郎", "hash", "username", "max power", "100", "Straße"},
	MemberIDs: []uint64{12345678901234567890, 9876543210, 42},
	Secrets:   []string{"s3cr3t/pass+word", "pin7"},
	Keep:      []string{"1.2.3.4", "5.6.7.8-beta"},
}

// masked writes each token as #, since the key is random.
func masked(text string) string { return tokenPattern.Get().ReplaceAllString(text, "#") }

func TestIdentitiesAreReplaced(t *testing.T) {
	r := New(known)
	for text, want := range map[string]string{
		"id 76561198000000001.":                        "id #.",
		"slot1.76561198000000001.sav":                  "slot1.#.sav",
		"steamid76561197960265728":                     "steamid#",
		"hash:76561198000000001":                       "#:#",
		"q=%2076561198000000001":                       "q=%20#",
		"STEAM_0:1:23 [U:1:47] steam_1:0:9 U:1:5":      "# # # #",
		"12345678901234567890 and 9876543210":          "# and #",
		"10.0.0.1:27015, (192.168.001.020).":           "#:27015, (#).",
		"11.2.3.4 1.2.3.45 5.6.7.8":                    "# # #",
		"10.0.0.1.27015 >":                             "#.27015 >",
		"[2001:db8::1]:80 fe80::1%eth0 ::1":            "[#]:80 #%eth0 ::1",
		"node:2001:db8:0:0:0:0:0:1: down":              "node:#: down",
		"::ffff:10.1.2.3 2001:DB8::a:27015":            "# #:27015",
		"<first.o'last+x@mail.example.org>.":           "<#>.",
		"max@example.com, jörg%40bücher.de":            "#, #",
		"cafe::1 a@go.dev /home/jo.doe C:\\Users\\j.d": `# # /home/%USERNAME% C:\Users\%USERNAME%`,
		"MAX max_hp (Max) maximum":                     "%USERNAME% %USERNAME%_hp (%USERNAME%) maximum",
		"JOSÉ MÜLLER, Jose\u0301 Mu\u0308ller":         "%USERNAME%, %USERNAME%",
		`Jos\u00e9 M\u00FCller Jos%C3%A9+M%C3%BCller`:  "%USERNAME% %USERNAME%",
		"\x1b[1;32mmax\x1b[0m a\\nmax a%20max":         "\x1b[1;32m%USERNAME%\x1b[0m a\\n%USERNAME% a%20%USERNAME%",
		"max@desktop-7qk2 on rig.corp.example":         "%USERNAME%@%COMPUTERNAME% on %COMPUTERNAME%",
		"zoË x[tag]wolf STRASSE max power":             "# x# # #",
		"玩家田中太郎和max加入":                                 "玩家#和%USERNAME%加入",
		`C:\Users\Jane O'Doe (Work)\save.dat`:          `C:\Users\%USERNAME%\save.dat`,
		`c:\\users\\jane doe\\x c:/USERS/jd/x`:         `c:\\users\\%USERNAME%\\x c:/USERS/%USERNAME%/x`,
		`in C:\Users\jane doe`:                         `in C:\Users\%USERNAME%`,
		"/Users/Mary Jane/Library -I/home/al/inc":      "/Users/%USERNAME%/Library -I/home/%USERNAME%/inc",
		"/home/bob is full, see /var/home/eve.":        "/home/%USERNAME% is full, see /var/home/%USERNAME%.",
		"HOME=/home/bob\n'/Users/Mary Jane' is gone":   "HOME=/home/%USERNAME%\n'/Users/%USERNAME%' is gone",
		"pfx/drive_c/users/bob/x file:///home/bob/x":   "pfx/drive_c/users/%USERNAME%/x file:///home/%USERNAME%/x",
		"xs3cr3t/pass+wordx s3cr3t%2Fpass%2Bword pin7": "x%SECRET%x %SECRET% %SECRET%",
		"Bearer abcdefgh12345678 password=x&y=1":       "Bearer %SECRET% password=%SECRET%&y=1",
		`{"authToken": "abcdefgh12345678"}`:            `{"authToken": "%SECRET%"}`,
	} {
		if got := masked(r.String(text)); got != want {
			t.Errorf("%q\n got %q\nwant %q", text, got, want)
		}
	}
}

func TestEvidenceSurvives(t *testing.T) {
	r := New(known)
	for _, text := range []string{
		"build 1.2.3.4 and 5.6.7.8-beta", "v9.8.7.6", "Version=4.0.0.0", "1.2.3.4.5", "10.0.19041.1", "256.1.1.1", "2021.3.4f1",
		"std::vector<int>", "Face::add", "f64::add", "a::b", "::add()", "x :: y", "Token::parse12345678901234", "Password::check",
		"12:34:56.789", "2026-01-02T03:04:05+01:00", "aa:bb:cc:dd:ee:ff",
		"0.76561198000000001", "76561198000000001.5", "0.9876543210", "3.100", "100.25",
		"176561198000000001", "76561197960265727", "76561202255233024", "42", "98765432101",
		"al pal climax max2 émax", "spin77", "icon@2x.png", "draw@worm.cpp:88", "Foo<T>::f1()", "/src/game/users/list.cpp:12", `D:\Art\Home\door.png`, "pkg@1.2.3", "a @ b.com",
		"Assets/Home/door.png", "https://example.com/users/list", "/home/", "/homework/a",
		"token: red", "the password is wrong",
		"%USERNAME% %COMPUTERNAME% %SECRET% hash:0123abcd", `C:\Users\%USERNAME%\x`,
	} {
		if got := r.String(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestJSON(t *testing.T) {
	r := New(known)
	for doc, want := range map[string]string{
		`{ "max_health" : 1.50e0, "MAX":"max_health" }`:                     `{ "max_health" : 1.50e0, "%USERNAME%":"%USERNAME%_health" }`,
		`[76561198000000001,9876543210,76561198000000001.0,100,42]`:         `["#","#","#",100,42]`,
		`[0.76561198000000001,9876543210e3,18446744073709551615]`:           `[0.76561198000000001,9876543210e3,18446744073709551615]`,
		`["\u006d\u0061x","a\nmax\"","C:\\Users\\Jo\\x","\/home\/jo\/"]`:    `["%USERNAME%","a\n%USERNAME%\"","C:\\Users\\%USERNAME%\\x","/home/%USERNAME%/"]`,
		`["\u00e9 untouched \ud800"]`:                                       `["\u00e9 untouched \ud800"]`,
		`{"max":1,"Max":{"max":2},"%USERNAME%":3,"%USERNAME%#2":4}`:         `{"%USERNAME%#3":1,"%USERNAME%#4":{"%USERNAME%":2},"%USERNAME%":3,"%USERNAME%#2":4}`,
		`{"p76561198000000001":{"10.0.0.1":"/home/jo"}}`:                    `{"p#":{"#":"/home/%USERNAME%"}}`,
		"{\"a\":\"max\"}\r\n\"max\"\n":                                      "{\"a\":\"%USERNAME%\"}\r\n\"%USERNAME%\"\n",
		`{"password":"x","token":"red","apiKey":"abcdefgh12345678","a":""}`: `{"password":"%SECRET%","token":"red","apiKey":"%SECRET%","a":""}`,
	} {
		got, err := r.JSON([]byte(doc))
		if err != nil || masked(string(got)) != want {
			t.Errorf("%s\n got %s, %v\nwant %s", doc, masked(string(got)), err, want)
		}
	}
	for _, doc := range []string{`{"a":`, `{max}`, `"max`, `[1]]`} {
		if got, err := r.JSON([]byte(doc)); err == nil {
			t.Errorf("%s was accepted as %s", doc, got)
		}
	}
}

func TestOwnKeysAndWordingAreLeftAlone(t *testing.T) {
	r := New(Identities{Users: []string{"level", "info"}})
	got, err := r.JSONValues([]byte(`{"level":"info","who":"info","game":{"level":"info"}}`), 1, "level")
	if want := `{"level":"info","who":"%USERNAME%","game":{"%USERNAME%":"%USERNAME%"}}`; err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestAStatesLocalKeySurvivesSomebodyOfThatName(t *testing.T) {
	for _, ids := range []Identities{{Players: []string{"Local"}}, {Users: []string{"local"}}} {
		got, err := New(ids).JSON([]byte(`{"local":{"fps":60},"score":{"local":1}}`))
		if err != nil || !strings.HasPrefix(string(got), `{"local":{"fps":60},`) || strings.Count(string(got), "local") != 1 {
			t.Errorf("%+v: got %s, %v", ids, got, err)
		}
	}
}

func TestVersionsUnderSuchAKeySurvive(t *testing.T) {
	const doc = `{"version":"2.0.1.7","modVersion": "3.0.0.1","host":"2.0.1.7","Version":"from 10.0.0.1"}`
	const want = `{"version":"2.0.1.7","modVersion": "3.0.0.1","host":"#","Version":"from #"}`
	r := New(known)
	asJSON, err := r.JSON([]byte(doc))
	if asLog := r.String(doc); err != nil || masked(string(asJSON)) != want || masked(asLog) != want {
		t.Errorf("as JSON %s (%v), in a log %s", asJSON, err, asLog)
	}
}

func TestLogWithStrayBytesAndNULs(t *testing.T) {
	for log, want := range map[string]struct{ text, absent string }{
		"José Müller at 10.0.0.1\r\n":               {text: "%USERNAME% at #\r\n"},
		"Jos\xe9 M\xfcller at 10.0.0.1\r\n":         {text: "%USERNAME% at #\r\n"},
		"caf\xe9 and café":                          {text: "caf\ufffd and café"},
		"bad \xff\xfemax\xc3 bytes":                 {text: "bad \ufffd%USERNAME%\ufffd bytes"},
		"narrow\nm\x00a\x00x\x00\nmax\n1.2\x00.3.4": {"narrow\n%USERNAME%\n", "2"},
	} {
		for _, own := range []bool{false, true} {
			text, absent := New(known).Log([]byte(log), own)
			if count, _, _ := strings.Cut(absent, " of its lines"); masked(string(text)) != want.text || count != want.absent {
				t.Errorf("%q gave %q, absent %q", log, text, absent)
			}
		}
	}
}

func TestALegacyCodePageHidesNoIdentity(t *testing.T) {
	r := New(Identities{Secrets: []string{"1234ü5678"}})
	for log, want := range map[string]string{
		"from jos\xe9@example.com today": "from # today",
		"from m\xfcller@example.com":     "from #",
		"from anna@m\xfcller.de\xbb":     "from #",
		"in /home/Jean \xc9mile now":     "in /home/%USERNAME% now",
		"with 1234\xfc5678":              "with %SECRET%",
	} {
		if got, _ := r.Log([]byte(log), false); masked(string(got)) != want {
			t.Errorf("%q became %q", log, got)
		}
	}
}

func TestOutboundLeavesWhatThePeerCanHash(t *testing.T) {
	got := Outbound(known).String("max Zoë 10.0.0.1 9876543210 eve@example.com max@example.com max power /home/eve/ pin7")
	if want := "%USERNAME% Zoë 10.0.0.1 9876543210 eve@example.com %USERNAME% %USERNAME% /home/%USERNAME%/ %SECRET%"; got != want {
		t.Errorf("got %q", got)
	}
}

func TestTokens(t *testing.T) {
	r := New(known)
	if r.Player("Zoë") != r.String("Zoë") || r.ID(9876543210) != r.String("9876543210") || r.Player("max") != UserPlaceholder {
		t.Error("a field and the same value in text differ")
	}
	if got := masked(r.Player("x") + r.Player("") + r.ID(42)); got != "#42" {
		t.Errorf("short names and ids: %q", got)
	}
	if r.String("Zoë") == r.String("ZOË") || r.String("Zoë") == New(known).String("Zoë") {
		t.Error("two spellings or two keys share a token")
	}
	// Plain 32-bit hashes of this many values collide about ten times.
	seen := map[string]bool{}
	const values = 300_000
	for i := range uint64(values) {
		seen[r.ID(1e10+i)] = true
	}
	if len(seen) != values {
		t.Errorf("%d values share %d tokens", values, len(seen))
	}
}

func TestMayBeEqual(t *testing.T) {
	for _, c := range []struct {
		a, b              string
		sameKey, otherKey bool
	}{
		{"a", "b", false, false},
		{"%USERNAME%", "bob", true, true},
		{"%USERNAME%", "hash:0123abcd", true, true},
		{"hash:0123abcd", "hash:0123abce", false, true},
		{"hash:0123abcd hit 5", "hash:99999999 hit 6", false, false},
		{"%USERNAME% vs bob", "al vs %USERNAME%", true, true},
		{"%USERNAME% and %USERNAME%", "al and bob", true, true},
		{"%USERNAME% and %USERNAME%", "al or bob", false, false},
		{"/home/%USERNAME%/a", "/home/%USERNAME%/b/a", false, false},
		{"%USERNAME% 5 %USERNAME%", "%USERNAME% 6 %USERNAME%", false, false},
	} {
		for _, pair := range [][2]string{{c.a, c.b}, {c.b, c.a}} {
			if MayBeEqual(pair[0], pair[1], true) != c.sameKey || MayBeEqual(pair[0], pair[1], false) != c.otherKey {
				t.Errorf("wrong answer for %q", pair)
			}
		}
	}
}

func TestHideForeignTokens(t *testing.T) {
	if got := HideForeignTokens([]byte("hash:00000001 hash:00000002"), []byte("hash:00000001 10.0.0.1")); string(got) != "hash:00000001 %SECRET%" {
		t.Errorf("got %s", got)
	}
	if got := HideForeignTokens(nil, nil); got != nil {
		t.Errorf("no state became %q", got)
	}
}

func TestLocalReadsTheEnvironment(t *testing.T) {
	for i, variable := range []string{"USER", "LOGNAME", "USERNAME"} {
		t.Setenv(variable, fmt.Sprint("person", i))
	}
	if users := Local().Users; !slices.Equal(users[:3], []string{"person0", "person1", "person2"}) {
		t.Errorf("users: %q", users)
	}
}

func FuzzRedact(f *testing.F) {
	for _, seed := range []string{`{"max":["C:\\Users\\a b\\",76561198000000001]}`, "a@b.cd ::1 1.2.3.5 \x1b[0mmax", "token=%40 /home/"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, r := range []*Redactor{New(known), Outbound(known)} {
			r.Key(text)
			MayBeEqual(text, r.String(text), false)
			if got := string(r.redactText([]byte("a log that is plainly UTF-8\n" + strings.ReplaceAll(text, "\x00", "") + "\nZoe max\n"))); !strings.HasSuffix(got, " %USERNAME%\n") {
				t.Errorf("the line after it kept its name: %q", got)
			}
			got, err := r.JSON([]byte(text))
			if json.Valid([]byte(text)) && (err != nil || !json.Valid(got)) {
				t.Errorf("valid JSON became %q, %v", got, err)
			}
		}
	})
}
