package outbox

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/wsxd/wsxd/internal/files/retain"
	"github.com/wsxd/wsxd/internal/matchline"
)

const (
	lineSuffix = ".json"
	// MaxLines is the most that wait in a folder, for all hubs together.
	MaxLines    = 5000
	maxLineFile = 64 << 10
)

// Lines is a folder of match lines that wait for their hubs. Daemons may share one.
//
// Each is a file ADDRESS-ACCOUNT-RANDOM.json, whose name binds it to a hub by digests. A file never
// changes, so whoever has sent it may remove it.
type Lines string

// WaitingLine is a line that has not been sent. Its Age is worked out when it is.
type WaitingLine struct {
	Began time.Time      `json:"began"`
	Line  matchline.Line `json:"line"`
}

type lineFile struct {
	Format int `json:"format"`
	WaitingLine
}

func (h Hub) digests() (address, account string) {
	short := func(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }
	return short(h.address), short(h.account)
}

// Write stores a line for a hub. The name is a new one, also if that fails.
func (l Lines) Write(line WaitingLine, to Hub) (name string, err error) {
	address, account := to.digests()
	name = address + "-" + account + "-" + rand.Text() + lineSuffix
	return name, retain.WriteNew(filepath.Join(string(l), name), func(w io.Writer) error {
		return json.NewEncoder(w).Encode(lineFile{matchline.Format, line})
	})
}

// For names the lines that are bound to a hub.
func (l Lines) For(hub Hub) (names []string) {
	address, account := hub.digests()
	entries, _ := os.ReadDir(string(l))
	for _, entry := range entries {
		name := entry.Name()
		if parts := strings.Split(name, "-"); len(parts) == 3 && (parts[0] == address || parts[1] == account) && isLine(name) && entry.Type().IsRegular() {
			names = append(names, name)
		}
	}
	return names
}

func isLine(name string) bool { return strings.HasSuffix(name, lineSuffix) }

// Read returns a line that is fit to send.
func (l Lines) Read(name string) (WaitingLine, error) {
	file, err := os.Open(filepath.Join(string(l), name))
	if err != nil {
		return WaitingLine{}, err
	}
	defer file.Close()
	var content lineFile
	if err := json.NewDecoder(io.LimitReader(file, maxLineFile)).Decode(&content); content.Format > matchline.Format {
		return WaitingLine{}, fmt.Errorf("it has format %d, from a newer wsxd", content.Format)
	} else if err != nil {
		return WaitingLine{}, fmt.Errorf("it is damaged: %w", err)
	}
	return content.WaitingLine, content.Line.Check()
}

// Remove passes over a failure: a line that is sent again counts once all the same.
func (l Lines) Remove(name string) { os.Remove(filepath.Join(string(l), name)) }

// Prune removes the lines that are too old or too many, and returns how many.
func (l Lines) Prune(now time.Time, memory *retain.Memory) int {
	removed, _ := retain.Prune(string(l), now, retain.Policy{MaxAge: matchline.MaxAge, MaxCount: MaxLines, Match: isLine, Memory: memory})
	return len(removed)
}
