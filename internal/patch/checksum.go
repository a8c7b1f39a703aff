package patch

import (
	"encoding/binary"
	"math/bits"
)

const (
	prime1 uint32 = 2654435761
	prime2 uint32 = 2246822519
	prime3 uint32 = 3266489917
	prime4 uint32 = 668265263
	prime5 uint32 = 374761393
)

// checksum is XXH32 with seed 0, which is fast in languages that lack 64-bit integers too.
func checksum(data []byte) uint32 {
	h, size := prime5, uint32(len(data))
	if len(data) >= 16 {
		a, b, c, d := prime1, prime2, uint32(0), uint32(0)
		a, d = a+prime2, d-prime1
		whole := len(data) &^ 15
		for i := 0; i < whole; i += 16 {
			stripe := data[i : i+16 : i+16]
			a, b, c, d = round(a, stripe), round(b, stripe[4:]), round(c, stripe[8:]), round(d, stripe[12:])
		}
		data = data[whole:]
		h = bits.RotateLeft32(a, 1) + bits.RotateLeft32(b, 7) + bits.RotateLeft32(c, 12) + bits.RotateLeft32(d, 18)
	}
	for h += size; len(data) >= 4; data = data[4:] {
		h = bits.RotateLeft32(h+binary.LittleEndian.Uint32(data)*prime3, 17) * prime4
	}
	for _, b := range data {
		h = bits.RotateLeft32(h+uint32(b)*prime5, 11) * prime1
	}
	h = (h ^ h>>15) * prime2
	h = (h ^ h>>13) * prime3
	return h ^ h>>16
}

func round(lane uint32, word []byte) uint32 {
	return bits.RotateLeft32(lane+binary.LittleEndian.Uint32(word)*prime2, 13) * prime1
}
