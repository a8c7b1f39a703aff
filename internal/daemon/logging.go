package daemon

import (
	"io"
	"strings"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/wsxd/wsxd/internal/render/term"
)

const (
	consoleQueue = 1024
	// Of one message, so many are logged each second, and then one in floodSample.
	floodStart  = 40
	floodSample = 10_000
)

// console writes log lines from a goroutine of its own, since a paused terminal
// or a full pipe must not stop the event loop.
type console struct {
	out     io.Writer
	lines   chan string
	flushed chan struct{}
	dropped atomic.Uint64
}

func newConsole(out io.Writer) *console {
	if out == nil {
		out = io.Discard
	}
	c := &console{out: out, lines: make(chan string, consoleQueue), flushed: make(chan struct{})}
	go func() {
		defer close(c.flushed)
		for line := <-c.lines; line != ""; line = <-c.lines {
			_, _ = io.WriteString(c.out, line)
		}
	}()
	return c
}

func (c *console) Write(line []byte) (int, error) {
	select {
	case c.lines <- term.Safe(strings.TrimSuffix(string(line), "\n")) + "\n":
	default:
		c.dropped.Add(1)
	}
	return len(line), nil
}

// close waits briefly for the queued lines; later ones are dropped.
func (c *console) close() {
	giveUp := time.NewTimer(time.Second)
	defer giveUp.Stop()
	select {
	case c.lines <- "":
	case <-giveUp.C:
		return
	}
	select {
	case <-c.flushed:
	case <-giveUp.C:
	}
}

func newLogger(cfg *Config, console, file io.Writer) *zap.Logger {
	forMachines := zap.NewProductionEncoderConfig()
	forMachines.EncodeDuration = zapcore.StringDurationEncoder
	forMachines.EncodeTime = func(t time.Time, out zapcore.PrimitiveArrayEncoder) {
		out.AppendString(t.UTC().Format("2006-01-02T15:04:05.000Z"))
	}
	consoleEncoder := zapcore.NewJSONEncoder(forMachines)
	if !cfg.ConsoleJSON {
		forPeople := forMachines
		forPeople.ConsoleSeparator = " "
		forPeople.EncodeTime = zapcore.TimeEncoderOfLayout("15:04:05.000 wsxd")
		forPeople.EncodeLevel = zapcore.CapitalLevelEncoder
		consoleEncoder = zapcore.NewConsoleEncoder(forPeople)
	}
	both := zapcore.NewTee(
		zapcore.NewCore(consoleEncoder, zapcore.AddSync(console), cfg.LogLevel),
		zapcore.NewCore(zapcore.NewJSONEncoder(forMachines), zapcore.AddSync(file), min(cfg.LogLevel, zapcore.InfoLevel)),
	)
	return zap.New(zapcore.NewSamplerWithOptions(both, time.Second, floodStart, floodSample))
}
