package laxjson

import (
	"encoding/binary"
	"math"
)

// HashVersion names the canonical hash that docs/detail-hash.md specifies.
// Recordings hold these hashes and peers compare them, so it never changes.
const HashVersion = 1

// The seeds are the first fractional bits of the square roots of the primes.
const (
	seedString   = 0x6a09e667f3bcc908
	seedKey      = 0xbb67ae8584caa73b
	seedArray    = 0x3c6ef372fe94f82b
	seedObject   = 0xa54ff53a5f1d36f1
	seedInteger  = 0x510e527fade682d1
	seedFloat    = 0x9b05688c2b3e6c1f
	seedDecimal  = 0x1f83d9abfb41bd6b
	seedNegative = 0x5be0cd19137e2179
	hashNull     = 0xcbbb9d5dc1059ed8
	hashTrue     = 0x629a292a367cd507
	hashFalse    = 0x9159015a3070dd17
	hashNaN      = 0x152fecd8f70e5939
)

var hashLocalKey = hashBytes(seedKey, []byte("local"))

// Hash is the canonical hash of a detail. White space, the order of members,
// the spelling of numbers and strings, and a top-level "local" do not count.
func Hash(text []byte) (uint64, error) {
	it := Iterator{text: text, Hashing: true}
	_, hash, err := it.whole()
	return hash, err
}

// HashValue is Hash with nothing left out.
func HashValue(text []byte) (uint64, error) {
	it := Iterator{text: text, Hashing: true, keepLocal: true}
	_, hash, err := it.whole()
	return hash, err
}

// mix is SplitMix64's finaliser over state^word. It is one-to-one in each argument.
func mix(state, word uint64) uint64 {
	x := state ^ word
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// hashBytes pads with a 1 and then zeros, so that no text is a padded other.
func hashBytes(hash uint64, text []byte) uint64 {
	for ; len(text) >= 8; text = text[8:] {
		hash = mix(hash, binary.LittleEndian.Uint64(text))
	}
	last := uint64(1)
	for i := len(text) - 1; i >= 0; i-- {
		last = last<<8 | uint64(text[i])
	}
	return mix(hash, last)
}

func hashEscaped(seed uint64, quoted []byte) uint64 {
	var short [128]byte
	return hashBytes(seed, AppendUnquoted(short[:0], quoted))
}

func withSign(negative bool, hash uint64) uint64 {
	if negative {
		return mix(seedNegative, hash)
	}
	return hash
}

func hashInteger(negative bool, magnitude uint64) uint64 {
	return withSign(negative, mix(seedInteger, magnitude))
}

func hashFloat(negative bool, magnitude float64) uint64 {
	if magnitude < 1<<64 && magnitude == math.Trunc(magnitude) {
		return hashInteger(negative, uint64(magnitude))
	}
	return withSign(negative, mix(seedFloat, math.Float64bits(magnitude)))
}

func hashDecimal(negative bool, digits string, exponent int64) uint64 {
	return withSign(negative, mix(hashBytes(seedDecimal, []byte(digits)), uint64(exponent)))
}
