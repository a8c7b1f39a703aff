package proctree

import "syscall"

// dieWithParent goes by the thread that starts the process, so no goroutine may end while it is locked to one.
func dieWithParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGKILL }
