package redact

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// JSON redacts one JSON value, or JSON Lines, and keeps the layout and the
// spelling of numbers. An id written as a number becomes a string. Keys that
// would collide get "#2", "#3".
func (r *Redactor) JSON(doc []byte) ([]byte, error) { return r.JSONValues(doc, 0) }

// JSONValues is JSON for a document whose keys are wsxd's own down to keyDepth
// levels of objects. Those keys are left alone, and so are the string values of
// the ones named in ownValues.
func (r *Redactor) JSONValues(doc []byte, keyDepth int, ownValues ...string) ([]byte, error) {
	if err := validate(doc); err != nil {
		return nil, fmt.Errorf("cannot redact what is not JSON: %w", err)
	}
	w := jsonWalk{search: search{Redactor: r}, doc: doc, keyDepth: keyDepth, ownValues: ownValues}
	w.walk()
	return w.result(), nil
}

func validate(doc []byte) error {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(doc), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for {
		if _, err := decoder.ReadValue(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// edit replaces the token doc[start:end] by a string, unless text is nil.
type edit struct {
	start, end int
	text       []byte
}

// jsonWalk lexes a document that is known to be valid.
type jsonWalk struct {
	search
	doc       []byte
	keyDepth  int
	ownValues []string

	edits   []edit
	keys    []edit // of all open objects
	objects []int  // where each open object's keys start
	scratch []byte
}

func (w *jsonWalk) walk() {
	doc := w.doc
	var key []byte // of the value that comes next
	for i := 0; i < len(doc); {
		end := i + 1
		switch c := doc[i]; {
		case c == '"':
			end = stringEnd(doc, i)
			if isKey(doc, end) {
				key = doc[i+1 : end-1]
				w.key(i, end)
			} else {
				w.value(i, end, key)
			}
		case c == '-' || c-'0' <= 9:
			for end < len(doc) && (doc[end]-'0' <= 9 || doc[end] == '.' || doc[end]|0x20 == 'e' || doc[end] == '-' || doc[end] == '+') {
				end++
			}
			if end-i >= minIDDigits {
				w.number(i, end)
			}
		case c == '{':
			w.objects = append(w.objects, len(w.keys))
		case c == '}':
			w.closeObject()
			key = nil
		case c == ',' || c == '[':
			key = nil
		}
		i = end
	}
}

func stringEnd(doc []byte, start int) int {
	i := start + 1
	for ; doc[i] != '"'; i++ {
		if doc[i] == '\\' {
			i++
		}
	}
	return i + 1
}

func isKey(doc []byte, end int) bool {
	for end < len(doc) && doc[end] <= ' ' {
		end++
	}
	return byteAt(doc, end) == ':'
}

// unquote returns a string token's text, which lasts until the next call.
func (w *jsonWalk) unquote(start, end int) []byte {
	if inner := w.doc[start+1 : end-1]; bytes.IndexByte(inner, '\\') < 0 {
		return inner
	}
	// The only error left is half a surrogate pair, which becomes U+FFFD.
	w.scratch, _ = jsontext.AppendUnquote(w.scratch[:0], w.doc[start:end])
	return w.scratch
}

func (w *jsonWalk) inOwnObject() bool { return len(w.objects) <= w.keyDepth }

func (w *jsonWalk) key(start, end int) {
	key := edit{start: start, end: end}
	text := w.unquote(start, end)
	// Under another name, what a state keeps as local would be diffed.
	isLocal := len(w.objects) == 1 && string(text) == "local"
	if !w.inOwnObject() && !isLocal && w.find(text, true) {
		key.text = w.appendRedacted(nil)
	}
	w.keys = append(w.keys, key)
}

func (w *jsonWalk) value(start, end int, key []byte) {
	if key != nil && w.inOwnObject() && slices.Contains(w.ownValues, string(key)) {
		return
	}
	text := w.unquote(start, end)
	if labelsCredential(key) && isCredential(key, text) {
		w.edits = append(w.edits, edit{start, end, []byte(SecretPlaceholder)})
	} else if !isNamedVersion(key, text) && w.find(text, false) {
		if redacted := w.appendRedacted(nil); !bytes.Equal(redacted, text) {
			w.edits = append(w.edits, edit{start, end, redacted})
		}
	}
}

func (w *jsonWalk) number(start, end int) {
	// Languages with one type of number print an id as 76561198000000001.0.
	digits := bytes.TrimSuffix(w.doc[start:end], []byte(".0"))
	if w.tokens != nil && skip(digits, 0, classDigit) == len(digits) && w.isID(digits) {
		w.edits = append(w.edits, edit{start, end, w.tokens.append(nil, digits)})
	}
}

// closeObject keeps the object's keys distinct, or a reader would drop a member.
func (w *jsonWalk) closeObject() {
	first := w.objects[len(w.objects)-1]
	keys := w.keys[first:]
	w.keys, w.objects = w.keys[:first], w.objects[:len(w.objects)-1]
	if !slices.ContainsFunc(keys, func(key edit) bool { return key.text != nil }) {
		return
	}
	uses := make(map[string]int, len(keys))
	for i, key := range keys {
		if original := w.unquote(key.start, key.end); key.text == nil || bytes.Equal(key.text, original) {
			keys[i].text = nil
			uses[string(original)] = 1
		}
	}
	for _, key := range keys {
		if key.text == nil {
			continue
		}
		base := string(key.text)
		for uses[string(key.text)] > 0 {
			uses[base]++
			key.text = []byte(base + "#" + strconv.Itoa(uses[base]))
		}
		uses[string(key.text)] = 1
		w.edits = append(w.edits, key)
	}
}

func (w *jsonWalk) result() []byte {
	if len(w.edits) == 0 {
		return w.doc
	}
	slices.SortFunc(w.edits, func(a, b edit) int { return a.start - b.start })
	out, done := make([]byte, 0, len(w.doc)+len(w.doc)/16), 0
	for _, e := range w.edits {
		// Quoting fails only on invalid UTF-8, which it also repairs.
		out, _ = jsontext.AppendQuote(append(out, w.doc[done:e.start]...), e.text)
		done = e.end
	}
	return append(out, w.doc[done:]...)
}
