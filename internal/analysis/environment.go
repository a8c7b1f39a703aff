package analysis

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/wsxd/wsxd/internal/redact"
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

// Setting is a value of the environment in which a disagreeing member differs from us.
type Setting struct {
	Key, Ours, Theirs string
	Peer              string
	// Harmless means that two machines with these values have the same state.
	Harmless bool
}

// settingsAbout returns a few of the differing values that could matter, among the keys that contain one of the words.
func (f *Findings) settingsAbout(words ...string) (found []Setting) {
	const most = 6
	for _, s := range f.Settings {
		about := slices.ContainsFunc(words, func(word string) bool { return strings.Contains(strings.ToLower(s.Key), word) })
		if about && !s.Harmless && len(found) < most {
			found = append(found, s)
		}
	}
	return found
}

// differingSettings lists each differing value once, the build first.
func differingSettings(r *Report, otherKeys bool) []Setting {
	if len(r.Environment) == 0 {
		return nil
	}
	known := slices.DeleteFunc(slices.Clone(r.Peers), func(p Peer) bool { return len(p.Environment) == 0 })
	environments := []map[string]string{r.Environment}
	for _, peer := range known {
		environments = append(environments, peer.Environment)
	}
	var found []Setting
	keys := EnvironmentKeys(environments...)
	for _, key := range keys[:min(len(keys), 2*MaxEnvironmentKeys)] {
		ours, listed := r.Environment[key], map[string]bool{}
		for _, peer := range known {
			theirs := peer.Environment[key]
			if !peer.Differs || listed[theirs] || !BothShare(key, r.Environment, peer.Environment) || redact.MayBeEqual(ours, theirs, !otherKeys) || strings.Contains(key, "%") {
				continue
			}
			listed[theirs] = true
			harmless := slices.ContainsFunc(known, func(other Peer) bool {
				if !other.Differs {
					return other.Engine != nil && other.Environment[key] == theirs
				}
				return peer.Detail != "" && other.Detail == peer.Detail && other.Environment[key] == ours
			})
			found = append(found, Setting{key, ours, theirs, peer.Peer, harmless})
		}
	}
	// A plain peer sends no environment, but its HELLO has the start of its content hash.
	ours := r.Environment["content"]
	for _, peer := range r.Peers {
		if peer.Differs && len(peer.Environment) == 0 && ours != "" && !strings.HasPrefix(ours, peer.Content) && !redact.HasPlaceholder(ours) {
			found = append(found, Setting{Key: "content", Ours: ours, Theirs: peer.Content, Peer: peer.Peer})
		}
	}
	return found
}
