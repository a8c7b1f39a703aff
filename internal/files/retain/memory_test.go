package retain

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func anyName(string) bool { return true }

func TestMemorySparesOldFilesAndFollowsNewOnes(t *testing.T) {
	dir, now := t.TempDir(), time.Now()
	policy := Policy{MaxBytes: 100, Match: anyName, Memory: new(Memory)}
	put := func(name string, size int, age time.Duration) {
		_ = os.WriteFile(filepath.Join(dir, name), make([]byte, size), 0o600)
		_ = os.Chtimes(filepath.Join(dir, name), time.Time{}, now.Add(-age))
	}
	wantRemoved := func(after time.Duration, want ...string) {
		t.Helper()
		if got, err := Prune(dir, now.Add(after), policy); err != nil || !slices.Equal(got, want) {
			t.Fatalf("after %v removed %v, %v", after, got, err)
		}
	}
	put("oldest", 30, 3*time.Hour)
	put("older", 30, 2*time.Hour)
	put("old", 1, time.Hour)
	put("growing", 1, time.Second)
	wantRemoved(0)
	put("old", 60, time.Hour) // It would tip the scale, were it measured again.
	wantRemoved(time.Minute)
	put("growing", 25, time.Second)
	put("another's", 25, 0)
	wantRemoved(3*time.Minute, "oldest")
	wantRemoved(time.Hour, "older", "old")
}

func BenchmarkPrune20000(b *testing.B) {
	dir := b.TempDir()
	for i := range 20_000 {
		_ = os.WriteFile(filepath.Join(dir, fmt.Sprintf("match-%06d.wsr", i)), nil, 0o600)
	}
	for name, memory := range map[string]*Memory{"first": nil, "again": new(Memory)} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, _ = Prune(dir, time.Now().Add(time.Hour), Policy{Match: anyName, Memory: memory})
			}
		})
	}
}
