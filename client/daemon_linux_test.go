package client_test

import (
	"errors"
	"syscall"
)

// Loopback TCP swallows megabytes before a client must shed, and Godot cannot ask for less.
// Small segments tell godot/testdata/narrow.c to do that for it.
func init() {
	narrowTCP.Control = func(_, _ string, conn syscall.RawConn) error {
		var refused error
		err := conn.Control(func(fd uintptr) {
			refused = errors.Join(
				syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_MAXSEG, 536),
				syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVBUF, 8<<10))
		})
		return errors.Join(err, refused)
	}
}
