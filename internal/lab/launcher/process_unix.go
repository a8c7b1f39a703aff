//go:build unix

package launcher

import (
	"os"
	"syscall"
)

// childAttributes gives a child a process group of its own. Ctrl-C then reaches
// only the launcher, and a game's wrapper script is stopped with all that it started.
func childAttributes() *syscall.SysProcAttr {
	attributes := &syscall.SysProcAttr{Setpgid: true}
	dieWithParent(attributes)
	return attributes
}

func terminate(p *os.Process) error { return syscall.Kill(-p.Pid, syscall.SIGTERM) }

func kill(p *os.Process) {
	_ = syscall.Kill(-p.Pid, syscall.SIGKILL) // the group may be gone already
}
