// Package launch starts a game so that it behaves as if wsxd were not there.
package launch

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/wsxd/wsxd/internal/proctree"
)

// Config describes a launch.
type Config struct {
	// Args is the program and its arguments.
	Args []string
	// Socket, Fallback and Token become WSXD_SOCKET, WSXD_SOCKET_FALLBACK and
	// WSXD_SOCKET_TOKEN, unset if empty.
	Socket, Fallback, Token string
	// WebURL becomes WSXD_WEB_SOCKET_URL in the same way.
	WebURL string
	// Env holds further KEY=value entries. The rest is inherited, less wsxd's
	// settings that can hold a secret, and any WSXD_ variable with one of Secrets.
	Env     []string
	Secrets []string
	// Copy, if set, also gets the game's output, in whole lines and one Write at
	// a time. It must not block.
	Copy io.Writer
	// Stdout and Stderr default to ours.
	Stdout, Stderr *os.File
	// NoStdin gives the game an empty input instead of ours.
	NoStdin bool
	// Contained makes Stop end all that the game started too. The caller must then Stop it, even after its exit.
	Contained bool
}

// Exit is how a game ended.
type Exit struct {
	// Code is the game's exit code, or 128+n after signal n.
	Code int
	// Signal describes that signal, and is empty if the game exited by itself.
	Signal string
	// Interrupted means that wsxd was asked to stop while the game ran.
	Interrupted bool
}

// Failed reports an exit code that is neither 0 nor an accepted one.
func (e Exit) Failed(accepted []int) bool { return e.Code != 0 && !slices.Contains(accepted, e.Code) }

func (e Exit) String() string {
	if e.Signal != "" {
		return "killed by signal: " + e.Signal
	}
	if code := uint32(e.Code); code >= 1<<31 {
		return fmt.Sprintf("exit code %#x", code) // a crash on Windows, known by its hex digits
	}
	return fmt.Sprintf("exit code %d", e.Code)
}

// Game is a launched game.
type Game struct {
	child
	interrupted  atomic.Bool
	done, doomed chan struct{}
	exit         Exit
}

// Start launches the game. Until it exits, a signal sent to wsxd reaches it
// once and does not end wsxd. From now on, nor does a closed standard output.
func Start(config Config) (*Game, error) {
	if len(config.Args) == 0 {
		return nil, errors.New("there is no game to launch; name it after --")
	}
	output := openOutput(config)
	signals := catchSignals()
	child, err := startProcess(config, output)
	output.handOver()
	if err != nil {
		signal.Stop(signals)
		output.finish(func() bool { return true })
		return nil, fmt.Errorf("cannot launch the game: %w", err)
	}
	game := &Game{child: child, done: make(chan struct{}), doomed: make(chan struct{})}
	stopForwarding := game.forward(signals)
	go func() {
		game.exit = child.wait()
		output.finish(game.interrupted.Load)
		stopForwarding()
		game.exit.Interrupted = game.interrupted.Load()
		close(game.done)
	}()
	return game, nil
}

// child is the game's process or, under Config.Contained, its tree.
type child struct {
	pid    int
	wait   func() Exit
	signal func(os.Signal) error
	// tree is nil unless the game is contained.
	tree *proctree.Tree
}

func startProcess(config Config, output *output) (child, error) {
	var tree *proctree.Tree
	start := func(args []string) (command *exec.Cmd, err error) {
		command = exec.Command(args[0], args[1:]...)
		if errors.Is(command.Err, exec.ErrDot) {
			command.Err = nil // Windows finds a game in the current folder, and the user named it
		}
		command.Env = environment(os.Environ(), config)
		command.Stdout, command.Stderr = output.stdout, output.stderr
		if !config.NoStdin {
			command.Stdin = os.Stdin
		}
		// Outside the terminal's process group, a game that reads it would be stopped.
		if !config.Contained || runtime.GOOS != "windows" && !config.NoStdin && term.IsTerminal(int(os.Stdin.Fd())) {
			return command, command.Start()
		}
		tree, err = proctree.Start(command)
		return command, err
	}
	command, err := start(config.Args)
	if errors.Is(err, syscall.ENOEXEC) && isScript(command.Path) {
		command, err = start(append([]string{shell, command.Path}, config.Args[1:]...))
	}
	if err != nil {
		return startElevated(config, command.Path, err)
	}
	started := child{pid: command.Process.Pid, signal: command.Process.Signal, tree: tree, wait: func() Exit {
		_ = command.Wait() // the state tells all
		return exitOf(command.ProcessState)
	}}
	if tree != nil {
		started.signal = tree.Signal
	}
	return started, nil
}

const shell = "/bin/sh"

// isScript tells a text file, which a shell would run even without "#!".
func isScript(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	head, err := io.ReadAll(io.LimitReader(file, 256))
	return err == nil && !slices.Contains(head, 0)
}

// withheld are the variables that a game must not inherit. Invites and URLs can hold secrets.
var withheld = []string{
	"WSXD_SECRET", "WSXD_HUB_TOKEN", "WSXD_ADMIN_TOKEN", "WSXD_JOIN", "WSXD_ICE_SERVER", "WSXD_UPLOAD", "WSXD_CONFIG",
	"WSXD_SOCKET", "WSXD_SOCKET_FALLBACK", "WSXD_SOCKET_TOKEN", "WSXD_WEB_SOCKET_URL",
}

func environment(inherited []string, config Config) []string {
	env := slices.DeleteFunc(inherited, func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		name = strings.ToUpper(name)
		holds := func(secret string) bool { return secret != "" && strings.Contains(value, secret) }
		// A short secret can be part of any path, and the game needs this one.
		searched := strings.HasPrefix(name, "WSXD_") && name != "WSXD_ADDRESS_FILE"
		return slices.Contains(withheld, name) || searched && slices.ContainsFunc(config.Secrets, holds)
	})
	if config.Socket != "" {
		env = append(env, "WSXD_SOCKET="+config.Socket)
	}
	if config.Fallback != "" {
		env = append(env, "WSXD_SOCKET_FALLBACK="+config.Fallback)
	}
	if config.Token != "" {
		env = append(env, "WSXD_SOCKET_TOKEN="+config.Token)
	}
	if config.WebURL != "" {
		env = append(env, "WSXD_WEB_SOCKET_URL="+config.WebURL)
	}
	return append(env, config.Env...)
}

func exitOf(state *os.ProcessState) Exit {
	if state == nil {
		return Exit{Code: 1}
	}
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return Exit{Code: 128 + int(status.Signal()), Signal: status.Signal().String()}
	}
	return Exit{Code: state.ExitCode()}
}

// PID is the game's process id.
func (g *Game) PID() int { return g.pid }

// Doomed closes when the system is about to end wsxd, whatever the game does:
// Windows allows some five seconds after the console was closed.
func (g *Game) Doomed() <-chan struct{} { return g.doomed }

// Done closes when the game has exited and its output is copied. A process
// that it left behind does not hold that up.
func (g *Game) Done() <-chan struct{} { return g.done }

// Wait waits for Done.
func (g *Game) Wait() Exit {
	<-g.done
	return g.exit
}

// Stop asks the game to end, kills it after grace, and waits. Windows has no
// way to ask, so there it is killed at once.
func (g *Game) Stop(grace time.Duration) Exit {
	if g.tree != nil {
		g.tree.Stop(grace)
		return g.Wait()
	}
	if g.signal(syscall.SIGTERM) == nil {
		select {
		case <-g.done:
		case <-time.After(grace):
		}
	}
	_ = g.signal(os.Kill) // fails if it has ended
	return g.Wait()
}

// RunBare runs the game without a sidecar, and waits for it. The game is not
// shown the address file either, which would lead it to another game's daemon.
func RunBare(args []string) (Exit, error) {
	game, err := Start(Config{Args: args, Env: []string{"WSXD_ADDRESS_FILE=" + os.DevNull}})
	if err != nil {
		return Exit{Code: FailureCode(err)}, err
	}
	return game.Wait(), nil
}

// FailureCode is the exit code that a shell would give for an error of Start.
func FailureCode(err error) int {
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return 127
	}
	return 126
}
