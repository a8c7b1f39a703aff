package indextest

import (
	"os"
	"os/exec"
	"syscall"
	"testing"
)

// confine has a command run in dir, end when the tests do, and not be root, which PostgreSQL refuses.
func confine(t testing.TB, command *exec.Cmd, dir string) {
	const nobody = 65534
	command.Dir, command.SysProcAttr = dir, &syscall.SysProcAttr{Pdeathsig: syscall.SIGQUIT}
	if os.Geteuid() == 0 {
		command.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
		check(t, os.Chown(dir, nobody, nobody))
	}
}
