package daemon

import (
	"errors"
	"strings"
	"testing"
)

func TestAJobIsAnsweredEvenIfItPanics(t *testing.T) {
	l := newLoop()
	defer close(l.stop)
	w := l.startWorker()
	var got error
	w.submit(func() error { panic("boom") }, func(err error) { got = err })
	if (<-l.calls)(); got == nil || !strings.Contains(got.Error(), "boom") {
		t.Errorf("got %v", got)
	}
}

func TestAJobIsAnsweredEvenIfTheQueueIsFull(t *testing.T) {
	w := &worker{loop: newLoop(), jobs: make(chan func())}
	var got error
	if w.submit(func() error { return nil }, func(err error) { got = err }); !errors.Is(got, errWorkerBusy) || w.refused != 1 {
		t.Errorf("got %v", got)
	}
}
