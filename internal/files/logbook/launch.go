package logbook

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/wsxd/wsxd/internal/files/retain"
	"github.com/wsxd/wsxd/internal/lazy"
)

const (
	launchFile = "launch.json"
	// outdatedFile is what launchFile is renamed to when it cannot be brought up to date, since renaming needs no room.
	outdatedFile = "launch-outdated.json"
	launchFormat = 1
	stampLayout  = "20060102-150405"
	maxNotes     = 8192 // of each kind; the oldest go
)

var launchName = lazy.Regexp(`^\d{8}-\d{6}-p\d+(-\d+)?$`)

// Launch records what one run of the daemon made and met. It stays on this machine.
type Launch struct {
	Format     int       `json:"format"`
	Started    time.Time `json:"started"`
	Bundles    []string  `json:"bundles"`
	Recordings []string  `json:"recordings"`
	LogFiles   []LogFile `json:"logFiles"`
	// Players and MemberIDs must be redacted from the launch's files; Keep must survive.
	Players   []string `json:"players"`
	MemberIDs []uint64 `json:"memberIds"`
	Keep      []string `json:"keep"`
	Sealed    []byte   `json:"sealed,omitempty"`
	// Follows names the earlier launches whose folders sort later, as when the clock was put back.
	Follows []string `json:"follows,omitempty"`

	// Outdated means that the launch met names or secrets that could not be noted, so its files cannot be redacted.
	Outdated bool `json:"-"`

	folder string
}

type notes struct {
	mu      sync.Mutex
	launch  Launch
	changed bool
	// savedNames is what the file on disk gives to redaction.
	savedNames string
}

func (n *notes) start(folder string, now time.Time) {
	n.launch, n.changed = Launch{Format: launchFormat, Started: now.UTC()}, true
	if folder != "" {
		names, _ := launchesIn(filepath.Dir(folder))
		n.launch.Follows = slices.DeleteFunc(names, func(name string) bool { return name <= filepath.Base(folder) })
	}
}

func note[T comparable](n *notes, list *[]T, value T) {
	n.mu.Lock()
	defer n.mu.Unlock()
	var none T
	if value != none && !slices.Contains(*list, value) {
		*list, n.changed = append((*list)[max(0, len(*list)-maxNotes+1):], value), true
	}
}

func (n *notes) touch() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.changed = true
}

func (n *notes) save(folder string, known *secrets) (err error) {
	n.mu.Lock()
	launch, changed := n.launch, n.changed
	n.changed = false
	n.mu.Unlock()
	if !changed {
		return nil
	}
	all := known.longestFirst()
	if len(all) > 0 {
		launch.Sealed, err = seal(folder, all)
	}
	path := filepath.Join(folder, launchFile)
	if err == nil {
		content, _ := json.Marshal(launch)
		err = retain.Replace(path, content)
	}
	names := fmt.Sprintf("%q %q %d", all, launch.Players, launch.MemberIDs)
	if err == nil {
		n.savedNames = names
		return nil
	}
	if n.touch(); names != n.savedNames && os.Rename(path, filepath.Join(folder, outdatedFile)) != nil {
		_ = os.Remove(path)
	}
	return err
}

// NoteBundle records a bundle of this launch.
func (b *Book) NoteBundle(path string) { note(&b.notes, &b.notes.launch.Bundles, baseName(path)) }

// NoteRecording records a recording of this launch.
func (b *Book) NoteRecording(path string) { note(&b.notes, &b.notes.launch.Recordings, baseName(path)) }

// NoteMember records a member, ourselves included. What is not known may be zero.
func (b *Book) NoteMember(id uint64, name string) {
	note(&b.notes, &b.notes.launch.MemberIDs, id)
	note(&b.notes, &b.notes.launch.Players, name)
}

// NoteKeep records a declared build or version, which redaction must leave alone.
func (b *Book) NoteKeep(text string) { note(&b.notes, &b.notes.launch.Keep, text) }

// baseName lets the output folder move between the launch and its export.
func baseName(path string) string {
	_, name := filepath.Split(path)
	return name
}

// launchesIn returns the names of the launches' folders, in order.
func launchesIn(logs string) (names []string, err error) {
	entries, err := os.ReadDir(logs)
	for _, entry := range entries {
		if launchName.Get().MatchString(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

func (l *Launch) cameAfter(other *Launch) bool {
	// Names tell launches apart only to the second, and 0.1.0 noted nothing that it followed.
	name, second := filepath.Base(other.folder), filepath.Base(l.folder)[:len(stampLayout)]
	return slices.Contains(l.Follows, name) || strings.HasPrefix(name, second) && l.Started.After(other.Started)
}

// Last returns the launch that started last under the output folder dir.
func Last(dir string) (*Launch, error) {
	logs := filepath.Join(dir, "logs")
	names, err := launchesIn(logs)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var last *Launch
	for _, name := range slices.Backward(names) {
		switch launch, err := readLaunch(filepath.Join(logs, name)); {
		case err == nil && (last == nil || launch.cameAfter(last)):
			last = launch
		case last == nil && !errors.Is(err, fs.ErrNotExist):
			return nil, err
		}
	}
	if last == nil {
		return nil, fmt.Errorf("wsxd has not run in %s; if `wsxd run` had a --dir, give the same one", dir)
	}
	return last, nil
}

func readLaunch(folder string) (*Launch, error) {
	path := filepath.Join(folder, launchFile)
	content, err := os.ReadFile(path)
	launch := &Launch{folder: folder, Outdated: errors.Is(err, fs.ErrNotExist)}
	if launch.Outdated {
		content, err = os.ReadFile(filepath.Join(folder, outdatedFile))
	}
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(content, launch); err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", path, err)
	}
	if launch.Format != launchFormat {
		return nil, fmt.Errorf("%s has format %d, which needs a newer wsxd", path, launch.Format)
	}
	return launch, nil
}

// Logs returns the launch's logs as far back as they were kept.
func (l *Launch) Logs() []Log {
	var logs []Log
	for _, name := range []string{GameLog, SessionLog} {
		path := filepath.Join(l.folder, name)
		older, _, _ := readLines(path+olderSuffix, 0, 2*maxFile)
		text, _, err := readLines(path, 0, 2*maxFile)
		logs = append(logs, describe(name, slices.Concat(older, text), false, err))
	}
	for _, file := range l.LogFiles {
		log := readEnd(LogFile{Path: savedCopy(l.folder, file.Name), Name: file.Name})
		if len(log.Text) == 0 { // The daemon still runs, or was killed.
			log = readEnd(file)
		}
		logs = append(logs, log)
	}
	return logs
}

func savedCopy(folder, name string) string { return filepath.Join(folder, "files", name) }
