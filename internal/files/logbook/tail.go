package logbook

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/wsxd/wsxd/internal/redact"
)

// LogFile is a log that the game writes by itself.
type LogFile struct {
	Path string `json:"path"`
	Name string `json:"name"`
}

type growth struct {
	at   time.Time
	size int64
}

// watchedFile remembers when a log had which size, so that its last two minutes
// can be found even if its lines carry no time. They end with its last line.
type watchedFile struct {
	LogFile

	mu      sync.Mutex
	seen    fs.FileInfo
	history []growth
}

// observe returns the offset before which everything is known to be old.
func (f *watchedFile) observe(now time.Time) (oldUpTo int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	info, err := os.Stat(f.Path)
	if err != nil || f.seen == nil || !os.SameFile(f.seen, info) || info.Size() < f.seen.Size() {
		f.history = nil
	}
	if f.seen = info; err != nil {
		return 0
	}
	if len(f.history) == 0 || f.history[len(f.history)-1].size != info.Size() {
		f.history = append(f.history, growth{now, info.Size()})
	}
	old := func(i int) bool { return f.history[len(f.history)-1].at.Sub(f.history[i].at) > window }
	for len(f.history) > 1 && old(1) {
		f.history = f.history[1:]
	}
	if old(0) {
		return f.history[0].size
	}
	return 0
}

// watchedFrom returns the oldest size that is remembered.
func (f *watchedFile) watchedFrom() int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.history) == 0 {
		return 0
	}
	return f.history[0].size
}

func (f *watchedFile) recent(now time.Time) Log {
	oldUpTo := f.observe(now)
	text, cut, err := readLines(f.Path, oldUpTo, maxText)
	if oldUpTo == 0 && !cut {
		if before := rotatedWithin(f.Path, now); before != "" {
			var earlier []byte
			earlier, cut, _ = readLines(before, 0, max(0, maxText-int64(len(text))))
			text = slices.Concat(earlier, text)
		}
	}
	recent := lastMinutes(text)
	// What was seen to be written lately is recent, even if the clock that stamps it has jumped.
	if from := f.watchedFrom(); len(recent) < len(text) && from > 0 {
		if seen, _, _ := readLines(f.Path, from, maxText); len(seen) > len(recent) {
			recent = seen
		}
	}
	return describe(f.Name, recent, cut && len(recent) == len(text), err)
}

// readEnd returns as much of a log's end as the limit allows.
func readEnd(file LogFile) Log {
	text, cut, err := readLines(file.Path, 0, maxText)
	return describe(file.Name, text, cut, err)
}

func describe(name string, text []byte, cut bool, err error) Log {
	log := Log{Name: name, Text: text}
	var pathErr *fs.PathError
	if errors.As(err, &pathErr) {
		err = pathErr.Err // The path may name the user.
	}
	switch {
	case len(text) > 0 && cut:
		log.Absent = cutForLength
	case len(text) > 0:
	case errors.Is(err, fs.ErrNotExist):
		log.Absent = "the file does not exist"
	case err != nil:
		log.Absent = "the file cannot be read: " + err.Error()
	case cut:
		log.Absent = "its last 4 MiB hold no whole line"
	default:
		log.Absent = "the file is empty"
	}
	return log
}

// rotatedWithin finds the file to which the log was moved during the window.
func rotatedWithin(path string, now time.Time) string {
	ext := filepath.Ext(path)
	stem := strings.TrimSuffix(path, ext)
	for _, name := range []string{path + ".1", path + ".0", path + ".old", stem + ".1" + ext, stem + "-prev" + ext} {
		if info, err := os.Stat(name); err == nil && now.Sub(info.ModTime()).Abs() <= window {
			return name
		}
	}
	return ""
}

// readLines returns the whole lines from an offset on, or those within the last limit bytes.
func readLines(path string, from, limit int64) (text []byte, cut bool, err error) {
	// Opening a pipe could block, and reading it would take the lines from their real reader.
	info, err := os.Stat(path)
	if err != nil {
		return nil, false, err
	}
	if !info.Mode().IsRegular() {
		return nil, false, errors.New("it is not a regular file")
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, false, err
	}
	defer file.Close()
	// Starting one unit of UTF-16 early shows whether the first line is whole.
	const unit = 2
	size := info.Size()
	start := max(0, (max(from, size-limit)/unit-1)*unit)
	// The file's first unit may be its BOM. If not, it goes with the cut line that it is joined to.
	var head [unit]byte
	_, _ = file.ReadAt(head[:], 0)
	raw := io.MultiReader(bytes.NewReader(bytes.Trim(head[:min(start, unit)], "\r\n")), io.NewSectionReader(file, start, size-start))
	if text, err = io.ReadAll(transform.NewReader(raw, unicode.BOMOverride(transform.Nop))); err != nil {
		return nil, false, err
	}
	text = bytes.ReplaceAll(plain(text), []byte("\r"), []byte("\n"))
	if start > 0 {
		_, text, _ = bytes.Cut(text, []byte("\n"))
	}
	whole := bytes.LastIndexByte(text, '\n') + 1
	return append(text[:whole], redact.EndLine(text[whole:])...), start > 0 && size-limit > from, nil
}
