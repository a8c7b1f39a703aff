package gamesock

import (
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"
)

// readTrickle is socket.Read for a game that sends a little now and then. An
// ordinary system call wakes the runtime's monitor thread, which costs more than
// handling a tick; a raw one does not, and is safe since the socket never blocks.
func readTrickle(socket net.Conn, buffer []byte) (int, error) {
	withDescriptor, ok := socket.(syscall.Conn)
	if !ok || len(buffer) == 0 {
		return socket.Read(buffer)
	}
	raw, err := withDescriptor.SyscallConn()
	if err != nil {
		return 0, err
	}
	var count uintptr
	var errno syscall.Errno
	err = raw.Read(func(descriptor uintptr) (done bool) {
		for errno = syscall.EINTR; errno == syscall.EINTR; {
			count, _, errno = syscall.RawSyscall(syscall.SYS_READ, descriptor, uintptr(unsafe.Pointer(&buffer[0])), uintptr(len(buffer)))
		}
		return errno != syscall.EAGAIN
	})
	switch {
	case err != nil:
		return 0, err
	case errno != 0:
		return 0, os.NewSyscallError("read", errno)
	case count == 0:
		return 0, io.EOF
	}
	return int(count), nil
}
