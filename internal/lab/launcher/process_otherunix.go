//go:build unix && !linux

package launcher

import "syscall"

// dieWithParent has no equivalent here: children outlive a launcher that is killed outright.
func dieWithParent(*syscall.SysProcAttr) {}
