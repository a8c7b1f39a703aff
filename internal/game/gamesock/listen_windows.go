package gamesock

import (
	"syscall"

	"golang.org/x/sys/windows"
)

const (
	errConnectionRefused = windows.WSAECONNREFUSED
	errConnectionReset   = windows.WSAECONNRESET
)

func makePrivate(string, string, syscall.RawConn) error { return nil }

// restrict replaces the access list that the socket inherited with one for this user alone.
func restrict(path string) error {
	user, err := windows.GetCurrentProcessToken().GetTokenUser()
	if err != nil {
		return err
	}
	descriptor, err := windows.SecurityDescriptorFromString("D:P(A;;GA;;;" + user.User.Sid.String() + ")")
	if err != nil {
		return err
	}
	list, _, err := descriptor.DACL()
	if err != nil {
		return err
	}
	const what = windows.DACL_SECURITY_INFORMATION | windows.PROTECTED_DACL_SECURITY_INFORMATION
	return windows.SetNamedSecurityInfo(path, windows.SE_FILE_OBJECT, what, nil, nil, list, nil)
}
