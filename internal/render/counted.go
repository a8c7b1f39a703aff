package render

import "fmt"

// Counted puts a number before a noun, in the plural if need be.
func Counted[N int | int64 | uint32](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
