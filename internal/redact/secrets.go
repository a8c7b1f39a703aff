package redact

import "bytes"

// A secret this long is removed even from the middle of a word.
const minEmbeddedSecret = 8

const minWebToken = 32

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

// findWebTokens finds JSON Web Tokens, which need no label: each starts with {" in base64.
func (s *search) findWebTokens() {
	done := 0
	for start := range occurrences(s.text, []byte("eyJ")) {
		if start < done || !startsWord(s.text, start) {
			continue
		}
		done = skip(s.text, start, classFileName)
		if token := bytes.TrimRight(s.text[start:done], "."); len(token) >= minWebToken && bytes.Count(token, []byte{'.'}) >= 2 {
			s.mark(start, start+len(token), kindSecret)
		}
	}
}
