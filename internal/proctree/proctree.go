// Package proctree starts a process so that it can be ended with all that it
// starts: in a process group on Unix, and in a job object on Windows. Ctrl-C
// does not reach it.
package proctree

import (
	"sync"
	"syscall"
	"time"
)

const lookEvery = 10 * time.Millisecond

// Tree is a process and its descendants.
type Tree struct {
	group
	stopping sync.Once
}

// Stop asks the tree to end, and kills what is left after the grace. Someone
// must be waiting for its first process meanwhile.
func (t *Tree) Stop(grace time.Duration) {
	t.stopping.Do(func() {
		if grace > 0 && t.alive() && t.Signal(syscall.SIGTERM) == nil {
			for deadline := time.Now().Add(grace); t.alive() && time.Now().Before(deadline); {
				time.Sleep(lookEvery)
			}
		}
		t.kill()
	})
}
