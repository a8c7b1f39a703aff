//go:build unix

package client

import (
	"errors"
	"syscall"
)

// makeNonblocking has nothing to do: package net has done it.
func makeNonblocking(syscall.RawConn) error { return nil }

func writeNow(fd uintptr, data []byte) (int, error) {
	n, err := syscall.Write(int(fd), data)
	if errors.Is(err, syscall.EAGAIN) || errors.Is(err, syscall.EINTR) {
		return 0, nil
	}
	return max(n, 0), err
}
