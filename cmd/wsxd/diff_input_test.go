package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestStateFilesThatAreNotUTF8(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state.json")
	read := func(content string) ([]byte, error) {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		file, err := readInput(path)
		if err != nil {
			t.Fatal(err)
		}
		return strictJSON(path, file.text())
	}
	// Were both bytes U+FFFD, two different states would look equal.
	if state, err := read("\"\xe8\xe9\""); err != nil || string(state) != `"\u00e8\u00e9"` {
		t.Errorf("stray bytes gave %s, %v", state, err)
	}
	if _, err := read("{\x00}\x00"); err == nil || !strings.Contains(err.Error(), "save it as UTF-8") {
		t.Errorf("UTF-16 without a BOM gave %v", err)
	}
}
