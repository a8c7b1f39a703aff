//go:build unix

package integration

import (
	"encoding/json"
	"testing"
)

func TestCheckTellsOfThePeersWhenTheGameFails(t *testing.T) {
	t.Parallel()
	failing := func(flags []string, bug ...string) []string {
		game := append([]string{"--json", "--", "sh", "-c", `"$@" >&2; exit 3`, "sh"}, sampleGameArgs(t, bug...)[1:]...)
		return append(flags, game...)
	}
	expect := func(p *process, code int, peers string, failed bool, words ...string) {
		t.Helper()
		p.mustExit(code)
		var result struct {
			Verdict string
			Check   struct {
				Passed, GameFailed bool
				Peers              string
				GameExitCode       int
			}
		}
		err := json.Unmarshal([]byte(p.stdout.String()), &result)
		if c := result.Check; err != nil || result.Verdict == "" || c.Passed != (code == 0) || c.Peers != peers || c.GameFailed != failed || c.GameExitCode != 3 {
			t.Errorf("%+v, %v", result, err)
		}
		mustContain(t, p.stderr.String(), words...)
	}
	host, joiner := launchPair(t, failing(nil), failing([]string{"--game-exit-ok", "4", "--game-exit-ok", "3"}))
	expect(host.process, 2, "agreed", true, "the game failed (exit code 3)", "The peers agreed", "up to tick 500")
	expect(joiner.process, 0, "agreed", false, "check passed")

	host, _ = launchPair(t, failing(nil), failing(nil, "--bug", "nan"))
	expect(host.process, 1, "differed", true, "did not agree", "also failed (exit code 3)")

	alone := startWsxd(t, failing([]string{"run", "--check", "--http", "off"})...)
	expect(alone, 2, "unproven", true, "agreement is not proven", "0 of the 1 expected peers")
}
