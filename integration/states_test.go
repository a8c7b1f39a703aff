package integration

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/patch"
	"github.com/wsxd/wsxd/internal/record"
	"github.com/wsxd/wsxd/internal/recording/wsr"
)

// stateStream is a game's end of the state stream.
type stateStream struct{ base []byte }

func (s *stateStream) member(state []byte) string {
	change := patch.Make(nil, s.base, state)
	s.base = state
	return `"state":"` + base64.StdEncoding.EncodeToString(change) + `"`
}

// playStreamed plays ticks 1 to 60, with a score that is one too high from a tick on.
func playStreamed(game *rawGame, wrongFrom int) {
	const save = "/home/marguerite/saves/the-first-of-many.sav"
	var stream stateStream
	for tick := 1; tick <= 60; tick++ {
		score := uint64(tick + min(1, tick/wrongFrom))
		state := record.Append(append(record.Append(nil, record.String, "save", uint64(len(save))), save...), record.Uint, "score", score)
		game.send(`{"type":"tick","tick":%d,"engine":%d,%s}`, tick, score, stream.member(state))
	}
	game.send(`{"type":"end"}`)
}

func TestRecordedStatesGiveFieldsAtTheVeryTick(t *testing.T) {
	t.Parallel()
	var recordings []string
	for _, wrongFrom := range []int{100, 37} {
		s := startSidecar(t, "--record-states")
		playStreamed(connectAll([]*sidecar{s}, `"match":"m"`)[0], wrongFrom)
		last := s.waitStatus("the recording", func(now *status.Status) bool { return now.Totals.Ticks == 60 && now.Match.Recording != "" })
		s.interrupt()
		recordings = append(recordings, last.Match.Recording)
	}
	mustContain(t, runWsxd(t, 1, "compare", recordings[0], recordings[1]), "writes score in tick 37")
}

func TestRecordedStatesLeaveTheMachineRedacted(t *testing.T) {
	t.Parallel()
	all := startLobby(t, 2, "--record-states")
	games := connectAll(all, `"match":"m"`)
	playStreamed(games[0], 100)
	playStreamed(games[1], 37)
	copies := []string{readZip(t, all[0].waitBundle())["match.wsr"]}
	all[0].interrupt()
	exported := filepath.Join(t.TempDir(), "export.zip")
	runWsxd(t, 0, "export", "--dir", all[0].dir, "--out", exported)
	for name, content := range readZip(t, exported) {
		if strings.HasSuffix(name, ".wsr") {
			copies = append(copies, content)
		}
	}
	if len(copies) != 2 {
		t.Fatalf("%d recordings", len(copies))
	}
	for _, content := range copies {
		details, err := wsr.Details(strings.NewReader(content), 2, 20, 36)
		for _, tick := range []uint32{2, 20, 36} {
			if state := details[tick].State; err != nil || bytes.Contains(state, []byte("marguerite")) || !bytes.HasSuffix(state, fmt.Appendf(nil, `"score":%d}`, tick)) {
				t.Errorf("tick %d: %s, %v", tick, state, err)
			}
		}
	}
}

func TestTheFirstMismatchIsKeptHoweverFarAPeerFallsBehind(t *testing.T) {
	t.Parallel()
	for _, cause := range []string{"lag", "absence"} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			all := startLobby(t, 2, "--detail-memory", "128KiB")
			ahead, games := all[0], connectAll(all, `"match":"m"`)
			games[0].play(1, 50, 0)
			games[1].play(1, 50, 0)
			ahead.waitCompared("player-2", 50)
			if cause == "absence" {
				all[1].kill()
				ahead.waitStatus("the peer to be gone", func(now *status.Status) bool {
					return !slices.ContainsFunc(now.Peers, func(p status.Peer) bool { return !p.Left })
				})
			}
			games[0].play(51, 5000, 0) // ten times what the memory holds
			ahead.waitStatus("every tick", func(now *status.Status) bool { return now.Totals.Ticks == 5000 })
			if cause == "absence" {
				games[1] = all[1].startOnSameFolder("--name", "player-2", "--join", ahead.lobbyAddress()).resume("m")
			}
			games[1].play(51, 59, 0)
			games[1].play(60, 100, 1)
			entries := readZip(t, ahead.waitBundle())
			for name, score := range map[string]string{"detail-agreed.json": "59", "detail-local.json": "60", "detail-peer.json": "61"} {
				mustContain(t, entries[name], score)
			}
		})
	}
}
