package logbook

import (
	"bytes"
	"encoding/json"
	"slices"
	"sync"

	"github.com/wsxd/wsxd/internal/lazy"
	"github.com/wsxd/wsxd/internal/redact"
)

const (
	maxSecrets = 256
	// A shorter secret is scrubbed only as a whole word, or it would shred the log.
	distinctSecret = 6
	// unreadableLine replaces a line with NULs, in which no secret could be found.
	// It keeps one NUL, so that redaction leaves it out and counts it.
	unreadableLine = "(left out: a line that held \x00)\n"
)

var (
	colourCode = lazy.Regexp(`\x1b\[[0-9;?]*[A-Za-z]`)
	jsonString = lazy.Regexp(`"(?:[^"\\\n]|\\.)*"`)
)

// plain yields UTF-8 lines without colour codes, whose last letter would touch
// a name and hide it from redaction.
func plain(text []byte) []byte {
	var lines []byte
	for line := range bytes.Lines(text) {
		if bytes.IndexByte(line, 0) >= 0 {
			line = []byte(unreadableLine)
		}
		lines = append(lines, line...)
	}
	lines = bytes.ReplaceAll(bytes.ToValidUTF8(lines, []byte("\ufffd")), []byte("\r\n"), []byte("\n"))
	return colourCode.Get().ReplaceAll(lines, nil)
}

type secrets struct {
	mu    sync.Mutex
	known []string
}

func (s *secrets) add(secret string) {
	quoted, _ := json.Marshal(secret)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, form := range []string{secret, string(quoted[1 : len(quoted)-1]), redact.LegacySpelling(secret)} {
		if form == "" || slices.Contains(s.known, form) {
			continue
		}
		if len(s.known) == maxSecrets {
			// The first half, with the configured secrets, stays for good.
			s.known = slices.Delete(s.known, maxSecrets/2, maxSecrets/2+1)
		}
		s.known = append(s.known, form)
	}
}

func (s *secrets) longestFirst() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(slices.Values(s.known), func(a, b string) int { return len(b) - len(a) })
}

func (s *secrets) scrub(text []byte) []byte {
	known := s.longestFirst()
	text = without(text, known)
	if !bytes.Contains(text, []byte(redact.CutMark)) {
		return text
	}
	// An unfinished line may have kept a secret's first words.
	for _, secret := range known {
		for end := len(secret) - 1; end > 0; end-- {
			if !inWord([]byte(secret), end-1) {
				text = bytes.ReplaceAll(text, []byte(secret[:end]+redact.CutMark), []byte(redact.SecretPlaceholder+redact.CutMark))
			}
		}
	}
	return text
}

// scrubJSON touches only strings, so that a secret of digits leaves numbers valid.
func (s *secrets) scrubJSON(text []byte) []byte {
	present := slices.DeleteFunc(s.longestFirst(), func(secret string) bool { return !bytes.Contains(text, []byte(secret)) })
	if len(present) == 0 {
		return text
	}
	return jsonString.Get().ReplaceAllFunc(text, func(quoted []byte) []byte {
		return slices.Concat(quoted[:1], without(quoted[1:len(quoted)-1], present), quoted[:1])
	})
}

func without(text []byte, known []string) []byte {
	for _, secret := range known {
		var out []byte
		copied := 0
		for from := 0; ; {
			offset := bytes.Index(text[from:], []byte(secret))
			if offset < 0 {
				break
			}
			start := from + offset
			from = start + len(secret)
			if len(secret) >= distinctSecret || !inWord(text, start-1) && !inWord(text, from) {
				out, copied = append(append(out, text[copied:start]...), redact.SecretPlaceholder...), from
			}
		}
		if copied > 0 {
			text = append(out, text[copied:]...)
		}
	}
	return text
}

func inWord(text []byte, i int) bool {
	if i < 0 || i >= len(text) {
		return false
	}
	c := text[i]
	return c == '\\' || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}
