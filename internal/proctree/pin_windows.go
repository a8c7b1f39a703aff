package proctree

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

// CanPin says that OnOneCore works on this system.
const CanPin = true

// OnOneCore confines the processes that start launches, and their children, to one core.
func OnOneCore(start func() error) error {
	kernel, self := windows.NewLazySystemDLL("kernel32.dll"), uintptr(windows.CurrentProcess())
	get, set := kernel.NewProc("GetProcessAffinityMask"), kernel.NewProc("SetProcessAffinityMask")
	var all, system uintptr
	if ok, _, err := get.Call(self, uintptr(unsafe.Pointer(&all)), uintptr(unsafe.Pointer(&system))); ok == 0 {
		return err
	}
	// A child inherits its parent's mask.
	if ok, _, err := set.Call(self, all&-all); ok == 0 {
		return err
	}
	defer func() { _, _, _ = set.Call(self, all) }() // it was allowed a moment ago
	return start()
}
