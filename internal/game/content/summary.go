package content

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/wsxd/wsxd/internal/redact"
)

const (
	// maxNamed bounds the files that a summary lists, and that an environment names.
	maxNamed = 96
	maxName  = 128
	buckets  = 64

	// MarkerKey is in the environment of a machine that hashed its files.
	MarkerKey = "files"
	// KeyPrefix starts the key of each file.
	KeyPrefix = "file."
	othersKey = KeyPrefix + "(others)"
)

// Summary is what peers are told of a Set: its Files if they are few, and else the Sums of its buckets.
type Summary struct {
	Files []File `json:"files,omitempty"`
	Sums  []sum  `json:"sums,omitempty"`
}

// sum adds up a bucket's hashes, and its hashes times their ids. Where two
// machines differ in one file, the two differences are in the ratio of its id.
type sum [2]uint64

func (s Set) sums() []sum {
	sums := make([]sum, buckets)
	for id, file := range s {
		sums[id%buckets][0] += file.Hash
		sums[id%buckets][1] += file.Hash * id
	}
	return sums
}

func (s Set) byName() []File {
	return slices.SortedFunc(maps.Values(s), func(a, b File) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
}

// Tell returns the set's Summary as JSON, or nil for a nil set.
func (s Set) Tell(hide func(name string) string) []byte {
	var summary Summary
	switch {
	case s == nil:
		return nil
	case len(s) > maxNamed:
		summary.Sums = s.sums()
	default:
		for _, file := range s.byName() {
			name := hide(file.Name)
			if name != file.Name {
				file.ID = 0 // by which a guess at the name could be checked
			}
			file.Name = fmt.Sprintf("%.*s", maxName, name)
			summary.Files = append(summary.Files, file)
		}
	}
	text, _ := json.Marshal(summary) // strings and numbers always encode
	return text
}

// ParseSummary returns nil for what Tell cannot have made.
func ParseSummary(text []byte) *Summary {
	const longest = maxNamed * (6*maxName + 100)
	var s *Summary
	if len(text) > longest || json.Unmarshal(text, &s) != nil || s == nil || len(s.Files) > maxNamed {
		return nil
	}
	if len(s.Sums) > 0 && (len(s.Sums) != buckets || len(s.Files) > 0) {
		return nil
	}
	return s
}

// changes returns the files that are known to be otherwise on the summary's machine, with the Hash 0 where it has none.
func (t *Summary) changes(ours Set) Set {
	changed := Set{}
	if len(t.Sums) > 0 {
		sums := ours.sums()
		for id, file := range ours {
			a, b := sums[id%buckets], t.Sums[id%buckets]
			if by := b[0] - a[0]; by != 0 && by*id == b[1]-a[1] {
				changed[id] = File{file.Name, id, file.Hash + by}
			}
		}
		return changed
	}
	for id, file := range ours {
		changed[id] = File{file.Name, id, 0}
	}
	for _, file := range t.identified(ours) {
		// Our spelling is not redacted yet.
		if changed[file.ID] = (File{cmp.Or(ours[file.ID].Name, file.Name), file.ID, file.Hash}); file.Hash == ours[file.ID].Hash {
			delete(changed, file.ID)
		}
	}
	return changed
}

// identified gives each of the Files with a redacted name the ID of one of ours that it
// may be, an equal one if it can, or else an ID of its own.
func (t *Summary) identified(ours Set) []File {
	files, unclaimed := slices.Clone(t.Files), maps.Clone(ours)
	for _, file := range files {
		delete(unclaimed, file.ID)
	}
	candidates := unclaimed.byName()
	for _, equalOnly := range []bool{true, false} {
		for i := range files {
			file := &files[i]
			if file.ID != 0 {
				continue
			}
			if at := slices.IndexFunc(candidates, func(our File) bool {
				return (our.Hash == file.Hash || !equalOnly && len(candidates) <= maxNamed) && redact.MayBeEqual(our.Name, file.Name, false)
			}); at >= 0 {
				file.ID = candidates[at].ID
				candidates = slices.Delete(candidates, at, at+1)
			} else if !equalOnly {
				file.ID = idOf(fmt.Sprint(file.Name, file.Hash))
			}
		}
	}
	return files
}

func (t *Summary) total() (total uint64) {
	for _, file := range t.Files {
		total += file.Hash
	}
	for _, bucket := range t.Sums {
		total += bucket[0]
	}
	return total
}

// Describe returns the environment's keys for our machine, and for each other that told a summary. The
// same files are named for all: those that differ, and the rest too if there is room. One hash stands for the others.
func (s Set) Describe(others []*Summary) (ours map[string]string, theirs []map[string]string) {
	named, changes, listed := Set{}, make([]Set, len(others)), true
	for i, other := range others {
		if other != nil {
			changes[i], listed = other.changes(s), listed && len(other.Sums) == 0
			maps.Copy(named, changes[i])
		}
	}
	if listed && len(named)+len(s) <= maxNamed {
		maps.Copy(named, s)
	}
	files := named.byName()[:min(len(named), maxNamed)]
	describe := func(changed Set, rest uint64) map[string]string {
		keys := map[string]string{MarkerKey: "hashed"}
		for _, file := range files {
			own, differs := changed[file.ID]
			if !differs {
				own = s[file.ID]
			}
			if rest -= own.Hash; own.Hash != 0 {
				keys[KeyPrefix+file.Name] = fmt.Sprintf("%016x", own.Hash)
			}
		}
		if rest != 0 {
			keys[othersKey] = fmt.Sprintf("%016x", rest)
		}
		return keys
	}
	theirs = make([]map[string]string, len(others))
	for i, other := range others {
		if other != nil {
			theirs[i] = describe(changes[i], other.total())
		}
	}
	return describe(nil, (&Summary{Sums: s.sums()}).total()), theirs
}
