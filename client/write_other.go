//go:build !unix && !windows

package client

import (
	"errors"
	"syscall"
)

// A game built for the browser, say, compiles and never finds a daemon.

func makeNonblocking(syscall.RawConn) error { return errors.ErrUnsupported }

func writeNow(uintptr, []byte) (int, error) { return 0, errors.ErrUnsupported }
