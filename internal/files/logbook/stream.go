package logbook

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// A longer line is left out whole: a cut could leave half an identifier, which redaction would miss.
	maxLine      = 256 << 10
	maxLines     = 100_000
	maxFile      = 8 << 20 // then it becomes the one older generation
	olderSuffix  = ".1"
	cutForLength = "its beginning: a log is limited to its last 4 MiB"
)

type line struct {
	at   time.Time
	text []byte
}

// stream is one log that passes through the daemon.
type stream struct {
	name, path string
	secrets    *secrets
	dropped    atomic.Uint64

	mu      sync.Mutex
	lines   []line
	size    int
	lastCut time.Time // of the newest line that had to make room
	unsaved []byte
}

func newStream(folder, name string, known *secrets) *stream {
	s := &stream{name: name, secrets: known}
	if folder != "" {
		s.path = filepath.Join(folder, name)
	}
	return s
}

// add takes ownership of a line that ends in a newline.
func (s *stream) add(text []byte) {
	now := time.Now()
	s.lines, s.size = append(s.lines, line{now, text}), s.size+len(text)
	for s.size > maxText || len(s.lines) > maxLines || now.Sub(s.lines[0].at) > window {
		s.lastCut, s.size = s.lines[0].at, s.size-len(s.lines[0].text)
		s.lines[0], s.lines = line{}, s.lines[1:]
	}
	switch {
	case s.path == "":
	case len(s.unsaved) > maxText:
		s.dropped.Add(1)
	default:
		s.unsaved = append(s.unsaved, text...)
	}
}

func (s *stream) clean(text []byte) []byte {
	if s.name == SessionLog {
		return s.secrets.scrubJSON(text)
	}
	return s.secrets.scrub(plain(text))
}

func (s *stream) recent(now time.Time) Log {
	s.mu.Lock()
	lines, lastCut := slices.Clone(s.lines), s.lastCut
	s.mu.Unlock()

	var text []byte
	for _, l := range lines {
		if now.Sub(l.at) <= window {
			text = append(text, l.text...)
		}
	}
	log := Log{Name: s.name, Text: s.clean(text)}
	if len(log.Text) == 0 {
		log.Absent = "nothing was logged in the last two minutes"
	} else if now.Sub(lastCut) <= window {
		log.Absent = cutForLength
	}
	return log
}

func (s *stream) unsavedSize() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.unsaved)
}

// flush saves the lines that were waiting when unsavedSize returned size.
func (s *stream) flush(size int) error {
	s.mu.Lock()
	text := s.unsaved[:size]
	s.unsaved = slices.Clone(s.unsaved[size:])
	s.mu.Unlock()
	if len(text) == 0 {
		return nil
	}
	err := appendWhole(s.path, s.clean(text))
	if err != nil {
		s.dropped.Add(uint64(bytes.Count(text, []byte("\n"))))
	}
	return err
}

// appendWhole adds all of text or, on a full disk, none.
func appendWhole(path string, text []byte) error {
	var size int64
	if info, err := os.Stat(path); err == nil {
		size = info.Size()
	}
	if size > maxFile {
		if err := os.Rename(path, path+olderSuffix); err != nil {
			return err
		}
		size = 0
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if _, err = file.WriteAt(text, size); err != nil {
		_ = file.Truncate(size)
	}
	return errors.Join(err, file.Close())
}

// lineWriter gathers the pieces of one source into lines, and never shows an open one. The stream's lock guards it.
type lineWriter struct {
	stream  *stream
	partial []byte
	length  int // of the line so far, even when that is too long to keep
}

func (w *lineWriter) Write(piece []byte) (int, error) {
	w.stream.mu.Lock()
	defer w.stream.mu.Unlock()
	w.split(piece)
	return len(piece), nil
}

func (w *lineWriter) split(piece []byte) {
	for part := range bytes.Lines(piece) {
		if w.length += len(part); w.length <= maxLine {
			w.partial = append(w.partial, part...)
		}
		if part[len(part)-1] != '\n' {
			return
		}
		if w.length > maxLine {
			w.partial = fmt.Appendf(nil, `{"msg":"a line of %d bytes was left out"}`+"\n", w.length)
		}
		w.stream.add(w.partial)
		w.partial, w.length = nil, 0
	}
}
