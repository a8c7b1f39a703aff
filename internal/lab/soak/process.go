package soak

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// process is a child whose output goes to a file, which each start overwrites.
type process struct {
	cmd    *exec.Cmd
	output string
	exited chan struct{}
	err    error // set before exited closes
}

func startProcess(args, env []string, output string) (*process, error) {
	file, err := os.Create(output)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	p := &process{cmd: exec.Command(args[0], args[1:]...), output: output, exited: make(chan struct{})}
	// The user's own settings must not send a soak's bundles to their hub, or its daemons to their lobby.
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(strings.ToUpper(entry), "WSXD_") })
	p.cmd.Env = append(inherited, env...)
	p.cmd.Stdout, p.cmd.Stderr, p.cmd.SysProcAttr = file, file, childAttributes()
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		p.err = p.cmd.Wait()
		close(p.exited)
	}()
	return p, nil
}

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// stop asks the process to end, and kills it after the grace, or at once if that is 0.
func (p *process) stop(grace time.Duration) {
	if p == nil {
		return
	}
	if grace > 0 && p.running() && terminate(p.cmd.Process) == nil {
		select {
		case <-p.exited:
		case <-time.After(grace):
		}
	}
	kill(p.cmd.Process)
	<-p.exited
}

// obituary says how an exited process ended, with its last line.
func (p *process) obituary() string {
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
