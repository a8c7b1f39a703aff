package replay

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/wsxd/wsxd/internal/files/retain"
	"github.com/wsxd/wsxd/internal/game"
)

func (r *replayer) hasDump(tick uint32) bool {
	return slices.ContainsFunc(r.dumps, func(d Dump) bool { return d.Tick == tick })
}

// dump saves a tick's state at path, or under Dir if that is empty, and its trace beside it.
func (a *attempt) dump(tick uint32, path string) {
	a.withState(tick, func(p *game.Pin) {
		dump := Dump{Tick: tick, Problem: p.NoDetail}
		if path == "" {
			path = a.outputPath(fmt.Sprintf("t%d.json", tick))
		}
		if p.Detail != nil {
			if err := saveDump(&dump, path, p); err != nil {
				dump.Problem = err.Error()
			} else {
				a.notify("saved the state of tick %d as %s", tick, path)
			}
		}
		if dump.Problem != "" {
			a.notify("no dump of tick %d: %s", tick, dump.Problem)
		}
		a.dumps = append(slices.DeleteFunc(a.dumps, func(d Dump) bool { return d.Tick == tick }), dump)
	})
}

func saveDump(dump *Dump, path string, p *game.Pin) error {
	if err := retain.Replace(path, append(slices.Clip(p.Detail), '\n')); err != nil {
		return err
	}
	dump.State = path
	tracePath, trace := strings.TrimSuffix(path, ".json")+".trace.json", p.Trace()
	if trace == nil {
		trace = []byte("[]")
	}
	if err := retain.Replace(tracePath, append(slices.Clip(trace), '\n')); err != nil {
		return err
	}
	dump.Trace = tracePath
	return nil
}

func (a *attempt) noteMissingDumps() {
	for _, tick := range a.DumpAt {
		if !a.hasDump(tick) {
			a.dumps = append(a.dumps, Dump{Tick: tick, Problem: "the game did not send this tick"})
		}
	}
}

// outputPath names a file of this replay under Dir, and makes room there.
func (r *replayer) outputPath(suffix string) string {
	const prefix = "replay-"
	dir := filepath.Join(r.Dir, "replays")
	// A failure leaves old files for the next replay to remove.
	_, _ = retain.Prune(dir, time.Now(), retain.Policy{
		MaxAge: 30 * 24 * time.Hour, MaxBytes: 1 << 30,
		Match: func(name string) bool { return strings.HasPrefix(name, prefix) },
	})
	return filepath.Join(dir, fmt.Sprintf("%s%s-p%d-%s", prefix, r.startedAt.UTC().Format("20060102-150405"), os.Getpid(), suffix))
}
