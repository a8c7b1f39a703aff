package diff

import (
	"bytes"
	"errors"
	"hash/maphash"
	"iter"
	"math"
	"math/bits"
	"strconv"

	"github.com/wsxd/wsxd/internal/laxjson"
)

// A container that takes fewer bytes than this to scan is scanned again when
// needed, which keeps the index a fraction of the text's size.
const indexFrom = 64

// Salts keep values of different types apart.
const (
	saltNumber = iota + 1
	saltList
	saltObject
	saltWord
)

var hashSeed = maphash.MakeSeed()

// node is a value within a document. Equal values have equal hashes, however they are spelled.
type node struct {
	start, end int32
	hash       uint64
}

type member struct{ key, value node }

// document is checked JSON with an index of its larger containers. No tree is built.
type document struct {
	text  []byte
	root  node
	index map[int32]node
}

func parse(text []byte) (*document, error) {
	text, err := laxjson.Strict(text)
	if err != nil {
		return nil, err
	}
	if len(text) > math.MaxInt32 {
		return nil, errors.New("it is larger than the limit of 2 GiB")
	}
	d := &document{text: text, index: map[int32]node{}}
	d.root, _ = d.scan(0, true)
	return d, nil
}

func (d *document) bytes(n node) []byte { return d.text[n.start:n.end] }

func (d *document) nodeAt(at int32) node {
	n, _ := d.scan(at, false)
	return n
}

// scan measures the value at an offset, and returns what doing so again would cost.
func (d *document) scan(at int32, indexing bool) (n node, cost int32) {
	opening := d.text[at]
	if opening != '{' && opening != '[' {
		n = d.scalar(at)
		return n, n.end - at
	}
	if !indexing {
		if known, ok := d.index[at]; ok {
			return known, 1
		}
	}
	var sum uint64
	next := d.skipSeparators(at + 1)
	for d.text[next] != '}' && d.text[next] != ']' {
		child, childCost := d.scan(next, indexing)
		if opening == '{' {
			key := child
			child, childCost = d.scan(d.skipSeparators(key.end), indexing)
			sum += mix(key.hash, child.hash)
		} else {
			sum = mix(sum, child.hash)
		}
		cost += childCost - (child.end - child.start)
		next = d.skipSeparators(child.end)
	}
	n = node{at, next + 1, mix(saltList, sum)}
	if opening == '{' {
		n.hash = mix(saltObject, sum)
	}
	if cost += n.end - at; indexing && cost >= indexFrom {
		d.index[at], cost = n, 1
	}
	return n, cost
}

func (d *document) skipSeparators(at int32) int32 {
	for c := d.text[at]; c <= ' ' || c == ',' || c == ':'; c = d.text[at] {
		at++
	}
	return at
}

func (d *document) scalar(at int32) node {
	text, end := d.text, at+1
	if text[at] == '"' {
		escaped := false
		for ; text[end] != '"'; end++ {
			if text[end] == '\\' {
				escaped = true
				end++
			}
		}
		content := text[at+1 : end]
		if escaped {
			content = laxjson.AppendUnquoted(nil, text[at:end+1])
		}
		if value, ok := nonFinite(content); ok {
			return node{at, end + 1, hashFloat(value)}
		}
		return node{at, end + 1, maphash.Bytes(hashSeed, content)}
	}
	for int(end) < len(text) && text[end] > ' ' && text[end] != ',' && text[end] != ']' && text[end] != '}' {
		end++
	}
	if token := text[at:end]; isNumber(token) {
		return node{at, end, hashNumber(token)}
	}
	return node{at, end, mix(saltWord, uint64(text[at]))}
}

// nonFinite is laxjson.NonFinite behind a quick test that nearly all strings fail.
func nonFinite(content []byte) (float64, bool) {
	if len(content) < 3 || len(content) > 24 {
		return 0, false
	}
	switch first := content[0] | 0x20; {
	case first == 'n' && content[1]|0x20 == 'a' && content[2]|0x20 == 'n', first == 'i' && content[1]|0x20 == 'n' && content[2]|0x20 == 'f',
		content[0] == '-', content[0] == '+', content[0] == '1' && content[1] == '.', content[0] >= 0x80,
		(first == 's' || first == 'q') && content[1]|0x20 == 'n':
		return laxjson.NonFinite(string(content))
	}
	return 0, false
}

func hashNumber(token []byte) uint64 {
	value := parseFloat(token)
	if math.Abs(value) < 1<<53 {
		return hashFloat(value)
	}
	// Here a float64 no longer tells integers apart. The token was checked by parse.
	exact, _ := laxjson.HashValue(token)
	return exact
}

func hashFloat(value float64) uint64 {
	if math.IsNaN(value) {
		value = math.NaN()
	}
	return mix(saltNumber, math.Float64bits(value))
}

func parseFloat(token []byte) float64 {
	if len(token) <= 15 {
		var whole int64
		i := 0
		for ; i < len(token) && token[i]-'0' <= 9; i++ {
			whole = whole*10 + int64(token[i]-'0')
		}
		if i == len(token) {
			return float64(whole)
		}
	}
	value, _ := strconv.ParseFloat(string(token), 64) // out of range gives an infinity
	return value
}

func mix(a, b uint64) uint64 {
	x := bits.RotateLeft64((a+0x9e3779b97f4a7c15)*0xd6e8feb86659fd93, 29) ^ b
	x = (x ^ x>>32) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>29) * 0x94d049bb133111eb
	return x ^ x>>32
}

// elements yields the values in a list.
func (d *document) elements(list node) iter.Seq[node] {
	return func(yield func(node) bool) {
		for at := d.skipSeparators(list.start + 1); at < list.end-1; {
			element := d.nodeAt(at)
			if !yield(element) {
				return
			}
			at = d.skipSeparators(element.end)
		}
	}
}

// members yields the members of an object, and nothing for any other value.
func (d *document) members(object node) iter.Seq[member] {
	return func(yield func(member) bool) {
		if d.text[object.start] != '{' {
			return
		}
		for at := d.skipSeparators(object.start + 1); at < object.end-1; {
			key := d.scalar(at)
			value := d.nodeAt(d.skipSeparators(key.end))
			if !yield(member{key, value}) {
				return
			}
			at = d.skipSeparators(value.end)
		}
	}
}

// field finds the member of an object whose key has the given hash.
func (d *document) field(object node, key uint64) (node, bool) {
	for m := range d.members(object) {
		if m.key.hash == key {
			return m.value, true
		}
	}
	return node{}, false
}

func isContainer(token []byte) bool { return token[0] == '{' || token[0] == '[' }

func isNumber(token []byte) bool { return token[0] == '-' || token[0]-'0' <= 9 }

func mayHoldPlaceholder(token []byte) bool {
	return bytes.IndexByte(token, '%') >= 0 || bytes.Contains(token, []byte("hash:"))
}

// textOf returns a string's content, or any other scalar as it is written.
func textOf(token []byte) string {
	if token[0] != '"' {
		return string(token)
	}
	if bytes.IndexByte(token, '\\') < 0 {
		return string(token[1 : len(token)-1])
	}
	return string(laxjson.AppendUnquoted(nil, token))
}
