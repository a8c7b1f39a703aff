package diff

import (
	"encoding/hex"
	"fmt"
	"math"
	"strings"
)

const (
	// rangeGap equal bytes end a range, so that one changed number is one range.
	rangeGap = 4
	// rangeShown bounds the bytes that are shown of a range.
	rangeShown = 16
)

// ByteRange is a stretch that begins and ends with a differing byte. Its values are in hex, shortened if long.
type ByteRange struct {
	Offset int    `json:"offset"`
	Length int    `json:"length"`
	Ours   string `json:"ours"`
	Theirs string `json:"theirs"`
	Agreed string `json:"agreed,omitempty"`
	// Name is what a layout calls the range.
	Name string `json:"name,omitempty"`
}

// Layout names ranges of bytes. They may lie within each other.
type Layout []Range

// Range is a named stretch of bytes.
type Range struct {
	Offset int    `json:"offset"`
	Size   int    `json:"size"`
	Name   string `json:"name"`
}

// at returns the name of the smallest range that holds a byte, and the next offset at which that may change.
func (l Layout) at(offset int) (name string, until int) {
	smallest, until := math.MaxInt, math.MaxInt
	for _, r := range l {
		if r.Offset > offset {
			until = min(until, r.Offset)
		} else if offset < r.Offset+r.Size && r.Size <= smallest {
			smallest, name, until = r.Size, r.Name, min(until, r.Offset+r.Size)
		}
	}
	return showName(name), until
}

// ByteResult is what CompareBytes found.
type ByteResult struct {
	// Ranges holds the first few hundred of Total.
	Ranges []ByteRange `json:"differences"`
	Total  int         `json:"total"`
	// Bytes counts those that differ, or that only one side has.
	Bytes     int `json:"bytes"`
	OurSize   int `json:"ourSize"`
	TheirSize int `json:"theirSize"`
}

// CompareBytes compares two blocks of memory place by place. agreed and layout may be nil.
// A listed range ends where a named one does.
func CompareBytes(ours, theirs, agreed []byte, layout Layout) *ByteResult {
	r := &ByteResult{Ranges: []ByteRange{}, OurSize: len(ours), TheirSize: len(theirs)}
	add := func(from, to int) {
		if r.Total++; len(r.Ranges) == listedFirst {
			return
		}
		found := ByteRange{Offset: from, Length: to - from, Ours: showBytes(ours, from, to), Theirs: showBytes(theirs, from, to)}
		if to <= len(agreed) {
			found.Agreed = showBytes(agreed, from, to)
		}
		found.Name, _ = layout.at(from)
		r.Ranges = append(r.Ranges, found)
	}
	shared, whole := min(len(ours), len(theirs)), max(len(ours), len(theirs))
	for at := commonPrefix(ours, theirs); at < shared; at += commonPrefix(ours[at:], theirs[at:]) {
		from, to, until := at, at, shared
		if len(r.Ranges) < listedFirst {
			_, until = layout.at(from)
		}
		for ; at < min(shared, until, to+rangeGap); at++ {
			if ours[at] != theirs[at] {
				r.Bytes, to = r.Bytes+1, at+1
			}
		}
		add(from, to)
	}
	if shared < whole {
		r.Bytes += whole - shared
		add(shared, whole)
	}
	return r
}

func commonPrefix(a, b []byte) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

func showBytes(block []byte, from, to int) string {
	switch {
	case from >= len(block):
		return None
	case to-from > rangeShown:
		return hex.EncodeToString(block[from:from+rangeShown]) + ellipsis
	}
	return hex.EncodeToString(block[from:to])
}

func (r ByteRange) place() string {
	if r.Length == 1 {
		return fmt.Sprintf("%#x", r.Offset)
	}
	return fmt.Sprintf("%#x..%#x", r.Offset, r.Offset+r.Length-1)
}

// named puts a layout's name after a place.
func named(place, name string) string {
	if name == "" {
		return place
	}
	return place + " (" + name + ")"
}

// Where names the first differing byte, of which there must be one.
func (r *ByteResult) Where() string { return whereByte(r.Ranges[0].Offset, r.Ranges[0].Name) }

func whereByte(offset int, name string) string { return named(fmt.Sprintf("byte %#x", offset), name) }

func (r *ByteResult) summary() string {
	text := fmt.Sprintf("bytes that differ: %d of %d", r.Bytes, max(r.OurSize, r.TheirSize))
	if r.Total > 1 {
		text += fmt.Sprintf(", in %d ranges", r.Total)
	}
	if r.OurSize != r.TheirSize {
		text += fmt.Sprintf(" (we have %d, they have %d)", r.OurSize, r.TheirSize)
	}
	return text
}

// Text lists the ranges, one a line, after a "#" line that counts them.
func (r *ByteResult) Text() string {
	if r.Total == 0 {
		return "# no byte differs\n"
	}
	var text strings.Builder
	text.WriteString("# " + r.summary() + "; ours first:\n")
	for _, found := range r.Ranges {
		line := Change{Path: found.place(), Ours: found.Ours, Theirs: found.Theirs, Agreed: found.Agreed}
		if found.Name != "" {
			line.Notes = []string{found.Name}
		}
		text.WriteString(line.String() + "\n")
	}
	return text.String() + capped(len(r.Ranges), r.Total)
}
