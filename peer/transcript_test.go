package peer

import (
	"encoding/hex"
	"encoding/json"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/wsxd/wsxd/internal/testutil/testenv"
	"github.com/wsxd/wsxd/proto"
)

type transcriptLine struct {
	Ms                            int
	Event, Side, From, Hex        string
	Reliable                      bool
	Tick                          uint32
	Engine, Mods                  string
	Components, ContributorHashes []string
	Contributors                  []proto.Contributor
	CompMask                      uint8
	Contributor                   string
	DetailLocal, DetailPeer       string
}

func (l transcriptLine) state() *proto.State {
	parse := func(text string) uint64 {
		value, _ := strconv.ParseUint(text, 16, 64)
		return value
	}
	s := &proto.State{Engine: parse(l.Engine), Mods: parse(l.Mods)}
	for c, text := range l.Components {
		s.Components[c] = parse(text)
	}
	for _, text := range l.ContributorHashes {
		s.Contributors = append(s.Contributors, parse(text))
	}
	return s
}

// playSideB plays against the recorded side a, and checks that we send what
// Melange's side b sent. It returns b's own lines by event.
func playSideB(t *testing.T, name string) (*rig, map[string]transcriptLine) {
	var lines []transcriptLine
	var melange []string
	ofB := map[string]transcriptLine{}
	for _, text := range testenv.DataLines(t, name) {
		var line transcriptLine
		if err := json.Unmarshal(text, &line); err != nil {
			t.Fatal(err)
		}
		switch {
		case line.From == "a":
			line.Ms += 25
			lines = append(lines, line)
		case line.From == "b":
			melange = append(melange, line.Hex+strconv.FormatBool(line.Reliable))
		case line.Side == "b":
			ofB[line.Event], lines = line, append(lines, line)
		}
	}
	slices.SortStableFunc(lines, func(a, b transcriptLine) int { return a.Ms - b.Ms })

	r := &rig{T: t, Detector: New(Config{Version: "0.12.0"})}
	for _, line := range lines {
		r.wait(time.Duration(line.Ms)*ms - r.clock)
		switch line.Event {
		case "begin":
			r.serial = r.Begin(r.clock, Match{LobbyKey: lobbyKey, HashVersion: 1, Content: "0123456789abcdef", Contributors: line.Contributors})
		case "tick":
			r.Tick(r.clock, line.Tick, line.state())
			// Melange first looks at the lobby after its first tick.
			r.SetMembers(r.clock, []Member{{other, plainKeys}, {8, nil}})
		case "packet":
			data, _ := hex.DecodeString(line.Hex)
			r.Receive(r.clock, other, data)
		}
		r.drain()
		for _, want := range eventsOf[Want](r.seen) {
			r.Provide(r.clock, want, []byte(ofB["bundle"].DetailLocal))
		}
	}
	var ours []string
	for _, s := range r.sent {
		equal(t, "receiver", s.To, other)
		ours = append(ours, hex.EncodeToString(s.Data)+strconv.FormatBool(s.Reliable))
	}
	if !slices.Equal(ours, melange) {
		t.Errorf("we sent\n%.40q\nMelange sent\n%.40q", ours, melange)
	}
	return r, ofB
}

func TestTranscriptWithADesync(t *testing.T) {
	r, melange := playSideB(t, "wsx1/transcript-engine-worms.jsonl")
	report := only[Report](t, r.seen)
	wantWindow(t, only[Verdict](t, r.seen), 129, melange["diverged"].Tick, true)
	equal(t, "component mask", report.ComponentMask, melange["diverged"].CompMask)
	equal(t, "contributor", report.Contributor, melange["diverged"].Contributor)
	equal(t, "the peer's detail", string(report.Groups[1].Evidence), melange["bundle"].DetailPeer)
	equal(t, "suspect", report.Suspect, "unknown")
	r.wantState(Diverged)
}

func TestTranscriptWithOtherContributors(t *testing.T) {
	r, _ := playSideB(t, "wsx1/transcript-clean-differing-contributors.jsonl")
	r.wantNoAlarm()
	r.wantState(Exchanging)
	s := r.status()
	equal(t, "compared", s.Compared, 176)
	equal(t, "mods compared", s.ModsCompared, false)
	equal(t, "its contributors", len(s.Contributors), 2)
}
