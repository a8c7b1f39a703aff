package laxjson

import "iter"

// Iterator walks JSON and checks what it passes. A caller reads the value at At
// with Value, or steps into it with Entries. The first fault ends the walk.
type Iterator struct {
	// At is the offset of what comes next.
	At int
	// Hashing makes the iterator hash values and names, as Hash does.
	Hashing bool

	text      []byte
	keepLocal bool
	lax       bool
	err       *SyntaxError
}

// Name is where a member's quoted name stands. For an element of an array it is zero.
type Name struct {
	Start, End int
	Hash       uint64
}

// Iterate starts at text[at], after any white space.
func Iterate(text []byte, at int) Iterator { return Iterator{text: text, At: SkipSpace(text, at)} }

// Err returns the fault, which is a *SyntaxError, or nil.
func (it *Iterator) Err() error {
	if it.err == nil {
		return nil
	}
	return it.err
}

// Peek returns the byte at At, or 0 at the end or after a fault.
func (it *Iterator) Peek() byte { return it.peek(it.At) }

// Value passes over one whole value. After a fault it is empty.
func (it *Iterator) Value() (value Value, hash uint64) {
	start := it.At
	if start == failed {
		return Value{}, 0
	}
	it.lax = false
	if hash, it.At = it.value(start, 0); it.At == failed {
		return Value{}, 0
	}
	return Value{Text: it.text[start:it.At], Lax: it.lax}, hash
}

// Entries steps through an array, an object or the rest of one: Peek must give
// '[', '{' or ','. It stops at each value, which the caller must pass over.
func (it *Iterator) Entries() iter.Seq[Name] {
	return func(yield func(Name) bool) {
		opening, closing := it.Peek(), byte('}')
		if opening == '[' {
			closing = ']'
		}
		at, c := it.token(it.At + 1)
		for more := opening == ',' || c != closing; more; {
			var name Name
			if closing == '}' {
				if name.Start = at; c != '"' {
					it.expected(at, "a member's name in double quotes")
					return
				}
				if name.Hash, name.End = it.quoted(at, seedKey); name.End == failed {
					return
				}
				if at, c = it.token(name.End); c != ':' {
					it.expected(at, "':'")
					return
				}
				at, _ = it.token(at + 1)
			}
			if it.At = at; !yield(name) || it.At == failed {
				return
			}
			switch at, c = it.token(it.At); c {
			case ',':
				at, c = it.token(at + 1)
			case closing:
				more = false
			default:
				it.expected(at, "',' or '"+string(closing)+"'")
				return
			}
		}
		it.At = at + 1
	}
}

// token returns the first byte from at on that is not white space, and its offset.
func (it *Iterator) token(at int) (int, byte) {
	for ; uint(at) < uint(len(it.text)); at++ {
		if c := it.text[at]; c > ' ' || c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return at, c
		}
	}
	return at, 0
}

// Finish returns the fault, if any, or else one that expected what if more than white space is left.
func (it *Iterator) Finish(what string) error {
	if it.err == nil && SkipSpace(it.text, it.At) < len(it.text) {
		it.expected(SkipSpace(it.text, it.At), what)
	}
	return it.Err()
}
