package diff

import (
	"encoding/hex"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/wsxd/wsxd/internal/redact"
)

// placesNoted bounds the ranges or lines that are named for one field.
const placesNoted = 4

// longTextNotes says where two strings differ that are too long to show. Hex is read as bytes, as the clients write those.
func (c *comparison) longTextNotes(a, b []byte) []string {
	if a[0] != '"' || b[0] != '"' || max(len(a), len(b)) <= shownBytes {
		return nil
	}
	ours, theirs := textOf(a), textOf(b)
	if x, y := hexBytes(ours), hexBytes(theirs); x != nil && y != nil {
		var agreed []byte
		if value := c.agreedValue(); value != nil && value[0] == '"' {
			agreed = hexBytes(textOf(value))
		}
		return byteNotes(CompareBytes(x, y, agreed))
	}
	if strings.Contains(ours, "\n") || strings.Contains(theirs, "\n") {
		return c.lineNotes(CompareLines(Dump{Text: []byte(ours)}, Dump{Text: []byte(theirs)}, nil))
	}
	if mayHoldPlaceholder(a) || mayHoldPlaceholder(b) {
		return nil // the first difference may be redaction's
	}
	same := strings.ToValidUTF8(ours[:commonPrefix([]byte(ours), []byte(theirs))], "")
	return []string{fmt.Sprint("from character ", utf8.RuneCountInString(same)+1)}
}

func hexBytes(text string) []byte {
	block, err := hex.DecodeString(text)
	if err != nil {
		return nil
	}
	return block
}

func byteNotes(r *ByteResult) []string {
	if r.Total == 0 {
		return nil // only the letter case differs
	}
	notes := []string{r.summary()}
	for _, found := range r.Ranges[:min(len(r.Ranges), placesNoted)] {
		note := "at " + found.place() + " " + found.Ours + " against " + found.Theirs
		if found.Agreed != "" {
			note += ", last agreed " + found.Agreed
		}
		notes = append(notes, note)
	}
	return notes
}

func (c *comparison) lineNotes(r *LineResult) (notes []string) {
	for _, change := range r.Changes {
		if redact.MayBeEqual(string(change.ours), string(change.theirs), !c.options.OtherKeys) {
			continue
		}
		if len(notes) == placesNoted {
			return append(notes, "and more lines")
		}
		place := fmt.Sprint("line ", change.OurLine)
		if change.OurLine == 0 {
			place = fmt.Sprint("their line ", change.TheirLine)
		}
		if len(change.Under) > 0 {
			place += ", under " + strings.Join(change.Under, " > ")
		}
		notes = append(notes, place+": "+change.Ours+" against "+change.Theirs)
	}
	return notes
}
