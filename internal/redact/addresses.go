package redact

import (
	"bytes"
	"net/netip"
	"slices"
	"unicode"
	"unicode/utf8"
)

// The 64-bit ids of Steam's individual accounts.
const (
	firstSteamID   = "76561197960265728"
	lastSteamID    = "76561202255233023"
	steamHexPrefix = "1100001"
)

func (r *Redactor) isID(digits []byte) bool {
	if len(digits) == len(firstSteamID) && string(digits) >= firstSteamID && string(digits) <= lastSteamID {
		return true
	}
	return len(digits) >= minIDDigits && r.memberIDs[string(digits)]
}

// inFloat reports whether the digits in text[start:end] are one side of a
// decimal point, as opposed to part of a name such as slot1.<id>.sav.
func inFloat(text []byte, start, end int) bool {
	if byteAt(text, start-1) == '.' && is(text, start-2, classDigit) {
		whole := skipBack(text, start-1, classDigit)
		return startsWord(text, whole) && byteAt(text, whole-1) != '.'
	}
	if byteAt(text, end) == '.' && is(text, end+1, classDigit) {
		after := skip(text, end+1, classDigit)
		isWhole := len(bytes.Trim(text[end+1:after], "0")) == 0
		return !isWhole && (byteAt(text, after) != '.' || !is(text, after+1, classAlnum))
	}
	return false
}

// findNumbers finds Steam ids, member ids and IPv4 addresses.
func (s *search) findNumbers() {
	text := s.text
	for i := 0; i < len(text); i++ {
		if text[i]-'0' > 9 {
			continue
		}
		end := skip(text, i, classDigit)
		if end-i >= len(steamHexPrefix) {
			s.tryHexSteamID(i)
		}
		if end-i >= minIDDigits || byteAt(text, end) == '.' {
			s.tryNumber(i, end)
			from := max(0, i-len("u00ab"))
			if start := afterEscape(text, from+skipBack(text[from:], i-from, classAlnum)); start > i && start < end {
				s.tryNumber(start, end)
			}
		}
		i = end
	}
}

// tryHexSteamID finds the spelling that Unreal logs.
func (s *search) tryHexSteamID(start int) {
	if !hasWordBefore(s.text, start, "0x") && !hasWordBefore(s.text, start, "steam:") {
		return
	}
	end := skip(s.text, start, classHex)
	if id := bytes.TrimPrefix(s.text[start:end], []byte("0")); len(id) == len(steamHexPrefix)+8 && hasWordAt(id, 0, steamHexPrefix) {
		s.mark(start, end, kindHashed)
	}
}

func (s *search) tryNumber(start, end int) {
	if end-start <= 3 {
		s.tryIPv4(start)
	} else if s.isID(s.text[start:end]) && !inFloat(s.text, start, end) {
		s.mark(start, end, kindHashed)
	}
}

func (s *search) tryIPv4(start int) {
	text, end := s.text, start
	for octet := range 4 {
		if octet > 0 {
			if byteAt(text, end) != '.' {
				return
			}
			end++
		}
		from := end
		end = skip(text, from, classDigit)
		if digits := text[from:end]; len(digits) == 0 || len(digits) > 3 || len(digits) == 3 && string(digits) > "255" {
			return
		}
	}
	continuesNumber := byteAt(text, start-1) == '.' && is(text, start-2, classDigit)
	if byteAt(text, end) == '.' {
		// BSD tools write a port as a fifth number.
		fifth := skip(text, end+1, classDigit) - end - 1
		continuesNumber = continuesNumber || fifth > 0 && fifth < 4 || fifth > 5
	}
	if !continuesNumber && !isNobodys(text[start:end]) && !s.isVersion(start, end) {
		s.markAddress(start, end)
	}
}

// isNobodys recognises the IPv4 addresses that are the same everywhere: wildcard,
// loopback, masks, and whole networks such as 120.0.0.0, which is also how browsers give their version.
func isNobodys(address []byte) bool {
	return prefixLen(address, 0, []string{"0.", "127.", "255."}) > 0 || bytes.HasSuffix(address, []byte(".0.0"))
}

// markAddress marks an IP address unless it lies within text to keep.
func (s *search) markAddress(start, end int) {
	for _, keep := range s.keep {
		for offset := range occurrences(keep, s.text[start:end]) {
			from := start - offset
			whole := !is(keep, offset-1, classDigit) && !is(keep, offset+end-start, classDigit)
			if whole && from >= 0 && bytes.HasPrefix(s.text[from:], keep) {
				return
			}
		}
	}
	s.mark(start, end, kindHashed)
}

// findAroundColons finds IPv6 addresses and Steam's two older spellings.
func (s *search) findAroundColons() {
	examined := 0
	for colon := range occurrences(s.text, []byte{':'}) {
		if is(s.text, colon+1, classDigit) && byteAt(s.text, colon+2) == ':' && is(s.text, colon+3, classDigit) {
			s.trySteamName(colon)
		}
		if hasWordBefore(s.text, colon, "http") || hasWordBefore(s.text, colon, "https") {
			s.tryProfileURL(colon)
		}
		if hasWordAt(s.text, colon, "://") {
			s.tryLogin(colon + len("://"))
		}
		if colon >= examined {
			examined = s.tryIPv6(colon)
		}
	}
}

// tryLogin finds the name and password that stand before a URL's host.
func (s *search) tryLogin(start int) {
	const longest = 256
	rest := s.text[start:min(len(s.text), start+longest)]
	if end := bytes.IndexAny(rest, "@/ \t\r\n\","); end > 0 && rest[end] == '@' && bytes.IndexByte(rest[:end], ':') >= 0 {
		s.mark(start, start+end, kindSecret)
	}
}

// tryProfileURL finds the address of an account's page or picture, which leads to the account.
func (s *search) tryProfileURL(colon int) {
	const longest = 256
	rest := s.text[colon+1 : min(len(s.text), colon+longest)]
	rest = bytes.TrimRight(rest[:skip(rest, 0, classFileName|classSeparator|classPercent)], `\.`)
	if bytes.Contains(rest, []byte("avatar")) && looksGenerated(bytes.ReplaceAll(rest, []byte("/"), nil)) || bytes.Contains(rest, []byte("steamcommunity.com/id/")) {
		s.mark(colon-len("http")-bytes.Count(s.text[colon-1:colon], []byte("s")), colon+1+len(rest), kindHashed)
	}
}

func (s *search) trySteamName(colon int) {
	text := s.text
	end := skip(text, colon+3, classDigit)
	switch {
	case is(text, colon-1, classDigit) && hasWordBefore(text, colon-1, "steam_"):
		s.mark(colon-len("STEAM_0"), end, kindHashed)
	case hasWordBefore(text, colon, "[u") && byteAt(text, end) == ']':
		s.mark(colon-len("[U"), end+1, kindHashed)
	case byteAt(text, colon-1) == 'U' && text[colon+1] == '1' && startsWord(text, colon-1):
		s.mark(colon-1, end, kindHashed)
	}
}

// tryIPv6 examines the run of hex digits, colons and dots around its first
// colon, and returns where the run ends.
func (s *search) tryIPv6(colon int) int {
	const longestRun = 80
	text := s.text
	start, end := skipBack(text, colon, classHex), skip(text, colon, classHex|classColon)
	colons := bytes.Count(text[colon:end], []byte{':'})
	if end-start > longestRun || colons < 2 || colons < 6 && !bytes.Contains(text[colon:end], []byte("::")) {
		return end
	}
	dotted := end
	for range 3 {
		if byteAt(text, dotted) == '.' && is(text, dotted+1, classDigit) {
			dotted = skip(text, dotted+1, classDigit)
		}
	}
	// A label may stand before the address, and a port or a colon after it.
	lastColon := bytes.LastIndexByte(text[:end], ':')
	for _, from := range []int{start, afterEscape(text, start), colon + 1} {
		for _, to := range []int{dotted, end, lastColon} {
			if from < to && startsWord(text, from) && !wordContinuesAt(text, to) && isIPv6(text[from:to]) {
				if address, _ := netip.ParseAddr(string(text[from:to])); !address.IsLoopback() && !address.Unmap().IsUnspecified() {
					s.markAddress(from, to)
				}
				return to
			}
		}
	}
	return end
}

// isIPv6 refuses what is likelier to be a scoped name, such as Face::add or
// f64::add, although it parses as an address.
func isIPv6(text []byte) bool {
	if bytes.Count(text, []byte{':'}) == 2 {
		firstGroup := bytes.IndexByte(text, ':')
		if firstGroup == 0 && !is(text, 2, classDigit) || firstGroup%4 != 0 || !bytes.ContainsAny(text, "0123456789") {
			return false
		}
	}
	address, err := netip.ParseAddr(string(text))
	return err == nil && address.Is6()
}

func (s *search) findEmails() {
	for _, at := range [][]byte{[]byte("@"), []byte("%40")} {
		for i := range occurrences(s.text, at) {
			start, end := mailboxStart(s.text, i), domainEnd(s.text, i+len(at))
			if start < i && end > 0 {
				s.mark(start, end, kindHashed)
			}
		}
	}
}

func mailboxStart(text []byte, at int) int {
	const longest = 256
	start := at
	for start > 0 && at-start < longest {
		r, size := utf8.DecodeLastRune(text[:start])
		if !mayJoinWord(r) && !unicode.IsMark(r) && !bytes.ContainsRune([]byte("._+-'"), r) {
			break
		}
		start -= size
	}
	if after := afterEscape(text, start); after < at {
		start = after
	}
	for start < at && (text[start] == '\'' || text[start] == '.') {
		start++
	}
	return start
}

// fileTypes end names such as icon@2x.png and draw@worm.cpp. None is a top-level domain.
var fileTypes = []string{"cpp", "cxx", "hpp", "cs", "go", "js", "ts", "lua", "dll", "exe", "json", "png", "jpg", "fbx"}

// domainEnd returns the end of the domain name at start, or 0 if there is none.
func domainEnd(text []byte, start int) int {
	if number := skip(text, start, classDigit); number > start && byteAt(text, number) == '.' && is(text, number+1, classDigit) {
		return 0 // a version, as in name@4.1.97.Final
	}
	end := 0
	for i, labels := start, 1; ; i, labels = i+1, labels+1 {
		label, letters := i, 0
		for i < len(text) {
			r, size := utf8.DecodeRune(text[i:])
			if !mayJoinWord(r) && r != '-' {
				break
			}
			if unicode.IsLetter(r) && letters == i-label {
				letters += size
			}
			i += size
		}
		if labels > 1 && letters >= 2 && (labels > 2 || !slices.Contains(fileTypes, string(text[label:i]))) {
			end = i
		}
		if i == label || byteAt(text, i) != '.' {
			return end
		}
	}
}
