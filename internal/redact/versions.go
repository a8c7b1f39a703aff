package redact

import (
	"bytes"
	"slices"
)

// A four-part version reads like an IPv4 address. It stays only where what stands around it says which it is.
var (
	versionEndings = []string{"version", "versions", "driver", "drivers", "runtime", "firmware", "browser"}
	versionWords   = []string{
		"v", "ver", "vers", "build", "revision", "rev", "release", "sdk", "engine", "framework", "bios", "os", "gpu", "renderer",
		"mono", "dotnet", "clr", "coreclr", "java", "jre", "jdk", "openjdk", "jvm", "v8", "electron", "cef", "unity", "unreal", "godot", "wine", "proton",
		"chrome", "chromium", "edg", "firefox", "safari", "opr", "opera", "webkit", "agent",
		"opengl", "vulkan", "directx", "d3d11", "d3d12", "mesa", "nvidia", "geforce", "amd", "radeon", "intel", "forge", "neoforge", "bepinex",
	}
	// fillers may stand between such a word and its number.
	fillers      = []string{"is", "was", "string", "number", "name", "info", "code"}
	addressWords = []string{"from", "to", "at", "on", "via", "by", "for", "ip", "addr", "address", "host", "server", "client", "peer", "remote"}
	qualifiers   = []string{"alpha", "beta", "rc", "pre", "preview", "snapshot", "final", "release", "stable", "nightly", "build"}
	// releasedTypes end the names of files that have versions. Logs and saves are rather named after a peer.
	releasedTypes = []string{
		"jar", "dll", "exe", "so", "dylib", "sys", "pdb", "wasm", "js", "lua", "zip", "7z", "rar", "tar", "gz", "tgz", "xz", "pak", "pck", "vpk", "bundle",
		"nupkg", "unitypackage", "msi", "msix", "appx", "apk", "deb", "rpm", "dmg", "pkg", "appimage", "whl", "pom", "mod", "tmod", "litemod", "mrpack", "esp", "esm",
		"json", "toml", "xml", "cfg", "bin", "dat",
	}
)

// longestFileName bounds how far the rest of a name is looked for.
const longestFileName = 100

// isVersion judges the four numbers in text[start:end].
func (s *search) isVersion(start, end int) bool {
	text := s.text
	word, before := wordBefore(text, start)
	hasPort := byteAt(text, end) == ':' && is(text, end+1, classDigit)
	switch {
	case hasWordBefore(word, len(word), "version"):
		return true
	case hasPort || hasWordBefore(text, start, "//") || hasWordAt(text, start, "192.168."):
		return false
	case namesVersion(text, start) || nearItsRelease(text, start, end):
		return true
	case isOneOf(word, []string{"to"}):
		// "Set the version to", but not "sent the version to".
		sentence := bytes.ToLower(text[max(0, before-longestFileName/2):before])
		sentence = sentence[bytes.LastIndexByte(sentence, '\n')+1:]
		return namesVersion(text, before) && slices.ContainsFunc([]string{"set ", "setting ", "updat", "upgrad", "chang"}, func(verb string) bool {
			return bytes.Contains(sentence, []byte(verb))
		})
	case isOneOf(word, addressWords):
		return false
	}
	// A product's name may stand between a key and the number.
	key, _ := wordBefore(text, before)
	isKey := bytes.ContainsAny(text[max(0, before-len(`: \"`)):before], ":=") && prefixLen(key, 0, versionEndings) > 0
	return isKey && namesVersion(text, before) || namesVersion(s.key, len(s.key))
}

// wordBefore returns the word before i, or the last part of one in camel case, and where that starts.
func wordBefore(text []byte, i int) (word []byte, start int) {
	const widestGap, longest = 40, 24
	end := i
	for i-end < widestGap && bytes.IndexByte([]byte(" \t:=\"'\\/([>#_-"), byteAt(text, end-1)) >= 0 {
		end--
	}
	if byteAt(text, end-1) == '.' && hasWordBefore(text, end-1, "ver") || byteAt(text, end-1) == ',' && isFlag(text, end-1) {
		end--
	}
	for start = end; end-start < longest && is(text, start-1, classAlnum); {
		if start--; text[start] >= 'A' && text[start] <= 'Z' && byteAt(text, start-1) >= 'a' && !isOneOf(text[skipBack(text, start, classAlnum):end], versionWords) {
			break
		}
	}
	return text[start:end], start
}

// namesVersion reports whether the words before i announce a version.
func namesVersion(text []byte, i int) bool {
	word, start := wordBefore(text, i)
	if isOneOf(word, fillers) {
		word, start = wordBefore(text, start)
	}
	end := start + len(word)
	if hasWordBefore(text, end, "netdriver") { // Unreal's name for a connection's owner
		return false
	}
	return isOneOf(word, versionWords) || hasWordBefore(text, end, ".net") && !is(text, start-2, classAlnum) ||
		slices.ContainsFunc(versionEndings, func(ending string) bool { return hasWordBefore(text, end, ending) })
}

// nearItsRelease also recognises a release's number where its line repeats it, as folders and tables of mods do.
func nearItsRelease(text []byte, start, end int) bool {
	from, to := max(0, start-longestFileName), min(len(text), end+longestFileName)
	from += bytes.LastIndexByte(text[from:start], '\n') + 1
	line, _, _ := bytes.Cut(text[from:to], []byte{'\n'})
	for offset := range occurrences(line, text[start:end]) {
		if at := from + offset; !is(text, at-1, classDigit) && !is(text, at+end-start, classDigit) && inReleaseName(text, at, at+end-start) {
			return true
		}
	}
	return false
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
