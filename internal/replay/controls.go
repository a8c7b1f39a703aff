package replay

import (
	"bufio"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"
)

// ControlsHelp lists the commands that ParseCommand knows.
const ControlsHelp = "pause, resume, step [N], to TICK, speed 0.25..8|max, dump, restart, quit"

const (
	minSpeed = 0.25
	maxSpeed = 8
)

// Speed is a multiple of the recorded pace. Zero is as fast as the game can go.
type Speed float64

// UnmarshalText reads "max", or a number from 0.25 to 8 with an optional "x".
func (s *Speed) UnmarshalText(text []byte) error {
	word := strings.ToLower(strings.TrimSpace(string(text)))
	if word == "max" || word == "unlimited" || word == "0" {
		*s = 0
		return nil
	}
	speed, err := strconv.ParseFloat(strings.Replace(strings.TrimRight(word, "x×"), ",", ".", 1), 64)
	if inRange := speed >= minSpeed && speed <= maxSpeed; err != nil || !inRange {
		return fmt.Errorf("%.40q is not a speed: use a number from 0.25 to 8, or max", text)
	}
	*s = Speed(speed)
	return nil
}

// Pace says how inputs are handed to the game. It outlasts a restart.
type Pace struct {
	Speed  Speed
	Paused bool
	// RunTo is a tick after which to pause.
	RunTo *uint32
	steps uint32
}

type verb int

const (
	verbPause verb = iota
	verbResume
	verbStep
	verbRunTo
	verbSpeed
	verbDump
	verbRestart
	verbQuit
)

// Command is one line of control.
type Command struct {
	verb   verb
	number uint32
	speed  Speed
}

// ParseCommand reads one of the commands in ControlsHelp.
func ParseCommand(line string) (Command, error) {
	verbs := map[string]verb{
		"pause": verbPause, "p": verbPause, "resume": verbResume, "r": verbResume, "step": verbStep, "s": verbStep,
		"to": verbRunTo, "run-to": verbRunTo, "speed": verbSpeed, "dump": verbDump, "restart": verbRestart, "quit": verbQuit, "q": verbQuit,
	}
	name, argument, _ := strings.Cut(strings.Join(strings.Fields(strings.ToLower(line)), " "), " ")
	v, known := verbs[name]
	command := Command{verb: v, number: 1}
	switch {
	case !known:
		return command, fmt.Errorf("%.40q is not a command; there are %s", name, ControlsHelp)
	case v == verbSpeed:
		err := command.speed.UnmarshalText([]byte(argument))
		return command, err
	case v == verbRunTo || v == verbStep && argument != "":
		number, err := strconv.ParseUint(argument, 10, 32)
		if command.number = uint32(number); err != nil {
			return command, fmt.Errorf("%s takes a whole number, not %.40q", name, argument)
		}
	case argument != "":
		return command, fmt.Errorf("%s takes no argument", name)
	}
	return command, nil
}

// ReadCommands delivers the commands in a stream of lines, and closes the
// channel at its end. Bad lines go to reject.
func ReadCommands(in io.Reader, reject func(error)) <-chan Command {
	commands := make(chan Command)
	go func() {
		defer close(commands)
		lines := bufio.NewScanner(in)
		for lines.Scan() {
			for line := range strings.SplitSeq(strings.Map(keepCommandRune, lines.Text()), "\r") {
				if line, _, _ = strings.Cut(line, "#"); strings.TrimSpace(line) == "" {
					continue
				}
				if command, err := ParseCommand(line); err != nil {
					reject(err)
				} else {
					commands <- command
				}
			}
		}
		if err := lines.Err(); err != nil {
			reject(fmt.Errorf("no more commands are read: %w", err))
		}
	}()
	return commands
}

// keepCommandRune drops zeros and byte order marks. Commands are ASCII, so
// without those UTF-16 reads like UTF-8.
func keepCommandRune(r rune) rune {
	if r == 0 || r == '\ufeff' || r == utf8.RuneError {
		return -1
	}
	return r
}

func (a *attempt) obey(command Command) {
	pace := &a.Pace
	a.steered = true
	a.resting = a.resting && (command.verb == verbDump || command.verb == verbSpeed)
	switch command.verb {
	case verbPause, verbResume:
		*pace = Pace{Speed: pace.Speed, Paused: command.verb == verbPause}
	case verbStep:
		*pace = Pace{Speed: pace.Speed, Paused: true, steps: command.number}
	case verbRunTo:
		if err := a.playable.check("tick", command.number); err != nil {
			a.notify("%v", err)
			return
		}
		*pace = Pace{Speed: pace.Speed, RunTo: &command.number}
		if a.back.target = nil; a.feeder.hasPassed(command.number) {
			a.back.target = &command.number
		}
	case verbSpeed:
		pace.Speed = command.speed
	case verbDump:
		if tick, ok := a.match.Last(); ok {
			a.dump(tick, "")
		} else {
			a.notify("there is no state yet: step first")
		}
	case verbRestart:
		a.restart = true
	case verbQuit:
		a.halt = haltedByUser
	}
}

// takesCommands reports whether the next command is due.
func (a *attempt) takesCommands() bool {
	if a.commandsEnded || a.match == nil || a.hungUp || a.feeder.ended || a.back.target != nil {
		return false
	}
	busy := a.Pace.RunTo != nil || a.Pace.Paused && !a.atRest()
	return !a.Scripted || !busy
}

// atRest reports a pause in which the game has caught up.
func (a *attempt) atRest() bool {
	return a.match != nil && a.Pace.Paused && a.Pace.steps == 0 && len(a.feeder.inFlight) == 0 && !a.session.Pulling()
}
