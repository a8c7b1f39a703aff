package retain

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"
)

// abandonedAfter is how long a temporary file may go untouched before its
// writer, which may be another process, is taken for dead.
const abandonedAfter = time.Hour

// Policy bounds the entries of one folder. A zero limit is no limit. An entry
// that is a folder counts with all it holds, and is as old as its newest file.
type Policy struct {
	MaxAge   time.Duration
	MaxBytes int64
	MaxCount int
	// Match picks the entries that are ours; all others are left alone.
	Match func(name string) bool
	// First, if set, marks entries that go before all others when space is short.
	First func(name string) bool
	// InUse, if set, marks entries that count but are never removed.
	InUse func(name string) bool
	// Memory, if set, spares measuring the same old files at every call.
	Memory *Memory
}

// Memory holds what Prune last saw in a folder. An entry is believed for as long again as it had
// been left unchanged, so one that another process is writing stays current. The zero value is ready.
type Memory struct {
	mu      sync.Mutex
	dir     string
	entries map[string]entry
}

type entry struct {
	name     string
	size     int64
	modified time.Time
	measured time.Time
}

// Prune removes what is too old, then the oldest beyond the limits, and
// temporary files that a crashed write left. The newest entry is never removed
// for lack of space. A missing folder is no error.
func Prune(dir string, now time.Time, policy Policy) (removed []string, err error) {
	entries, err := list(dir, now, policy.Match, cmp.Or(policy.Memory, new(Memory)))
	if len(entries) == 0 {
		return nil, err
	}
	var size int64
	for _, e := range entries {
		size += e.size
	}
	count, newest := len(entries), entries[len(entries)-1].name
	// sweep removes the doomed entries, oldest first.
	sweep := func(doomed func(entry) bool) {
		entries = slices.DeleteFunc(entries, func(e entry) bool {
			if !doomed(e) || policy.InUse != nil && policy.InUse(e.name) {
				return false
			}
			if failed := os.RemoveAll(filepath.Join(dir, e.name)); failed != nil {
				err = errors.Join(err, failed)
				return true
			}
			size, count, removed = size-e.size, count-1, append(removed, e.name)
			return true
		})
	}
	crowded := func(e entry) bool {
		return e.name != newest && (policy.MaxBytes > 0 && size > policy.MaxBytes || policy.MaxCount > 0 && count > policy.MaxCount)
	}
	sweep(func(e entry) bool { return policy.MaxAge > 0 && now.Sub(e.modified) > policy.MaxAge })
	sweep(func(e entry) bool { return crowded(e) && policy.First != nil && policy.First(e.name) })
	sweep(crowded)
	return removed, err
}

// list returns the matching entries, oldest first, and removes abandoned temporary files.
func list(dir string, now time.Time, match func(string) bool, memory *Memory) ([]entry, error) {
	memory.mu.Lock()
	defer memory.mu.Unlock()
	found, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	known := memory.entries
	if memory.dir != dir {
		known = nil
	}
	memory.dir, memory.entries = dir, make(map[string]entry, len(found))
	entries := make([]entry, 0, len(found))
	for _, item := range found {
		temporary := IsTemp(item.Name())
		if !temporary && !match(item.Name()) {
			continue
		}
		e, seen := known[item.Name()]
		if !seen || now.Before(e.measured) || now.Sub(e.measured) >= e.measured.Sub(e.modified) {
			e = measure(dir, item)
			e.measured = now
		}
		switch {
		case e.modified.IsZero(): // Another process removed it meanwhile.
		case !temporary:
			entries, memory.entries[e.name] = append(entries, e), e
		case now.Sub(e.modified) > abandonedAfter:
			os.RemoveAll(filepath.Join(dir, e.name))
		}
	}
	slices.SortFunc(entries, func(a, b entry) int {
		return cmp.Or(a.modified.Compare(b.modified), cmp.Compare(a.name, b.name))
	})
	return entries, err
}

func measure(dir string, item fs.DirEntry) entry {
	e := entry{name: item.Name()}
	_ = filepath.Walk(filepath.Join(dir, e.name), func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			e.size += info.Size()
			if info.ModTime().After(e.modified) {
				e.modified = info.ModTime()
			}
		}
		return nil
	})
	if e.modified.IsZero() { // an empty folder
		if info, err := item.Info(); err == nil {
			e.modified = info.ModTime()
		}
	}
	return e
}
