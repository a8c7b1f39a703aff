package bundle

import (
	"errors"
	"syscall"
	"testing"
)

// A limit on the size of files makes a write fail halfway, as a full disk does.
func TestFailedWriteLeavesNothingBehind(t *testing.T) {
	dir, evidence := t.TempDir(), complete(t)
	var usual syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1000, Max: usual.Max}))
	_, _, err := Write(dir, evidence)
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual))
	if left := filesIn(t, dir); !errors.Is(err, syscall.EFBIG) || len(left) > 0 {
		t.Errorf("got %v, and %v", err, left)
	}
}
