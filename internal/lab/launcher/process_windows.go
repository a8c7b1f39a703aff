package launcher

import (
	"os"
	"syscall"

	"golang.org/x/sys/windows"
)

// childAttributes gives a child a process group of its own, so that Ctrl-C reaches only the launcher.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

func terminate(p *os.Process) error {
	return windows.GenerateConsoleCtrlEvent(windows.CTRL_BREAK_EVENT, uint32(p.Pid))
}

func kill(p *os.Process) {
	_ = p.Kill() // it may be gone already
}
