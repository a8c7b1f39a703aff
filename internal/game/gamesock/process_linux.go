package gamesock

import (
	"net"
	"syscall"
)

// processOf returns the id of the process at the other end, or 0.
func processOf(socket net.Conn) (pid int) {
	local, ok := socket.(*net.UnixConn)
	if !ok {
		return 0
	}
	if raw, err := local.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			if peer, err := syscall.GetsockoptUcred(int(fd), syscall.SOL_SOCKET, syscall.SO_PEERCRED); err == nil {
				pid = int(peer.Pid)
			}
		})
	}
	return pid
}
