package client

import (
	"encoding/binary"
	"strconv"
)

const lineEnd = "}\n"

// startLine reuses scratch for a message about a tick.
func startLine(scratch []byte, messageType string, tick uint32) []byte {
	line := append(append(scratch[:0], `{"type":"`...), messageType...)
	return strconv.AppendUint(append(line, `","tick":`...), uint64(tick), 10)
}

// hexWord spreads 32 bits over eight hex digits at once.
func hexWord(half uint32) uint64 {
	x := uint64(half)
	x = (x | x<<16) & 0x0000ffff0000ffff
	x = (x | x<<8) & 0x00ff00ff00ff00ff
	x = (x | x<<4) & 0x0f0f0f0f0f0f0f0f
	letters := (x + 0x0606060606060606) >> 4 & 0x0101010101010101
	return x + 0x3030303030303030 + letters*('a'-'9'-1)
}

func appendHash(out []byte, h uint64) []byte {
	out = binary.BigEndian.AppendUint64(append(out, '"'), hexWord(uint32(h>>32)))
	return append(binary.BigEndian.AppendUint64(out, hexWord(uint32(h))), '"')
}

func appendHashList(out []byte, key string, hashes []uint64) []byte {
	if len(hashes) == 0 {
		return out
	}
	out = append(append(out, key...), '[')
	for _, h := range hashes {
		out = append(appendHash(out, h), ',')
	}
	out[len(out)-1] = ']'
	return out
}
