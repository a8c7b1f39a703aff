package launch

import (
	"errors"
	"os"

	"golang.org/x/sys/windows"
)

// standIn is not needed on Windows, where writing to a pipe without a reader
// fails but does not end the process.
type standIn struct{}

func startStandIn(_, _ *os.File) *standIn { return nil }
func (*standIn) letGoOfPipe()             {}
func (*standIn) dismiss()                 {}

func isBrokenPipe(err error) bool {
	return errors.Is(err, windows.ERROR_BROKEN_PIPE) || errors.Is(err, windows.ERROR_NO_DATA)
}
