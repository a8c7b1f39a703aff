package gamesock

import (
	"syscall"

	"golang.org/x/sys/windows"
)

const (
	errConnectionRefused = windows.WSAECONNREFUSED
	errConnectionReset   = windows.WSAECONNRESET
)

func makePrivate(string, string, syscall.RawConn) error { return nil }
