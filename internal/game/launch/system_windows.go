package launch

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

const holdWindowFor = time.Minute

var (
	compareObjectHandles  = windows.NewLazySystemDLL("kernelbase.dll").NewProc("CompareObjectHandles")
	getConsoleProcessList = windows.NewLazySystemDLL("kernel32.dll").NewProc("GetConsoleProcessList")
)

// startRelay keeps the relay off the console, so that closing that leaves the game's pipe whole.
func startRelay(command *exec.Cmd, files ...*os.File) (err error) {
	if command.Path, err = os.Executable(); err != nil {
		return err
	}
	command.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.DETACHED_PROCESS}
	for _, file := range files {
		if err := windows.SetHandleInformation(windows.Handle(file.Fd()), windows.HANDLE_FLAG_INHERIT, windows.HANDLE_FLAG_INHERIT); err != nil {
			return err
		}
		command.Args = append(command.Args, fmt.Sprint(file.Fd()))
		command.SysProcAttr.AdditionalInheritedHandles = append(command.SysProcAttr.AdditionalInheritedHandles, syscall.Handle(file.Fd()))
	}
	return command.Start()
}

// ignoreSignals has nothing to do in a process without a console.
func ignoreSignals() {}

func isBrokenPipe(err error) bool {
	return errors.Is(err, windows.ERROR_BROKEN_PIPE) || errors.Is(err, windows.ERROR_NO_DATA)
}

func isConsole(file *os.File) bool {
	return windows.GetConsoleMode(windows.Handle(file.Fd()), new(uint32)) == nil
}

// sameFile asks os.SameFile about disk files only, since that finds any two pipes or devices equal.
func sameFile(a, b *os.File) bool {
	if kind, _ := windows.GetFileType(windows.Handle(a.Fd())); kind == windows.FILE_TYPE_DISK {
		return sameOnDisk(a, b)
	}
	if a.Fd() == b.Fd() || isConsole(a) && isConsole(b) {
		return true
	}
	if compareObjectHandles.Find() != nil {
		return false
	}
	same, _, _ := compareObjectHandles.Call(a.Fd(), b.Fd())
	return uint32(same) != 0
}

// HoldWindow gives the user time to read an error, if the console would vanish with wsxd.
func HoldWindow() {
	var first uint32
	sharing, _, _ := getConsoleProcessList.Call(uintptr(unsafe.Pointer(&first)), 1)
	if sharing != 1 || !isConsole(os.Stdin) || !isConsole(os.Stderr) {
		return
	}
	fmt.Fprintln(os.Stderr, "Press Enter to close this window.")
	pressed := make(chan struct{})
	go func() {
		defer close(pressed)
		_, _ = os.Stdin.Read(make([]byte, 1))
	}()
	select {
	case <-pressed:
	case <-time.After(holdWindowFor):
	}
}
