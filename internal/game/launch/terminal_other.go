//go:build !linux

package launch

import "os"

// terminal exists only on Linux; elsewhere a game's copied output is a pipe.
type terminal struct{}

func openTerminal(*os.File) (read, write *os.File, t *terminal) { return nil, nil, nil }
func (*terminal) passOnModes()                                  {}
func (*terminal) close()                                        {}
