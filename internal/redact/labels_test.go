package redact

import (
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

func TestLabelledValuesAreReplaced(t *testing.T) {
	const id, jwt = "069a79f4-44e9-4726-a5be-fca90e38aaf5", "eyJhbGciOiJub25lIn0.eyJzdWIiOiJ4In0.c2lnbmF0dXJl"
	r := New(Identities{})
	for text, want := range map[string]string{
		`{"d":"{\"password\":\"two \\\"words\\\\\",\"hp\":3}"}`:           `{"d":"{\"password\":\"%SECRET%\",\"hp\":3}"}`,
		`-epicusername="Jo Doe" -epicusername=Jo Doe -epiclocale=en`:      `-epicusername="#" -epicusername=# -epiclocale=en`,
		"Setting user: Notch\nUUID of player Notch is " + id:              "Setting user: #\nUUID of player # is #",
		"GameProfile@1b[id=" + id + ",name=Notch,legacy=false]":           "GameProfile@1b[id=#,name=#,legacy=false]",
		"Player connected: Big Jo, xuid: 2535412345678901":                "Player connected: #, xuid: #",
		"Gamertag: Big Jo UserId: 12345678 DisplayName=[Big Jo] hp=3":     "Gamertag: # UserId: # DisplayName=[#] hp=3",
		"Logged in as Notch (MachineId={" + id + "})":                     "Logged in as # (MachineId={#})",
		"got " + jwt + ". Authorization: Basic dXNlcjpwYXNzd29yZA==":      "got %SECRET%. Authorization: Basic %SECRET%",
		"the access token is 0a1b2c3d4e5f6a7b8c9d, +password x":           "the access token is %SECRET%, +password %SECRET%",
		"GET https://avatars.example.org/0123456789abcdef_full.jpg fails": "GET # fails",
		"--username Fennimore\n<Fennimore> hi, Fennimores":                "--username #\n<#> hi, Fennimores",
		"Sent version to 203.0.113.9, IpNetDriver 203.0.113.9":            "Sent version to #, IpNetDriver #",
		"203.0.113.9.nip.io http://203.0.113.9/a.jar jo@203.0.113.9":      "#.nip.io http://#/a.jar jo@#",
		"server 203.0.113.9 [Unity] 203.0.113.9 driver 203.0.113.9:80":    "server # [Unity] # driver #:80",
		"in [0x1100001000000ab] as steam:1100001000000ab":                 "in [0x#] as steam:#",
		"accessToken, abcdefghijklmnop, [Token]: abcdefghijklmnopq":       "accessToken, %SECRET%, [Token]: %SECRET%",
		`{"selectedProfile":{"id":"` + id + `","name":"Jo"}}`:             `{"selectedProfile":{"id":"#","name":"#"}}`,
		"203.0.113.1-203.0.113.9 peer-203.0.113.9.log 1234@163.com":       "#-# peer-#.log #",

		"Join request: /Maps/A?Name=Jo?Split=1\nJoin succeeded: Al":        "Join request: /Maps/A?Name=#?Split=1\nJoin succeeded: #",
		"RemoteAddr: " + id + ":7777, RemoteAddr: 203.0.113.200:7777":      "RemoteAddr: #, RemoteAddr: #:7777",
		"Logging in user 'jo' to Steam\nSteam ID: 0, Name: Jo":             "Logging in user '#' to Steam\nSteam ID: 0, Name: #",
		"PersonaName: Fenn the red\nbye Fenn, Hostname: jo-box":            "PersonaName: #\nbye #, Hostname: #",
		`Steam\userdata\12345678\480 /v2/?key=` + id:                       `Steam\userdata\#\480 /v2/?key=%SECRET%`,
		"[main/INFO]: Fenn joined the game\n[LocalPlayer['Jo_2'/7]] Fenn":  "[main/INFO]: # joined the game\n[LocalPlayer['#'/7]] #",
		"XBL3.0 Authorization: XBL3.0 x=123456;abcdefghij ok":              "XBL3.0 Authorization: XBL3.0 %SECRET% ok",
		"a/xuid(2535412345678901)/b pfid: 0123456789abcdef":                "a/xuid(#)/b pfid: #",
		"--token, abcdef, token=abcdefghijkl token abcdefghijklmnopqrstuv": "--token, %SECRET%, token=%SECRET% token %SECRET%",
		"--accessToken\nabcdefghijklmnop\n--username\nLogInit: up":         "--accessToken\n%SECRET%\n--username\nLogInit: up",
		"steamcmd +login jo_77 p&ss,1 +quit\n+login \"Jo D\" 'a b' +run":   "steamcmd +login # %SECRET% +quit\n+login \"#\" '%SECRET%' +run",
		`{"cmd":"+login jo pw","next":"+login jo +quit"}`:                  `{"cmd":"+login # %SECRET%","next":"+login # +quit"}`,
		"Server=db;Pwd=x1;Port=1 Driver=a; PWD='b c'; /q?pwd=z":            "Server=db;Pwd=%SECRET%;Port=1 Driver=a; PWD='%SECRET%'; /q?pwd=%SECRET%",
		"wss://jo:pw@localhost/x":                                          "wss://%SECRET%@localhost/x",
		"Version: 3, peer_203.0.113.9.json cpe-203.0.113.9.isp.example":    "Version: 3, peer_#.json cpe-#.isp.example",
		"Driver: GameNetDriver 203.0.113.9 Driver: lost 203.0.113.9":       "Driver: GameNetDriver # Driver: lost #",
	} {
		if got, _ := r.Log([]byte(text), false); masked(string(got)) != want {
			t.Errorf("%s\n got %s\nwant %s", text, masked(string(got)), want)
		}
	}
}

func TestWordsThatLookLikeLabelsHideNothing(t *testing.T) {
	for _, text := range []string{
		"Run(CancellationToken cancellationToken)", "cpuid: 000906ea DeviceId: 0x2484", "username: null, user=root, user: 0.52",
		`{"user":{"hp":3},"avatar":"Assets/Avatars/knight01.png"}`, "the user name is too long", "--username --demo", "accessToken: undefined",
		"[--version, 1.20.1.3]", "| jei | 4.16.1.30 | jei-4.16.1.30.jar |", "at jei@15.2.0.27/a.B$C.<init>(B.java:3)", "Context 22.20.27.09.230330",
		`"browser":"Brave 1.2.3.7", on .NET 4.0.30.42`, `["ticket","0a1b2c3d4e5f6a7b8c9d"]`,
		"Mozilla/5.0 Chrome/120.0.0.0 Edg/120.0.1.2", "forge 1.12.2-14.23.5.2", "mask 255.255.255.0, ::ffff:127.0.0.1", "OpenGL 4.6.1.2 BepInEx 5.4.23.2",
		"mscorlib, PublicKeyToken=b77a5c561934e089", "hasPassword: false", "+login anonymous +quit", "PWD=/opt/game", "cd x; pwd && ls", "LoadMap: /Maps/A?Name=Player", "Version mismatch: 1.2.3.7 vs 1.2.3.8",
	} {
		if got := New(Identities{}).String(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestAKeyOrFlagSaysWhatAValueIs(t *testing.T) {
	const (
		doc = `{"args":[ "--uuid", "0123456789abcdef" , "--accessToken","abcdefghijkl","next"],"xuid":2535412345678901,"userId":3,"password":1234,` +
			`"uuid":"0123456789abcdef","gamertag":"Big Jo","gpuDriver":"Studio 31.0.15.2","versions":["1.2.3.5"],"runtime":{"host":"1.2.3.5"},` +
			`"drivers":{"nv":"31.0.15.2","host":"1.2.3.5"},"token":"red_knight_2"}`
		want = `{"args":[ "--uuid", "#" , "--accessToken","%SECRET%","next"],"xuid":"#","userId":3,"password":"%SECRET%",` +
			`"uuid":"0123456789abcdef","gamertag":"#","gpuDriver":"Studio 31.0.15.2","versions":["1.2.3.5"],"runtime":{"host":"#"},` +
			`"drivers":{"nv":"31.0.15.2","host":"#"},"token":"red_knight_2"}`
	)
	r := New(Identities{})
	if got, err := r.JSON([]byte(doc)); err != nil || masked(string(got)) != want {
		t.Errorf("got %s, %v", got, err)
	}
	if got := masked(r.Value("env.mono", "6.12.0.179") + r.Value("env.server", "6.12.0.179")); got != "6.12.0.179#" {
		t.Errorf("got %s", got)
	}
}

func TestLinesFromRealLogs(t *testing.T) {
	log := testenv.Data(t, "redaction/game.log")
	redacted, _ := New(Identities{}).Log(log, false)
	for _, private := range []string{"aaaabbbb", "gggg", "hunter", "Fennimore", "0123456789abcdef", "avatars"} {
		if strings.Contains(string(redacted), private) {
			t.Errorf("%s survives in\n%s", private, redacted)
		}
	}
	before, after := strings.Split(string(log), "\n"), strings.Split(string(redacted), "\n")
	for _, line := range []int{8, 10, 11, 12} {
		if after[line-1] != before[line-1] {
			t.Errorf("line %d became %s", line, after[line-1])
		}
	}
}
