package redact

import (
	"bytes"
	"slices"
)

// A four-part version reads like an IPv4 address. It stays only where what stands around it says which it is.
var (
	versionEndings = []string{"version", "versions", "driver", "drivers", "runtime", "firmware", "browser", "useragent", "user-agent", "user_agent"}
	versionWords   = []string{
		"v", "ver", "vers", "build", "revision", "rev", "release", "sdk", "engine", "framework", "bios", "os", "gpu", "renderer",
		"mono", "dotnet", "clr", "coreclr", "java", "jre", "jdk", "openjdk", "jvm", "v8", "electron", "cef", "unity", "unreal", "godot", "wine", "proton",
		"chrome", "chromium", "edg", "firefox", "safari", "opr", "opera", "webkit",
		"opengl", "vulkan", "directx", "d3d11", "d3d12", "mesa", "nvidia", "geforce", "amd", "radeon", "intel", "forge", "neoforge", "bepinex",
	}
	// fillers may stand between such a word and its number.
	fillers      = []string{"is", "was", "string", "number", "name", "info", "code", "id", "no", "mismatch"}
	addressWords = []string{"from", "to", "at", "on", "via", "by", "for", "ip", "addr", "address", "host", "server", "client", "peer", "remote"}
	qualifiers   = []string{"alpha", "beta", "rc", "pre", "preview", "snapshot", "final", "release", "stable", "nightly", "build", "x"}
	// peerTypes end the names of files that are rather named after a peer than after a version.
	peerTypes = []string{"log", "sav", "save", "dmp", "pcap", "pcapng", "dem", "wsr"}
	// releasedTypes end the names of files that have versions, whatever else the name says.
	releasedTypes = []string{
		"jar", "dll", "exe", "so", "dylib", "sys", "pdb", "wasm", "js", "lua", "zip", "7z", "rar", "tar", "gz", "tgz", "xz", "pak", "pck", "vpk", "bundle",
		"nupkg", "unitypackage", "msi", "msix", "appx", "apk", "deb", "rpm", "dmg", "pkg", "appimage", "whl", "pom", "mod", "tmod", "litemod", "mrpack", "esp", "esm",
	}
)

// longestFileName bounds how far the rest of a name is looked for.
const longestFileName = 100

// isVersion judges the four numbers in text[start:end].
func (s *search) isVersion(start, end int) bool {
	text := s.text
	word, before := wordBefore(text, start)
	switch {
	case hasWordBefore(word, len(word), "version"):
		return true
	case hasPort(text, end) || hasWordBefore(text, start, "//") || hasWordAt(text, start, "192.168."):
		return false
	case namesVersion(text, start) || inReleaseName(text, start, end):
		return true
	case isOneOf(word, []string{"to"}):
		// "Set the version to", but not "sent the version to".
		sentence := bytes.ToLower(lineBefore(text, before, longestFileName/2))
		return besideItsLike(text, start, end) || namesVersion(text, before) && slices.ContainsFunc([]string{"set ", "setting ", "updat", "upgrad", "chang"}, func(verb string) bool {
			return bytes.Contains(sentence, []byte(verb))
		})
	case isOneOf(word, addressWords):
		return false
	}
	key, _ := wordBefore(s.key, len(s.key))
	return inFileName(text, end) || besideItsLike(text, start, end) || inListOfProducts(text, start, end) || underVersionKey(text, start) ||
		namesVersion(s.key, len(s.key)) || s.amongVersions && !isOneOf(key, addressWords)
}

func hasPort(text []byte, end int) bool {
	return byteAt(text, end) == ':' && is(text, end+1, classDigit)
}

// lineBefore returns the nearer part of the line before i.
func lineBefore(text []byte, i, longest int) []byte {
	line := text[max(0, i-longest):i]
	return line[bytes.LastIndexByte(line, '\n')+1:]
}

// underVersionKey allows a product's name between a key and the number, as in "Driver: Intel(R) UHD Graphics 27.20.100.87".
func underVersionKey(text []byte, start int) bool {
	const longestProduct = 50
	line := lineBefore(text, start, longestProduct)
	joint := bytes.LastIndexAny(line, ":=,;")
	if joint < 0 || line[joint] == ',' || line[joint] == ';' {
		return false
	}
	for word := range bytes.FieldsSeq(bytes.TrimLeft(line[joint+1:], ` \"`)) {
		// A product's name is capitalised, and holds no earlier number that the key may have meant.
		if word[0] < 'A' && !hasWordAt(word, 0, ".net") || word[0] > 'Z' || isOneOf(word, addressWords) || hasWordBefore(word, len(word), "netdriver") {
			return false
		}
	}
	key, from := wordBefore(text, start-len(line)+joint)
	return endsInVersionWord(text, from+len(key))
}

// inListOfProducts recognises a browser's Name/1.2.3.4, and BepInEx's "Loading [Name 1.2.3.4]".
func inListOfProducts(text []byte, start, end int) bool {
	line := lineBefore(text, start, 2*longestFileName)
	return byteAt(text, start-1) == '/' && is(text, start-2, classLetter) && bytes.Contains(line, []byte("Mozilla/")) &&
		byteAt(text, skipBack(text, start-1, classLetter)-1) == ' ' || byteAt(text, end) == ']' && bytes.Contains(line, []byte("BepInEx] Loading ["))
}

// wordBefore returns the word before i, or the last part of one in camel case, and where that starts.
func wordBefore(text []byte, i int) (word []byte, start int) {
	const widestGap, longest = 40, 24
	end := i
	for i-end < widestGap && bytes.IndexByte([]byte(" \t:=\"'\\/([{>#_-"), byteAt(text, end-1)) >= 0 {
		end--
	}
	if byteAt(text, end-1) == '.' && (hasWordBefore(text, end-1, "ver") || hasWordBefore(text, end-1, " no")) || byteAt(text, end-1) == ',' && isFlag(text, end-1) {
		end--
	}
	for start = end; end-start < longest && is(text, start-1, classAlnum); {
		if start--; text[start] >= 'A' && text[start] <= 'Z' && byteAt(text, start-1) >= 'a' && !isOneOf(text[skipBack(text, start, classAlnum):end], versionWords) {
			break
		}
	}
	return text[start:end], start
}

// subjectBefore is wordBefore, but passes over a filler.
func subjectBefore(text []byte, i int) (word []byte, start int) {
	if word, start = wordBefore(text, i); isOneOf(word, fillers) {
		return wordBefore(text, start)
	}
	return word, start
}

// namesVersion reports whether the words before i announce a version.
func namesVersion(text []byte, i int) bool {
	word, start := subjectBefore(text, i)
	end := start + len(word)
	return isOneOf(word, versionWords) || hasWordBefore(text, end, ".net") && !is(text, start-2, classAlnum) || endsInVersionWord(text, end)
}

func endsInVersionWord(text []byte, end int) bool {
	return !hasWordBefore(text, end, "netdriver") && // Unreal's name for a connection's owner
		slices.ContainsFunc(versionEndings, func(ending string) bool { return hasWordBefore(text, end, ending) })
}

// listsVersions reports whether key is that of a table whose values are versions.
func listsVersions(key []byte) bool {
	return slices.ContainsFunc([]string{"versions", "drivers", "runtimes"}, func(word string) bool { return hasWordBefore(key, len(key), word) })
}

// besideItsLike recognises a number whose first three parts its line also has
// in a version, as tables of mods and reports of a mismatch do.
func besideItsLike(text []byte, start, end int) bool {
	const mostTried = 4
	from := start - len(lineBefore(text, start, longestFileName))
	line, _, _ := bytes.Cut(text[from:min(len(text), end+longestFileName)], []byte{'\n'})
	stem, tried := text[start:skipBack(text, end, classDigit)], 0
	for offset := range occurrences(line, stem) {
		at := from + offset
		word, wordStart := subjectBefore(text, at)
		to := skip(text, at+len(stem), classDigit)
		if at != start && !is(text, at-1, classDigit) && !hasPort(text, to) && (endsInVersionWord(text, wordStart+len(word)) || inReleaseName(text, at, to)) {
			return true
		}
		if tried++; tried == mostTried {
			break
		}
	}
	return false
}

// inFileName reports whether a file's type follows the number that ends at end. A host's name has more dots.
func inFileName(text []byte, end int) bool {
	const longestType = 6
	rest := text[end:min(len(text), end+longestFileName)]
	_, fileType, _ := bytes.Cut(bytes.TrimRight(rest[:skip(rest, 0, classFileName)], "."), []byte{'.'})
	return len(fileType) > 1 && len(fileType) <= longestType && fileType[0] >= 'a' && skip(fileType, 0, classAlnum) == len(fileType) && !isOneOf(fileType, peerTypes)
}

// inReleaseName recognises mod-1.0.2.45.jar, libz.so.1.2.3.4, 1.2.3.4-beta,
// 1.12.2-14.23.5.2, and a Java stack's module@1.0.2.45/Class.method(.
func inReleaseName(text []byte, start, end int) bool {
	rest := bytes.TrimPrefix(text[end:min(len(text), end+longestFileName)], []byte(")"))
	if byteAt(rest, 0) == '/' {
		after := byteAt(rest, skip(rest, 1, classFileName))
		return byteAt(text, start-1) == '@' && (after == '(' || after == '<')
	}
	rest = rest[:skip(rest, 0, classFileName)]
	if len(rest) > 1 && isOneOf(rest[1:skip(rest, 1, classLetter)], qualifiers) || hasWordBefore(text, start, ".so.") {
		return true
	}
	if byteAt(text, start-1) == '-' && is(text, start-2, classDigit) {
		earlier := text[max(0, start-len("255.255.255.255-")) : start-1]
		if dots := bytes.Count(earlier[len(bytes.TrimRight(earlier, "0123456789.")):], []byte{'.'}); dots == 2 {
			return true
		}
	}
	rest = bytes.TrimSuffix(bytes.TrimRight(rest, "."), []byte(".disabled"))
	dot := bytes.LastIndexByte(rest, '.')
	return dot >= 0 && isOneOf(rest[dot+1:], releasedTypes)
}
