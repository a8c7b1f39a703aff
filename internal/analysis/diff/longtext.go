package diff

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/wsxd/wsxd/internal/redact"
)

// placesNoted bounds the ranges or lines that are named for one field.
const placesNoted = 4

// locate finds where two strings differ that are bytes or too long to show. It sets the change's Where, and returns notes.
func (c *comparison) locate(change *Change, a, b []byte) []string {
	t := c.fieldType()
	if s := c.here(); t.layout != nil && s.key == nil && isNumber(a) && len(c.trail) > 1 {
		name, _ := t.layout.at(int(s.element.ours))
		change.Where = whereByte(int(s.element.ours), name)
		return []string{change.Where}
	}
	if a[0] != '"' || b[0] != '"' || max(len(a), len(b)) <= shownBytes && t.name != TypeBytes && t.name != TypeText {
		return nil
	}
	ours, theirs := textOf(a), textOf(b)
	if x, y, decode := t.asBytes(ours, theirs); decode != nil {
		var agreed []byte
		if value := c.agreedValue(); value != nil && value[0] == '"' {
			agreed, _ = decode(textOf(value))
		}
		result := CompareBytes(x, y, agreed, t.layout)
		if result.Total == 0 {
			return nil // only the letter case differs
		}
		change.Where = result.Where()
		return byteNotes(result)
	}
	if strings.Contains(ours, "\n") || strings.Contains(theirs, "\n") {
		return c.lineNotes(change, CompareLines(Dump{Text: []byte(ours)}, Dump{Text: []byte(theirs)}, nil))
	}
	if mayHoldPlaceholder(a) || mayHoldPlaceholder(b) {
		return nil // the first difference may be redaction's
	}
	same := strings.ToValidUTF8(ours[:commonPrefix([]byte(ours), []byte(theirs))], "")
	change.Where = fmt.Sprint("character ", utf8.RuneCountInString(same)+1)
	return []string{"from " + change.Where}
}

// asBytes decodes two strings that are bytes: hex, as the clients write those, or base64 if they are declared.
// Digits alone are more likely a number or a map of tiles. decode is nil for text.
func (t *fieldType) asBytes(ours, theirs string) (x, y []byte, decode func(string) ([]byte, error)) {
	const letters = "abcdefABCDEF"
	decoders := []func(string) ([]byte, error){hex.DecodeString, base64.StdEncoding.DecodeString}
	if t.name != TypeBytes {
		if t.name == TypeText || !strings.ContainsAny(ours, letters) && !strings.ContainsAny(theirs, letters) {
			return nil, nil, nil
		}
		decoders = decoders[:1]
	}
	for _, decode := range decoders {
		x, ourErr := decode(ours)
		y, theirErr := decode(theirs)
		if ourErr == nil && theirErr == nil {
			return x, y, decode
		}
	}
	return nil, nil, nil
}

func byteNotes(r *ByteResult) []string {
	notes := []string{r.summary()}
	for _, found := range r.Ranges[:min(len(r.Ranges), placesNoted)] {
		note := "at " + named(found.place(), found.Name) + " " + found.Ours + " against " + found.Theirs
		if found.Agreed != "" {
			note += ", last agreed " + found.Agreed
		}
		notes = append(notes, note)
	}
	return notes
}

func (c *comparison) lineNotes(field *Change, r *LineResult) (notes []string) {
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
		if field.Where == "" {
			field.Where = place
		}
		if len(change.Under) > 0 {
			place += ", under " + strings.Join(change.Under, " > ")
		}
		notes = append(notes, place+": "+change.Ours+" against "+change.Theirs)
	}
	return notes
}
