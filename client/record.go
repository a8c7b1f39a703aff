package client

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"strconv"
)

// A record is a state or a trace in compact form. Each field is a kind, a length
// byte, the name and a u64. For text and bytes the u64 is a length, and that
// many bytes follow. kindEnd stands alone.
type kind byte

const (
	kindEnd kind = iota
	kindObject
	kindArray
	kindInt
	kindUint
	kindBool
	kindFloat32
	kindFloat64
	kindString
	kindBytes
	kindTrace
	kindLocalTrace
)

const (
	maxName  = 255
	maxDepth = 250 // the daemon takes 256, with the line around the detail
)

func appendField(record []byte, k kind, name string, value uint64) []byte {
	name = name[:min(len(name), maxName)]
	record = append(append(record, byte(k), byte(len(name))), name...)
	return binary.LittleEndian.AppendUint64(record, value)
}

func readField(record []byte) (k kind, name []byte, value uint64, rest []byte) {
	nameEnd := 2 + int(record[1])
	return kind(record[0]), record[2:nameEnd], binary.LittleEndian.Uint64(record[nameEnd:]), record[nameEnd+8:]
}

func appendRecord(out, record []byte) []byte {
	var stack [maxDepth + 1]byte
	closers := append(stack[:0], '}')
	out = append(out, '{')
	for len(record) > 0 {
		closer := closers[len(closers)-1]
		if kind(record[0]) == kindEnd {
			out, closers, record = append(out, closer), closers[:len(closers)-1], record[1:]
			continue
		}
		k, name, value, rest := readField(record)
		if last := out[len(out)-1]; last != '{' && last != '[' {
			out = append(out, ',')
		}
		if closer == '}' {
			out = append(appendQuoted(out, name), ':')
		}
		switch k {
		case kindObject:
			out, closers = append(out, '{'), append(closers, '}')
		case kindArray:
			out, closers = append(out, '['), append(closers, ']')
		case kindString:
			out, rest = appendQuoted(out, rest[:value]), rest[value:]
		case kindBytes:
			out, rest = append(hex.AppendEncode(append(out, '"'), rest[:value]), '"'), rest[value:]
		default:
			out = appendScalar(out, k, value)
		}
		record = rest
	}
	return append(out, '}')
}

func appendScalar(out []byte, k kind, value uint64) []byte {
	switch k {
	case kindInt:
		return strconv.AppendInt(out, int64(value), 10)
	case kindBool:
		return strconv.AppendBool(out, value != 0)
	case kindFloat32:
		return appendFloat(out, float64(math.Float32frombits(uint32(value))), 32)
	case kindFloat64:
		return appendFloat(out, math.Float64frombits(value), 64)
	default:
		return strconv.AppendUint(out, value, 10)
	}
}

func appendTrace(out, record []byte) []byte {
	out = append(out, '[')
	for len(record) > 0 {
		k, site, value, rest := readField(record)
		out = appendQuoted(append(out, `{"site":`...), site)
		out = strconv.AppendInt(append(out, `,"value":`...), int64(value), 10)
		if k == kindLocalTrace {
			out = append(out, `,"local":true`...)
		}
		out = append(out, '}')
		if record = rest; len(record) > 0 {
			out = append(out, ',')
		}
	}
	return append(out, ']')
}
