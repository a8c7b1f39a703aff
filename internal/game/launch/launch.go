// Package launch starts a game so that it behaves as if wsxd were not there.
package launch

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// Config describes a launch.
type Config struct {
	// Args is the program and its arguments.
	Args []string
	// Socket and Token become WSXD_SOCKET and WSXD_SOCKET_TOKEN, unset if empty.
	Socket, Token string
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
	process     *os.Process
	interrupted atomic.Bool
	done        chan struct{}
	exit        Exit
}

// Start launches the game. Until it exits, a signal sent to wsxd reaches it
// once and does not end wsxd. From now on, nor does a closed standard output.
func Start(config Config) (*Game, error) {
	if len(config.Args) == 0 {
		return nil, errors.New("there is no game to launch; name it after --")
	}
	output, err := openOutput(cmp.Or(config.Stdout, os.Stdout), cmp.Or(config.Stderr, os.Stderr), config.Copy)
	if err != nil {
		// The game matters more than its log.
		output, _ = openOutput(cmp.Or(config.Stdout, os.Stdout), cmp.Or(config.Stderr, os.Stderr), nil)
	}
	signals := catchSignals()
	command, err := startProcess(config, output)
	if err != nil {
		signal.Stop(signals)
		output.abandon()
		return nil, fmt.Errorf("cannot launch the game: %w", err)
	}
	output.start()
	game := &Game{process: command.Process, done: make(chan struct{})}
	stopForwarding := game.forward(signals)
	go func() {
		_ = command.Wait() // the state tells all
		stopForwarding()
		output.finish()
		game.exit = exitOf(command.ProcessState)
		game.exit.Interrupted = game.interrupted.Load()
		close(game.done)
	}()
	return game, nil
}

func startProcess(config Config, output *output) (*exec.Cmd, error) {
	start := func(args []string) (*exec.Cmd, error) {
		command := exec.Command(args[0], args[1:]...)
		if errors.Is(command.Err, exec.ErrDot) {
			command.Err = nil // Windows finds a game in the current folder, and the user named it
		}
		command.Env = environment(os.Environ(), config)
		command.Stdout, command.Stderr = output.stdout, output.stderr
		if !config.NoStdin {
			command.Stdin = os.Stdin
		}
		return command, command.Start()
	}
	command, err := start(config.Args)
	if errors.Is(err, syscall.ENOEXEC) && isScript(command.Path) {
		return start(append([]string{shell, command.Path}, config.Args[1:]...))
	}
	return command, err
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
	"WSXD_SOCKET", "WSXD_SOCKET_TOKEN",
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
	if config.Token != "" {
		env = append(env, "WSXD_SOCKET_TOKEN="+config.Token)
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
func (g *Game) PID() int { return g.process.Pid }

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
	if g.process.Signal(syscall.SIGTERM) == nil {
		select {
		case <-g.done:
		case <-time.After(grace):
		}
	}
	_ = g.process.Kill() // fails if it has ended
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
