package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/files/userdir"
)

func TestNoBundleNamesEitherPlayerAndTheEvidenceSurvives(t *testing.T) {
	t.Parallel()
	shared := []string{"76561197960287930", "STEAM_0:1:2345678", "203.0.113.9", "2001:db8::77", "someone@example.org", "Quokka77", "Wombat88"}
	users, names := []string{"max", "ingeborg"}, shared[5:]
	secrets := append([]string{"ingeborg", `\max\`, " max "}, shared...)

	var players []*sidecar
	var games []*rawGame
	for i, user := range users {
		own := fmt.Sprintf(`C:\Users\%s\save of %[1]s by %s`, user, strings.Join(shared, " "))
		s := &sidecar{dir: t.TempDir(), addressFile: t.TempDir() + "/address"}
		lobby := []string{"--host", "127.0.0.1:0"}
		if i > 0 {
			lobby = []string{"--join", players[0].lobbyAddress()}
		}
		cmd := command(t, wsxdBinary(t), append([]string{"run", "--dir", s.dir, "--address-file", s.addressFile,
			"--http", "127.0.0.1:0", "--name", names[i], "--log-file", fileHolding(t, own+"\n")}, lobby...)...)
		cmd.Env = append(cmd.Env, "USER="+user)
		s.process = startProcess(t, cmd)
		waitFor(t, "the daemon's address file", func() (up bool) {
			var err error
			s.address, err = userdir.ReadAddress(s.addressFile)
			return err == nil
		})
		players, games = append(players, s), append(games, s.connect(fmt.Sprintf(`"build":"1.2.3.4","env":{"cwd":%q}`, own)))

		game := games[i]
		game.send(`{"type":"begin","match":"m","components":["all"],"setup":{"from":%q},"modList":[{"name":%[1]q}]}`, own)
		game.send(`{"type":"log","text":%q}`, own)
		game.send(`{"type":"check","tick":9,"ok":false,"reasons":[{"code":"crc","text":%q}]}`, own)
		for tick := 1; tick <= 9; tick++ {
			apart := i * (tick / 5)
			game.send(`{"type":"tick","tick":%d,"components":[%d],"input":%[4]q,"trace":[{"site":"std::vector","value":%[4]q}],`+
				`"detail":{"max_health":%[3]d,"path":%[4]q,"by":{"Quokka77":1},"steam":76561197960287930}}`, tick, apart, 100+apart, own)
		}
	}
	for i, player := range players {
		entries := readZip(t, player.waitBundle())
		entries["the recording"] = runWsxd(t, 0, "inspect", "--json", fileHolding(t, entries["match.wsr"]))
		for name, content := range entries {
			content = strings.ReplaceAll(content, `\\`, `\`)
			if at := slices.IndexFunc(secrets, func(secret string) bool { return strings.Contains(content, secret) }); at >= 0 {
				t.Errorf("%s of player %d holds %q", name, i, secrets[at])
			}
		}
		mustContain(t, entries["diff.txt"], fmt.Sprintf("# 1 field differs, ours first:\nmax_health %d -> %d  # last agreed 100\n", 100+i, 101-i),
			"inputs: equal", "wsxd knew 4 ticks earlier")
		mustContain(t, entries["sysinfo.txt"]+entries["trace-peer.jsonl"]+entries["logs/input"], "1.2.3.4", "std::vector", `C:\Users\%USERNAME%\save`)
	}
}
