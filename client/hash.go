package client

// The state hash. The C and C# clients compute the same, and
// testdata/vectors.txt pins it: a change would make mixed builds disagree.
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
	return mix(h, shortWord(text))
}

// shortWord reads up to seven bytes. The reads overlap, which spares a loop.
func shortWord[T string | []byte](text T) (word uint64) {
	if n := len(text); n >= 4 {
		tail := text[n-4:]
		word = uint64(text[0]) | uint64(text[1])<<8 | uint64(text[2])<<16 | uint64(text[3])<<24 |
			(uint64(tail[0])|uint64(tail[1])<<8|uint64(tail[2])<<16|uint64(tail[3])<<24)<<(8*(n-4)&63)
	} else if n > 0 {
		word = uint64(text[0]) | uint64(text[n/2])<<(8*(n/2)&63) | uint64(text[n-1])<<(8*(n-1)&63)
	}
	return word
}

// finishHash never returns 0, which means "not computed".
func finishHash(h uint64) uint64 {
	h = (h ^ h>>32) * hashCarry
	return max(h^h>>29, 1)
}
