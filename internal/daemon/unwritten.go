package daemon

import (
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/game"
	"github.com/wsxd/wsxd/internal/game/gamesock"
)

const (
	troubleWriting = "a bundle could not be written"
	// At most so many bundles and bytes wait for the disk, each for unwrittenPatience.
	unwrittenKept     = 16
	unwrittenBytes    = bundle.MaxSize
	unwrittenPatience = 30 * time.Minute
	// Each failed try briefly takes what room the disk has left, so tries become rarer.
	firstRetry, rarestRetry = time.Second, 15 * time.Second
)

// writing is a bundle on its way to the disk.
type writing struct {
	session *game.Session
	match   *game.Match
	tick    uint32
	finding *status.Finding
	packed  *bundle.Packed
	path    string
	// onWritten is optional.
	onWritten func(path string, report *bundle.Report)

	failedAt, retryAt time.Duration
	trying            bool
}

// unwritten holds the bundles that met a full or unwritable disk.
type unwritten struct {
	waiting []*writing
	// closing makes each try the last.
	closing bool
	lost    int
}

func (u *unwritten) noneWait() bool { return len(u.waiting) == 0 }

// postpone prefers the earlier bundles, since later desyncs often repeat them.
func (f *findings) postpone(w *writing) {
	room := int64(unwrittenBytes)
	for _, earlier := range f.waiting {
		room -= earlier.packed.Size
	}
	if w.packed == nil || w.packed.Size > room || len(f.waiting) == unwrittenKept {
		f.giveUp(w)
		return
	}
	w.failedAt, w.retryAt = f.loop.now, f.loop.now+firstRetry
	f.waiting = append(f.waiting, w)
}

func (f *findings) giveUp(w *writing) {
	f.lost++
	f.log.Error("a bundle is lost", zap.Uint32("tick", w.tick), zap.String("error", w.finding.Error))
	w.session.Tell(w.match, gamesock.Error{
		Message: fmt.Sprintf("the bundle for tick %d of match %.80q is lost: %.500s", w.tick, w.match.Begin.Match, w.finding.Error),
	})
}

func (f *findings) retryOnceMore() {
	f.closing = true
	f.retry()
}

func (f *findings) retry() {
	for _, w := range slices.Clone(f.waiting) {
		if !w.trying && (f.closing || f.loop.now >= w.retryAt) {
			w.trying = true
			f.bundler.submit(func() error { return f.store(w) }, func(err error) { f.retried(w, err) })
		}
	}
}

func (f *findings) retried(w *writing, err error) {
	waited := f.loop.now - w.failedAt
	switch {
	case err == nil:
		f.written(w)
	case f.closing || waited >= unwrittenPatience:
		f.giveUp(w)
	default:
		w.trying, w.retryAt = false, f.loop.now+min(waited/4, rarestRetry)
		return
	}
	if f.waiting = slices.DeleteFunc(f.waiting, func(other *writing) bool { return other == w }); f.noneWait() && f.lost == 0 {
		f.troubles.remove(troubleWriting)
	}
}
