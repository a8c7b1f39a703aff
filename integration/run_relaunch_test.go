//go:build unix

package integration

import (
	"strings"
	"testing"
)

func TestAGameThatSteamStartsAgainIsChecked(t *testing.T) {
	t.Parallel()
	s := startSidecar(t, "--json", "--", "true", "/library/steamapps/common/game")
	waitFor(t, "the wait to be stated", func() bool { return strings.Contains(s.stderr.String(), "waiting 1m0s for Steam") })
	// As in a container, which hides the Unix socket.
	game := command(t, wsxdBinary(t), "sample-game", "--ticks", "50", "--speed", "0")
	game.Env = append(game.Env, "WSXD_SOCKET=unix:"+s.dir+"/hidden", "WSXD_SOCKET_FALLBACK="+s.address.Fallback, "WSXD_SOCKET_TOKEN="+s.address.Token)
	startProcess(t, game).mustExit(0)
	s.mustExit(0)
	mustContain(t, s.stdout.String(), `"ticks": 50`)
}

func TestALaunchThatCheckedNothingSaysSo(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		code int
		want string
		args []string
	}{
		{0, "never connected; nothing was checked", []string{"--", "true"}},
		{0, "did not come back; nothing was checked", []string{"--steam-wait", "10ms", "--", "true", "steamapps/game"}},
		{1, "", []string{"--", "false", "steamapps/game"}},
		{0, "", sampleGameArgs(t, "--ticks", "5")},
	} {
		p := startWsxd(t, append([]string{"run", "--http", "off"}, c.args...)...)
		p.mustExit(c.code)
		if said := p.stderr.String(); !strings.Contains(said, c.want) || c.want == "" && strings.Contains(said, "never connected") {
			t.Errorf("%q: %s", c.args, said)
		}
	}
}
