package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/files/userdir"
	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

type desyncEvent struct {
	Tick           uint32
	Exact          bool
	LastAgreedTick *uint32
	Peers          []string
	Message        *string
}

func connectAll(all []*sidecar, beginMembers string) (games []*rawGame) {
	for _, s := range all {
		game := s.connect()
		game.send(`{"type":"begin",%s}`, beginMembers)
		games = append(games, game)
	}
	return games
}

// play sends ticks whose state is the tick's number, plus offset.
func (g *rawGame) play(from, to, offset int) {
	g.t.Helper()
	for tick := from; tick <= to; tick++ {
		g.send(`{"type":"tick","tick":%d,"detail":{"score":%d}}`, tick, tick+offset)
	}
}

func (s *sidecar) waitCompared(name string, count uint64) {
	s.t.Helper()
	s.waitStatus(fmt.Sprint(count, " ticks compared with ", name), func(now *status.Status) bool {
		return slices.ContainsFunc(now.Peers, func(p status.Peer) bool { return p.Name == name && p.Compared == count && p.Missed == 0 })
	})
}

func readReport(t *testing.T, entries map[string]string) (report bundle.Report) {
	t.Helper()
	if err := json.Unmarshal([]byte(entries["report.json"]), &report); err != nil {
		t.Fatal(err)
	}
	return report
}

func TestTheOthersGoOnComparingAfterAKill(t *testing.T) {
	keepUnderShort(t)
	t.Parallel()
	for victim, name := range []string{"the host", "a peer", "a game"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			all := startLobby(t, 3)
			games := connectAll(all, `"match":"m"`)
			for _, game := range games {
				game.play(1, 100, 0)
			}
			one, other := (victim+1)%3, (victim+2)%3
			all[one].waitCompared(fmt.Sprint("player-", victim+1), 100)
			if name == "a game" {
				games[victim].conn.Close()
			} else {
				all[victim].kill()
			}
			games[one].play(101, 300, 0)
			games[other].play(101, 300, 0)
			all[one].waitCompared(fmt.Sprint("player-", other+1), 300)
			games[one].play(301, 310, 0)
			games[other].play(301, 310, 1)
			mustContain(t, readZip(t, all[one].waitBundle())["diff.txt"], "score 301 -> 302")
		})
	}
}

func TestManyMatchesOnOneDaemonWithBadLinesAndAReconnection(t *testing.T) {
	keepUnderShort(t)
	t.Parallel()
	all := startLobby(t, 2)
	games := connectAll(all, `"match":"first"`)
	var refusal struct{ Message string }
	for _, game := range games {
		game.play(0, 40, 0)
		for _, bad := range []struct{ line, want string }{
			{`{"type":"tick","tick":3,"engine":1}`, "rollback"},
			{`{"type":"confirm","tick":3}`, "rollback"},
			{`{"type":"begin","match":"first"}`, "resume"},
			{`{"type":"packet","peer":1,"data":""}`, "--transport game"},
			{`not JSON`, "JSON"},
		} {
			game.send("%s", bad.line)
			game.expect("error", &refusal)
			mustContain(t, refusal.Message, bad.want)
		}
		game.play(41, 59, 0)
	}
	games[0].conn.Close()
	games[0] = all[0].connect()
	games[0].send(`{"type":"begin","match":"first","resume":true}`)
	games[0].play(50, 99, 0)
	games[1].play(60, 99, 0)
	all[1].waitCompared("player-1", 100)
	for _, game := range games {
		game.send(`{"type":"end"}` + "\n" + `{"type":"begin","match":"first"}`)
		game.expect("error", &refusal)
		mustContain(t, refusal.Message, "has ended")
		game.send(`{"type":"begin","match":"second"}`)
		game.play(0, 9, 1000)
	}
	all[0].waitCompared("player-2", 10)
	if now := all[0].status(); now.Totals.Compared != 110 || now.Totals.Desyncs != 0 || now.Earlier[0].Compared != 100 {
		t.Errorf("%+v", now)
	}
}

func TestAReloadUnderTheOldIDRaisesNoAlarm(t *testing.T) {
	t.Parallel()
	all := startLobby(t, 2)
	games := connectAll(all, `"match":"m"`)
	games[0].play(1, 60, 0)
	games[1].play(1, 30, 0)
	games[1].send(`{"type":"begin","match":"m"}`)
	games[1].play(1, 60, 1000)
	now := all[1].waitStatus("the refusals", func(now *status.Status) bool { return now.Totals.BadLines == 61 && now.Match.Compared == 30 })
	if now.Totals.Ticks != 30 || now.Match.Running || now.Verdict != status.InSync {
		t.Errorf("%d ticks were taken: %s", now.Totals.Ticks, now.Summary)
	}
}

func TestADesyncInTheLastTicksOutlivesLeaving(t *testing.T) {
	keepUnderShort(t)
	t.Parallel()
	all := startLobby(t, 2)
	for i, game := range connectAll(all, `"match":"m"`) {
		game.play(1, 104, 0)
		game.play(105, 110, i)
		game.send(`{"type":"end"}` + "\n" + []string{`{"type":"leave"}`, `{"type":"join","lobby":"next"}`}[1-i])
	}
	mustContain(t, readZip(t, all[0].waitBundle())["diff.txt"], "score 105 -> 106")
	mustContain(t, readZip(t, all[1].waitBundle())["diff.txt"], "score 106 -> 105")
	all[0].waitStatus("the next lobby", func(now *status.Status) bool { return now.Lobby.Name == "next" })
	all[1].waitStatus("no lobby", func(now *status.Status) bool { return now.Lobby == nil })
}

func TestAGameThatResumesHearsOfItsDesync(t *testing.T) {
	t.Parallel()
	all := startLobby(t, 2)
	games := connectAll(all, `"match":"m"`)
	games[0].play(1, 10, 0)
	games[0].conn.Close()
	all[0].waitStatus("the crash", func(now *status.Status) bool { return now.Totals.Ticks == 10 && !now.Game.Connected })
	games[1].play(1, 10, 1)
	all[0].waitBundle()
	back := all[0].connect()
	back.send(`{"type":"begin","match":"m","resume":true}`)
	var event desyncEvent
	back.expect("desync", &event)
	if back.expect("bundle", nil); event.Tick != 1 {
		t.Errorf("got %+v", event)
	}
}

func TestCheckComparesManyQuickMatchesAndDistrustsARefusedOne(t *testing.T) {
	t.Parallel()
	host := startSidecar(t, "--check", "--host", "127.0.0.1:0", "--linger", "60s")
	play := func(s *sidecar) *rawGame {
		game := s.connect()
		for match := range 40 {
			game.send(`{"type":"begin","match":"m%d"}`, match)
			game.play(1, 5, 0)
			game.send(`{"type":"end"}`)
		}
		return game
	}
	game := play(host)
	game.send(`{"type":"begin","match":"m0"}`)
	game.play(1, 5, 0)
	joiner := startSidecar(t, "--check", "--join", host.lobbyAddress(), "--linger", "60s")
	play(joiner)
	for _, s := range []*sidecar{host, joiner} {
		s.waitStatus("every match", func(now *status.Status) bool { return now.Totals.Compared == 200 })
	}
	game.expect("error", nil) // the begin has been read
	if codes := [2]int{host.interrupt(), joiner.interrupt()}; codes != [2]int{2, 0} {
		t.Errorf("exit codes %v", codes)
	}
	mustContain(t, host.stderr.String(), "whose begin was refused")
}

func TestTheStatusSaysWhatWasNotCompared(t *testing.T) {
	t.Parallel()
	all := startLobby(t, 2)
	games := connectAll(all, `"match":"m","rollback":true`)
	summarySays := func(text string) {
		all[0].waitStatus(text, func(now *status.Status) bool { return strings.Contains(now.Summary, text) })
	}
	games[0].play(1, 50, 0)
	games[1].play(1, 20, 0)
	summarySays("confirmed none of its 50 ticks")
	for _, game := range games {
		game.send(`{"type":"confirm","tick":50}` + "\n" + `{"type":"end"}`)
	}
	summarySays("Our game reached tick 50, but nothing was compared with player-2 after tick 20.")
}

func TestTheFirstDaemonGetsItsAddressFileBack(t *testing.T) {
	t.Parallel()
	first := startSidecar(t)
	runWsxd(t, 0, "run", "--http", "off", "--address-file", first.addressFile, "--", wsxdBinary(t), "--version")
	waitFor(t, "the address file", func() bool {
		address, _ := userdir.ReadAddress(first.addressFile)
		return address == first.address
	})
}

func TestARealRollbackTraceRaisesNothing(t *testing.T) {
	t.Parallel()
	lines := testenv.DataLines(t, "rollback-trace.jsonl.gz")
	all := startLobby(t, 2)
	rolling, plain := connectAll(all[:1], `"match":"m","rollback":true`)[0], connectAll(all[1:], `"match":"m"`)[0]
	final, confirmed := map[int]string{}, 0
	for _, line := range lines {
		var message struct {
			Type string
			Tick int
		}
		if err := json.Unmarshal(line, &message); err != nil {
			t.Fatal(err)
		}
		if rolling.send("%s", line); message.Type == "tick" {
			final[message.Tick] = string(line)
		} else {
			confirmed = message.Tick
		}
	}
	for tick := 0; tick <= confirmed; tick++ {
		plain.send("%s", final[tick])
	}
	all[0].waitCompared("player-2", uint64(confirmed+1))
	all[1].waitCompared("player-1", uint64(confirmed+1))
	if now := all[0].status(); now.Verdict != status.InSync || now.Totals.BadLines != 0 || confirmed < 9000 {
		t.Errorf("%s; %d bad lines, %d confirmed", now.Summary, now.Totals.BadLines, confirmed)
	}
}

func TestATestDesyncSaysSoOnBothSides(t *testing.T) {
	t.Parallel()
	host := startSidecar(t, "--host", "127.0.0.1:0", "--desync-test", "15", "--on-desync", "Bundle-Only")
	all := []*sidecar{host, startSidecar(t, "--join", host.lobbyAddress())}
	games := connectAll(all, `"match":"m"`)
	for _, game := range games {
		game.play(1, 10, 0)
		game.play(20, 60, 0)
	}
	for i, game := range games {
		var event desyncEvent
		game.expect("desync", &event)
		if event.Tick != 20 || *event.LastAgreedTick != 10 || (event.Message == nil) != (i == 0) {
			t.Errorf("game %d got %+v", i, event)
		}
		var written struct{ Path string }
		game.expect("bundle", &written)
		if !readReport(t, readZip(t, written.Path)).Test {
			t.Errorf("bundle %d does not say that it was a test", i)
		}
	}
	games[0].send(`{"type":"check","tick":50,"ok":false,"reasons":[{"code":"crc","text":"worms differ"}]}`)
	now := host.waitStatus("the failed check", func(now *status.Status) bool { return len(now.Match.FailedChecks) == 1 })
	if failed := now.Match.FailedChecks[0]; failed.Reasons[0] != "crc: worms differ" || *failed.TicksAfterDesync != 30 {
		t.Errorf("%+v", failed)
	}
}

func TestNoExchangeComparesNothingAndSaysSo(t *testing.T) {
	t.Parallel()
	host := startSidecar(t, "--host", "127.0.0.1:0")
	all := []*sidecar{host, startSidecar(t, "--join", host.lobbyAddress(), "--no-exchange")}
	for i, game := range connectAll(all, `"match":"m"`) {
		game.play(1, 100, i)
	}
	for _, s := range all {
		now := s.waitStatus("the ticks and the member", func(now *status.Status) bool {
			return now.Totals.Ticks == 100 && len(now.Peers) == 1 && now.Match.Recording != ""
		})
		if now.Verdict != status.NothingCompared || now.Peers[0].State != "no exchange" || now.Totals.WireBytesSent != 0 {
			t.Errorf("%+v", now)
		}
	}
}

func TestTheGameChoosesTheLobbyAndDifferingBuildsLead(t *testing.T) {
	t.Parallel()
	host := startSidecar(t, "--host", "127.0.0.1:0", "--name", "player-1")
	guest := startSidecar(t, "--name", "player-2", "--socket", "tcp:127.0.0.1:0")
	games := []*rawGame{host.connect(`"build":"1.0"`), guest.connect(`"build":"1.1"`)}
	for _, game := range games {
		game.send(`{"type":"begin","match":"m"}`)
		game.send(`{"type":"join","lobby":"room 7","server":%q}`, host.lobbyAddress())
		game.play(1, 50, 0)
	}
	guest.waitCompared("player-1", 50)
	host.waitStatus("the builds", func(now *status.Status) bool { return strings.HasPrefix(now.Summary, "Builds differ") })
	games[1].send(`{"type":"leave"}`)
	host.waitStatus("the guest to leave", func(now *status.Status) bool { return now.Peers[0].Left })
}

func TestAnUnwritableFolderIsReportedAndStopsNothing(t *testing.T) {
	t.Parallel()
	all := startLobby(t, 2)
	if err := os.WriteFile(filepath.Join(all[0].dir, "bundles"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	games := connectAll(all, `"match":"first"`)
	for i, game := range games {
		game.play(1, 30, i)
	}
	mustContain(t, readZip(t, all[1].waitBundle())["diff.txt"], "score 2 -> 1")
	now := all[0].waitStatus("the failure", func(now *status.Status) bool { return now.Totals.BundleErrors == 1 })
	mustContain(t, strings.Join(now.Warnings, "\n"), "A bundle could not be written")
	for _, game := range games {
		game.send(`{"type":"begin","match":"second"}`)
		game.play(1, 20, 0)
	}
	all[0].waitCompared("player-2", 20)
}

func TestEightPeersWithLargeStatesGetCompleteBundles(t *testing.T) {
	const wrongPlayer, wrongTick = 5, 4
	padding := largeArray(5_000_000)
	state := func(player, tick int) string {
		score := tick
		if player == wrongPlayer && tick >= wrongTick {
			score = -1
		}
		return fmt.Sprintf(`{"score":%d,"map":%s}`, score, padding)
	}
	all := startLobby(t, 8, "--evidence-rate", "20MB", "--no-record")
	var games sync.WaitGroup
	play := func(player int) {
		game, mode := all[player].connect(), []string{"push", "pull"}[player%2]
		game.send(`{"type":"begin","match":"m","detailMode":%q}`, mode)
		games.Go(func() {
			for tick := 1; tick <= 5; tick++ {
				if mode == "push" {
					fmt.Fprintf(game.conn, `{"type":"tick","tick":%d,"engine":%d,"detail":%s}`+"\n", tick, len(state(player, tick)), state(player, tick))
				} else {
					fmt.Fprintf(game.conn, `{"type":"tick","tick":%d,"engine":%d}`+"\n", tick, len(state(player, tick)))
				}
			}
			for line := range game.replies {
				var reply struct {
					Type string
					Tick int
				}
				if _ = json.Unmarshal(line, &reply); reply.Type == "want-detail" {
					fmt.Fprintf(game.conn, `{"type":"detail","tick":%d,"detail":%s}`+"\n", reply.Tick, state(player, reply.Tick))
				}
			}
		})
	}
	// A vote waits 15 s for a game that has not reached the tick, so the others get there first, however slowly.
	for player := range all {
		if player != wrongPlayer {
			play(player)
		}
	}
	for player, s := range all {
		if player != wrongPlayer {
			s.waitStatus("the other right players' ticks", func(now *status.Status) bool {
				return len(slices.DeleteFunc(now.Peers, func(p status.Peer) bool { return p.Compared < 5 })) == len(all)-2
			})
		}
	}
	play(wrongPlayer)
	incidents := map[string]bool{}
	for player, s := range all {
		entries := readZip(t, s.waitBundle())
		report, wantSuspect, wantLine := readReport(t, entries), "them", "score 4 -> -1"
		if player == wrongPlayer {
			wantSuspect, wantLine = "us", "score -1 -> 4"
		}
		mustContain(t, entries["diff.txt"], wantLine)
		if report.Suspect != wantSuspect || report.Tick != wrongTick || len(s.bundles()) != 1 ||
			entries["detail-local.json"] == "" || len(entries["detail-peer.json"]) < len(padding) || entries["detail-agreed.json"] == "" {
			t.Errorf("player %d: suspect %s, tick %d, absent %v", player, report.Suspect, report.Tick, report.Absent)
		}
		incidents[report.Incident+report.Signature] = true
	}
	for _, s := range all {
		s.kill()
	}
	if games.Wait(); len(incidents) != 1 {
		t.Errorf("incidents and signatures: %v", incidents)
	}
}

func largeArray(size int) string {
	var text strings.Builder
	for i := 0; text.Len() < size; i++ {
		fmt.Fprintf(&text, `,{"id":%d,"height":%d}`, i, i*7919%10007)
	}
	return "[" + text.String()[1:] + "]"
}
