package recorder

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wsxd/wsxd/internal/files/private"
	"github.com/wsxd/wsxd/internal/files/retain"
	"github.com/wsxd/wsxd/internal/recording/wsr"
	"github.com/wsxd/wsxd/internal/states"
)

const (
	namePrefix = "match-"
	nameSuffix = ".wsr"

	defaultMaxAge   = 30 * 24 * time.Hour
	defaultMaxBytes = 2 << 30
	// A file this fresh may belong to another daemon's running match.
	inUseFor = 10 * time.Second
)

// Limits bound the folder of recordings. Zero means 30 days and 2 GiB.
type Limits struct {
	MaxAge   time.Duration
	MaxBytes int64
}

type output interface {
	io.WriteCloser
	Sync() error
}

type createFunc func(path string) (output, error)

func createFile(path string) (output, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
}

// progress is what other goroutines may know of the file.
type progress struct {
	path string
	size int64 // up to the end of the last whole chunk
	err  error // why there is no file
}

// file belongs to the recorder's goroutine, apart from progress and openWritten.
type file struct {
	cfg         Config
	out         output
	writer      *wsr.Writer // nil once writing has failed
	full        bool
	detailBytes int64
	reader      states.Reader
	lacksStates bool
	syncing     atomic.Bool
	syncs       sync.WaitGroup

	mu    sync.Mutex
	known progress
}

func (f *file) progress() progress {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.known
}

func (f *file) publish(change func(*progress)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change(&f.known)
}

func (f *file) report(err error) {
	if f.cfg.OnError != nil {
		f.cfg.OnError(err)
	}
}

func (f *file) maxBytes() int64 { return cmp.Or(f.cfg.Limits.MaxBytes, defaultMaxBytes) }

func (f *file) open(create createFunc) {
	f.prune()
	path, err := f.create(create)
	if err == nil {
		if f.writer, err = wsr.NewWriter(f.out, f.cfg.Header, f.maxBytes()); err == nil && len(f.cfg.Setup) > 0 {
			err = f.writer.Setup(f.cfg.Setup)
		}
		if err != nil {
			f.out.Close()
			os.Remove(path)
		}
	}
	if err != nil {
		f.out, f.writer = nil, nil
		err = fmt.Errorf("this match is not recorded: %w", err)
		f.publish(func(p *progress) { p.err = err })
		f.report(err)
		return
	}
	f.publish(func(p *progress) { p.path, p.size = path, f.writer.Size() })
	if f.cfg.OnCreate != nil {
		f.cfg.OnCreate(path)
	}
}

// create never overwrites: daemons in two containers can share a folder and a pid.
func (f *file) create(create createFunc) (path string, err error) {
	const attempts = 100
	if err := private.MkdirAll(f.cfg.Dir); err != nil {
		return "", err
	}
	started := time.Unix(f.cfg.Header.StartUnix, 0).UTC().Format("20060102-150405")
	stem := filepath.Join(f.cfg.Dir, fmt.Sprintf("%s%s-p%d-m%d", namePrefix, started, os.Getpid(), f.cfg.Serial))
	path = stem + nameSuffix
	for n := 2; ; n++ {
		if f.out, err = create(path); !errors.Is(err, fs.ErrExist) || n > attempts {
			return path, err
		}
		path = fmt.Sprintf("%s-%d%s", stem, n, nameSuffix)
	}
}

// write reports whether the chunk was refused for lack of room.
func (f *file) write(step func(*wsr.Writer) error) (refused bool) {
	if f.writer == nil {
		return false
	}
	err := step(f.writer)
	if err == nil || errors.Is(err, wsr.ErrFull) {
		f.publish(func(p *progress) { p.size = f.writer.Size() })
	} else {
		f.writer = nil
		f.report(fmt.Errorf("the recording ends here, and keeps what it has: %w", err))
	}
	return errors.Is(err, wsr.ErrFull)
}

func (f *file) writeBatch(batch *wsr.Batch) {
	if !f.full && f.write(func(w *wsr.Writer) error { return w.Batch(batch) }) {
		f.full = true
		f.report(fmt.Errorf("later ticks are not recorded: %w", wsr.ErrFull))
	}
}

// writeOptional writes what the recording can do without.
func (f *file) writeOptional(step func(*wsr.Writer) error) {
	if !f.full {
		f.write(step)
	}
}

// writeDetail leaves at least half of the file to the ticks.
func (f *file) writeDetail(d detail) {
	if f.writer == nil || f.detailBytes >= min(f.maxBytes(), wsr.MaxFileSize)/2 {
		return
	}
	// A record that the game wrote badly is no state.
	if state, _, _ := new(states.Reader).JSON(d.state); state != nil {
		before := f.progress().size
		f.writeOptional(func(w *wsr.Writer) error { return w.Detail(wsr.Detail{Tick: d.tick, State: state, Trace: d.trace}) })
		f.detailBytes += f.progress().size - before
	}
}

func (f *file) writeState(d detail) {
	f.writeOptional(func(w *wsr.Writer) error {
		text, err := f.reader.Text(d.state)
		if err != nil {
			return w.MarkStatesMissing()
		}
		return w.State(d.tick, text, d.trace)
	})
}

func (f *file) flushStates() {
	if f.write((*wsr.Writer).FlushStates); f.writer != nil && f.writer.StatesMissing() {
		f.lackStates("they have filled half of the file's limit")
	}
}

func (f *file) lackStates(cause string) {
	if !f.lacksStates {
		f.lacksStates = true
		f.write((*wsr.Writer).MarkStatesMissing)
		f.report(fmt.Errorf("%w: %s", ErrStatesMissing, cause))
	}
}

func (f *file) markLoss(tick uint32) {
	f.full = f.full || f.write(func(w *wsr.Writer) error { return w.Mark(wsr.Marks{LostFrom: &tick}) })
}

// startSync runs beside the writes, which would otherwise queue up behind it.
func (f *file) startSync() {
	if f.writer != nil && f.syncing.CompareAndSwap(false, true) {
		f.syncs.Go(func() {
			defer f.syncing.Store(false)
			_ = f.out.Sync() // some file systems cannot; a full one fails the next write
		})
	}
}

func (f *file) finish(reason string, lostFrom *uint32) {
	if f.out == nil {
		return
	}
	f.flushStates()
	f.reader = states.Reader{}
	f.write(func(w *wsr.Writer) error { return w.Finish(wsr.Marks{Cut: f.full, LostFrom: lostFrom}, reason) })
	f.syncs.Wait()
	f.startSync()
	f.syncs.Wait()
	if err := f.out.Close(); err != nil && f.writer != nil {
		f.report(fmt.Errorf("finishing the recording: %w", err))
	}
	f.writer = nil
	f.prune()
}

// folderMemory outlives a match, which would otherwise measure every old recording twice.
var folderMemory retain.Memory

// prune ignores failures: another daemon or a viewer may hold a file, and the next match tries again.
func (f *file) prune() {
	now := time.Now()
	_, _ = retain.Prune(f.cfg.Dir, now, retain.Policy{
		MaxAge:   cmp.Or(f.cfg.Limits.MaxAge, defaultMaxAge),
		MaxBytes: f.maxBytes(),
		Memory:   &folderMemory,
		Match: func(name string) bool {
			return strings.HasPrefix(name, namePrefix) && strings.HasSuffix(name, nameSuffix)
		},
		InUse: func(name string) bool {
			path := filepath.Join(f.cfg.Dir, name)
			info, err := os.Stat(path)
			return err == nil && now.Sub(info.ModTime()) < inUseFor && !wsr.IsFinished(path)
		},
	})
}

func (f *file) openWritten() (io.ReadCloser, error) {
	known := f.progress()
	if known.err != nil {
		return nil, known.err
	}
	in, err := os.Open(known.path)
	if err != nil {
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{io.LimitReader(in, known.size), in}, nil
}
