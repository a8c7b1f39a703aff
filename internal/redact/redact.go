// Package redact takes identities out of text and JSON, and nothing else.
//
// Independent finders each report the spans of a text that they recognise. The
// spans are then merged, so that a name inside an address is replaced once.
package redact

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// minIDDigits keeps small member ids from swallowing ordinary numbers.
const minIDDigits = 10

// Redactor is safe for concurrent use. Its methods never modify their
// argument, and may return it when nothing changed.
type Redactor struct {
	names     nameIndex
	memberIDs map[string]bool
	secrets   [][]byte
	keep      [][]byte
	tokens    *tokenTable // nil in an outbound redactor
	players   []string
	signing   *signing // nil unless it is for a signature
}

// New returns the redactor for one zip, under a fresh random key.
func New(ids Identities) *Redactor {
	r := Outbound(ids)
	r.tokens = newTokenTable()
	return r
}

// Outbound returns the redactor for what leaves for a peer. It replaces only
// what the peer could not recognise itself: users, computers and secrets. The
// rest stays comparable until the peer hashes both sides under one key.
func Outbound(ids Identities) *Redactor {
	ids = Identities{}.Merge(ids)
	r := &Redactor{memberIDs: map[string]bool{}, players: ids.Players}
	r.names.add(ids.Users, kindUser)
	r.names.add(ids.Computers, kindComputer)
	r.names.add(ids.Players, kindHashed)
	for _, id := range ids.MemberIDs {
		r.memberIDs[strconv.FormatUint(id, 10)] = true
	}
	for _, secret := range ids.Secrets {
		for _, spelling := range encodings(secret) {
			r.secrets = append(r.secrets, []byte(spelling))
		}
	}
	for _, text := range ids.Keep {
		r.keep = append(r.keep, []byte(text))
	}
	return r
}

// String redacts one value.
func (r *Redactor) String(value string) string { return r.Value("", value) }

// Value is String for the value of a named setting. The name may show it to be
// private as a whole, as "password" does, or to be a version.
func (r *Redactor) Value(name, value string) string {
	return (&search{Redactor: r, key: []byte(name)}).redactString(value, false)
}

// Document is String for a value that may be JSON, which it then remains.
func (r *Redactor) Document(value string) string {
	if redacted, err := r.JSON([]byte(value)); err == nil {
		return string(redacted)
	}
	return r.String(value)
}

// Key redacts one JSON key or one step of a path, where a name matches only as
// the whole key.
func (r *Redactor) Key(key string) string { return (&search{Redactor: r}).redactString(key, true) }

func (s *search) redactString(value string, isKey bool) string {
	if !s.find([]byte(value), isKey) {
		return value
	}
	return string(s.appendRedacted(nil))
}

func (r *Redactor) redactText(text []byte) []byte {
	s := search{Redactor: r, isLog: true}
	if !s.find(text, false) {
		return text
	}
	return s.appendRedacted(make([]byte, 0, len(text)+len(text)/16))
}

// Player redacts a field that is known to be a player's name, however short.
// The result equals what that name becomes inside text.
func (r *Redactor) Player(name string) string {
	redacted := r.String(name)
	if r.tokens == nil || placeholderLen([]byte(redacted)) == len(redacted) {
		return redacted
	}
	return string(r.tokens.append(nil, []byte(strings.TrimSpace(name))))
}

// ID returns a member id's token, or its digits if it has fewer than ten.
func (r *Redactor) ID(id uint64) string {
	digits := strconv.FormatUint(id, 10)
	if r.tokens == nil || len(digits) < minIDDigits {
		return digits
	}
	return string(r.tokens.append(nil, []byte(digits)))
}

// kind says what a span becomes. Of two equal spans the lower kind wins.
type kind uint8

const (
	kindPlaceholder kind = iota
	kindSecret
	kindUser
	kindComputer
	kindHashed
)

type span struct {
	start, end int
	kind       kind
}

// search is the state of redacting one text. It can be reused for the next.
type search struct {
	*Redactor
	text []byte
	// key is what the text is the value of, if anything.
	key           []byte
	isLog, inJSON bool
	// amongVersions says that the text is in a table of versions, such as "drivers".
	amongVersions bool
	// labelled are those of the spans that a label in the text announced.
	spans, labelled []span
}

func (s *search) mark(start, end int, k kind) { s.spans = append(s.spans, span{start, end, k}) }

// find collects the spans of text in order, and reports whether there are any.
func (s *search) find(text []byte, isKey bool) bool {
	s.text, s.spans, s.labelled = text, s.spans[:0], s.labelled[:0]
	var present class
	for _, c := range text {
		present |= classes[c]
	}
	s.findNames(isKey)
	s.findSecrets()
	if present&classDigit != 0 && len(text) >= len("1.1.1.1") {
		s.findNumbers()
	}
	if present&classColon != 0 {
		s.findAroundColons()
	}
	if !isKey {
		s.findUnder(s.key)
	}
	if present&classAfterLabel != 0 {
		s.findLabelled()
		s.findSteamLogins()
	}
	if s.isLog {
		s.findMinecraftNames()
		s.findCutOff(s.findRepeats())
	}
	if len(text) >= minWebToken {
		s.findWebTokens()
	}
	if present&classSeparator != 0 {
		s.findHomePaths()
	}
	if present&(classAt|classPercent) != 0 {
		s.findEmails()
	}
	if len(s.spans) == 0 {
		return false
	}
	s.findPlaceholders()
	slices.SortFunc(s.spans, func(a, b span) int {
		if a.start != b.start {
			return a.start - b.start
		}
		return cmp.Or(b.end-a.end, int(a.kind)-int(b.kind))
	})
	if s.tokens == nil {
		s.dropHashed()
	}
	return len(s.spans) > 0
}

// dropHashed leaves addresses and player names to the peer. One that holds a
// local name is replaced whole instead, as the peer would not know the rest.
func (s *search) dropHashed() {
	kept := s.spans[:0]
	for i, outer := range s.spans {
		for j := i + 1; outer.kind == kindHashed && j < len(s.spans) && s.spans[j].start < outer.end; j++ {
			if inner := s.spans[j].kind; inner != kindPlaceholder {
				outer.kind = inner
			}
		}
		if outer.kind != kindHashed {
			kept = append(kept, outer)
		}
	}
	s.spans = kept
}

func (s *search) appendRedacted(out []byte) []byte {
	done := 0
	for _, found := range s.spans {
		if found.end <= done {
			continue
		}
		start := max(found.start, done)
		out = append(out, s.text[done:start]...)
		switch found.kind {
		case kindPlaceholder:
			out = append(out, s.text[start:found.end]...)
		case kindSecret:
			out = append(out, SecretPlaceholder...)
		case kindUser:
			out = append(out, UserPlaceholder...)
		case kindComputer:
			out = append(out, ComputerPlaceholder...)
		case kindHashed:
			out = s.tokens.append(out, s.text[found.start:found.end])
		}
		done = found.end
	}
	return append(out, s.text[done:]...)
}
