//go:build unix && !linux

package soak

import "syscall"

// dieWithParent has no equivalent here: children outlive a soak that is killed outright.
func dieWithParent(*syscall.SysProcAttr) {}
