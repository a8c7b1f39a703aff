//go:build unix

package launch

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

func startRelay(command *exec.Cmd, lifeline, log *os.File) error {
	// On Linux this outlasts an update, and hides the relay from a signal sent to all that is named wsxd.
	command.Path = "/proc/self/exe"
	_, err := os.Stat(command.Path)
	if err != nil {
		if command.Path, err = os.Executable(); err != nil {
			return err
		}
	}
	command.Args, command.ExtraFiles = append(command.Args, "3", "4"), []*os.File{lifeline, log}
	return command.Start()
}

func ignoreSignals() {
	catchBrokenPipes()
	signal.Ignore(forwarded...)
}

func isBrokenPipe(err error) bool { return errors.Is(err, syscall.EPIPE) }
func isConsole(*os.File) bool     { return false }
func sameFile(a, b *os.File) bool { return sameOnDisk(a, b) }

func startElevated(_ Config, _ string, cause error) (child, error) { return child{}, cause }

// HoldWindow does nothing here: a terminal outlives its program.
func HoldWindow() {}
