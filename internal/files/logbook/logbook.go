// Package logbook keeps the logs of one launch: on disk under logs/<stamp>-p<pid>/
// for `wsxd export`, and the last two minutes in memory for bundles.
package logbook

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/wsxd/wsxd/internal/files/private"
	"github.com/wsxd/wsxd/internal/files/retain"
)

const (
	window     = 2 * time.Minute
	maxText    = 4 << 20 // of one log in a bundle
	flushEvery = 500 * time.Millisecond
)

// The logs that every launch has.
const (
	GameLog    = "game.log"
	SessionLog = "session.jsonl"
)

// Config says where a book lives and what it watches.
type Config struct {
	// Dir is the daemon's output folder. Empty keeps the logs in memory only.
	Dir string
	// Secrets are scrubbed from everything that is written or returned.
	Secrets []string
	// LogFiles are the game's own logs.
	LogFiles []string
}

// Log is the end of one log: UTF-8, in whole lines, without secrets, but not redacted.
type Log struct {
	// Name is a plain file name that no other log of the launch has.
	Name string
	Text []byte
	// Absent says why there is no text or, beside text, what was cut.
	Absent string
}

// Book is safe for concurrent use. Only Open, Recent and Close touch the disk
// on the caller's goroutine.
type Book struct {
	folder        string
	secrets       secrets
	game, session *stream
	files         []*watchedFile
	notes         notes
	stop, stopped chan struct{}
	closing       sync.Once

	mu      sync.Mutex
	trouble error
}

// Open starts a launch's book and prunes old ones. Without a usable folder the
// book works from memory, and Err says why.
func Open(config Config) *Book {
	b := &Book{stop: make(chan struct{}), stopped: make(chan struct{})}
	for _, secret := range config.Secrets {
		b.secrets.add(secret)
	}
	now := time.Now()
	if config.Dir != "" {
		folder, err := makeFolder(filepath.Join(config.Dir, "logs"), now)
		b.folder = folder
		b.report(err)
	}
	b.game = newStream(b.folder, GameLog, &b.secrets)
	b.session = newStream(b.folder, SessionLog, &b.secrets)
	b.notes.start(b.folder, now)
	taken := []string{GameLog, SessionLog}
	for _, path := range config.LogFiles {
		file := &watchedFile{LogFile: LogFile{Path: absolute(path), Name: freeName(path, taken)}}
		taken = append(taken, strings.ToLower(file.Name))
		b.files = append(b.files, file)
		b.notes.launch.LogFiles = append(b.notes.launch.LogFiles, file.LogFile)
	}
	go b.run()
	return b
}

func makeFolder(logs string, now time.Time) (string, error) {
	if err := private.MkdirAll(logs); err != nil {
		return "", err
	}
	retention := retain.Policy{MaxAge: 30 * 24 * time.Hour, MaxBytes: 256 << 20, MaxCount: 100, Match: launchName.Get().MatchString}
	_, _ = retain.Prune(logs, now, retention) // What cannot be removed now is tried at the next launch.
	name := fmt.Sprintf("%s-p%d", now.UTC().Format(stampLayout), os.Getpid())
	if folder := filepath.Join(logs, name); os.Mkdir(folder, 0o700) == nil {
		return folder, nil
	}
	return os.MkdirTemp(logs, name+"-")
}

func absolute(path string) string {
	if whole, err := filepath.Abs(path); err == nil {
		return whole
	}
	return path
}

func freeName(path string, taken []string) string {
	base := strings.NewReplacer(`\`, "_", "/", "_", ":", "_").Replace(filepath.Base(absolute(path)))
	ext := filepath.Ext(base)
	name := base
	for n := 2; slices.Contains(taken, strings.ToLower(name)); n++ {
		name = fmt.Sprintf("%s-%d%s", strings.TrimSuffix(base, ext), n, ext)
	}
	return name
}

// Session returns a writer for the daemon's JSON log. It never blocks or fails.
func (b *Book) Session() io.Writer { return &lineWriter{stream: b.session} }

// Game returns a new writer for one stream of the game's output, in any pieces.
// It never blocks or fails.
func (b *Book) Game() io.Writer { return &lineWriter{stream: b.game} }

// GameLine takes the text of a `log` message.
func (b *Book) GameLine(text string) {
	b.game.mu.Lock()
	defer b.game.mu.Unlock()
	whole := lineWriter{stream: b.game}
	whole.split([]byte(strings.TrimSuffix(text, "\n") + "\n"))
}

// AddSecret adds a secret that was learnt after Open.
func (b *Book) AddSecret(secret string) {
	b.secrets.add(secret)
	b.notes.touch()
}

// Recent returns the last two minutes of every log. It reads the game's log files.
// now must be as time.Now gave it: only its monotonic reading survives a step of the clock.
func (b *Book) Recent(now time.Time) []Log {
	logs := []Log{b.game.recent(now), b.session.recent(now)}
	for _, file := range b.files {
		log := file.recent(now)
		log.Text = b.secrets.scrub(log.Text)
		logs = append(logs, log)
	}
	return logs
}

// Dropped counts the lines that never reached the disk.
func (b *Book) Dropped() uint64 { return b.game.dropped.Load() + b.session.dropped.Load() }

// Err returns the first trouble with the disk.
func (b *Book) Err() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.trouble
}

func (b *Book) report(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err != nil && b.trouble == nil {
		b.trouble = fmt.Errorf("logs are not being saved: %w", err)
	}
}

// Close writes what is left.
func (b *Book) Close() {
	b.closing.Do(func() { close(b.stop) })
	<-b.stopped
}

func (b *Book) run() {
	defer close(b.stopped)
	ticker := time.NewTicker(flushEvery)
	defer ticker.Stop()
	for {
		for _, file := range b.files {
			file.observe(time.Now())
		}
		b.flush()
		select {
		case <-ticker.C:
		case <-b.stop:
			b.flush()
			b.saveLogFiles()
			return
		}
	}
}

// flush saves logs only behind the notes: a name must not be in a saved log without being known for redaction.
func (b *Book) flush() {
	if b.folder == "" {
		return
	}
	game, session := b.game.unsavedSize(), b.session.unsavedSize()
	if err := b.notes.save(b.folder, &b.secrets); err != nil {
		b.report(err)
		return
	}
	b.report(b.game.flush(game))
	b.report(b.session.flush(session))
}

// saveLogFiles copies the ends of the game's logs, which its next run will overwrite.
func (b *Book) saveLogFiles() {
	if b.folder == "" || b.notes.save(b.folder, &b.secrets) != nil {
		return
	}
	for _, file := range b.files {
		if log := readEnd(file.LogFile); len(log.Text) > 0 {
			b.report(retain.Replace(savedCopy(b.folder, file.Name), b.secrets.scrub(log.Text)))
		}
	}
}
