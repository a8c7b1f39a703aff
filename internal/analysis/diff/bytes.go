package diff

import (
	"encoding/hex"
	"fmt"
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

// CompareBytes compares two blocks of memory place by place. agreed may be nil.
func CompareBytes(ours, theirs, agreed []byte) *ByteResult {
	r := &ByteResult{Ranges: []ByteRange{}, OurSize: len(ours), TheirSize: len(theirs)}
	add := func(from, to int) {
		if r.Total++; len(r.Ranges) == listedFirst {
			return
		}
		found := ByteRange{Offset: from, Length: to - from, Ours: showBytes(ours, from, to), Theirs: showBytes(theirs, from, to)}
		if to <= len(agreed) {
			found.Agreed = showBytes(agreed, from, to)
		}
		r.Ranges = append(r.Ranges, found)
	}
	shared, whole := min(len(ours), len(theirs)), max(len(ours), len(theirs))
	for at := commonPrefix(ours, theirs); at < shared; at += commonPrefix(ours[at:], theirs[at:]) {
		from, to := at, at
		for ; at < min(shared, to+rangeGap); at++ {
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
		text.WriteString(Change{Path: found.place(), Ours: found.Ours, Theirs: found.Theirs, Agreed: found.Agreed}.String() + "\n")
	}
	return text.String() + capped(len(r.Ranges), r.Total)
}
