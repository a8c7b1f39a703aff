// Package record is the compact form in which the clients keep and send a
// state. docs/state-stream.md has the layout. The Go client links it.
package record

import (
	"encoding/binary"
	"slices"
)

// Kind is the first byte of a field. Except for End, a length byte and the name follow, and then the value.
type Kind byte

// The kinds, each with its value.
const (
	End        Kind = iota // closes an Object, Array or Watch
	Object                 // none
	Array                  // none
	Int                    // a zigzag varint
	Uint                   // a varint
	Bool                   // a varint, 0 or 1
	Float32                // 4 bytes
	Float64                // 8 bytes
	String                 // a varint, and that many bytes
	Bytes                  // the same
	Watch                  // none; at the top level, it opens members of the watch
	DetailJSON             // as String; at the top level, the whole detail as the game wrote it
	WatchJSON              // the same for the watch
)

const (
	// MaxJSON bounds a detail and a watch, each.
	MaxJSON = 16 << 20
	// MaxSize bounds a record. In base64 it still fits a line of the socket.
	MaxSize = 17 << 20
	// MaxDepth bounds the containers that are open at once.
	MaxDepth = 250

	maxName = 255
)

// Append appends a field. A float is given by its bits, and text by its length:
// the caller appends that.
func Append(record []byte, k Kind, name string, value uint64) []byte {
	name = name[:min(len(name), maxName)]
	record = slices.Grow(append(append(record, byte(k), byte(len(name))), name...), binary.MaxVarintLen64)
	return record[:len(record)+PutValue(record[len(record):cap(record)], k, value)]
}

// ShortRoom holds any field whose name has less than 8 bytes, but for its text.
const ShortRoom = 2 + 7 + binary.MaxVarintLen64

// StartShort starts such a field, with the name as a little-endian word, and returns the room for its value.
func StartShort(field []byte, k Kind, nameSize int, name uint64) []byte {
	field[0], field[1] = byte(k), byte(nameSize)
	binary.LittleEndian.PutUint64(field[2:], name)
	return field[2+nameSize&7:]
}

// PutValue writes a field's value into at least ten bytes.
func PutValue(room []byte, k Kind, value uint64) (size int) {
	switch k {
	case Object, Array, Watch:
		return 0
	case Float32, Float64:
		binary.LittleEndian.PutUint64(room, value)
		return 4 << (k - Float32)
	case Int:
		value = value<<1 ^ -(value >> 63)
	}
	for ; value >= 0x80; value >>= 7 {
		room[size] = byte(value) | 0x80
		size++
	}
	room[size] = byte(value)
	return size + 1
}

// Field is what Append was given.
type Field struct {
	Kind       Kind
	Name, Text []byte
	Value      uint64
}

// Read reads the field that a record starts with, and returns its size, or 0 if there is none.
func (f *Field) Read(record []byte) int {
	if len(record) > 0 && Kind(record[0]) == End {
		f.Kind = End
		return 1
	}
	if len(record) < 2 || len(record) < 2+int(record[1]) || Kind(record[0]) > WatchJSON {
		return 0
	}
	at := 2 + int(record[1])
	f.Kind, f.Name = Kind(record[0]), record[2:at]
	rest := record[at:]
	switch f.Kind {
	case Object, Array, Watch:
		return at
	case Float32:
		if len(rest) < 4 {
			return 0
		}
		f.Value = uint64(binary.LittleEndian.Uint32(rest))
		return at + 4
	case Float64:
		if len(rest) < 8 {
			return 0
		}
		f.Value = binary.LittleEndian.Uint64(rest)
		return at + 8
	}
	value, n := binary.Uvarint(rest)
	if n <= 0 {
		return 0
	}
	f.Value = value
	switch f.Kind {
	case Int:
		f.Value = value>>1 ^ -(value & 1)
	case String, Bytes, DetailJSON, WatchJSON:
		if value > uint64(len(rest)-n) {
			return 0
		}
		f.Text = rest[n : n+int(value)]
		n += len(f.Text)
	}
	return at + n
}
