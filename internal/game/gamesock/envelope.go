package gamesock

import (
	"bytes"
	"errors"
	"strings"

	"github.com/wsxd/wsxd/internal/laxjson"
)

// field is a member's name that the protocol knows, at any level.
type field uint8

const (
	fieldType field = iota
	fieldTick
	fieldEngine
	fieldMods
	fieldComponents
	fieldContributors
	fieldDetail
	fieldTrace
	fieldInput
	fieldProtocol
	fieldGame
	fieldBuild
	fieldToken
	fieldEnv
	fieldLobby
	fieldSecret
	fieldServer
	fieldMatch
	fieldResume
	fieldHashVersion
	fieldTickMs
	fieldContent
	fieldModList
	fieldSetup
	fieldRollback
	fieldSpectator
	fieldDetailMode
	fieldOwnerID
	fieldLobbyID
	fieldName
	fieldVersion
	fieldEvery
	fieldOK
	fieldReasons
	fieldCode
	fieldText
	fieldSelf
	fieldMembers
	fieldID
	fieldKeys
	fieldPeer
	fieldData
	fieldUnknown
)

var fieldNames = [fieldUnknown]string{
	fieldType: "type", fieldTick: "tick", fieldEngine: "engine", fieldMods: "mods",
	fieldComponents: "components", fieldContributors: "contributors",
	fieldDetail: "detail", fieldTrace: "trace", fieldInput: "input",
	fieldProtocol: "protocol", fieldGame: "game", fieldBuild: "build", fieldToken: "token", fieldEnv: "env",
	fieldLobby: "lobby", fieldSecret: "secret", fieldServer: "server",
	fieldMatch: "match", fieldResume: "resume", fieldHashVersion: "hashVersion", fieldTickMs: "tickMs",
	fieldContent: "content", fieldModList: "modList", fieldSetup: "setup", fieldRollback: "rollback",
	fieldSpectator: "spectator", fieldDetailMode: "detailMode", fieldOwnerID: "ownerId", fieldLobbyID: "lobbyId",
	fieldName: "name", fieldVersion: "version", fieldEvery: "every",
	fieldOK: "ok", fieldReasons: "reasons", fieldCode: "code", fieldText: "text",
	fieldSelf: "self", fieldMembers: "members", fieldID: "id", fieldKeys: "keys", fieldPeer: "peer", fieldData: "data",
}

func (f field) String() string { return fieldNames[f] }

// isPayload tells the members that hold the game's own JSON. A fault in one
// costs only that member.
func (f field) isPayload() bool { return f >= fieldDetail && f <= fieldInput }

// lookUp also knows names in another letter case, as C# serialisers write them.
// A tick's members come first in fieldNames, so the search is short.
func lookUp(quoted []byte) (f field, exact bool) {
	name := quoted[1 : len(quoted)-1]
	for i := range fieldNames {
		if string(name) == fieldNames[i] {
			return field(i), true
		}
	}
	text := string(laxjson.AppendUnquoted(nil, quoted))
	for i := range fieldNames {
		if strings.EqualFold(text, fieldNames[i]) {
			return field(i), text == fieldNames[i]
		}
	}
	return fieldUnknown, false
}

// envelope is an object split into its known members, which point into its text.
type envelope struct {
	// present has a bit for each member that is there and not null.
	present uint64
	values  [fieldUnknown]laxjson.Value
	// damage holds the fault of each payload that is not JSON.
	damage       [fieldInput + 1]error
	detailHash   uint64
	detailHashed bool
}

func (e *envelope) has(f field) bool { return e.present&(1<<f) != 0 }

var errNotAnObject = errors.New("expected a JSON object")

// split fills the envelope. After an error it holds the members before the fault.
// With salvage, a payload that is not JSON is stepped over.
func (e *envelope) split(text []byte, salvage bool) error {
	e.present, e.detailHashed = 0, false
	clear(e.damage[:])
	at := laxjson.SkipSpace(text, 0)
	if byteAt(text, at) != '{' {
		return errNotAnObject
	}
	if next := laxjson.SkipSpace(text, at+1); byteAt(text, next) == '}' {
		return expectEnd(text, next+1)
	}
	broken, err := e.readMembers(text, at+1)
	if err != nil && salvage && broken.field.isPayload() {
		return e.salvage(text, broken, err)
	}
	return err
}

// member is a member and the offset of its value.
type member struct {
	field field
	start int
}

// readMembers reads from the name of a member to the end of the text. On an
// error it names the last member whose value it had begun to read.
func (e *envelope) readMembers(text []byte, at int) (last member, err error) {
	last.field = fieldUnknown
	for {
		name, start, err := readName(text, at)
		if err != nil {
			return last, err
		}
		f, exact := lookUp(name)
		if !exact && e.has(f) {
			f = fieldUnknown
		}
		last = member{f, start}
		if at, err = e.readValue(text, last); err != nil {
			return last, err
		}
		switch at = laxjson.SkipSpace(text, at); byteAt(text, at) {
		case ',':
			at++
		case '}':
			return last, expectEnd(text, at+1)
		default:
			return last, laxjson.Expected(text, at, "',' or '}'")
		}
	}
}

func (e *envelope) readValue(text []byte, m member) (end int, err error) {
	var value laxjson.Value
	if m.field == fieldDetail && !e.has(fieldEngine) && !e.has(fieldComponents) {
		value, e.detailHash, end, err = laxjson.ScanHash(text, m.start)
		e.detailHashed = err == nil
	} else {
		value, end, err = laxjson.Scan(text, m.start)
		e.detailHashed = e.detailHashed && m.field != fieldDetail
	}
	if err != nil || m.field == fieldUnknown {
		return end, err
	}
	e.values[m.field] = value
	if e.present |= 1 << m.field; string(value.Text) == "null" {
		e.present &^= 1 << m.field
	}
	return end, nil
}

// readName reads `"name":` and returns the quoted name and the offset after the colon.
func readName(text []byte, at int) (quoted []byte, next int, err error) {
	if at = laxjson.SkipSpace(text, at); byteAt(text, at) != '"' {
		return nil, 0, laxjson.Expected(text, at, "a member's name in double quotes")
	}
	name, at, err := laxjson.Scan(text, at)
	if err != nil {
		return nil, 0, err
	}
	if at = laxjson.SkipSpace(text, at); byteAt(text, at) != ':' {
		return nil, 0, laxjson.Expected(text, at, "':'")
	}
	return name.Text, at + 1, nil
}

func expectEnd(text []byte, at int) error {
	if at = laxjson.SkipSpace(text, at); at < len(text) {
		return laxjson.Expected(text, at, "the end of the line")
	}
	return nil
}

func byteAt(text []byte, at int) byte {
	if uint(at) < uint(len(text)) {
		return text[at]
	}
	return 0
}

// eachElement visits the elements of a checked array, until visit returns false.
func eachElement(array []byte, visit func(element []byte) bool) {
	for at := 1; ; {
		element, end, err := laxjson.Scan(array, at)
		if err != nil || !visit(element.Text) {
			return
		}
		at = laxjson.SkipSpace(array, end) + 1
	}
}

// trimLine drops surrounding space, byte order marks, and the NUL that a C
// program sends when it writes sizeof a string.
func trimLine(line []byte) []byte {
	if len(line) > 0 && line[0] == '{' && line[len(line)-1] == '}' {
		return line
	}
	return bytes.Trim(line, " \t\r\n\x00\ufeff")
}
