package diff

import (
	"bytes"
	"errors"
	"iter"
	"math"
	"math/bits"
	"strconv"

	"github.com/wsxd/wsxd/internal/laxjson"
)

// A container that takes fewer bytes than this to scan is scanned again when
// needed, which keeps the index a fraction of the text's size.
const indexFrom = 64

// node is a value within a document. Equal values have equal hashes, however they are spelled.
type node struct {
	start, end int32
	hash       uint64
}

type member struct{ key, value node }

// document is checked JSON with an index of its larger containers. No tree is built.
type document struct {
	text    []byte
	root    node
	index   map[int32]node
	indexes map[indexKey]map[uint64]node // see childrenOf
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
	it := d.iterate(0)
	d.root, _ = d.scan(&it, true)
	return d, nil
}

func (d *document) iterate(at int32) laxjson.Iterator {
	it := laxjson.Iterate(d.text, int(at))
	it.Hashing = true
	return it
}

func (d *document) bytes(n node) []byte { return d.text[n.start:n.end] }

func (d *document) nodeAt(at int32) node {
	it := d.iterate(at)
	n, _ := d.scan(&it, false)
	return n
}

// scan passes over a value, and returns what doing so again would cost.
func (d *document) scan(it *laxjson.Iterator, indexing bool) (n node, cost int32) {
	at, opening := int32(it.At), it.Peek()
	if opening != '{' && opening != '[' {
		value, hash := it.Value()
		if opening == '"' {
			hash = hashIfNonFinite(value.Text, hash)
		}
		return node{at, int32(it.At), hash}, int32(len(value.Text))
	}
	if !indexing {
		if known, ok := d.index[at]; ok {
			it.At = int(known.end)
			return known, 1
		}
	}
	var sum uint64
	for name := range it.Entries() {
		child, childCost := d.scan(it, indexing)
		if opening == '{' {
			sum += mix(name.Hash, child.hash)
		} else {
			sum = mix(sum, child.hash)
		}
		cost += childCost - (child.end - child.start)
	}
	n = node{at, int32(it.At), mix(uint64(opening), sum)}
	if cost += n.end - at; indexing && cost >= indexFrom {
		d.index[at], cost = n, 1
	}
	return n, cost
}

// hashIfNonFinite gives all spellings of a NaN or an infinity, which are strings by now, one hash.
func hashIfNonFinite(quoted []byte, otherwise uint64) uint64 {
	content := quoted[1 : len(quoted)-1]
	if bytes.IndexByte(content, '\\') >= 0 {
		content = laxjson.AppendUnquoted(nil, quoted)
	}
	if _, ok := nonFinite(content); !ok {
		return otherwise
	}
	hash, _ := laxjson.HashValue(content)
	return hash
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

// elements yields the values in a list, and nothing for any other value.
func (d *document) elements(list node) iter.Seq[node] {
	return func(yield func(node) bool) {
		it := d.iterate(list.start)
		if it.Peek() != '[' {
			return
		}
		for range it.Entries() {
			if element, _ := d.scan(&it, false); !yield(element) {
				return
			}
		}
	}
}

// members yields the members of an object, and nothing for any other value.
func (d *document) members(object node) iter.Seq[member] {
	return func(yield func(member) bool) {
		it := d.iterate(object.start)
		if it.Peek() != '{' {
			return
		}
		for name := range it.Entries() {
			value, _ := d.scan(&it, false)
			if !yield(member{node{int32(name.Start), int32(name.End), name.Hash}, value}) {
				return
			}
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
