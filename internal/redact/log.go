package redact

import (
	"bytes"
	"fmt"
	"unicode/utf8"
)

// Log redacts a log in UTF-8, in which a stray byte becomes U+FFFD. A line that
// holds NULs may spell a name in a way that no finder reads, so it is left out,
// and absent says so. In wsxd's own log, the keys and the wording are spared.
func (r *Redactor) Log(text []byte, own bool) (redacted []byte, absent string) {
	readable, leftOut := text, 0
	if bytes.IndexByte(text, 0) >= 0 {
		readable = nil
		for line := range bytes.Lines(text) {
			if bytes.IndexByte(line, 0) >= 0 {
				leftOut++
			} else {
				readable = append(readable, line...)
			}
		}
	}
	if leftOut > 0 {
		absent = fmt.Sprintf("%d of its lines: they hold NULs, which redaction cannot read (write logs as UTF-8)", leftOut)
	}
	if !utf8.Valid(readable) {
		readable = bytes.ToValidUTF8(readable, []byte(strayBytes))
	}
	if !own {
		return r.redactText(readable), absent
	}
	for line := range bytes.Lines(readable) {
		safe, err := r.JSONValues(line, 1, "level", "msg")
		if err != nil {
			safe = r.redactText(line)
		}
		redacted = append(redacted, safe...)
	}
	return redacted, absent
}
