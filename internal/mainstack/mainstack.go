// Package mainstack grows the main goroutine's stack once, early in the start. Left to grow by steps
// deep inside the libraries, it makes Go read their parts of the executable's tables, which then stay resident.
//
// It must import nothing, or it would run later.
package mainstack

func init() { occupy(0) }

// occupy takes an index so that the compiler keeps the array.
//
//go:noinline
func occupy(at int) byte {
	var room [60 << 10]byte
	room[at] = 1
	return room[at+1]
}
