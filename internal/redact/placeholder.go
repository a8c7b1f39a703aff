package redact

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/wsxd/wsxd/internal/lazy"
)

// What identities become. All others become "hash:" and 8 hex digits.
const (
	UserPlaceholder     = "%USERNAME%"
	ComputerPlaceholder = "%COMPUTERNAME%"
	SecretPlaceholder   = "%SECRET%"

	tokenPrefix = "hash:"
	tokenDigits = 8
)

// maxTokens bounds the table that keeps tokens distinct. Beyond it a token is
// still a keyed hash, but two values may share one.
const maxTokens = 1 << 21

type tokenTable struct {
	key [16]byte

	mu     sync.Mutex
	owners map[uint32]uint64 // a token's value, as more bits of its digest
}

func newTokenTable() *tokenTable {
	table := &tokenTable{owners: map[uint32]uint64{}}
	_, _ = rand.Read(table.key[:]) // documented never to fail
	return table
}

func (t *tokenTable) append(out, value []byte) []byte {
	var buffer [96]byte
	digest := sha256.Sum256(append(append(buffer[:0], t.key[:]...), value...))
	token := t.claim(binary.BigEndian.Uint32(digest[:]), binary.BigEndian.Uint64(digest[4:]))
	return hex.AppendEncode(append(out, tokenPrefix...), binary.BigEndian.AppendUint32(buffer[:0], token))
}

// claim steps past tokens that other values own: among 100,000 values, two
// probably share 32 bits.
func (t *tokenTable) claim(token uint32, value uint64) uint32 {
	t.mu.Lock()
	defer t.mu.Unlock()
	for ; ; token++ {
		owner, taken := t.owners[token]
		if !taken && len(t.owners) < maxTokens {
			t.owners[token] = value
		}
		if !taken || owner == value {
			return token
		}
	}
}

// placeholderLen returns the length of the placeholder that text starts with, or 0.
func placeholderLen(text []byte) int {
	switch byteAt(text, 0) {
	case '%':
		for _, placeholder := range []string{UserPlaceholder, ComputerPlaceholder, SecretPlaceholder} {
			if bytes.HasPrefix(text, []byte(placeholder)) {
				return len(placeholder)
			}
		}
	case tokenPrefix[0]:
		const n = len(tokenPrefix) + tokenDigits
		if bytes.HasPrefix(text, []byte(tokenPrefix)) && allHex(text, len(tokenPrefix), tokenDigits) && !is(text, n, classHex) {
			return n
		}
	}
	return 0
}

func (s *search) findPlaceholders() {
	for _, opening := range [][]byte{{'%'}, []byte(tokenPrefix)} {
		for start := range occurrences(s.text, opening) {
			if n := placeholderLen(s.text[start:]); n > 0 {
				s.mark(start, start+n, kindPlaceholder)
			}
		}
	}
}

// HasPlaceholder reports whether text holds a placeholder or a hash: token.
func HasPlaceholder(text string) bool {
	if !strings.Contains(text, "%") && !strings.Contains(text, tokenPrefix) {
		return false
	}
	s := search{text: []byte(text)}
	s.findPlaceholders()
	return len(s.spans) > 0
}

// MayBeNumber reports whether text is wholly a placeholder that a number can become.
func MayBeNumber(text string) bool {
	return text == SecretPlaceholder || strings.HasPrefix(text, tokenPrefix) && placeholderLen([]byte(text)) == len(text)
}

// HideForeignTokens prepares text that was redacted under another key for a
// comparison with other. A token that other lacks may stand for a value that
// other holds in the clear, so it becomes a placeholder that matches anything.
func HideForeignTokens(text, other []byte) []byte {
	shared := map[string]bool{}
	for _, token := range tokenPattern.Get().FindAll(other, maxTokens) {
		shared[string(token)] = true
	}
	return tokenPattern.Get().ReplaceAllFunc(text, func(token []byte) []byte {
		if shared[string(token)] {
			return token
		}
		return []byte(SecretPlaceholder)
	})
}

var tokenPattern = lazy.Regexp(tokenPrefix + "[0-9a-f]{8}")

// MayBeEqual reports whether a and b are equal or differ only where one of
// them has a placeholder. With sameKey one Redactor made the hash: tokens of
// both, so that different tokens are different values.
func MayBeEqual(a, b string, sameKey bool) bool {
	if a == b || !HasPlaceholder(a) && !HasPlaceholder(b) {
		return a == b
	}
	x, y := withWildcards(a, sameKey), withWildcards(b, sameKey)
	// Placeholders that face each other explain no difference beside them.
	for len(x) > 0 && len(y) > 0 && x[0] == y[0] {
		x, y = x[1:], y[1:]
	}
	for len(x) > 0 && len(y) > 0 && x[len(x)-1] == y[len(y)-1] {
		x, y = x[:len(x)-1], y[:len(y)-1]
	}
	if len(x) == 0 || len(y) == 0 {
		return len(x) == len(y)
	}
	if x[0] != wildcard && y[0] != wildcard || x[len(x)-1] != wildcard && y[len(y)-1] != wildcard {
		return false
	}
	if slices.Contains(x, wildcard) && slices.Contains(y, wildcard) {
		return true
	}
	return piecesOccur(x, y) || piecesOccur(y, x)
}

// wildcard is a byte that UTF-8 never uses.
const wildcard = 0xff

func withWildcards(text string, keepTokens bool) []byte {
	rest := []byte(strings.ToValidUTF8(text, string(utf8.RuneError)))
	out := make([]byte, 0, len(rest))
	for len(rest) > 0 {
		if n := placeholderLen(rest); n > 0 && (rest[0] == '%' || !keepTokens) {
			out, rest = append(out, wildcard), rest[n:]
		} else {
			out, rest = append(out, rest[0]), rest[1:]
		}
	}
	return out
}

// piecesOccur reports whether what stands between pattern's wildcards occurs in
// text, in order.
func piecesOccur(pattern, text []byte) bool {
	if !slices.Contains(pattern, wildcard) {
		return false
	}
	for piece := range bytes.SplitSeq(pattern, []byte{wildcard}) {
		var found bool
		if _, text, found = bytes.Cut(text, piece); !found {
			return false
		}
	}
	return true
}
