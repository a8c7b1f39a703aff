// Package launcher runs the daemons and games of the demo and the soak, apart
// from the user's own, and ends them with all that they started.
package launcher

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/wsxd/wsxd/internal/proctree"
)

// Command describes a Process.
type Command struct {
	Program   string
	Args, Env []string
	// Output is the file for all that it prints. Each start overwrites it.
	Output string
	// Held keeps its standard input open and empty until Release.
	Held bool
}

// Process is a child.
type Process struct {
	input  io.WriteCloser // nil unless held
	cmd    *exec.Cmd
	tree   *proctree.Tree
	output string
	exited chan struct{}
}

// Start starts a child, which the caller must Stop.
func Start(c Command) (*Process, error) {
	file, err := os.Create(c.Output)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	p := &Process{cmd: exec.Command(c.Program, c.Args...), output: c.Output, exited: make(chan struct{})}
	// The user's own settings must not send our bundles to their hub, or our daemons to their lobby.
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(strings.ToUpper(entry), "WSXD_") })
	p.cmd.Env = append(inherited, c.Env...)
	p.cmd.Stdout, p.cmd.Stderr = file, file
	if c.Held {
		if p.input, err = p.cmd.StdinPipe(); err != nil {
			return nil, err
		}
	}
	if p.tree, err = proctree.Start(p.cmd); err != nil {
		return nil, err
	}
	go func() {
		_ = p.cmd.Wait() // ProcessState tells how it ended
		close(p.exited)
	}()
	return p, nil
}

// Release sends a held process a line.
func (p *Process) Release() { _, _ = io.WriteString(p.input, "\n") } // fails if it has exited

// Wait returns nil once the process has exited, or else why ctx ended.
func (p *Process) Wait(ctx context.Context) error {
	select {
	case <-p.exited:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Failed reports whether the process has exited, and with an error.
func (p *Process) Failed() bool { return !p.Running() && !p.cmd.ProcessState.Success() }

// Running reports whether the process has yet to exit.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Stop asks the process to end, and kills it after the grace, or at once if that is 0. It may be nil.
func (p *Process) Stop(grace time.Duration) {
	if p == nil {
		return
	}
	if p.input != nil {
		p.input.Close()
	}
	p.tree.Stop(grace)
	<-p.exited
}

// Ending says how an exited process ended, with its last line.
func (p *Process) Ending() string {
	text := p.cmd.ProcessState.String()
	file, err := os.Open(p.output)
	if err != nil {
		return text
	}
	defer file.Close()
	const tailSize = 300
	_, _ = file.Seek(-tailSize, io.SeekEnd) // a shorter file is read from its start
	tail, _ := io.ReadAll(io.LimitReader(file, tailSize))
	if tail = bytes.TrimSpace(tail); len(tail) == 0 {
		return text
	}
	return fmt.Sprintf("%s: %s", text, tail[bytes.LastIndexByte(tail, '\n')+1:])
}
