//go:build !linux && !windows

package proctree

import "errors"

// CanPin says that OnOneCore works on this system.
const CanPin = false

// OnOneCore fails, since this system does not confine a process to a core.
func OnOneCore(func() error) error { return errors.ErrUnsupported }
