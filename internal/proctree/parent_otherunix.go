//go:build unix && !linux

package proctree

import "syscall"

// dieWithParent has no equivalent here: children outlive a parent that is killed outright.
func dieWithParent(*syscall.SysProcAttr) {}
