package bundle

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/recording/wsr"
	"github.com/wsxd/wsxd/internal/redact"
	"github.com/wsxd/wsxd/internal/timeline"
)

// identifier is something planted, and the part of it that must not survive.
type identifier struct{ text, secret string }

func identifiers(random *rand.Rand, e *Evidence) []identifier {
	word := func() string { return noise(random, 10) }
	user, computer, secret, stranger := word(), "PC-"+word(), word()+word(), word()+" "+word()
	e.Identities = Identities{Users: []string{user}, Computers: []string{computer}, Secrets: []string{secret}}
	planted := []identifier{
		{`C:\Users\` + stranger + `\save.dat`, stranger[11:]},
		{"/home/" + stranger[:10] + "/.config", stranger[:10]},
		{strings.ToUpper(user), user},
	}
	whole := []string{
		user, computer, secret, word() + "@example.org",
		fmt.Sprint(76561197960265728 + random.Uint64N(1<<30)),
		fmt.Sprintf("STEAM_0:1:%d", 1e7+random.IntN(1e7)), fmt.Sprintf("[U:1:%d]", 1e7+random.IntN(1e7)),
		fmt.Sprintf("203.0.113.%d", random.IntN(250)), fmt.Sprintf("2001:db8::%x", 0x1000+random.IntN(0xefff)),
	}
	for _, s := range e.sides() {
		s.Name, s.ID = "Åsa"+word(), 1e18+random.Uint64N(1e18)
		whole = append(whole, s.Name, fmt.Sprint(s.ID))
	}
	for _, text := range whole {
		planted = append(planted, identifier{text, text})
	}
	return planted
}

// chunksOf unpacks a recording without the help of its own reader.
func chunksOf(t *testing.T, file []byte) string {
	var all bytes.Buffer
	for file = file[4:]; len(file) >= 20; {
		stored := file[20 : 20+binary.LittleEndian.Uint32(file[12:])]
		var payload io.Reader = bytes.NewReader(stored)
		if binary.LittleEndian.Uint32(file[4:])&1 != 0 {
			payload = flate.NewReader(payload)
		}
		_, err := io.Copy(&all, payload)
		must(t, err)
		file = file[20+len(stored):]
	}
	return all.String()
}

func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

func asUTF16(text string) (encoded []byte) {
	for _, unit := range utf16.Encode([]rune(text)) {
		encoded = binary.LittleEndian.AppendUint16(encoded, unit)
	}
	return encoded
}

func TestNoPlantedIdentifierSurvivesAnywhere(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 7))
		e := complete(t)
		planted := identifiers(random, &e)
		bare := func() string { return planted[random.IntN(len(planted))].text }
		text := func() string {
			around := [][2]string{{"", ""}, {"from ", " at 12:30:45"}, {"id=", ";"}, {"(", ")"}, {"\t", "\r\n"}, {strings.Repeat("- ", maxTextSize/2-6), ""}}[random.IntN(6)]
			return around[0] + bare() + around[1]
		}
		state := func() []byte {
			return fmt.Appendf(nil, `{"by":{%s:{"n":%d}},"list":[%s,{"name":%s}],"owner":%d,"local":%s}`,
				quote(bare()), random.IntN(9), quote(text()), quote(text()), e.sides()[random.IntN(4)].ID, quote(text()))
		}

		e.Game, e.Match, e.Contrib, e.Agreed, e.ModList = text(), text(), text(), state(), state()
		e.Components, e.Contributors = []string{text(), text()}, []Contributor{{Name: text()}}
		e.Checks = []Check{{Reasons: []Reason{{Code: text(), Text: text()}}}}
		e.Reasons = map[string]string{"logs/" + bare() + ".log": text(), EntryTracePeer: text()}
		for _, s := range e.sides() {
			s.Detail, s.NoDetail = state(), text()
			s.Environment["cpu"], s.Environment["env."+bare()] = text(), text()
			s.Steps[8] = Step{Tick: 130, Trace: fmt.Appendf(nil, `[{"site":%s,"value":%s,%s:1},%s]`, quote(text()), state(), quote(bare()), quote(text())), Input: state()}
			var kept timeline.List
			for _, tick := range []uint32{128, 130, 131} {
				kept = append(kept, model.Moment{Tick: tick, Detail: state(), Watch: state(), Trace: fmt.Appendf(nil, `[{%s:%s}]`, quote(bare()), state()), Input: state()})
			}
			s.History = &timeline.History{Kept: kept, Cut: text()}
		}
		// Only its key shows this to be a secret, so it is planted nowhere else.
		password := "4" + noise(random, 20)
		e.Local.Environment["env.password"], e.Members[0].Environment["env.authToken"] = password, password
		e.Build = "dev-" + e.Identities.Users[0] + "-" + e.Local.Name
		e.Local.Environment["env.version"] = e.Identities.Secrets[0]
		e.Members[1].Version, e.Members[1].Content = text(), text()
		if seed%3 == 0 {
			e.Members[1].Detail = nil
		}
		e.Logs = []Log{
			{"game.log", []byte(text() + "\n\xff " + text())},
			{"session.jsonl", fmt.Appendf(nil, "{\"msg\":\"joined\",\"peer\":%s,\"data\":%s}\n{\"cut\": %s", quote(text()), state(), text())},
			{"/var/log/" + bare() + ".log", asUTF16("a log line: " + text())},
			{"wide.log", asUTF16("\ufeffa log line: " + text())},
		}
		e.Recording = recording(t, wsr.Header{Game: text(), Match: text(), Player: e.Local.Name, Env: e.Local.Environment, Components: e.Components}, string(state()), string(state()))

		planted = append(planted, identifier{secret: password})

		w := write(t, e)
		if _, err := wsr.Summarize(strings.NewReader(w.entries[EntryRecording])); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		if last := w.unpacked(t, "history-peer.wsh").At(131); last.Watch == nil || last.Trace == nil || len(w.History) < 2 {
			t.Fatalf("seed %d: there is no history to search: %v", seed, w.Absent)
		}
		for name, content := range w.entries {
			if name == EntryRecording {
				content = chunksOf(t, []byte(content))
			} else if strings.HasSuffix(name, ".wsh") {
				for _, m := range w.unpacked(t, name) {
					content += string(timeline.Join(nil, m))
				}
			} else if strings.HasSuffix(name, ".json") && !json.Valid([]byte(content)) {
				t.Errorf("seed %d: %s is no longer JSON", seed, name)
			}
			searched := strings.ToLower(name + "\n" + strings.ReplaceAll(content, "\x00", ""))
			for _, id := range planted {
				// Without its end, so that one cut short is found too.
				if at := strings.Index(searched, strings.ToLower(id.secret[:max(len(id.secret)-3, 9)])); at >= 0 {
					t.Fatalf("seed %d: %q survives in %s: %q", seed, id.secret, name, searched[max(at-40, 0):min(at+60, len(searched))])
				}
			}
		}
	}
}

func TestRedactionDestroysNoEvidence(t *testing.T) {
	state := `{"max_health":%d,"type":"std::vector","at":"12:30:45","x":0.76561197960287930,"v":"1.2.3.4","owner":%d}`
	e := between(fmt.Sprintf(state, 1, uint64(76561197960287930)), fmt.Sprintf(state, 2, uint64(76561197960287931))).seenBy(0)
	e.Identities.Users = []string{"max", "tick", "peer", "site", "began", "locale"}
	e.Logs = []Log{{"session.jsonl", []byte(`{"msg":"began","tick":1}`)}}
	w := write(t, e)
	contains(t, w.entries[EntryDetailLocal], `{"max_health":1,"type":"std::vector","at":"12:30:45","x":0.76561197960287930,"v":"1.2.3.4","owner":"hash:`)
	contains(t, w.entries[EntryDiff], "desync at tick 130", "\nmax_health 1 -> 2\n", `owner "hash:`)
	for name, content := range w.entries {
		contains(t, name+content, "NOT %USERNAME%")
	}
	if again := write(t, e); again.Peer == w.Peer || again.Signature != w.Signature {
		t.Errorf("two bundles share the token %s, or differ in their signature", w.Peer)
	}
}

func TestRedactionInventsNoEvidence(t *testing.T) {
	state := `{"hosts":["kim","lee"],"scores":{"kim":1,"lee":2},"log":"kim beat lee","hp":%d}`
	d := between(fmt.Sprintf(state, 1), fmt.Sprintf(state, 2))
	users := []string{"kim", "lee"}
	var signatures []string
	for self, user := range users {
		e := d.seenBy(self)
		e.Identities.Users = []string{user}
		sent, err := redact.Outbound(Identities{Users: []string{users[1-self]}}).JSON(e.Members[0].Detail)
		must(t, err)
		e.Members[0].Detail = sent
		w := write(t, e)
		if got := fieldLines(w.entries[EntryDiff]); len(got) != 1 || !strings.HasPrefix(got[0], "hp ") {
			t.Errorf("got %s", w.entries[EntryDiff])
		}
		contains(t, w.entries[EntryDiff], "hidden by redaction")
		signatures = append(signatures, w.Signature)
	}
	if len(slices.Compact(signatures)) != 1 {
		t.Errorf("got %v", signatures)
	}
}
