package analysis

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// MaxEnvironmentKeys bounds one machine's environment.
const MaxEnvironmentKeys = 256

// OwnEnvironmentKeys are those that wsxd fills in; the rest are the game's.
var OwnEnvironmentKeys = []string{"build", "content", "mods", "setup", "args", "files", "os", "arch", "cpu", "locale", "timezone", "wsxd"}

// BothShare reports whether two machines' values for a key can be compared. An older daemon
// tells no setup, and arguments and files are told only by those who chose to.
func BothShare(key string, a, b map[string]string) bool {
	if strings.HasPrefix(key, "file.") {
		key = "files"
	} else if key != "setup" && key != "args" && key != "files" {
		return true
	}
	return a[key] != "" && b[key] != ""
}

// EnvironmentKeys lists wsxd's own keys, the build first, and then the others by name.
func EnvironmentKeys(environments ...map[string]string) []string {
	all := map[string]string{}
	for _, environment := range environments {
		maps.Copy(all, environment)
	}
	rank := func(key string) uint { return uint(slices.Index(OwnEnvironmentKeys, key)) }
	return slices.SortedFunc(maps.Keys(all), func(a, b string) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b)) })
}
