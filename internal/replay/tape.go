package replay

import (
	"bufio"
	"errors"
	"os"

	"github.com/wsxd/wsxd/internal/recording/wsr"
)

const (
	tapeBatchBytes = 256 << 10
	// tapeStateBytes and tapeStateCount bound the states on a tape, and leave room for its ticks.
	tapeStateBytes = 256 << 20
	tapeStateCount = 200_000
)

// tape records one run in a temporary file, for its bundle and for comparing
// repeats. Unlike a live match, a replay can wait for the disk.
type tape struct {
	header  wsr.Header
	file    *os.File
	buffer  *bufio.Writer
	writer  *wsr.Writer
	encoder wsr.Encoder
	states  int
	err     error // the first, after which nothing is written
}

func newTape(header wsr.Header, setup []byte) *tape {
	t := &tape{header: header}
	if t.file, t.err = os.CreateTemp("", "wsxd-replay-*.wsr"); t.err != nil {
		return t
	}
	t.buffer = bufio.NewWriterSize(t.file, 64<<10)
	if t.writer, t.err = wsr.NewWriter(t.buffer, header, 0); t.err == nil && setup != nil {
		t.err = t.writer.Setup(setup)
	}
	return t
}

func (t *tape) add(tick *wsr.Tick, input []byte) {
	if t.err != nil {
		return
	}
	if t.encoder.Add(tick, input); t.encoder.Size() >= tapeBatchBytes {
		t.writeTicks()
	}
}

func (t *tape) writeTicks() {
	if batch := t.encoder.Take(); batch != nil && t.err == nil {
		t.err = t.writer.Batch(batch)
	}
}

func (t *tape) hasRoom() bool {
	return t.err == nil && t.writer.Size() < tapeStateBytes && t.states < tapeStateCount
}

func (t *tape) addState(detail wsr.Detail) {
	if t.err == nil && detail.State != nil {
		t.states++
		t.err = t.writer.Detail(detail)
	}
}

func (t *tape) addDivergence(d wsr.Divergence) {
	if t.err == nil {
		t.err = t.writer.Divergence(d)
	}
}

// flush returns the path of a file that holds all that was added.
func (t *tape) flush() (string, error) {
	if t.writeTicks(); t.err == nil {
		t.err = t.buffer.Flush()
	}
	if t.err != nil {
		return "", t.err
	}
	return t.file.Name(), nil
}

// finish is flush for a run that is over. It is called once.
func (t *tape) finish() (string, error) {
	if t == nil {
		return "", errors.New("the game did not begin")
	}
	if t.writeTicks(); t.err == nil {
		t.err = t.writer.Finish(wsr.Marks{}, wsr.EndMatch)
	}
	return t.flush()
}

func (t *tape) discard() {
	if t != nil && t.file != nil {
		t.file.Close()
		os.Remove(t.file.Name())
	}
}
