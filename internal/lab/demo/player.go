package demo

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/wsxd/wsxd/internal/daemon/panel"
	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/files/userdir"
)

const (
	pollEvery = 25 * time.Millisecond
	stopGrace = 5 * time.Second
)

// player is one `wsxd run -- wsxd sample-game`.
type player struct {
	name, dir string
	lastTick  int
	gameArgs  []string
	env       []string

	addressFile, resultFile string
	gameInput               io.WriteCloser
	// output may be read once exited is closed.
	output bytes.Buffer
	exited chan struct{}
}

func (p *player) start(ctx context.Context, binary, scratch string, lobby []string) (err error) {
	p.addressFile, p.resultFile = filepath.Join(scratch, p.name+".address"), filepath.Join(scratch, p.name+".json")
	command := exec.CommandContext(ctx, binary, slices.Concat(
		[]string{"run", "--name", p.name, "--dir", p.dir, "--http", "127.0.0.1:0", "--address-file", p.addressFile, "--result", p.resultFile},
		lobby,
		[]string{"--", binary, "sample-game", "--hold", "--wait", "--ticks", fmt.Sprint(p.lastTick)},
		p.gameArgs,
	)...)
	// The user's own settings could point the demo at a real lobby or hub.
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(strings.ToUpper(entry), "WSXD_") })
	command.Env = append(inherited, p.env...)
	command.Stdout, command.Stderr, command.WaitDelay = &p.output, &p.output, stopGrace
	command.Cancel = func() error {
		p.gameInput.Close()
		if command.Process.Signal(os.Interrupt) != nil {
			return command.Process.Kill() // Windows cannot interrupt one process
		}
		return nil
	}
	if p.gameInput, err = command.StdinPipe(); err == nil {
		err = command.Start()
	}
	if err != nil {
		return fmt.Errorf("cannot start %s: %w", p.name, err)
	}
	p.exited = make(chan struct{})
	go func() {
		_ = command.Wait() // its result file tells more
		close(p.exited)
	}()
	return nil
}

// await returns the daemon's first status of which ready is true.
func (p *player) await(ctx context.Context, ready func(*status.Status) bool) (*status.Status, error) {
	for {
		if address, err := userdir.ReadAddress(p.addressFile); err == nil {
			if now, err := panel.Fetch(ctx, address.HTTP); err == nil && ready(now) {
				return now, nil
			}
		}
		select {
		case <-time.After(pollEvery):
		case <-p.exited:
			return nil, p.failure(ctx, "did not get ready")
		}
	}
}

func (p *player) releaseAfter(ctx context.Context, delay time.Duration) {
	go func() {
		select {
		case <-time.After(delay):
			_, _ = io.WriteString(p.gameInput, "\n") // fails if it has exited
		case <-ctx.Done():
		}
	}()
}

func (p *player) finalStatus(ctx context.Context) (*status.Status, error) {
	<-p.exited
	text, err := os.ReadFile(p.resultFile)
	if err != nil || ctx.Err() != nil {
		return nil, p.failure(ctx, "did not finish")
	}
	final := new(status.Status)
	return final, json.Unmarshal(text, final)
}

// reap waits for a process whose context has been cancelled.
func (p *player) reap() {
	if p.exited != nil {
		<-p.exited
	}
}

func (p *player) failure(ctx context.Context, what string) error {
	if cause := context.Cause(ctx); cause != nil {
		what += " (" + cause.Error() + ")"
	}
	lines := strings.Split(strings.TrimSpace(p.output.String()), "\n")
	return fmt.Errorf("%s %s; its last output: %s", p.name, what, strings.Join(lines[max(len(lines)-5, 0):], " | "))
}
