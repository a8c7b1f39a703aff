package integration

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/wsxd/wsxd/internal/replay"
)

func TestSyncTestGuide(t *testing.T) {
	t.Parallel()
	if lines := followPage(t, "synctest.md", "Try it", func(_, _, _ string) {}); lines != 5 {
		t.Errorf("followed %d lines", lines)
	}
}

func TestSyncTestOfTheCAndCSharpClients(t *testing.T) {
	t.Parallel()
	// The guides' games, whose loads leave out the generator if FORGET is set.
	for language, edits := range map[string][]string{
		"c": {
			`client = wsxd_open(&(wsxd_options){.game = "balls", .build = "1.0"});`, `wsxd *open_with_snapshots(void); client = open_with_snapshots();`,
			`memcpy(&rng, data,`, `if (!getenv("FORGET")) memcpy(&rng, data,`,
		},
		"csharp": {
			`wsxd = new WsxdClient(new WsxdOptions { Game = "balls", Build = "1.0" });`, `wsxd;
			Game() => wsxd = Snapshots.Open(() => {
				var bytes = new System.IO.MemoryStream();
				var to = new System.IO.BinaryWriter(bytes);
				foreach (var ball in balls) { to.Write(ball.X); to.Write(ball.Speed); }
				to.Write(rng);
				return bytes.ToArray();
			}, (tick, data) => {
				var from = new System.IO.BinaryReader(new System.IO.MemoryStream(data));
				for (int i = 0; i < balls.Length; i++) balls[i] = new Ball { X = from.ReadSingle(), Speed = from.ReadSingle() };
				if (Environment.GetEnvironmentVariable("FORGET") == null) rng = from.ReadUInt32();
			});`,
		},
	} {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			dir, game := t.TempDir(), guideGame(t, language, edits...)
			runWsxd(t, 0, append([]string{"run", "--dir", dir, "--http", "off", "--"}, game...)...)
			recordings, _ := filepath.Glob(filepath.Join(dir, "recordings", "*.wsr"))
			if len(recordings) != 1 {
				t.Fatalf("the recordings are %q", recordings)
			}
			args := []string{"synctest", recordings[0], "--until", "40", "--dir", dir, "--"}
			mustContain(t, runWsxd(t, 0, slices.Concat(args, game)...), "39 rollbacks and 1 load")
			mustContain(t, runWsxd(t, 1, slices.Concat(args, []string{"env", "FORGET=1"}, game)...), "not restored on rollback", "save of tick 1,", "rng ")
		})
	}
}

func TestSyncTestOfAGameThatPulls(t *testing.T) {
	t.Parallel()
	recording := recordAlone(t, "--ticks", "130")
	for bug, want := range map[string][]string{
		"rollback-leak": {"rollback-differs 119 teams[0].moves", "rollback (shown)"},
		"bad-load":      {"load-differs 1 teams[2].mass", "load (shown)"},
	} {
		t.Run(bug, func(t *testing.T) {
			t.Parallel()
			synctest := func(file string) (result replay.Result) {
				printed := runWsxd(t, 1, "synctest", file, "--dir", t.TempDir(), "--json", "--", wsxdBinary(t), "sample-game", "--detail", "pull", "--bug", bug)
				if err := json.Unmarshal([]byte(printed), &result); err != nil || result.SyncTest == nil || result.SyncTest.Save == nil {
					t.Fatalf("%v: %s", err, printed)
				}
				mustContain(t, fmt.Sprint(result.Verdict, " ", *result.SyncTest.Save, " ", result.SyncTest.Field), want[0])
				return result
			}
			bundle := synctest(recording).Divergence.Bundle
			var report struct {
				Leads []struct{ Kind, Confidence string }
			}
			if err := json.Unmarshal([]byte(readZip(t, bundle)["report.json"]), &report); err != nil || len(report.Leads) == 0 {
				t.Fatalf("%v: %+v", err, report)
			}
			mustContain(t, fmt.Sprintf("%s (%s)", report.Leads[0].Kind, report.Leads[0].Confidence), want[1])
			if bug == "rollback-leak" {
				synctest(bundle)
			}
		})
	}
}
