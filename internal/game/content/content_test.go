package content

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func hideDeck(name string) string { return strings.ReplaceAll(name, "deck", "%USERNAME%") }

func differing(ours, theirs Set) (keys []string) {
	a, b := ours.Describe([]*Summary{ParseSummary(theirs.Tell(hideDeck))})
	all := maps.Clone(a)
	maps.Copy(all, b[0])
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if a[key] != b[0][key] {
			keys = append(keys, fmt.Sprintf("%s %t %t", key, a[key] != "", b[0][key] != ""))
		}
	}
	return keys
}

func TestFilesAreKnownByTheirNamesWithinTheFolder(t *testing.T) {
	read := func(files map[string]string) Set {
		dir := t.TempDir()
		for name, text := range files {
			path := filepath.Join(dir, name)
			if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil || os.WriteFile(path, []byte(text), 0o600) != nil {
				t.Fatal(name, err)
			}
		}
		set, missing, err := Read(t.Context(), []string{filepath.Join(dir, "data"), filepath.Join(dir, "fix.deh")})
		if _, has := files["fix.deh"]; err != nil || has == (len(missing) == 1) {
			t.Fatal(missing, err)
		}
		return set
	}
	ours := read(map[string]string{"data/A.WAD": "a", "data/maps/b": "b", "data/e\u0301": "", "data/.git/x": "", "data/Thumbs.db": ""})
	theirs := read(map[string]string{"data/a.wad": "a", "data/maps/b": "B", "data/\u00e9": "", "fix.deh": ""})
	if got := fmt.Sprint(differing(ours, theirs)); got != "[file.fix.deh false true file.maps/b true true]" {
		t.Error(got)
	}
}

func TestLinksAreFollowedButNotInCircles(t *testing.T) {
	dir := t.TempDir()
	for _, folder := range []string{"copy/maps", "linked", "elsewhere"} {
		if err := os.MkdirAll(filepath.Join(dir, folder), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	for _, file := range []string{"copy/maps/a", "elsewhere/a"} {
		if err := os.WriteFile(filepath.Join(dir, file), []byte("a"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for link, target := range map[string]string{
		"linked/maps": "../elsewhere", "elsewhere/back": "../linked", "linked/here": ".", "linked/up": "..",
		"linked/loop": "loop", "linked/broken": "nowhere", "linked/device": os.DevNull,
	} {
		if err := os.Symlink(target, filepath.Join(dir, link)); err != nil {
			t.Skip(err)
		}
	}
	copied, _, _ := Read(t.Context(), []string{filepath.Join(dir, "copy")})
	linked, _, err := Read(t.Context(), []string{filepath.Join(dir, "linked")})
	if err != nil || len(copied) != 1 || !maps.Equal(copied, linked) {
		t.Errorf("%v, not %v: %v", linked, copied, err)
	}
}

func TestARedactedNameIsToldWithoutItsDigestAndStillCompared(t *testing.T) {
	set := func(hashes map[string]uint64) Set {
		files := Set{}
		for name, hash := range hashes {
			files[idOf(name)] = File{name, idOf(name), hash}
		}
		return files
	}
	theirs := set(map[string]uint64{"deck.json": 1, "b.json": 2})
	if told := string(theirs.Tell(hideDeck)); strings.Contains(told, fmt.Sprint(idOf("deck.json"))) {
		t.Error(told)
	}
	for want, ours := range map[string]map[string]uint64{
		"[]":                                {"deck.json": 1, "b.json": 2},
		"[file.deck.json true true]":        {"deck.json": 3, "b.json": 2},
		"[file.a.json true false]":          {"deck.json": 1, "b.json": 2, "a.json": 4},
		"[file.%USERNAME%.json false true]": {"b.json": 2},
	} {
		if got := fmt.Sprint(differing(set(ours), theirs)); got != want {
			t.Errorf("%s, not %s", got, want)
		}
	}
}

func TestOneDifferingFileIsNamedAmongAnyNumber(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ours, seed := Set{}, rapid.Uint64().Draw(t, "seed")
		random := func() uint64 { seed = seed*6364136223846793005 + 1442695040888963407; return seed ^ seed>>29 }
		var odd File
		for i := range rapid.SampledFrom([]int{1, maxNamed, maxNamed + 1, maxNamed + 2, 1000}).Draw(t, "files") {
			odd = File{fmt.Sprint(i), random(), random()}
			ours[odd.ID] = odd
		}
		theirs, stays := maps.Clone(ours), rapid.Bool().Draw(t, "stays")
		if got := differing(ours, theirs); got != nil {
			t.Fatalf("equal sets differ in %v", got)
		}
		if delete(theirs, odd.ID); stays {
			theirs[odd.ID] = File{odd.Name, odd.ID, random()}
		}
		if got := differing(ours, theirs); !slices.Equal(got, []string{fmt.Sprintf("file.%s true %t", odd.Name, stays)}) {
			t.Fatalf("%s differs, not %v", odd.Name, got)
		}
		if got := differing(theirs, ours); len(got) != 1 {
			t.Fatalf("the other side has %v", got)
		}
	})
}

func FuzzParseSummary(f *testing.F) {
	ours := Set{1: {"a", 1, 2}}
	f.Add(ours.Tell(strings.ToUpper))
	f.Add([]byte(`{"sums":[` + strings.Repeat("[1,1],", buckets-1) + `[1,1]]}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		if _, theirs := ours.Describe([]*Summary{ParseSummary(text)}); len(theirs[0]) > maxNamed+2 {
			t.Errorf("%d keys", len(theirs[0]))
		}
	})
}
