package proctree

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// CanPin says that OnOneCore works on this system.
const CanPin = true

// OnOneCore confines the processes that start launches, and their children, to one core.
func OnOneCore(start func() error) error {
	// A child inherits the mask of the thread that forks it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var all, one unix.CPUSet
	if err := unix.SchedGetaffinity(0, &all); err != nil {
		return err
	}
	for core := 0; one.Count() == 0; core++ {
		if all.IsSet(core) {
			one.Set(core)
		}
	}
	if err := unix.SchedSetaffinity(0, &one); err != nil {
		return err
	}
	defer func() { _ = unix.SchedSetaffinity(0, &all) }() // it was allowed a moment ago
	return start()
}
