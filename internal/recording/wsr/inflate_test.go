package wsr

import (
	"bytes"
	"compress/flate"
	"io"
	"math/rand/v2"
	"testing"
)

// mixedBytes has noise, bytes rare enough for long codes, and repeats of every length and distance.
func mixedBytes(rng *rand.Rand, size int) []byte {
	var data []byte
	for spread := 1 + rng.Float64()*60; len(data) < size; {
		for range rng.IntN(200) {
			data = append(data, byte(rng.ExpFloat64()*spread))
		}
		if len(data) > 0 {
			distance := 1 + rng.IntN(min(len(data), 1<<rng.IntN(16)))
			for range rng.IntN(1 << rng.IntN(10)) {
				data = append(data, data[len(data)-distance])
			}
		}
	}
	return data[:size]
}

// hashRecords is noise with the zeros of a TICK chunk.
func hashRecords(rng *rand.Rand, size int) []byte {
	data := make([]byte, size)
	for i := range data {
		if i%hashesRecordSize < 64 {
			data[i] = byte(rng.Uint32())
		}
	}
	return data
}

func deflated(t testing.TB, data []byte, level int) []byte {
	var packed bytes.Buffer
	w, err := flate.NewWriter(&packed, level)
	if err != nil {
		t.Fatal(err)
	}
	_, _ = w.Write(data[:len(data)/3]) // a buffer takes every write
	_ = w.Flush()
	_, _ = w.Write(data[len(data)/3:])
	_ = w.Close()
	return packed.Bytes()
}

func TestInflateUndoesEveryLevelAndRefusesOtherLengths(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var f inflater
	for round := range 200 {
		data := mixedBytes(rng, rng.IntN(1<<(round%19)))
		if round%3 == 0 {
			data = hashRecords(rng, len(data))
		}
		packed := deflated(t, data, []int{flate.HuffmanOnly, flate.NoCompression, 1, 6, 9}[round%5])
		out := make([]byte, len(data)+1)
		if !f.inflate(out[:len(data)], packed) || !bytes.Equal(out[:len(data)], data) {
			t.Fatalf("round %d: %d bytes did not come back", round, len(data))
		}
		if f.inflate(out, packed) || len(data) > 0 && f.inflate(out[:len(data)-1], packed) {
			t.Fatalf("round %d: a wrong length passed", round)
		}
		if f.inflate(out[:len(data)], packed[:rng.IntN(len(packed))]) {
			t.Fatalf("round %d: a cut stream passed", round)
		}
	}
}

// checkAgainstLibrary demands the library's result wherever it has one, and else only no panic.
func checkAgainstLibrary(t *testing.T, packed []byte) {
	want, err := io.ReadAll(flate.NewReader(bytes.NewReader(packed)))
	got := make([]byte, len(want))
	if ok := new(inflater).inflate(got, packed); err == nil && (!ok || !bytes.Equal(got, want)) {
		t.Fatalf("%x: got %x (%v), want %x", packed, got, ok, want)
	}
}

func TestInflateAgreesWithTheLibraryOnFlippedBits(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for _, size := range []int{30, 900} {
		packed := deflated(t, mixedBytes(rng, size), 6)
		for bit := range 8 * len(packed) {
			packed[bit/8] ^= 1 << (bit % 8)
			checkAgainstLibrary(t, packed)
			packed[bit/8] ^= 1 << (bit % 8)
		}
	}
}

func FuzzInflate(f *testing.F) {
	rng := rand.New(rand.NewPCG(5, 6))
	for _, size := range []int{0, 30, 900} {
		f.Add(deflated(f, mixedBytes(rng, size), 6))
	}
	f.Fuzz(checkAgainstLibrary)
}
