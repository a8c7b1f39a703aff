package retain

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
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
	entries map[string]*entry
}

type entry struct {
	name     string
	size     int64
	modified time.Time
	// The figures hold from measured until believed.
	measured, believed time.Time
}

// Prune removes what is too old, then the oldest beyond the limits, and
// temporary files that a crashed write left. The newest entry is never removed
// for lack of space. A missing folder is no error.
func Prune(dir string, now time.Time, policy Policy) (removed []string, err error) {
	memory := cmp.Or(policy.Memory, new(Memory))
	memory.mu.Lock()
	defer memory.mu.Unlock()
	entries, err := memory.list(dir, now, policy.Match)
	if len(entries) == 0 {
		return nil, err
	}
	var size int64
	for _, e := range entries {
		size += e.size
	}
	count := len(entries)
	full := func() bool {
		return policy.MaxBytes > 0 && size > policy.MaxBytes || policy.MaxCount > 0 && count > policy.MaxCount
	}
	oldest := now.Add(-policy.MaxAge)
	expired := func(e *entry) bool { return policy.MaxAge > 0 && e.modified.Before(oldest) }
	if !full() && !slices.ContainsFunc(entries, expired) {
		return nil, err
	}
	slices.SortFunc(entries, func(a, b *entry) int {
		return cmp.Or(a.modified.Compare(b.modified), strings.Compare(a.name, b.name))
	})
	newest := entries[len(entries)-1]
	// sweep removes the doomed entries, oldest first.
	sweep := func(doomed func(*entry) bool) {
		entries = slices.DeleteFunc(entries, func(e *entry) bool {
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
	crowded := func(e *entry) bool { return e != newest && full() }
	sweep(expired)
	sweep(func(e *entry) bool { return crowded(e) && policy.First != nil && policy.First(e.name) })
	sweep(crowded)
	return removed, err
}

// list returns the matching entries, and removes abandoned temporary files. The caller holds the lock.
func (m *Memory) list(dir string, now time.Time, match func(string) bool) ([]*entry, error) {
	folder, err := os.Open(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer folder.Close()
	names, err := folder.Readdirnames(0)
	// Entries that are gone are dropped all at once, when they have become many.
	if m.dir != dir || m.entries == nil || len(m.entries) > 2*len(names) {
		m.dir, m.entries = dir, map[string]*entry{}
	}
	entries := make([]*entry, 0, len(names))
	for _, name := range names {
		temporary := IsTemp(name)
		if !temporary && !match(name) {
			continue
		}
		e := m.entries[name]
		if e == nil || now.Before(e.measured) || !now.Before(e.believed) {
			e = measure(dir, name)
			e.measured, e.believed = now, now.Add(now.Sub(e.modified))
		}
		switch {
		case e.modified.IsZero(): // Another process removed it meanwhile.
		case !temporary:
			entries, m.entries[e.name] = append(entries, e), e
		case now.Sub(e.modified) > abandonedAfter:
			os.RemoveAll(filepath.Join(dir, name))
		}
	}
	return entries, err
}

func measure(dir, name string) *entry {
	e := &entry{name: name}
	var folderModified time.Time
	_ = filepath.Walk(filepath.Join(dir, name), func(_ string, info fs.FileInfo, err error) error {
		switch {
		case info != nil && info.IsDir():
			folderModified = cmp.Or(folderModified, info.ModTime())
		case err == nil:
			e.size += info.Size()
			if info.ModTime().After(e.modified) {
				e.modified = info.ModTime()
			}
		}
		return nil
	})
	e.modified = cmp.Or(e.modified, folderModified)
	return e
}
