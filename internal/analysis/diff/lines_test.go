package diff

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/render/term"
)

func compareText(ours, theirs string, ignore ...*regexp.Regexp) *LineResult {
	return CompareLines(Dump{Text: []byte(ours)}, Dump{Text: []byte(theirs)}, ignore)
}

func TestTextDumps(t *testing.T) {
	long := "tank 7 " + strings.Repeat("wheel ", 20)
	for _, c := range []struct{ name, ours, theirs, want string }{
		{"line ends and blank lines", "a\n b\n", "\r\na \r\n\r\n b", ""},
		{"a line on one side", "a\nc\nx 1\n", "a\nb\nc\nx 2\n", "2: (none) -> b\n3: x 1 -> x 2  # their line 4\n"},
		{"the likest is paired", "a\nhp 1\nz", "a\nspawn\nhp 2\nz", "2: (none) -> spawn\n2: hp 1 -> hp 2  # their line 3\n"},
		{"indentation", "a\n b\n", "a\n  b\n", "# under a\n2:  b ->   b\n"},
		{"a long line", long + "x=-1.25,y=2", long + "x=-1.35,y=2", "1: -1.25 -> -1.35  # in " + long[:headBytes] + "…\n"},
		{"a section", "[a]\nx=1\n[b]\nx=1", "[a]\nx=1\n[b]\nx=2", "# under [b]\n4: x=1 -> x=2\n"},
		{"bare brackets", "u 1\n{\n}\nu 2\n{\nx 1\n}\ny 1", "u 1\n{\n}\nu 2\n{\nx 2\n}\ny 2", "# under u 2\n6: x 1 -> x 2\n# at the top level\n8: y 1 -> y 2\n"},
		{"after a closed bracket", "u\n a {\n}\n b 1", "u\n a {\n}\n b 2", "# under u\n4: b 1 -> b 2\n"},
		{"escapes", "a\x1b[2J", "b\xff", "1: a\\u001b[2J -> b\ufffd\n"},
	} {
		if _, got, _ := strings.Cut(compareText(c.ours, c.theirs).Text(), "\n"); got != c.want {
			t.Errorf("%s: got\n%swant\n%s", c.name, got, c.want)
		}
	}
	if r := compareText("a\nb\nc", "b\nc\na"); !r.Reordered || compareText("a\nb", "b\nc").Reordered {
		t.Errorf("another order: %+v", r)
	}
	if r := compareText("unit 1 at 10:00\n hp 1", "unit 1 at 10:01\n hp 2", regexp.MustCompile(`\d:\d`)); r.Total != 1 || r.Changes[0].Under[0] != "unit 1 at 10:00" {
		t.Errorf("an ignored line must still enclose: %+v", r)
	}
}

func entityDump(id, hp int) string {
	return fmt.Sprintf("- id: %d\n  Position:\n    z: 20\n  Health:\n    hp: %d\n\n", id, hp)
}

// Most lines repeat, and there may be more changes than the exact search takes on.
func TestPlantedLinesAreFoundUnderTheirEntity(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 1))
		var ours, theirs strings.Builder
		var hurt []string
		want := 0
		for id := range 50 + random.IntN(3000) {
			// Changes stay apart, or a removal and an addition would be one renamed entity.
			switch kind := random.IntN(6); {
			case id%5 != 0 || kind > 2:
				ours.WriteString(entityDump(id, 100))
				theirs.WriteString(entityDump(id, 100))
			case kind == 0:
				ours.WriteString(entityDump(id, 100))
				theirs.WriteString(entityDump(id, 99))
				hurt, want = append(hurt, fmt.Sprint("- id: ", id)), want+1
			default:
				[]*strings.Builder{&ours, &theirs}[kind-1].WriteString(entityDump(id, 100))
				want += 5
			}
		}
		r := compareText(ours.String(), theirs.String())
		var found []string
		for _, change := range r.Changes {
			if change.OurLine > 0 && change.TheirLine > 0 {
				found = append(found, change.Under[0])
			}
		}
		if r.Total != want || len(found) > len(hurt) || !slices.Equal(found, hurt[:len(found)]) {
			t.Fatalf("seed %d: %d lines, want %d; under %q, want %q", seed, r.Total, want, found, hurt)
		}
	}
}

// FuzzLines demands that the lines which are not listed be equal, and that what is shown be safe.
func FuzzLines(f *testing.F) {
	f.Add([]byte("a {\n b\n}\n[c]\n"), []byte("a\r\n{\n\x1b c\n"))
	f.Add([]byte(strings.Repeat("a\nb\n", 90)), []byte(strings.Repeat("c\n", 90)+"a"))
	f.Fuzz(func(t *testing.T, ours, theirs []byte) {
		r := CompareLines(Dump{Text: ours}, Dump{Text: theirs}, nil)
		if text := strings.ReplaceAll(r.Text(), "\n", ""); term.Safe(text) != text {
			t.Errorf("unsafe: %q", text)
		}
		a, b := bytes.Split(ours, []byte("\n")), bytes.Split(theirs, []byte("\n"))
		for _, change := range r.Changes {
			if change.OurLine > 0 {
				a[change.OurLine-1] = nil
			}
			if change.TheirLine > 0 {
				b[change.TheirLine-1] = nil
			}
		}
		rest := func(lines [][]byte) (kept []string) {
			for _, line := range lines {
				if line = trimEnd(line); len(line) > 0 {
					kept = append(kept, string(line))
				}
			}
			return kept
		}
		if r.Total == len(r.Changes) && !slices.Equal(rest(a), rest(b)) {
			t.Errorf("%q and %q are left", rest(a), rest(b))
		}
	})
}

func TestByteRangesHoldEveryDifferenceAndNoMore(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 2))
		ours, theirs := make([]byte, 500), make([]byte, 500+random.IntN(2)*random.IntN(40))
		for range random.IntN(60) {
			theirs[random.IntN(len(ours))] = 1
		}
		r, mended := CompareBytes(ours, theirs, nil, nil), slices.Concat(ours, make([]byte, len(theirs)-len(ours)))
		for _, found := range r.Ranges {
			last := found.Offset + found.Length - 1
			if last < len(ours) && (theirs[found.Offset] == 0 || theirs[last] == 0) {
				t.Fatalf("seed %d: %+v has an equal end", seed, found)
			}
			copy(mended[found.Offset:], theirs[found.Offset:last+1])
		}
		if want := bytes.Count(theirs, []byte{1}) + len(theirs) - len(ours); !bytes.Equal(mended, theirs) || r.Bytes != want {
			t.Fatalf("seed %d: %d bytes, want %d: %+v", seed, r.Bytes, want, r.Ranges)
		}
	}
}

func TestLongFieldsSayWhereTheyDiffer(t *testing.T) {
	zeros, rows := strings.Repeat("00", 300), strings.Repeat(`row\n`, 50)
	for _, c := range []struct{ name, ours, theirs, agreed, want string }{
		{"bytes", zeros + "0a0b" + zeros, zeros + "0c0d" + zeros, zeros + "0102" + zeros, "bytes that differ: 2 of 602; at 0x12c..0x12d 0a0b against 0c0d, last agreed 0102"},
		{"the case of hex", zeros + "0a", zeros + "0A", "", "only the letter case differs"},
		{"lines", rows + `unit\n hp 1`, rows + `unit\n hp 2`, "", "line 52, under unit: hp 1 against hp 2"},
		{"redacted lines", `by %USERNAME%\n` + rows + "a", `by jo\n` + rows + "b", "", "line 52: a against b"},
		{"one line", "é" + zeros + "é", "é" + zeros + "è", "", "from character 602"},
	} {
		state := func(value string) string { return `{"f":"` + value + `"}` }
		r := compare(t, state(c.ours), state(c.theirs), Options{Agreed: []byte(state(c.agreed))})
		if got := strings.Join(r.Changes[0].Notes, "; "); got != c.want {
			t.Errorf("%s: %s", c.name, got)
		}
	}
}

// BenchmarkDumps diffs two text dumps of each size. B/op bounds the memory used.
func BenchmarkDumps(b *testing.B) {
	for _, shape := range []struct {
		name   string
		theirs func(i, n int) string
	}{
		{"one-change", func(i, n int) string { return entityDump(i, 100+i/(n-1)) }},
		{"all-change", func(i, _ int) string { return entityDump(i, 99) }},
		{"reversed", func(i, n int) string { return entityDump(n-1-i, 100) }},
	} {
		for _, mib := range []int{16, 256} {
			b.Run(fmt.Sprintf("%s/%dMiB", shape.name, mib), func(b *testing.B) {
				var ours, theirs []byte
				for i, n := 0, mib<<20/len(entityDump(1e6, 100)); i < n; i++ {
					ours, theirs = append(ours, entityDump(i, 100)...), append(theirs, shape.theirs(i, n)...)
				}
				b.ReportAllocs()
				for b.Loop() {
					if CompareLines(Dump{Text: ours}, Dump{Text: theirs}, nil).Total == 0 {
						b.Fatal("no line differs")
					}
				}
			})
		}
	}
}
