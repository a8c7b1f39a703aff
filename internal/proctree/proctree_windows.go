package proctree

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

var resumeProcess = windows.NewLazySystemDLL("ntdll.dll").NewProc("NtResumeProcess")

type group struct {
	pid int
	job windows.Handle
}

// Start starts the command. The caller must Stop the tree, which also ends if this process does.
func Start(command *exec.Cmd) (*Tree, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, fmt.Errorf("cannot make a job object: %w", err)
	}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | windows.JOB_OBJECT_LIMIT_BREAKAWAY_OK
	_, _ = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation, // Stop works without
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	// Suspended, it can start nothing before it is in the job.
	command.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.CREATE_SUSPENDED}
	if err := command.Start(); err != nil {
		windows.CloseHandle(job)
		return nil, err
	}
	handleErr := command.Process.WithHandle(func(process uintptr) {
		if err = windows.AssignProcessToJobObject(job, windows.Handle(process)); err != nil {
			return
		}
		if status, _, _ := resumeProcess.Call(process); uint32(status) != 0 {
			err = windows.NTStatus(status)
		}
	})
	if err = cmp.Or(handleErr, err); err != nil {
		_ = command.Process.Kill()
		_ = command.Wait()
		windows.CloseHandle(job)
		return nil, fmt.Errorf("cannot run %s in a job object: %w", command.Path, err)
	}
	return &Tree{group: group{pid: command.Process.Pid, job: job}}, nil
}

// Signal is Ctrl-Break for those of the tree that share our console, since Windows has no other.
func (t *Tree) Signal(os.Signal) error {
	return windows.GenerateConsoleCtrlEvent(windows.CTRL_BREAK_EVENT, uint32(t.pid))
}

func (t *Tree) alive() bool {
	// JOBOBJECT_BASIC_ACCOUNTING_INFORMATION
	var counts struct {
		_               [4]int64
		_, _, active, _ uint32
	}
	err := windows.QueryInformationJobObject(t.job, windows.JobObjectBasicAccountingInformation,
		uintptr(unsafe.Pointer(&counts)), uint32(unsafe.Sizeof(counts)), nil)
	return err != nil || counts.active > 0
}

func (t *Tree) kill() {
	_ = windows.TerminateJobObject(t.job, 1) // closing it does the same
	windows.CloseHandle(t.job)
}
