package redact

import (
	"bytes"
	"unicode"
	"unicode/utf8"
)

// longestFolder is what file systems allow for one name.
const longestFolder = 255

// findHomePaths finds the user in anybody's home path.
func (s *search) findHomePaths() {
	text := s.text
	for _, separator := range [][]byte{{'/'}, {'\\'}} {
		for i := range occurrences(text, separator) {
			if after := i + len("/userdata"); hasWordAt(text, i+1, "userdata") && is(text, after, classSeparator) {
				// Steam names the folder in it by the account's id.
				start := skip(text, after, classSeparator)
				if end := skip(text, start, classDigit); end-start >= 5 && !wordContinuesAt(text, end) {
					s.mark(start, end, kindHashed)
				}
			}
			for _, parent := range []string{"home", "users", "documents and settings"} {
				if after := i + 1 + len(parent); hasWordAt(text, i+1, parent) && is(text, after, classSeparator) && !inRelativePath(text, i) {
					s.markHomeFolder(i, skip(text, after, classSeparator))
				}
			}
		}
	}
}

// inRelativePath recognises Assets/Home/ and https://host/users/, which are
// nobody's home.
func inRelativePath(text []byte, separator int) bool {
	start := separator
	for start > 0 && separator-start < longestFolder && (is(text, start-1, classAlnum|classSeparator) || bytes.IndexByte([]byte("._-"), text[start-1]) >= 0) {
		start--
	}
	if hasWordBefore(text, start, "http:") || hasWordBefore(text, start, "https:") {
		return true
	}
	path := bytes.TrimRight(text[start:separator], `/\`)
	isWord := skip(path, 0, classLetter) > 1 && !bytes.Contains(path, []byte(`\n`))
	return isWord && !hasWordBefore(path, len(path), "drive_c")
}

// markHomeFolder takes the separator before "home" or "Users", and the name's start.
func (s *search) markHomeFolder(parent, start int) {
	text, end := s.text, start
	windows := text[parent] == '\\' || byteAt(text, parent-1) == ':'
	if placeholderLen(text[start:]) > 0 {
		return
	}
	for end < len(text) && end-start < longestFolder && text[end] >= ' ' && bytes.IndexByte([]byte(`/\"<>|:*?=;`), text[end]) < 0 {
		end++
	}
	for end < len(text) && !utf8.RuneStart(text[end]) {
		end++
	}
	// Unicode escapes belong to the name when the path is inside logged JSON.
	for hasWordAt(text, end, `\u`) && allHex(text, end+2, 4) {
		end = skip(text, end+2, classAlnum)
	}
	if byteAt(text, end) == ':' && end-2 > start && text[end-2] == ' ' {
		end -= 2 // the drive of the next path
	}
	if !is(text, end, classSeparator) || text[end-1] == ' ' {
		end = start + lastFolderLen(text[start:end], windows)
		// /src/game/users/list.cpp names a file, and is often a call site.
		outer := skipBack(text, skipBack(text, parent, classSeparator), classAlnum)
		if nested := parent-outer > 2 && is(text, outer-1, classSeparator); nested && bytes.IndexByte(text[start:end], '.') >= 0 {
			return
		}
	}
	if end > start {
		s.mark(start, end, kindUser)
	}
}

// lastFolderLen tells a name from the sentence after it, where no separator
// ends the path. It takes the first word and the capitalised ones that follow,
// and on Windows, where spaces are usual, all of a short rest.
func lastFolderLen(rest []byte, windows bool) int {
	const punctuation = ` .,'")]}` + "`"
	const mostWords = 3
	words := bytes.Split(bytes.TrimRight(rest, punctuation), []byte{' '})
	n := len(words[0])
	for _, word := range words[1:] {
		first, _ := utf8.DecodeRune(word)
		continues := unicode.IsUpper(first) || bytes.HasPrefix(word, []byte(strayBytes)) || windows && len(words) <= mostWords && unicode.IsLetter(first)
		if !continues || n > 0 && bytes.IndexByte([]byte(`,')]`), rest[n-1]) >= 0 {
			break
		}
		n += 1 + len(word)
	}
	return len(bytes.TrimRight(rest[:n], punctuation))
}
