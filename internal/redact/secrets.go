package redact

import "bytes"

const (
	// A secret this long is removed even from the middle of a word.
	minEmbeddedSecret = 8
	// A value this long, under a label such as "token", is a credential and
	// not a piece of a board game.
	minCredential = 16
)

func (s *search) findSecrets() {
	for _, secret := range s.secrets {
		if len(secret) > len(s.text) {
			continue
		}
		for start := range occurrences(s.text, secret) {
			end := start + len(secret)
			if len(secret) >= minEmbeddedSecret || startsWord(s.text, start) && !wordContinuesAt(s.text, end) && !inFloat(s.text, start, end) {
				s.mark(start, end, kindSecret)
			}
		}
	}
}

// findCredentials finds secrets that wsxd was never told, by their labels:
// password=…, "token": "…", Bearer ….
func (s *search) findCredentials() {
	text := s.text
	for i := len("token"); i < len(text); i++ {
		if classes[text[i]]&(classColon|classAssignment) == 0 {
			continue
		}
		label := text[:i]
		if text[i-1] == '"' {
			label = text[:i-1]
		}
		if !labelsCredential(label) || text[i] == ' ' && !hasWordBefore(text, i, "bearer") {
			continue
		}
		start := i + 1
		for byteAt(text, start) == ' ' || byteAt(text, start) == '"' || byteAt(text, start) == '\'' {
			start++
		}
		end := start
		for end < len(text) && text[end] > ' ' && bytes.IndexByte([]byte(`"'&,;<>\`), text[end]) < 0 {
			end++
		}
		if byteAt(text, start) != ':' && isCredential(label, text[start:end]) {
			s.mark(start, end, kindSecret)
		}
		i = max(i, end-1)
	}
}

func labelsCredential(label []byte) bool {
	end := len(label)
	switch byteAt(label, end-1) | 0x20 {
	case 'd':
		return hasWordBefore(label, end, "password") || hasWordBefore(label, end, "passwd")
	case 'n':
		return hasWordBefore(label, end, "token")
	case 'r':
		return hasWordBefore(label, end, "bearer")
	case 't':
		return hasWordBefore(label, end, "secret") || hasWordBefore(label, end, "ticket")
	case 'y':
		return hasWordBefore(label, end, "apikey") || hasWordBefore(label, end, "api_key") || hasWordBefore(label, end, "api-key")
	}
	return false
}

// isCredential judges a value whose label passed labelsCredential.
func isCredential(label, value []byte) bool {
	isPassword := label[len(label)-1]|0x20 == 'd'
	return isPassword && len(value) > 0 || isLongCredential(value)
}

func isLongCredential(value []byte) bool {
	return len(value) >= minCredential && bytes.ContainsAny(value, "0123456789") && bytes.IndexByte(value, ' ') < 0
}

// Value is String for the value of a named setting. Under a name such as
// "password" it removes the whole value.
func (r *Redactor) Value(name, value string) string {
	if label := []byte(name); labelsCredential(label) && isCredential(label, []byte(value)) {
		return SecretPlaceholder
	}
	return r.String(value)
}
