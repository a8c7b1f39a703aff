//go:build unix

package launch

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"syscall"
)

// The stand-in waits for the end of descriptor 3, which comes when wsxd is
// gone. A line there first tells it to let go of its output.
const standInScript = `trap '' INT QUIT TERM HUP USR1 USR2
while read -r line <&3; do exec >/dev/null; done
exec cat 3<&-`

// standIn is an idle shell that takes over a stream if wsxd is killed, or ends
// before a process that the game started. Without a reader, their next output
// would end them with SIGPIPE. Where there is no shell it is nil.
type standIn struct {
	command  *exec.Cmd
	lifeline *os.File
	toPipe   bool
}

func startStandIn(stream, target *os.File) *standIn {
	watched, lifeline, err := os.Pipe()
	if err != nil {
		return nil
	}
	defer watched.Close()
	command := exec.Command(shell, "-c", standInScript, "wsxd-stand-in")
	command.Env = []string{"PATH=/usr/bin:/bin:" + os.Getenv("PATH")}
	command.Stdin, command.Stdout, command.ExtraFiles = stream, target, []*os.File{watched}
	if command.Start() != nil {
		lifeline.Close()
		return nil
	}
	info, err := target.Stat()
	return &standIn{command, lifeline, err != nil || info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0}
}

// letGoOfPipe spares whoever reads wsxd's output the wait for a process that
// the game left behind. A terminal or file keeps getting that process's output.
func (s *standIn) letGoOfPipe() {
	if s != nil && s.toPipe {
		_, _ = io.WriteString(s.lifeline, "\n") // fails if already dismissed
	}
}

func (s *standIn) dismiss() {
	if s != nil {
		_ = s.command.Process.Kill()
		_ = s.command.Wait()
		s.lifeline.Close()
	}
}

func isBrokenPipe(err error) bool { return errors.Is(err, syscall.EPIPE) }
