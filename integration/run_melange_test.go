package integration

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

// transcriptEvent is a line of a recorded match between two Melange detectors.
type transcriptEvent struct {
	Event, Side, From, Hex, Engine, Mods, DetailLocal string
	Tick                                              uint32
	Contributors                                      json.RawMessage
	Components, ContributorHashes                     []string
}

type carriedPacket struct {
	Type, Peer, Data string
	Tick             uint32
	Differing        []string
}

// playSideB feeds side b's ticks and side a's packets to a daemon. It returns
// all that the daemon answered, and the packets that Melange's side b sent.
func playSideB(t *testing.T, name string, done func(*status.Status) bool) (s *sidecar, replies []carriedPacket, melange []string) {
	var events []transcriptEvent
	detail := "null"
	for _, line := range testenv.DataLines(t, "wsx1/transcript-"+name+".jsonl") {
		var event transcriptEvent
		if err := json.Unmarshal(line, &event); err != nil {
			t.Fatal(err)
		}
		if events = append(events, event); event.Event == "bundle" && event.Side == "b" {
			detail = event.DetailLocal
		}
	}
	s = startSidecar(t, "--transport", "game")
	game := s.connect()
	game.send(`{"type":"members","self":"2","members":[{"id":"1","name":"side-a","keys":{"mlg.ws":"1"}},{"id":"3","name":"vanilla","keys":{}}]}`)
	asJSON := func(list []string) []byte { text, _ := json.Marshal(list); return text }
	for _, e := range events {
		switch {
		case e.Event == "begin" && e.Side == "b":
			game.send(`{"type":"begin","match":"m","ownerId":1001,"lobbyId":"2002","content":"0123456789abcdef","contributors":%s}`, e.Contributors)
		case e.Event == "tick" && e.Side == "b":
			game.send(`{"type":"tick","tick":%d,"components":%s,"contributors":%s,"detail":%s}`, e.Tick, asJSON(e.Components), asJSON(e.ContributorHashes), detail)
		case e.Event == "packet" && e.From == "a":
			game.send(`{"type":"packet","peer":"1","data":%q}`, e.Hex)
		case e.Event == "packet":
			melange = append(melange, e.Hex)
		}
	}
	s.waitStatus("the transcript's end", func(now *status.Status) bool { return now.Totals.Ticks == 200 && done(now) })
	if err := game.conn.(interface{ CloseWrite() error }).CloseWrite(); err != nil {
		t.Fatal(err)
	}
	for line := range game.replies {
		var reply carriedPacket
		if err := json.Unmarshal(line, &reply); err != nil || reply.Type == "error" || reply.Type == "packet" && reply.Peer != "1" {
			t.Errorf("unexpected reply %s", line)
		}
		replies = append(replies, reply)
	}
	return s, replies, melange
}

func TestAgainstMelangeWithADesync(t *testing.T) {
	t.Parallel()
	s, replies, melange := playSideB(t, "engine-worms", func(now *status.Status) bool { return now.Totals.Bundles == 1 })
	for kind, name := range map[string]string{"07": "FLAG", "04": "COMPS", "06": "DETAIL"} {
		want := melange[slices.IndexFunc(melange, func(hex string) bool { return hex[8:10] == kind })]
		if !slices.ContainsFunc(replies, func(r carriedPacket) bool { return r.Data == want }) {
			t.Errorf("Melange's %s was not sent: %s", name, want)
		}
	}
	if !slices.ContainsFunc(replies, func(r carriedPacket) bool {
		return r.Type == "desync" && r.Tick == 130 && slices.Equal(r.Differing, []string{"worms"})
	}) {
		t.Error("no desync in worms at tick 130")
	}
	mustContain(t, readZip(t, s.waitBundle())["diff.txt"], "worms[3].energy 1 -> 100")
}

func TestAgainstMelangeWithOtherContributors(t *testing.T) {
	t.Parallel()
	s, replies, _ := playSideB(t, "clean-differing-contributors", func(now *status.Status) bool { return now.Match.Compared >= 176 })
	now := s.status()
	if now.Verdict != status.InSync || now.Peers[0].ModsCompared || now.Peers[1].State != "no exchange" {
		t.Errorf("%s %+v", now.Summary, now.Peers)
	}
	if slices.ContainsFunc(replies, func(r carriedPacket) bool { return r.Type != "packet" || !strings.HasPrefix(r.Data, "57535831") }) {
		t.Errorf("something other than WSX1 packets came: %v", replies)
	}
}
