package gamesock

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/wsxd/wsxd/internal/laxjson"
	"github.com/wsxd/wsxd/internal/model"
)

func parseLine(text string) []Message {
	return new(parser).parse(nil, line{text: []byte(text), terminated: true})
}

func describe(messages []Message) string {
	var out strings.Builder
	for _, message := range messages {
		fmt.Fprintf(&out, "%T%+[1]v ", message)
	}
	return out.String()
}

func detailHash(text string) uint64 {
	hash, _ := laxjson.Hash([]byte(text))
	return hash
}

var goodLines = map[string]Message{
	`{"type":"hello","protocol":1,"game":"pong","build":12,"token":"t","env":{"cc":"gcc","O":2,"fast":true,"none":null}}`: &Hello{
		Game: "pong", Build: "12", token: "t", Env: map[string]string{"cc": "gcc", "O": "2", "fast": "true"},
	},
	`{"type":"join","lobby":"a","secret":"b","server":"c:1"}`:                            &Join{Lobby: "a", Secret: "b", Server: "c:1"},
	`{"type":"hello","protocol":1,"game":"g","can":["Snapshots",7,"break","snapshots"]}`: &Hello{Game: "g", Env: map[string]string{}, Can: []string{CanSnapshots, CanBreak}},
	`{"type":"hello","protocol":1,"game":"g","can":"anything"}`:                          &Hello{Game: "g", Env: map[string]string{}},
	`{"type":"snapshot","tick":3,"data":"AP\/+"}`:                                        &Snapshot{Tick: 3, Data: []byte{0, 255, 254}},
	`{"type":"snapshot","error":"disk full"}`:                                            &Snapshot{Error: "disk full"},

	`{"type":"leave"}`:                     &Leave{},
	"\ufeff { \"type\" : \"end\" } \x00":   &End{},
	`{"Type":"End","unknown":[{"x":NaN}]}`: &End{},
	`{"type":"begin","match":"m","setup":null,"components":[],"contributors":{}}`: &Begin{Match: "m", HashVersion: 1, TickMs: 20},
	`{"type":"begin","match":"m\u00e9","resume":true,"hashVersion":0,"tickMs":16.667,"content":"abc","components":["a","b"],` +
		`"contributors":[{"name":"x"},{"name":"y","version":3,"every":50}],"modList":[{"id":1}],"setup":{"g":inf},` +
		`"rollback":1,"spectator":true,"detailMode":"Pull","ownerId":"76561198000000001","lobbyId":18446744073709551615}`: &Begin{
		Match: "mé", Resume: true, TickMs: 16.667, Content: "abc", Components: []string{"a", "b"},
		Contributors: []model.Contributor{{Name: "x", Version: 1, Every: 1}, {Name: "y", Version: 3, Every: 50}}, ModList: []byte(`[{"id":1}]`), Setup: []byte(`{"g":"inf"}`),
		Rollback: true, Spectator: true, Pull: true, OwnerID: new(uint64(76561198000000001)), LobbyID: new(uint64(1<<64 - 1)),
	},
	`{"type":"tick","tick":4294967295,"engine":"0XfF","mods":-1}`: &Tick{Tick: 1<<32 - 1, Engine: 255, HasEngine: true, Mods: 1<<64 - 1, HasMods: true},
	`{"tick":7.0,"components":["10",10,9007199254740993,-9223372036854775808],"contributors":[0,"a"],"type":"tick"}`: &Tick{
		Tick: 7, NumComponents: 4, Components: [6]uint64{16, 10, 1<<53 + 1, 1 << 63}, Contributors: []uint64{0, 10},
	},
	`{"type":"tick","tick":0,"detail":{"x":-nan(ind)},"trace":[{"site":"a"}],"input":"left"}`: &Tick{
		Engine: detailHash(`{"x":NaN}`), HasEngine: true, EngineFromDetail: true,
		Detail: []byte(`{"x":"-nan(ind)"}`), Trace: []byte(`[{"site":"a"}]`), Input: []byte(`"left"`),
	},
	`{"type":"tick","tick":1,"components":[],"engine":null,"detail":[1]}`: &Tick{
		Tick: 1, Engine: detailHash("[1]"), HasEngine: true, EngineFromDetail: true, Detail: []byte("[1]"),
	},
	`{"type":"tick","tick":1,"detail":[1],"engine":0,"Engine":"unity"}`:               &Tick{Tick: 1, HasEngine: true, Detail: []byte("[1]")},
	`{"type":"confirm","tick":3}`:                                                     &Confirm{Tick: 3},
	`{"type":"detail","tick":3,"detail":null}`:                                        &Detail{Tick: 3},
	`{"type":"detail","tick":3,"detail":{},"trace":[]}`:                               &Detail{Tick: 3, Detail: []byte("{}"), Trace: []byte("[]")},
	`{"type":"check","tick":3,"ok":false,"reasons":[{"code":7,"text":"rng"},"late"]}`: &Check{Check: model.Check{Tick: 3, Reasons: []model.Reason{{Code: "7", Text: "rng"}, {Code: "", Text: "late"}}}},
	"{\"type\":\"log\",\"text\":\"caf\xe9\\n\"}":                                      &Log{Text: "café\n"},
	`{"type":"members","self":"1","members":[{"id":1},{"id":"2","name":"b","keys":{"mlg.ws":"1"}},{"id":2}]}`: &Members{
		Self: 1, Members: []Member{{2, "b", map[string]string{"mlg.ws": "1"}}},
	},
	`{"type":"packet","peer":"2","data":"57aB"}`: &Packet{Peer: 2, Data: []byte{0x57, 0xab}},
}

func TestEveryMessage(t *testing.T) {
	for text, want := range goodLines {
		if got := parseLine(text); !reflect.DeepEqual(got, []Message{want}) {
			t.Errorf("%s\n got %s\nwant %s", text, describe(got), describe([]Message{want}))
		}
	}
}

func TestBadLinesNameTheirCause(t *testing.T) {
	const tick, begin = `{"type":"tick","tick":1,`, `{"type":"begin","match":"m",`
	for text, want := range map[string]string{
		`hello`:                                 "expected a JSON object",
		`[1]`:                                   "expected a JSON object",
		`{}`:                                    `"type" is missing`,
		`{"type":"tock"}`:                       `there is no type "tock"; use hello`,
		`{"type":"end"}{"type":"end"}`:          "one whole object a line",
		`{"type":"tick","engine":1}`:            `"tick" is missing`,
		`{"type":"confirm","tick":-1}`:          "from 0 to 4294967295",
		`{"type":"confirm","tick":4294967296}`:  "from 0 to 4294967295",
		`{"type":"confirm","tick":1.5}`:         `"tick" has 1.5`,
		tick + `"mods":1}`:                      `add "engine", "components" or "detail"`,
		tick + `"detail":{oops}}`:               "so the tick has nothing to hash",
		tick + `"engine":""}`:                   "1 to 16 hex digits",
		tick + `"engine":"0x"}`:                 "1 to 16 hex digits",
		tick + `"engine":"12345678901234567"}`:  "1 to 16 hex digits",
		tick + `"engine":18446744073709551616}`: "64-bit integer",
		tick + `"engine":-9223372036854775809}`: "64-bit integer",
		tick + `"engine":1.2e19}`:               "64-bit integer",
		tick + `"engine":9007199254740994.0}`:   "64-bit integer",
		tick + `"components":[1,2,3,4,5,6,7]}`:  "limit of 6",
		tick + `"components":["12,3"]}`:         "hex digits",
		tick + `"components":[[1,2]]}`:          "hex digits",
		tick + `"components":[1,null]}`:         `"components" has null`,
		tick + `"engine":1,"contributors":[0` + strings.Repeat(",0", 120) + `]}`:       "limit of 120",
		begin + `"setup":` + strings.Repeat("[", 257) + strings.Repeat("]", 257) + `}`: "limit of 256",
		begin + `"components":["a","a"]}`:                                              `"a" twice`,
		begin + `"contributors":[{"version":2}]}`:                                      "without a name",
		begin + `"contributors":[{"name":"a","every":-1}]}`:                            `in "contributors": "every" has -1`,
		begin + `"detailMode":"both"}`:                                                 `"push" or "pull"`,
		begin + `"tickMs":0}`:                                                          "positive",
		begin + `"rollback":"yes"}`:                                                    "true or false",
		begin + `"ownerId":-5}`:                                                        "unsigned 64-bit",
		`{"type":"begin","match":""}`:                                                  `"match" is empty`,
		`{"type":"hello","protocol":2,"game":"g"}`:                                     "protocol 1, not 2",
		`{"type":"hello","protocol":1}`:                                                `"game" is missing`,
		`{"type":"check","tick":1}`:                                                    `"ok" is missing`,
		`{"type":"packet","peer":1,"data":"abc"}`:                                      "two hex digits",
		`{"type":"join","lobby":"a","secret":["hunter2"]}`:                             `"secret" must be a string`,
	} {
		got := parseLine(text)
		if bad, ok := got[0].(*BadLine); !ok || len(got) != 1 || !strings.Contains(bad.Err.Error(), want) {
			t.Errorf("%.80s\n got %s\nwant %s", text, describe(got), want)
		}
	}
}

func TestALobbyHasAtMost32MembersWithUs(t *testing.T) {
	others := make([]string, MaxMembers)
	for i := range others {
		others[i] = fmt.Sprintf(`{"id":%d}`, i+1)
	}
	for count, want := range map[int]Message{MaxMembers - 1: &Members{}, MaxMembers: &BadLine{}} {
		got := parseLine(`{"type":"members","self":0,"members":[` + strings.Join(others[:count], ",") + `]}`)
		if reflect.TypeOf(got[0]) != reflect.TypeOf(want) {
			t.Errorf("%d others: %s", count, describe(got))
		}
	}
}

var brokenDetails = []string{
	`{"x":1,}`, `{"x":1,5,"y":2,5}`, `{x:1}`, `{'x':1}`, `{"x":True}`, `oops`, `1,5`, ``, `[1 2]`, `{"x":}`,
	`{"path":"C:\Users"}`, `{"name":"a "b" c"}`, `{"name":"5" tall"}`, `{"x":[1,2}`, `{"x":{"y":1}`, `{"x":`, `[`, `"cut`, `{"x":1}}`,
	`{"x":oops,"tick":99,"engine":"bad"}`, `{"a":{"x":oops,"mods":"ff"}}`, `{"x":1,"components":[{"id":1}],"y":[`,
	strings.Repeat("[", 257) + strings.Repeat("]", 257),
}

func TestABrokenDetailCostsOnlyItselfWhereverItStands(t *testing.T) {
	members := []string{`"type":"tick"`, `"tick":5`, `"engine":"ab"`, `"mods":7`, `"components":[1,2]`, `"input":{"k":[1]}`, `"trace":[]`}
	want := *parseLine("{" + strings.Join(members, ",") + "}")[0].(*Tick)
	for _, detail := range brokenDetails {
		rapid.Check(t, func(t *rapid.T) {
			order := rapid.Permutation(append([]string{`"detail":` + detail}, members...)).Draw(t, "order")
			text := "{" + strings.Join(order, rapid.SampledFrom([]string{",", ", "}).Draw(t, "comma")) + "}"
			got := parseLine(text)
			if len(got) != 2 || !got[0].(*BadLine).Partial {
				t.Fatalf("%s: %s", text, describe(got))
			}
			tick := *got[1].(*Tick)
			if want.DetailError = tick.DetailError; tick.DetailError == "" || !reflect.DeepEqual(tick, want) {
				t.Fatalf("%s: %s", text, describe(got))
			}
		})
	}
}

// The state has many members named like the line's own.
func TestDamageAnywhereInADetailCostsNoHash(t *testing.T) {
	unit := `{"id":1,"type":"worm","tick":9,"input":[1,{"k":"a,b"}],"components":[{"hp":2}]}`
	state := `{"tick":5,"units":[` + strings.Repeat(unit+",", 40) + unit + `],"name":"x"}`
	members := []string{`"type":"tick"`, `"tick":5`, `"engine":"ab"`, `"mods":7`}
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		at := random.IntN(len(state))
		detail := [...]string{
			state[:at],
			state[:at] + state[at+1:],
			state[:at] + string(`"{}[],:x\`[random.IntN(9)]) + state[at:],
		}[random.IntN(3)]
		order := append([]string{`"detail":` + detail}, members...)
		random.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
		text := "{" + strings.Join(order, ",") + "}"
		if json.Valid([]byte(text)) {
			continue
		}
		got := parseLine(text)
		tick, ok := got[len(got)-1].(*Tick)
		if !ok || tick.Tick != 5 || tick.Engine != 0xab || tick.Mods != 7 || tick.NumComponents != 0 {
			t.Fatalf("%s: %s", text, describe(got))
		}
	}
}

func TestEachBrokenPayloadCostsOnlyItself(t *testing.T) {
	got := parseLine(`{"type":"tick","tick":5,"trace":[{site}],"input":{'a'},"detail":{"x":1},"mods":7}`)
	want := &Tick{Tick: 5, Engine: detailHash(`{"x":1}`), HasEngine: true, EngineFromDetail: true, Mods: 7, HasMods: true, Detail: []byte(`{"x":1}`), Partial: true}
	if len(got) != 2 || !reflect.DeepEqual(got[1], want) {
		t.Errorf("got %s", describe(got))
	}
}

// A tick without one of its hashes would look like a desync.
func TestATickIsDroppedRatherThanUsedWithoutAHash(t *testing.T) {
	whole := `{"type":"tick","tick":5,"engine":"ab","detail":{"a":{"b":1},"c":[{}]},"mods":"7"}`
	for cut := range len(whole) {
		for _, message := range new(parser).parse(nil, line{text: []byte(whole[:cut])}) {
			if _, bad := message.(*BadLine); !bad {
				t.Errorf("cut by a crash at byte %d: %+v", cut, message)
			}
		}
	}
	for _, text := range []string{
		`{"type":"tick","tick":5,"engine":"ab","detail":{"x":[,"mods":"7","extra":oops}`,
		`{"type":"tick","tick":5,"engine":"ab","detail":{"x":1},"mods":"7" "input":1}`,
	} {
		if got := parseLine(text); len(got) != 1 || *got[0].(*BadLine).Tick != 5 {
			t.Errorf("%s: %s", text, describe(got))
		}
	}
}

func TestADetailBeyondTheLimitIsHashedButNotKept(t *testing.T) {
	for extra, kept := range map[int]bool{0: true, 1: false} {
		detail := `"` + strings.Repeat("a", MaxDetail-2+extra) + `"`
		got := parseLine(`{"type":"tick","tick":1,"detail":` + detail + `}`)
		tick := got[len(got)-1].(*Tick)
		if tick.Engine != detailHash(detail) || (tick.Detail != nil) != kept || strings.Contains(tick.DetailError, "16 MiB") == kept {
			t.Errorf("%d bytes: kept %d, %q", len(detail), len(tick.Detail), tick.DetailError)
		}
	}
}

func TestEveryReply(t *testing.T) {
	for _, c := range []struct {
		reply Reply
		want  string
	}{
		{welcome{Protocol: 1, Version: "1.0"}, `{"type":"welcome","protocol":1,"version":"1.0","keys":{},"features":["stream","watch","compare","bye"]}`},
		{Keep{9}, `{"type":"keep","tick":9}`},
		{wantWhole{}, `{"type":"want-whole"}`},
		{Error{3, "a <b>\n"}, `{"type":"error","line":3,"message":"a <b>\n"}`},
		{WantDetail{9}, `{"type":"want-detail","tick":9}`},
		{Desync{Source: "peer"}, `{"type":"desync","source":"peer","tick":0,"exact":false,"lastAgreedTick":null,"peers":[],` +
			`"engine":{"ours":"0000000000000000","theirs":"0000000000000000"},"mods":{"ours":"0000000000000000","theirs":"0000000000000000"},` +
			`"differing":[],"contrib":"","match":"","peerIds":[]}`},
		{Desync{"replay", 9, true, new(uint32(8)), []string{"b"}, []uint64{1<<64 - 1}, HashPair{1, 2}, HashPair{3, 1 << 63}, []string{"rng"}, "mod", "Oh", "", "m"},
			`{"type":"desync","source":"replay","tick":9,"exact":true,"lastAgreedTick":8,"peers":["b"],` +
				`"engine":{"ours":"0000000000000001","theirs":"0000000000000002"},"mods":{"ours":"0000000000000003","theirs":"8000000000000000"},` +
				`"differing":["rng"],"contrib":"mod","message":"Oh","match":"m","peerIds":["18446744073709551615"]}`},
		{Bundle{9, `C:\a.zip`, "us", "m"}, `{"type":"bundle","tick":9,"path":"C:\\a.zip","suspect":"us","match":"m"}`},
		{SendPacket{7, true, []byte{0xab, 1}}, `{"type":"packet","peer":"7","reliable":true,"data":"ab01"}`},
		{Replay{"m", []byte("{\n \"seed\": 9007199254740993\n}"), 1, 9, 20}, `{"type":"replay","match":"m","setup":{"seed":9007199254740993},"firstTick":1,"lastTick":9,"tickMs":20}`},
		{Input{Tick: 2, Input: []byte{}}, `{"type":"input","tick":2,"input":null}`},
		{Save{}, `{"type":"save"}`},
		{Load{3, []byte{0, 255, 254}}, `{"type":"load","tick":3,"data":"AP/+"}`},
		{Load{}, `{"type":"load","tick":0,"data":""}`},
		{Break{Tick: 3}, `{"type":"break","tick":3}`},
		{Break{3, new(0)}, `{"type":"break","tick":3,"entry":0}`},
		{ReplayEnd{}, `{"type":"replay-end"}`},
	} {
		if got, err := encode(c.reply); err != nil || string(got) != c.want+"\n" {
			t.Errorf("%v\n got %swant %s", err, got, c.want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for text := range goodLines {
		f.Add(text)
	}
	for _, detail := range brokenDetails {
		f.Add(`{"type":"tick","tick":1,"detail":` + detail + `,"engine":"1","trace":[]}`)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, message := range parseLine(text) {
			var documents [][]byte
			switch m := message.(type) {
			case *Tick:
				documents = [][]byte{m.Detail, m.Trace, m.Input}
				if !m.HasEngine && m.NumComponents == 0 {
					t.Fatal("a tick without a hash")
				}
			case *Detail:
				documents = [][]byte{m.Detail, m.Trace}
			case *Begin:
				documents = [][]byte{m.Setup, m.ModList}
			case nil:
				t.Fatal("no message")
			}
			for _, document := range documents {
				if document != nil && !json.Valid(document) {
					t.Fatalf("not strict: %q", document)
				}
			}
		}
	})
}

func TestANameInALegacyCodePageKeepsItsSpelling(t *testing.T) {
	if got := asText([]byte("\"5\x80 caf\xe9 é\"")); got != "5€ café é" {
		t.Errorf("got %q", got)
	}
}
