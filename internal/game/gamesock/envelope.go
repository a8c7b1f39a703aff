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
	fieldWatch
	fieldTrace
	fieldInput
	fieldState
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
	fieldShed
	fieldPartial
	fieldFieldTypes
	fieldCompare
	fieldAuthority
	fieldCan
	fieldError
	fieldUnknown
)

var fieldNames = [fieldUnknown]string{
	fieldType: "type", fieldTick: "tick", fieldEngine: "engine", fieldMods: "mods",
	fieldComponents: "components", fieldContributors: "contributors",
	fieldDetail: "detail", fieldTrace: "trace", fieldInput: "input", fieldWatch: "watch", fieldState: "state",
	fieldProtocol: "protocol", fieldGame: "game", fieldBuild: "build", fieldToken: "token", fieldEnv: "env",
	fieldLobby: "lobby", fieldSecret: "secret", fieldServer: "server",
	fieldMatch: "match", fieldResume: "resume", fieldHashVersion: "hashVersion", fieldTickMs: "tickMs",
	fieldContent: "content", fieldModList: "modList", fieldSetup: "setup", fieldRollback: "rollback",
	fieldSpectator: "spectator", fieldDetailMode: "detailMode", fieldOwnerID: "ownerId", fieldLobbyID: "lobbyId",
	fieldName: "name", fieldVersion: "version", fieldEvery: "every",
	fieldOK: "ok", fieldReasons: "reasons", fieldCode: "code", fieldText: "text",
	fieldSelf: "self", fieldMembers: "members", fieldID: "id", fieldKeys: "keys", fieldPeer: "peer", fieldData: "data",
	fieldShed: "shed", fieldPartial: "partial", fieldFieldTypes: "fieldTypes", fieldCompare: "compare", fieldAuthority: "authority",
	fieldCan: "can", fieldError: "error",
}

func (f field) String() string { return fieldNames[f] }

// isPayload tells the members that hold the game's own data. A fault in one
// costs only that member.
func (f field) isPayload() bool { return f >= fieldDetail && f <= fieldState }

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
	damage       [fieldState + 1]error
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
	broken, err := e.readMembers(text, at)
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

// readMembers reads from an opening brace, or a comma, to the end of the text.
// On an error it names the last member whose value it had begun to read.
func (e *envelope) readMembers(text []byte, at int) (last member, err error) {
	last.field = fieldUnknown
	it := laxjson.Iterate(text, at)
	for name := range it.Entries() {
		f, exact := lookUp(text[name.Start:name.End])
		if !exact && e.has(f) {
			f = fieldUnknown
		}
		last = member{f, it.At}
		if f != fieldState && f != fieldData || !e.skipEncoded(&it, f, text[it.At:]) {
			e.readValue(&it, f)
		}
	}
	return last, it.Finish("the end of the line")
}

// skipEncoded only looks for the end of a string without escapes, since decoding its base64 or hex checks every byte.
func (e *envelope) skipEncoded(it *laxjson.Iterator, f field, rest []byte) bool {
	if byteAt(rest, 0) != '"' {
		return false
	}
	token := rest[:bytes.IndexByte(rest[1:], '"')+2]
	if len(token) < 2 || bytes.IndexByte(token, '\\') >= 0 {
		return false
	}
	e.values[f], e.present = laxjson.Value{Text: token}, e.present|1<<f
	it.At += len(token)
	return true
}

func (e *envelope) readValue(it *laxjson.Iterator, f field) {
	it.Hashing = f == fieldDetail && !e.has(fieldEngine) && !e.has(fieldComponents)
	value, hash := it.Value()
	if f == fieldDetail {
		e.detailHash, e.detailHashed = hash, it.Hashing && value.Text != nil
	}
	if value.Text == nil || f == fieldUnknown {
		return
	}
	e.values[f] = value
	if e.present |= 1 << f; string(value.Text) == "null" {
		e.present &^= 1 << f
	}
}

func byteAt(text []byte, at int) byte {
	if uint(at) < uint(len(text)) {
		return text[at]
	}
	return 0
}

// trimLine drops surrounding space, byte order marks, and the NUL that a C
// program sends when it writes sizeof a string.
func trimLine(line []byte) []byte {
	if len(line) > 0 && line[0] == '{' && line[len(line)-1] == '}' {
		return line
	}
	return bytes.Trim(line, " \t\r\n\x00\ufeff")
}
