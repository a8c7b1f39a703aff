package client

import "syscall"

func noDebugger() bool {
	present, _, _ := syscall.NewLazyDLL("kernel32.dll").NewProc("IsDebuggerPresent").Call()
	return present == 0
}
