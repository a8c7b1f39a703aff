package launch

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"unsafe"

	"golang.org/x/sys/windows"
)

var shellExecuteEx = windows.NewLazySystemDLL("shell32.dll").NewProc("ShellExecuteExW")

// shellExecuteInfo is SHELLEXECUTEINFOW.
type shellExecuteInfo struct {
	size, mask                        uint32
	_                                 windows.HWND
	verb, file, parameters, directory *uint16
	show                              int32
	_                                 [4]uintptr
	_                                 uint32
	_, process                        windows.Handle
}

const (
	seeMaskNoCloseProcess = 0x40
	seeMaskNoAsync        = 0x100
	seeMaskFlagNoUI       = 0x400
)

// startElevated has Windows ask for the user's consent, if the lack of that is
// the cause. Such a game inherits nothing, and finds wsxd by the address file.
func startElevated(config Config, path string, cause error) (child, error) {
	if !errors.Is(cause, windows.ERROR_ELEVATION_REQUIRED) {
		return child{}, cause
	}
	if config.Contained {
		return child{}, fmt.Errorf("%w; run wsxd as administrator too", cause)
	}
	path, pathErr := filepath.Abs(path)
	folder, folderErr := os.Getwd()
	if err := cmp.Or(pathErr, folderErr); err != nil {
		return child{}, err
	}
	// None of these can hold a NUL, or the first attempt would have failed of that.
	info := shellExecuteInfo{
		mask: seeMaskNoCloseProcess | seeMaskNoAsync | seeMaskFlagNoUI, show: windows.SW_SHOWNORMAL,
		verb: windows.StringToUTF16Ptr("runas"), file: windows.StringToUTF16Ptr(path), directory: windows.StringToUTF16Ptr(folder),
		parameters: windows.StringToUTF16Ptr(windows.ComposeCommandLine(append([]string{"x"}, config.Args[1:]...))[1:]),
	}
	info.size = uint32(unsafe.Sizeof(info))
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if windows.CoInitializeEx(0, windows.COINIT_APARTMENTTHREADED|windows.COINIT_DISABLE_OLE1DDE) == nil {
		defer windows.CoUninitialize()
	}
	if started, _, err := shellExecuteEx.Call(uintptr(unsafe.Pointer(&info))); uint32(started) == 0 {
		return child{}, fmt.Errorf("%s must run as administrator: %w", path, err)
	}
	// The handle stays open for signal: one that we opened ourselves would lack the rights.
	pid, _ := windows.GetProcessId(info.process) // only informative
	return child{
		pid:    int(pid),
		signal: func(os.Signal) error { return windows.TerminateProcess(info.process, 1) },
		wait: func() Exit {
			code := uint32(1)
			if _, err := windows.WaitForSingleObject(info.process, windows.INFINITE); err == nil {
				_ = windows.GetExitCodeProcess(info.process, &code)
			}
			return Exit{Code: int(code)}
		},
	}, nil
}
