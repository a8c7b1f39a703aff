//go:build !linux

package launch

import "os"

// terminal exists only on Linux; elsewhere a game's copied output is a pipe.
type terminal struct{}

func openTerminal(*os.File) (read, write *os.File) { return nil, nil }
func followTerminal(_, _ *os.File) *terminal       { return nil }
func (*terminal) passOnModes()                     {}
func (*terminal) close()                           {}
