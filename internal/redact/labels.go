package redact

import (
	"bytes"
	"math"
	"slices"
	"strings"
)

// content is what a label announces.
type content uint8

const (
	password content = iota
	credential
	accountName
	accountID
	avatar
)

// label is the end of a key, flag or phrase that announces a private value.
type label struct {
	// words match in any case, joined by nothing, a space, '_', '-' or '.'.
	words   string
	content content
	// least is the length below which a value is rather a game's own: a token on a board, a player's slot.
	least int
	// whole labels do not count as the end of a longer word.
	whole bool
	// textOnly labels are too common as the keys of a state.
	textOnly bool
	// phrase labels need no more than a space before their value.
	phrase bool
	// spaced labels announce names that may be several words in lower case.
	spaced bool
	// One of after must stand shortly before the label.
	after []string
}

var mojangProfiles = []string{"GameProfile", "selectedProfile", "availableProfiles"}

// labelsByEnding finds the labels by their last two letters. The first that matches counts.
var labelsByEnding = func() (index [1 << 10][]label) {
	for _, group := range []label{
		{words: "public key token", content: credential, least: math.MaxInt}, // part of a .NET assembly's name
		{words: "password,passwd,pass phrase", content: password, least: 1},
		{words: "; pwd,&pwd,?pwd", content: password, least: 1, textOnly: true}, // alone, it is the working folder
		{words: "access token,auth token,refresh token,session token,login token,id token,client secret,api key,auth ticket,session ticket", content: credential, least: 8},
		{words: "token,tokens,secret,ticket,jwt,cookie,credential,credentials,authorization,auth code,authorization code,exchange code," +
			"session key,secret key,private key,access key,auth key,license key,steam login secure,set steam account", content: credential, least: 16},
		{words: "?key,&key,-session", content: credential, least: 16, textOnly: true},
		{words: "bearer", content: credential, least: 16, phrase: true},
		{words: "persona name,steam persona,display name,steam name,real name,gamer tag", content: accountName, spaced: true},
		{words: "user name,account name,player name,login name,screen name,nick name,auth login,login user,steam user,steam app user," +
			"computer name,machine name,setting user,player connected,player disconnected,player spawned,join succeeded", content: accountName},
		{words: "logged in as,signed in as,authenticated as,logged in user,uuid of player", content: accountName, phrase: true},
		{words: "user,account,persona,nick,computer,host name,gtg", content: accountName, whole: true, textOnly: true},
		{words: "?name", content: accountName, textOnly: true},
		{words: "name", content: accountName, whole: true, textOnly: true, after: append([]string{"SteamID", "SteamId", "Steam ID", "steamid"}, mojangProfiles...)},
		{words: "account id,steam id", content: accountID, least: 5},
		{words: "user id,xuid,xbox id,epic id,login id,persona id,play fab id,machine id,machine guid,hardware id,hwid,mac address", content: accountID, least: 8},
		{words: "puid,pfid,xid,uhs", content: accountID, least: 8, whole: true},
		{words: "player id,player uuid,profile id,client id,session id,device id,device token,install id,installation id,unique identifier,user hash", content: accountID, least: 16},
		{words: "uuid,unique id", content: accountID, least: 16, textOnly: true},
		{words: "remote addr", content: accountID, least: 32, textOnly: true}, // over Epic's relay, an account's id
		{words: "id", content: accountID, least: 16, whole: true, textOnly: true, after: mojangProfiles},
		{words: "is", content: accountID, least: 16, whole: true, textOnly: true, after: []string{"UUID of player"}},
		{words: "avatar,avatar url,avatar full,avatar medium,avatar hash,profile url,gamer pic", content: avatar, least: 16},
	} {
		for words := range strings.SplitSeq(group.words, ",") {
			group.words = words
			at := ending(words[len(words)-2], words[len(words)-1])
			index[at] = append(index[at], group)
		}
	}
	return index
}()

func ending(a, b byte) int { return int(a&31)<<5 | int(b&31) }

// labelBefore returns the label that ends at end, or nil.
func labelBefore(text []byte, end int) *label {
	if end < 2 {
		return nil
	}
	candidates := labelsByEnding[ending(text[end-2], text[end-1])]
	for i := range candidates {
		if candidates[i].endsAt(text, end) {
			return &candidates[i]
		}
	}
	return nil
}

func (l *label) endsAt(text []byte, at int) bool {
	for i := len(l.words) - 1; i >= 0; i-- {
		switch c := byteAt(text, at-1); {
		case l.words[i] != ' ' && c|0x20 != l.words[i]:
			return false
		case l.words[i] != ' ' || c == ' ' || c == '_' || c == '-' || c == '.':
			at--
		}
	}
	const reach = 100
	stands := func(word string) bool { return bytes.Contains(text[max(0, at-reach):at], []byte(word)) }
	return (!l.whole || startsWord(text, at)) && (l.after == nil || slices.ContainsFunc(l.after, stands))
}

func (l *label) kind() kind {
	if l.content == password || l.content == credential {
		return kindSecret
	}
	return kindHashed
}

// noValues are what programs print for a value that they do not have.
var noValues = []string{"null", "nil", "none", "true", "false", "unknown", "undefined", "unused", "n/a", "player"}

// leastAfter returns the length of the shortest value after this label, which ends at end.
// No game passes its own tokens on a command line, and few print them.
func (l *label) leastAfter(text []byte, end int, isKey bool) int {
	const leastInFlag, leastInText = 4, 12
	switch {
	case l.content != credential || l.textOnly || l.least > leastGenerated:
		return l.least
	case isFlag(text, end):
		return leastInFlag
	case isKey:
		return l.least
	}
	return min(l.least, leastInText)
}

// fits reports whether value can be what the label announces.
func (l *label) fits(value []byte, least int) bool {
	if len(value) < max(least, 1) || placeholderLen(value) == len(value) {
		return false
	}
	if l.content == password {
		return !isOneOf(value, []string{"true", "false", "null"})
	}
	if isOneOf(value, noValues) {
		return false
	}
	oneWord := bytes.IndexByte(value, ' ') < 0
	switch l.content {
	case accountName:
		const longestSlot = 5
		return !isOneOf(value, commonAccounts) && (len(value) > longestSlot || len(bytes.Trim(value, "0123456789.-%")) > 0)
	case accountID:
		return oneWord && (bytes.ContainsAny(value, "123456789") || len(value) >= 16 && len(bytes.Trim(value, "0-")) > 0)
	case avatar:
		return hasWordAt(value, 0, "http") || allHex(value, 0, 32)
	}
	return oneWord
}

func isOneOf(text []byte, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return len(word) == len(text) && hasWordAt(text, 0, word) })
}

// isFlag reports whether the word that ends at end is written as on a command line.
func isFlag(text []byte, end int) bool {
	const longest = 64
	start := end
	for end-start < longest && (is(text, start-1, classAlnum) || byteAt(text, start-1) == '-' || byteAt(text, start-1) == '_') {
		start--
	}
	return byteAt(text, start) == '-' || byteAt(text, start-1) == '+' && !is(text, start-2, classAlnum)
}

// findUnder marks the whole text if the key or flag that it belongs to says that it is private.
func (s *search) findUnder(key []byte) {
	if l := labelBefore(key, len(key)); l != nil && (!l.textOnly || isFlag(key, len(key))) && l.fits(s.text, l.leastAfter(key, len(key), true)) {
		s.mark(0, len(s.text), l.kind())
	}
}

// findLabelled finds values that wsxd was never told, by the label before them.
func (s *search) findLabelled() {
	text := s.text
	for i := 2; i < len(text)-1; i++ {
		if labelsByEnding[ending(text[i-2], text[i-1])] == nil || classes[text[i]]&classAfterLabel == 0 {
			continue
		}
		if l := labelBefore(text, i); l != nil {
			if start, end := l.valueAfter(text, i); start < end {
				s.markLabelled(start, end, l.kind())
				if l.spaced {
					// The words in lower case may as well be the rest of a sentence.
					s.markLabelled(start, start+lastFolderLen(text[start:end], false), l.kind())
				}
				i = end
			}
		}
	}
}

func (s *search) markLabelled(start, end int, k kind) {
	s.mark(start, end, k)
	s.labelled = append(s.labelled, span{start, end, k})
}

// findSteamLogins finds the name and the password in steamcmd's +login NAME PASSWORD.
func (s *search) findSteamLogins() {
	const flag = "+login "
	for at := range occurrences(s.text, []byte(flag)) {
		text, i := s.text, at+len(flag)
		for _, k := range []kind{kindHashed, kindSecret} {
			i = skip(text, i, classBlank)
			quote := quoteAt(text, i)
			start := i + len(quote)
			end := start
			if quote != nil {
				end += enclosedLen(text[start:], quote)
			}
			for quote == nil && byteAt(text, end) > ' ' && text[end] != '"' && (text[end] != '\\' || !endsAtEscape(text, end)) {
				end++
			}
			if start == end || byteAt(text, i) == '+' || isOneOf(text[start:end], []string{"anonymous"}) {
				break
			}
			s.markLabelled(start, end, k)
			if i = end + len(quote); !is(text, i, classBlank) {
				break
			}
		}
	}
}

var minecraftEvents = []string{" joined the game", " left the game", " lost connection: ", "[/", "[local:"}

// findMinecraftNames finds the players whom a Minecraft log names without a label.
func (s *search) findMinecraftNames() {
	text := s.text
	for at := range occurrences(text, []byte{']'}) {
		if !hasWordBefore(text, at, "info") && !hasWordBefore(text, at, "server") && !hasWordBefore(text, at, "[chat") {
			continue
		}
		start := skip(text, at+1, classColon|classBlank)
		if end := skip(text, start, classFileName); end-start >= minNameChars && (prefixLen(text, end, minecraftEvents) > 0 || cutWithin(text, end, minecraftEvents)) {
			s.markLabelled(start, end, kindHashed)
		}
	}
	const longestClass = 16
	for at := range occurrences(text, []byte("'/")) {
		start := skipBack(text, at, classFileName)
		if start < at && hasWordBefore(text, start, "['") && bytes.Contains(text[max(0, start-longestClass):start], []byte("Player")) {
			s.markLabelled(start, at, kindHashed)
		}
	}
}

// findRepeats finds what was labelled once wherever else it stands. It spares
// short values and plain short words, which a label may have caught by mistake, and returns the others.
func (s *search) findRepeats() map[string]kind {
	const mostValues, leastAny, leastWord, longest = 32, 4, 8, 4096
	seen := map[string]kind{}
	for _, found := range s.labelled {
		value := s.text[found.start:found.end]
		isWord := !bytes.ContainsFunc(value, func(r rune) bool { return r < 'a' || r > 'z' }) || skip(value, 0, classDigit) == len(value)
		if _, again := seen[string(value)]; len(value) < leastAny || len(value) > longest || isWord && len(value) < leastWord || again || len(seen) == mostValues {
			continue
		}
		seen[string(value)] = found.kind
		for start := range occurrences(s.text, value) {
			if end := start + len(value); startsWord(s.text, start) && !wordContinuesAt(s.text, end) && !inFloat(s.text, start, end) {
				s.mark(start, end, found.kind)
			}
		}
	}
	return seen
}
