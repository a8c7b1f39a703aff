package client

// The state hash. The C and C# clients compute the same, and
// conformance/vectors.txt pins it: a change would make mixed builds disagree.
const (
	hashSeed     = 0x243f6a8885a308d3
	hashSpread   = 0x9e3779b97f4a7c15
	hashCarry    = 0xd1342543de82ef95
	objectMark   = 0xa0761d6478bd642f
	arrayMark    = 0xe7037ed1a0b428db
	endMark      = 0x8ebc6af09c88c6e3
	canonicalNaN = 0x7ff8000000000000
	// canonicalNaN32 is the same for float32.
	canonicalNaN32 = 0x7fc00000
)

// mix is one-to-one in each argument, so one changed field always changes the hash.
func mix(h, word uint64) uint64 {
	word *= hashSpread
	return (h + (word ^ word>>32)) * hashCarry
}

// hashText hashes the length, then little-endian words, the last padded with zeros.
func hashText[T string | []byte](text T) uint64 {
	h := uint64(len(text)) * hashCarry
	for ; len(text) >= 8; text = text[8:] {
		h = mix(h, uint64(text[0])|uint64(text[1])<<8|uint64(text[2])<<16|uint64(text[3])<<24|
			uint64(text[4])<<32|uint64(text[5])<<40|uint64(text[6])<<48|uint64(text[7])<<56)
	}
	var last uint64
	for i := range len(text) {
		last |= uint64(text[i]) << (8 * i & 63)
	}
	return mix(h, last)
}

func load32(text string) uint32 {
	_ = text[3]
	return uint32(text[0]) | uint32(text[1])<<8 | uint32(text[2])<<16 | uint32(text[3])<<24
}

// finishHash never returns 0, which means "not computed".
func finishHash(h uint64) uint64 {
	h = (h ^ h>>32) * hashCarry
	return max(h^h>>29, 1)
}
