//go:build unix

package gamesock

import (
	"syscall"
)

const (
	errConnectionRefused = syscall.ECONNREFUSED
	errConnectionReset   = syscall.ECONNRESET
)

// makePrivate runs before bind. Linux gives the file the socket's mode, so it
// is never open to others; other systems refuse, and rely on private.Restrict.
func makePrivate(_, _ string, socket syscall.RawConn) error {
	return socket.Control(func(fd uintptr) { _ = syscall.Fchmod(int(fd), 0o600) })
}
