package redact

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

const maxLogName = 100

// LogName makes of a log's path a file name that identifies nobody, unpacks on
// every system, and is none of taken in any letter case.
func (r *Redactor) LogName(path string, taken []string) string {
	base := path[strings.LastIndexAny(path, `/\`)+1:]
	if base != "session.jsonl" && base != "game.log" { // wsxd's own names stay, though a player be called "game".
		base = r.String(base)
	}
	base = cmp.Or(strings.Trim(strings.Map(func(c rune) rune {
		if unicode.IsLetter(c) || unicode.IsDigit(c) || strings.ContainsRune(".-%+ ", c) {
			return c
		}
		return '_'
	}, base[:min(len(base), maxLogName)]), ". "), "log")
	name := base
	for n := 2; slices.ContainsFunc(taken, func(other string) bool { return strings.EqualFold(other, name) }); n++ {
		name = fmt.Sprintf("%d-%s", n, base)
	}
	return name
}
