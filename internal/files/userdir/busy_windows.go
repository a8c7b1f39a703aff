package userdir

import (
	"errors"

	"golang.org/x/sys/windows"
)

// mayBeOpen reports an error that Windows gives for replacing or removing a file that someone reads.
func mayBeOpen(err error) bool {
	return errors.Is(err, windows.ERROR_ACCESS_DENIED) || errors.Is(err, windows.ERROR_SHARING_VIOLATION)
}
