package redact

import (
	"bytes"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// CutMark ends a line that its writer did not finish.
const CutMark = "<cut off>\n"

// EndLine completes a log's last line, which a crash may have cut anywhere. Its
// last word goes, unless that is visibly closed: no finder knows half an address,
// id or mailbox. Of a name or secret of several words, Log takes the earlier ones.
func EndLine(open []byte) []byte {
	if len(bytes.TrimSpace(open)) == 0 {
		return nil
	}
	start := 0
	if gap := bytes.LastIndexFunc(open, partsWords); gap >= 0 {
		_, size := utf8.DecodeRune(open[gap:])
		start = gap + size
	}
	// A password in a URL may hold any of these.
	if strings.IndexByte(")]}!?", open[len(open)-1]) >= 0 && !bytes.Contains(open[start:], []byte("://")) {
		start = len(open)
	}
	return slices.Concat(open[:start], []byte(CutMark))
}

// partsWords reports a character that stands in nothing that is found by its shape.
func partsWords(r rune) bool {
	if r < utf8.RuneSelf {
		return strings.ContainsRune(" \t\r\",", r)
	}
	return !mayJoinWord(r) && !unicode.IsMark(r)
}

// findCutOff finds the beginnings of names, secrets and labelled values at the end of an unfinished line.
func (s *search) findCutOff(labelled map[string]kind) {
	const longest = 256
	for end := range occurrences(s.text, []byte(CutMark)) {
		for start := end - len(lineBefore(s.text, end, longest)); start < end; start++ {
			rest := s.text[start:end]
			begins := func(whole []byte) bool { return bytes.HasPrefix(whole, rest) }
			atWord := utf8.RuneStart(rest[0]) && startsWord(s.text, start)
			if (atWord || len(rest) >= minEmbeddedSecret) && slices.ContainsFunc(s.secrets, begins) {
				s.mark(start, end, kindSecret)
			}
			first, _ := utf8.DecodeRune(rest)
			if !atWord && joinsWord(first) {
				continue
			}
			for _, n := range s.names.startingWith(first) {
				if strings.HasPrefix(string(n.folded), strings.Map(fold, string(rest))) {
					s.mark(start, end, n.kind)
				}
			}
			for value, k := range labelled {
				if strings.HasPrefix(value, string(rest)) {
					s.mark(start, end, k)
				}
			}
		}
	}
}

// cutWithin reports whether the line breaks off after i, in what may be the start of one of phrases.
func cutWithin(text []byte, i int, phrases []string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool {
		rest, _, cut := bytes.Cut(text[i:min(len(text), i+len(phrase)+len(CutMark))], []byte(CutMark))
		return cut && strings.HasPrefix(phrase, string(rest))
	})
}
