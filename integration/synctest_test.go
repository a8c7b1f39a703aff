package integration

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/wsxd/wsxd/internal/replay"
)

func TestSyncTestGuide(t *testing.T) {
	t.Parallel()
	if lines := followPage(t, "synctest.md", "Try it", func(_, _, _ string) {}); lines != 5 {
		t.Errorf("followed %d lines", lines)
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
