package retain

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func names(dir string) (found []string) {
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		found = append(found, e.Name())
	}
	return found
}

func TestWriteNewIsWholeOrNothingAndNeverOverwrites(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	path := filepath.Join(dir, "a")
	write := func(text string, result error) error {
		return WriteNew(path, func(w io.Writer) error {
			_, err := io.WriteString(w, text)
			return errors.Join(err, result)
		})
	}
	if err := write("half", io.ErrShortWrite); !errors.Is(err, io.ErrShortWrite) || len(names(dir)) != 0 {
		t.Fatalf("a failed write gave %v and left %v", err, names(dir))
	}
	if err := write("first", nil); err != nil {
		t.Fatal(err)
	}
	if err := write("second", nil); !errors.Is(err, fs.ErrExist) {
		t.Fatalf("writing over a file gave %v", err)
	}
	if got, _ := os.ReadFile(path); string(got) != "first" || len(names(dir)) != 1 {
		t.Fatalf("got %q among %v", got, names(dir))
	}
	err := Replace(path, []byte("third"))
	if got, _ := os.ReadFile(path); err != nil || string(got) != "third" {
		t.Fatalf("got %q, %v", got, err)
	}
}

func TestPrune(t *testing.T) {
	is := func(want string) func(string) bool { return func(name string) bool { return name == want } }
	for name, c := range map[string]struct {
		policy Policy
		want   []string
	}{
		"no limits":            {Policy{}, nil},
		"age":                  {Policy{MaxAge: 150 * time.Minute}, []string{"x4", "x3"}},
		"size":                 {Policy{MaxBytes: 30}, []string{"x4"}},
		"count":                {Policy{MaxCount: 2}, []string{"x4", "x3"}},
		"marked ones go first": {Policy{MaxBytes: 20, First: is("x2")}, []string{"x2", "x4"}},
		"in use":               {Policy{MaxBytes: 30, InUse: is("x4")}, []string{"x3"}},
		"the newest stays":     {Policy{MaxBytes: 1, First: is("x1")}, []string{"x4", "x3", "x2"}},
	} {
		t.Run(name, func(t *testing.T) {
			dir, now := t.TempDir(), time.Now()
			for file, hours := range map[string]int{"x1": 1, "x2": 2, "x3/inner": 3, "x4": 4, "foreign": 9, ".wsxd-old.tmp": 2, ".wsxd-new.tmp": 0} {
				path, at := filepath.Join(dir, file), now.Add(-time.Duration(hours)*time.Hour)
				if err := errors.Join(Replace(path, make([]byte, 10)), os.Chtimes(path, at, at)); err != nil {
					t.Fatal(err)
				}
			}
			c.policy.Match = func(name string) bool { return strings.HasPrefix(name, "x") }
			removed, err := Prune(dir, now, c.policy)
			if err != nil || !slices.Equal(removed, c.want) {
				t.Errorf("removed %v (%v), want %v", removed, err, c.want)
			}
			if left := names(dir); len(left) != 6-len(c.want) || left[0] != ".wsxd-new.tmp" || left[1] != "foreign" {
				t.Errorf("left %v", left)
			}
		})
	}
}
