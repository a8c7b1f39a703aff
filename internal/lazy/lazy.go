// Package lazy puts off work that would slow the start of every command, the sidecar's too.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp compiles a pattern at its first use. It is for those with Unicode classes
// or counted repeats, which take up to 200 KB each.
func Regexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
