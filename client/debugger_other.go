//go:build !windows

package client

import (
	"bytes"
	"os"
)

// noDebugger is false where the system does not tell.
func noDebugger() bool {
	status, _ := os.ReadFile("/proc/self/status")
	return bytes.Contains(status, []byte("\nTracerPid:\t0\n"))
}
