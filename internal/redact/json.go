package redact

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wsxd/wsxd/internal/laxjson"
)

// JSON redacts one JSON value, or JSON Lines, and keeps the layout and the
// spelling of numbers. An id written as a number becomes a string. Keys that
// would collide get "#2", "#3".
func (r *Redactor) JSON(doc []byte) ([]byte, error) { return r.JSONValues(doc, 0) }

// JSONValues is JSON for a document whose keys are wsxd's own down to keyDepth
// levels of objects. Those keys are left alone, and so are the string values of
// the ones named in ownValues.
func (r *Redactor) JSONValues(doc []byte, keyDepth int, ownValues ...string) ([]byte, error) {
	w := jsonWalk{search: search{Redactor: r, inJSON: true}, doc: doc, keyDepth: keyDepth, ownValues: ownValues}
	for w.it = laxjson.Iterate(doc, 0); w.it.At < len(doc); w.it = laxjson.Iterate(doc, w.it.At) {
		w.walk(nil, 0)
		if err := cmp.Or(w.err, w.it.Err()); err != nil {
			return nil, fmt.Errorf("cannot redact what is not JSON: %w", err)
		}
	}
	return w.result(), nil
}

// maxDepth bounds the recursion. A game's deepest value must fit, inside whatever wsxd wraps it in.
const maxDepth = 10_000

// edit replaces the token doc[start:end] by a string, unless text is nil.
type edit struct {
	start, end int
	text       []byte
}

// jsonWalk checks a document and collects its edits in one pass.
type jsonWalk struct {
	search
	doc       []byte
	keyDepth  int
	ownValues []string

	it      laxjson.Iterator
	err     error // for what the iterator allows, but standard JSON does not
	edits   []edit
	keys    []edit // of all open objects
	objects int    // how many are open
	scratch []byte
	labels  map[string]*label
}

// walk passes over one value, which belongs to key if that is not nil.
func (w *jsonWalk) walk(key []byte, depth int) {
	start, first := w.it.At, w.it.Peek()
	if first == '{' || first == '[' {
		w.container(first == '{', key, depth+1)
		return
	}
	switch value, _ := w.it.Value(); {
	case value.Text == nil:
	case first == '"':
		w.value(start, w.it.At, key)
	case value.Lax:
		w.err = fmt.Errorf("a bare NaN or infinity at byte %d", start+1)
	case first-'0' <= 9:
		w.number(start, w.it.At, key)
	}
}

func (w *jsonWalk) container(isObject bool, outerKey []byte, depth int) {
	if depth > maxDepth {
		w.err = fmt.Errorf("nesting goes beyond the limit of %d levels", maxDepth)
		return
	}
	firstKey := len(w.keys)
	if isObject {
		w.objects++
	}
	key, amongVersions := outerKey, listsVersions(outerKey)
	for name := range w.it.Entries() {
		if isObject {
			key = w.doc[name.Start+1 : name.End-1]
			w.member(name.Start, name.End)
		}
		start := w.it.At
		w.amongVersions = amongVersions
		if w.walk(key, depth); w.err != nil {
			return
		}
		if isObject {
			continue
		}
		// In a list of arguments, a flag is the key of the next one.
		if key = outerKey; w.it.At > start {
			if element := bytes.TrimSpace(w.doc[start:w.it.At]); bytes.HasPrefix(element, []byte(`"-`)) {
				key = element[1 : len(element)-1]
			}
		}
	}
	if isObject {
		w.closeObject(outerKey, firstKey)
	}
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

func (w *jsonWalk) inOwnObject() bool { return w.objects <= w.keyDepth }

func (w *jsonWalk) member(start, end int) {
	key := edit{start: start, end: end}
	text := w.unquote(start, end)
	w.key, w.amongVersions = nil, false
	// Under another name, what a state keeps as local would be diffed.
	isLocal := w.objects == 1 && string(text) == "local"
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
	if w.key = key; w.find(text, false) {
		if redacted := w.appendRedacted(nil); !bytes.Equal(redacted, text) {
			w.edits = append(w.edits, edit{start, end, redacted})
		}
	}
}

// labelOf remembers its answers, since many labels end like the key "id", which every entity has.
func (w *jsonWalk) labelOf(key []byte) *label {
	const remembered = 256
	if len(key) < 2 || labelsByEnding[ending(key[len(key)-2], key[len(key)-1])] == nil {
		return nil
	}
	l, known := w.labels[string(key)]
	if known {
		return l
	}
	if l = labelBefore(key, len(key)); w.labels == nil {
		w.labels = map[string]*label{}
	}
	if len(w.labels) < remembered {
		w.labels[string(key)] = l
	}
	return l
}

func (w *jsonWalk) number(start, end int, key []byte) {
	l := w.labelOf(key)
	if l == nil && end-start < minIDDigits {
		return
	}
	// Languages with one type of number print an id as 76561198000000001.0.
	digits := bytes.TrimSuffix(w.doc[start:end], []byte(".0"))
	// A game's own tokens and tickets may be any number, and so may its flag for having a password.
	switch {
	case skip(digits, 0, classDigit) < len(digits):
	case l != nil && l.content == password && len(digits) > 1:
		w.edits = append(w.edits, edit{start, end, []byte(SecretPlaceholder)})
	case w.tokens != nil && (w.isID(digits) || l != nil && l.content == accountID && !l.textOnly && l.fits(digits, l.least)):
		w.edits = append(w.edits, edit{start, end, w.tokens.append(nil, digits)})
	}
}

// closeObject keeps the object's keys distinct, or a reader would drop a member.
func (w *jsonWalk) closeObject(outerKey []byte, first int) {
	keys := w.keys[first:]
	w.keys, w.objects = w.keys[:first], w.objects-1
	if !slices.ContainsFunc(keys, func(key edit) bool { return key.text != nil }) {
		return
	}
	if w.signing != nil {
		w.spareFields(outerKey, keys)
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
