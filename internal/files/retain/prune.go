package retain

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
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
}

type entry struct {
	name     string
	size     int64
	modified time.Time
}

// Prune removes what is too old, then the oldest beyond the limits, and
// temporary files that a crashed write left. The newest entry is never removed
// for lack of space. A missing folder is no error.
func Prune(dir string, now time.Time, policy Policy) (removed []string, err error) {
	entries, err := list(dir, now, policy.Match)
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
func list(dir string, now time.Time, match func(string) bool) ([]entry, error) {
	found, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var entries []entry
	for _, item := range found {
		temporary := IsTemp(item.Name())
		if !temporary && !match(item.Name()) {
			continue
		}
		e := measure(dir, item)
		switch {
		case e.modified.IsZero(): // Another process removed it meanwhile.
		case !temporary:
			entries = append(entries, e)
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
	if info, err := item.Info(); err == nil && e.modified.IsZero() {
		e.modified = info.ModTime()
	}
	return e
}
