package daemon

import (
	"errors"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/game"
	"github.com/wsxd/wsxd/internal/game/gamesock"
)

// noComparer lets a Session begin a match.
type noComparer struct{ game.Comparer }

func (noComparer) Begin(*game.Match) {}

func TestBundlesWaitForTheDiskWithinBounds(t *testing.T) {
	f := &findings{core: &core{loop: newLoop(), log: zap.NewNop()}}
	f.session = game.NewSession(game.Config{Now: func() time.Duration { return 0 }, Log: f.log, Machine: map[string]string{}}, noComparer{})
	f.session.Handle(nil, &gamesock.Hello{})
	f.session.Handle(nil, &gamesock.Begin{Match: "m"})
	postpone := func(size int64) {
		f.postpone(&writing{session: f.session, match: f.session.Latest(), finding: new(status.Finding), packed: &bundle.Packed{Size: size}})
	}
	postpone(unwrittenBytes - 100)
	if postpone(101); len(f.waiting) != 1 || f.lost != 1 {
		t.Fatalf("beyond the bytes, %d wait and %d are lost", len(f.waiting), f.lost)
	}
	for range unwrittenKept {
		postpone(1)
	}
	for _, c := range []struct {
		now           time.Duration
		waiting, lost int
	}{{unwrittenPatience - 1, unwrittenKept, 2}, {unwrittenPatience, unwrittenKept - 1, 3}} {
		f.loop.now = c.now
		if f.retried(f.waiting[0], errors.New("no space left on device")); len(f.waiting) != c.waiting || f.lost != c.lost {
			t.Errorf("at %v, %d wait and %d are lost", c.now, len(f.waiting), f.lost)
		}
	}
}
