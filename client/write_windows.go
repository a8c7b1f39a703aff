package client

import (
	"errors"
	"syscall"
	"unsafe"
)

const (
	fionbio        = 0x8004667e
	wsaewouldblock = syscall.Errno(10035)
)

// makeNonblocking affects only writeNow: package net uses overlapped calls, which ignore the mode.
func makeNonblocking(raw syscall.RawConn) error {
	var ioctlErr error
	err := raw.Control(func(fd uintptr) {
		on, returned := uint32(1), uint32(0)
		ioctlErr = syscall.WSAIoctl(syscall.Handle(fd), fionbio, (*byte)(unsafe.Pointer(&on)), 4, nil, 0, &returned, nil, 0)
	})
	return errors.Join(err, ioctlErr)
}

func writeNow(fd uintptr, data []byte) (int, error) {
	var sent uint32
	buffer := syscall.WSABuf{Len: uint32(len(data)), Buf: &data[0]}
	err := syscall.WSASend(syscall.Handle(fd), &buffer, 1, &sent, 0, nil, nil)
	if errors.Is(err, wsaewouldblock) {
		return 0, nil
	}
	return int(sent), err
}
