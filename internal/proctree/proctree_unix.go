//go:build unix

package proctree

import (
	"os"
	"os/exec"
	"syscall"
)

type group struct{ pid int }

// Start starts the command. The caller must Stop the tree.
func Start(command *exec.Cmd) (*Tree, error) {
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	dieWithParent(command.SysProcAttr)
	if err := command.Start(); err != nil {
		return nil, err
	}
	return &Tree{group: group{pid: command.Process.Pid}}, nil
}

// Signal reaches the whole tree.
func (t *Tree) Signal(s os.Signal) error { return syscall.Kill(-t.pid, s.(syscall.Signal)) }

func (t *Tree) alive() bool { return t.Signal(syscall.Signal(0)) == nil }

func (t *Tree) kill() { _ = t.Signal(syscall.SIGKILL) } // the group may be gone already
