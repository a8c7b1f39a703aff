package diff

import (
	"bytes"
	"hash/maphash"
	"iter"
	"regexp"
	"slices"
)

// Dump is a text, or a part of one.
type Dump struct {
	Text []byte
	// LinesBefore counts the lines of the file that precede Text.
	LinesBefore int
}

// Ignore holds the patterns of lines that do not count.
type Ignore []*regexp.Regexp

// Lines yields the lines that count, with their offsets. Blank lines and white space at a line's end never do.
func (ignore Ignore) Lines(text []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		at := 0
		for whole := range bytes.Lines(text) {
			line := trimEnd(whole)
			if len(line) > 0 && !slices.ContainsFunc(ignore, func(p *regexp.Regexp) bool { return p.Match(line) }) && !yield(at, line) {
				return
			}
			at += len(whole)
		}
	}
}

func trimEnd(line []byte) []byte { return bytes.TrimRight(line, " \t\r\n") }

// LineChange is one differing line. Its texts are shortened if long, and safe for a terminal.
type LineChange struct {
	// OurLine and TheirLine count from 1, and are 0 for the side that lacks the line.
	OurLine   int    `json:"ourLine"`
	TheirLine int    `json:"theirLine"`
	Ours      string `json:"ours"`
	Theirs    string `json:"theirs"`
	// Head is the start of a long line, of which Ours and Theirs then hold only the words that differ.
	Head string `json:"head,omitempty"`
	// Under holds the lines that enclose it, the outermost first.
	Under []string `json:"under"`

	ours, theirs []byte
}

// LineResult is what CompareLines found.
type LineResult struct {
	// Changes holds the first few hundred of Total.
	Changes []LineChange `json:"differences"`
	Total   int          `json:"total"`
	// Lines counts those that count, on the side that has more.
	Lines int `json:"lines"`
	// Reordered says that both sides have the same lines, in another order.
	Reordered bool `json:"reordered"`
}

// lineList is the lines of a dump that count.
type lineList struct {
	text   []byte
	starts []uint32
	hashes []uint64
}

func listLines(text []byte, ignore Ignore, seed maphash.Seed) *lineList {
	most := bytes.Count(text, []byte("\n")) + 1
	l := &lineList{text, make([]uint32, 0, most), make([]uint64, 0, most)}
	for at, line := range ignore.Lines(text) {
		l.starts, l.hashes = append(l.starts, uint32(at)), append(l.hashes, maphash.Bytes(seed, line))
	}
	return l
}

// line returns at most the first size bytes of a line.
func (l *lineList) line(i int32, size int) []byte {
	rest := l.text[l.starts[i]:]
	line, _, _ := bytes.Cut(rest[:min(len(rest), size)], []byte("\n"))
	return trimEnd(line)
}

// CompareLines finds the lines that differ between two dumps of less than 4 GiB.
func CompareLines(ours, theirs Dump, ignore Ignore) *LineResult {
	seed := maphash.MakeSeed()
	a, b := listLines(ours.Text, ignore, seed), listLines(theirs.Text, ignore, seed)
	r := &LineResult{Changes: []LineChange{}, Lines: max(len(a.hashes), len(b.hashes))}
	ourOutline, theirOutline := &outline{Dump: ours}, &outline{Dump: theirs}
	add := func(i, j int32) {
		if r.Total++; len(r.Changes) == listedFirst {
			return
		}
		var change LineChange
		if j != unpaired {
			change.theirs = b.line(j, len(b.text))
			change.TheirLine, change.Under = theirOutline.moveTo(int(b.starts[j]))
		}
		if i != unpaired {
			change.ours = a.line(i, len(a.text))
			change.OurLine, change.Under = ourOutline.moveTo(int(a.starts[i]))
		}
		change.Ours, change.Theirs, change.Head = showLines(change.ours, change.theirs)
		r.Changes = append(r.Changes, change)
	}
	var next int32
	onlyTheirs := func(end int32) {
		for ; next < end; next++ {
			add(unpaired, next)
		}
	}
	for i, j := range pairLines(a, b) {
		if j != unpaired {
			onlyTheirs(j)
			next++
		}
		if j == unpaired || a.hashes[i] != b.hashes[j] {
			add(int32(i), j)
		}
	}
	onlyTheirs(int32(len(b.hashes)))
	r.Reordered = r.Total > 0 && contentSum(a.hashes) == contentSum(b.hashes)
	return r
}
