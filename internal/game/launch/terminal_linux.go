package launch

import (
	"fmt"
	"os"
	"os/signal"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// modeCheckEvery catches a game that changes modes and then prints nothing.
const modeCheckEvery = 100 * time.Millisecond

// terminal is a pseudo-terminal for the game's output, so that the game keeps
// its colours and line buffering. Its input and job control stay with the real one.
type terminal struct {
	real, master int
	stop         chan struct{}

	mu     sync.Mutex
	modes  unix.Termios
	closed bool
}

// openTerminal returns nothing if target is no terminal, or none can be made.
func openTerminal(target *os.File) (read, write *os.File) {
	modes, err := unix.IoctlGetTermios(int(target.Fd()), unix.TCGETS)
	if err != nil {
		return nil, nil
	}
	if read, write, err = openPseudoTerminal(); err != nil {
		return nil, nil
	}
	// The real terminal expands line feeds; doing so twice would double the returns.
	modes.Oflag &^= unix.OPOST
	_ = unix.IoctlSetTermios(int(read.Fd()), unix.TCSETS, modes) // the defaults work too
	return read, write
}

// followTerminal returns nil unless read came from openTerminal.
func followTerminal(read, target *os.File) *terminal {
	modes, err := unix.IoctlGetTermios(int(read.Fd()), unix.TCGETS)
	if err != nil {
		return nil
	}
	// A descriptor of its own stays valid after the copier has closed the other.
	master, err := unix.FcntlInt(read.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	t := &terminal{real: int(target.Fd()), master: master, modes: *modes, stop: make(chan struct{})}
	t.passOnSize()
	go t.follow()
	return t
}

func openPseudoTerminal() (master, slave *os.File, err error) {
	if master, err = os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0); err != nil {
		return nil, nil, err
	}
	number, err := unix.IoctlGetUint32(int(master.Fd()), unix.TIOCGPTN)
	if err == nil {
		err = unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0)
	}
	if err == nil {
		slave, err = os.OpenFile(fmt.Sprintf("/dev/pts/%d", number), os.O_RDWR|unix.O_NOCTTY, 0)
	}
	if err != nil {
		master.Close()
		return nil, nil, err
	}
	return master, slave, nil
}

func (t *terminal) follow() {
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, unix.SIGWINCH)
	defer signal.Stop(resized)
	for {
		select {
		case <-resized:
			// The game had the signal too, but may have asked before we knew.
			if t.passOnSize() {
				_ = unix.Kill(0, unix.SIGWINCH)
			}
		case <-time.After(modeCheckEvery):
			t.passOnModes()
		case <-t.stop:
			return
		}
	}
}

func (t *terminal) passOnSize() (changed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return false
	}
	size, err := unix.IoctlGetWinsize(t.real, unix.TIOCGWINSZ)
	old, oldErr := unix.IoctlGetWinsize(t.master, unix.TIOCGWINSZ)
	return err == nil && oldErr == nil && *size != *old && unix.IoctlSetWinsize(t.master, unix.TIOCSWINSZ, size) == nil
}

// passOnModes serves curses, which sets the input's modes through its output.
func (t *terminal) passOnModes() {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return
	}
	wanted, err := unix.IoctlGetTermios(t.master, unix.TCGETS)
	if err != nil || *wanted == t.modes {
		return
	}
	t.modes = *wanted
	if current, err := unix.IoctlGetTermios(t.real, unix.TCGETS); err == nil {
		wanted.Oflag = wanted.Oflag&^unix.OPOST | current.Oflag&unix.OPOST
		_ = unix.IoctlSetTermios(t.real, unix.TCSETS, wanted) // fails if the terminal has gone
	}
}

func (t *terminal) close() {
	if t == nil {
		return
	}
	t.passOnModes()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
	close(t.stop)
	unix.Close(t.master)
}
