package integration

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/model"
)

func TestCheckPassesOnlyWhatItCovered(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		// between is the line for each of the ticks 2 to 999.
		between string
		code    int
		verdict string
	}{
		"refused":  {`{"type":"tick","tick":%d,"engine":"no hash"}`, 2, status.PartlyCompared},
		"left out": {`{"type":"log","text":"%d"}`, 0, status.InSync},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			all := startLobby(t, 2, "--check")
			for _, game := range connectAll(all, `"match":"m"`) {
				game.play(1, 1, 0)
				for tick := 2; tick < 1000; tick++ {
					game.send(c.between, tick)
				}
				game.play(1000, 1000, 0)
				game.send(`{"type":"end"}`)
			}
			compare := []string{"compare"}
			for _, s := range all {
				now := s.waitStatus("the end", func(now *status.Status) bool { return now.Match != nil && now.Match.Settled && now.Match.Compared == 2 })
				compare = append(compare, s.waitStatus("a recording", func(now *status.Status) bool { return now.Match.Recording != "" }).Match.Recording)
				if now.Verdict != c.verdict || strings.Contains(now.Summary, "In sync") != (c.code == 0) {
					t.Errorf("%s: %s", now.Verdict, now.Summary)
				}
			}
			for _, s := range all {
				if code := s.interrupt(); code != c.code || strings.Contains(s.stderr.String(), "but 998 that the game played") != (code == 2) {
					t.Errorf("exit code %d: %.2000s", code, s.stderr.String())
				}
			}
			if out := runWsxd(t, c.code, compare...); strings.Contains(out, "lost ticks from 2 on") != (c.code == 2) {
				t.Errorf("compare: %s", out)
			}
		})
	}
}

func TestTicksShedAtTheStartLeaveTheCauseOpen(t *testing.T) {
	t.Parallel()
	all := startLobby(t, 2)
	games := connectAll(all, `"match":"m"`)
	games[0].play(1, 150, 0)
	games[1].send(`{"type":"tick","tick":101,"shed":100,"detail":{"score":0}}`)
	var recordings []string
	for i, game := range games {
		game.send(`{"type":"end"}`)
		recordings = append(recordings, all[i].waitStatus("a recording", func(now *status.Status) bool { return now.Match != nil && now.Match.Recording != "" }).Match.Recording)
	}
	for i, game := range games {
		var event desyncEvent
		if game.expect("desync", &event); event.Tick != 101 || event.Exact || event.LastAgreedTick != nil {
			t.Errorf("game %d was told %+v", i, event)
		}
		if entries := readZip(t, all[i].waitBundle()); strings.Contains(entries["report.json"], "late joiner") {
			t.Errorf("report %d: %s", i, entries["report.json"])
		}
	}
	for _, s := range all {
		s.interrupt()
	}
	var compared struct{ Divergence model.Window }
	if err := json.Unmarshal([]byte(runWsxd(t, 1, "compare", "--json", recordings[0], recordings[1])), &compared); err != nil || compared.Divergence != (model.Window{Tick: 101}) {
		t.Errorf("compare: %+v, %v", compared, err)
	}
}

func TestCheckFailsForADesyncThatItJoinedAfter(t *testing.T) {
	t.Parallel()
	all := startLobby(t, 2)
	games := connectAll(all, `"match":"m"`)
	for i, game := range games {
		game.play(1, 30, 0)
		game.play(31, 100, i)
	}
	all[0].waitBundle()
	late := startSidecar(t, "--check", "--join", all[0].lobbyAddress())
	games = append(games, connectAll([]*sidecar{late}, `"match":"m","resume":true`)...)
	for i, game := range games {
		game.play(101, 160, i%2)
	}
	late.waitStatus("a peer that has diverged", func(now *status.Status) bool {
		return slices.ContainsFunc(now.Peers, func(p status.Peer) bool { return p.State == "diverged" })
	})
	if code := late.interrupt(); code != 1 {
		t.Errorf("exit code %d", code)
	}
	mustContain(t, late.stderr.String(), "the games did not agree", "before this daemon joined")
}

func TestCheckFailsWhenAPlayingPeerLostTicks(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		begin string
		// lose follows the peer's tick 10, and leaves its game ready for tick 20.
		lose func(*sidecar, *rawGame) *rawGame
		code int
	}{
		"a player":    {lose: refuseNine, code: 2},
		"a spectator": {begin: `,"spectator":true`, lose: refuseNine},
		"a line that was cut, and sent again": {lose: func(s *sidecar, game *rawGame) *rawGame {
			game.send(`{"type":"tick","tick":11,"eng`)
			game.conn.Close()
			s.waitStatus("the game to go", func(now *status.Status) bool { return now.Match != nil && !now.Match.Running })
			game = connectAll([]*sidecar{s}, `"match":"m","resume":true`)[0]
			game.play(11, 19, 0)
			return game
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			all := startLobby(t, 2, "--check")
			ours, theirs := connectAll(all[:1], `"match":"m"`)[0], connectAll(all[1:], `"match":"m"`+c.begin)[0]
			ours.play(1, 30, 0)
			ours.send(`{"type":"end"}`)
			theirs.play(1, 10, 0)
			theirs = c.lose(all[1], theirs)
			theirs.play(20, 30, 0)
			theirs.send(`{"type":"end"}`)
			now := all[0].waitStatus("the end", func(now *status.Status) bool {
				return now.Match != nil && now.Match.Settled && len(now.Peers) == 1 && now.Peers[0].Complete
			})
			blame := "but " + now.Peers[0].Name + " lost ticks"
			if (now.Verdict == status.PartlyCompared && strings.Contains(now.Summary, blame)) != (c.code == 2) {
				t.Errorf("%s: %s", now.Verdict, now.Summary)
			}
			code := all[0].interrupt()
			if said := all[0].stderr.String(); code != c.code || strings.Contains(said, blame) != (code == 2) || strings.Contains(said, "mend the lines") {
				t.Errorf("exit code %d: %.2000s", code, said)
			}
		})
	}
}

func refuseNine(_ *sidecar, game *rawGame) *rawGame {
	for tick := 11; tick < 20; tick++ {
		game.send(`{"type":"tick","tick":%d,"engine":"no hash"}`, tick)
	}
	return game
}
