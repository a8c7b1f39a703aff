package gamesock

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/wsxd/wsxd/internal/laxjson"
	"github.com/wsxd/wsxd/internal/model"
)

const (
	defaultHashVersion = 1
	defaultTickMs      = 20
	maxTickMs          = 1 << 32
)

// parser turns lines into messages. It is reused from line to line.
type parser struct {
	decoder
	origin Origin
	// partial is the fault of a payload whose line was used without it.
	partial error
	// stream is nil before hello, and streamed is what it made of this line.
	stream   *stream
	streamed streamed
	// contributors is scratch space.
	contributors [MaxContributors]uint64
}

// parse appends a line's messages: none, one, or a partial BadLine and the rest.
func (p *parser) parse(messages []Message, in line) []Message {
	p.origin, p.err, p.partial = Origin{in.number}, nil, nil
	text := trimLine(in.text)
	if len(text) == 0 && in.limit == 0 {
		return messages
	}
	// A line without its line feed may have been cut by a crash, hashes and all.
	err := p.split(text, in.terminated)
	if p.readState(); in.limit > 0 {
		return append(messages, p.badLine(fmt.Errorf(
			"the line is longer than the limit of %d MiB and was dropped; send less in one line", in.limit>>20)))
	}
	if err != nil {
		return append(messages, p.badLine(syntaxError(err)))
	}
	message := p.decode()
	if p.err != nil {
		return append(messages, p.badLine(p.err))
	}
	if p.partial != nil {
		bad := p.badLine(fmt.Errorf("%w; it was dropped and the rest of the line was used; correct what the game writes there", p.partial))
		bad.Partial = true
		messages = append(messages, bad)
	}
	return append(messages, message)
}

func syntaxError(err error) error {
	var syntax *laxjson.SyntaxError
	if errors.As(err, &syntax) && syntax.TooDeep {
		return fmt.Errorf("%w; flatten the value", err)
	}
	return fmt.Errorf(`the line is not valid JSON: %w; send one whole object a line, such as {"type":"end"}`, err)
}

func (p *parser) badLine(err error) *BadLine {
	bad := &BadLine{Origin: p.origin, Err: err, Type: excerpt(p.kind())}
	if p.has(fieldTick) {
		if tick, ok := parseUint32(p.values[fieldTick].Text); ok {
			bad.Tick = &tick
		}
	}
	return bad
}

// kind is the line's type in lower case.
func (p *parser) kind() []byte {
	if !p.has(fieldType) {
		return nil
	}
	token := p.values[fieldType].Text
	if token[0] != '"' {
		return token
	}
	if string(token) == `"tick"` {
		return unquote(token)
	}
	return bytes.ToLower(unquote(token))
}

func (p *parser) decode() Message {
	p.require(fieldType)
	switch kind := p.kind(); string(kind) {
	case "tick":
		return p.decodeTick()
	case "confirm":
		return &Confirm{p.origin, p.tick()}
	case "packet":
		return p.decodePacket()
	case "detail":
		detail := &Detail{Origin: p.origin, Tick: p.tick()}
		detail.State, detail.Detail, detail.Watch, detail.DetailError = p.state()
		detail.Trace, _ = p.payload(fieldTrace)
		return detail
	case "snapshot":
		return p.decodeSnapshot()
	case "hello":
		return p.decodeHello()
	case "join":
		return &Join{p.origin, p.requiredText(fieldLobby), p.text(fieldSecret, maxText), p.text(fieldServer, maxText)}
	case "leave":
		return &Leave{p.origin}
	case "bye":
		return &Closed{Origin: p.origin}
	case "begin":
		return p.decodeBegin()
	case "check":
		return p.decodeCheck()
	case "log":
		p.require(fieldText)
		return &Log{p.origin, p.text(fieldText, MaxLine), p.shed()}
	case "end":
		return &End{p.origin, p.shed()}
	case "members":
		return p.decodeMembers()
	default:
		p.failf("there is no type %q; use hello, begin, tick, confirm, detail, snapshot, check, log, end, bye, join, leave, members or packet", excerpt(kind))
		return nil
	}
}

// shed passes over what is no count, since a game may have had a member of this name before it had a meaning.
func (p *parser) shed() uint64 {
	if !p.has(fieldShed) {
		return 0
	}
	count, _ := parseUint32(p.values[fieldShed].Text)
	return uint64(count)
}

func (p *parser) payload(f field) (document []byte, fault string) {
	document, err := p.document(f)
	if err == nil {
		return document, ""
	}
	p.notePartial(err)
	return nil, err.Error()
}

func (p *parser) notePartial(err error) {
	if p.partial == nil {
		p.partial = err
	} else {
		p.partial = fmt.Errorf("%w; and %w", p.partial, err)
	}
}

func (p *parser) decodeTick() *Tick {
	tick := &Tick{
		Origin: p.origin, Tick: p.tick(),
		Engine: p.hash(fieldEngine), HasEngine: p.has(fieldEngine),
		Mods: p.hash(fieldMods), HasMods: p.has(fieldMods),
		Shed: p.shed(),
	}
	tick.NumComponents = len(p.hashes(tick.Components[:0], fieldComponents))
	if p.has(fieldContributors) {
		tick.Contributors = append([]uint64(nil), p.hashes(p.contributors[:0], fieldContributors)...)
	}
	tick.State, tick.Detail, tick.Watch, tick.DetailError = p.state()
	var traceFault, inputFault string
	tick.Trace, traceFault = p.payload(fieldTrace)
	tick.Input, inputFault = p.payload(fieldInput)
	// Damage to any payload may have swallowed the members after it.
	damaged := (tick.Trace == nil || tick.Input == nil) && p.partial != nil && slices.ContainsFunc(p.damage[:], func(err error) bool { return err != nil })
	tick.Partial = traceFault != "" || inputFault != "" || damaged || p.has(fieldPartial) && isTrue(p.values[fieldPartial].Text)
	if !tick.HasEngine && tick.NumComponents == 0 {
		p.hashDetail(tick)
	}
	return tick
}

// hashes fills dst up to its capacity, which is the list's limit. A hash holds
// no comma, so splitting at commas reads a good list and fails on any other.
func (p *parser) hashes(dst []uint64, f field) []uint64 {
	if !p.has(f) || isEmpty(p.values[f].Text) {
		return dst
	}
	list := p.values[f].Text
	if list[0] != '[' {
		p.wrong(f, list, wantList)
		return dst
	}
	for element := range bytes.SplitSeq(list[1:len(list)-1], []byte(",")) {
		hash, ok := parseHash(bytes.TrimSpace(element))
		switch {
		case !ok:
			p.wrong(f, element, "in each entry "+wantHash)
		case len(dst) == cap(dst):
			p.tooMany(f, cap(dst))
		default:
			dst = append(dst, hash)
			continue
		}
		break
	}
	return dst
}

// hashDetail also serves a detail that is too large to keep.
func (p *parser) hashDetail(tick *Tick) {
	switch {
	case p.has(fieldDetail):
		if !p.detailHashed {
			p.detailHash, _ = laxjson.Hash(p.values[fieldDetail].Text) // already checked
		}
		tick.Engine, tick.HasEngine, tick.EngineFromDetail = p.detailHash, true, true
	case p.streamed.detail != nil:
		tick.Engine, _ = laxjson.Hash(p.streamed.detail) // already checked
		tick.HasEngine, tick.EngineFromDetail = true, true
	case tick.DetailError != "":
		p.failf(`%s, so the tick has nothing to hash; correct the detail, or send "engine" too`, tick.DetailError)
	default:
		p.failf(`the tick has nothing to compare; add "engine", "components" or "detail"`)
	}
}

func (p *parser) decodeHello() *Hello {
	if !p.has(fieldProtocol) {
		p.failf(`"protocol" is missing; add "protocol":%d`, Protocol)
	}
	if protocol := p.uint32Or(fieldProtocol, 0); protocol != Protocol {
		p.failf(`this wsxd speaks protocol %d, not %d; send "protocol":%[1]d, or update wsxd`, Protocol, protocol)
	}
	return &Hello{
		Origin: p.origin,
		Game:   p.requiredText(fieldGame),
		Build:  p.text(fieldBuild, maxText),
		Env:    p.textMap(fieldEnv),
		Can:    p.can(),
		token:  p.text(fieldToken, maxText),
	}
}

func (p *parser) decodeBegin() *Begin {
	begin := &Begin{
		Origin:       p.origin,
		Match:        p.requiredText(fieldMatch),
		Resume:       p.flag(fieldResume),
		HashVersion:  p.uint32Or(fieldHashVersion, defaultHashVersion),
		TickMs:       defaultTickMs,
		Content:      p.text(fieldContent, maxText),
		Contributors: p.decodeContributors(),
		ModList:      p.requireSound(p.document(fieldModList)),
		Setup:        p.requireSound(p.document(fieldSetup)),
		Rollback:     p.flag(fieldRollback),
		Spectator:    p.flag(fieldSpectator),
		Pull:         decodeWith(&p.decoder, fieldDetailMode, parseDetailMode, `"push" or "pull"`),
		OwnerID:      p.optionalID(fieldOwnerID),
		LobbyID:      p.optionalID(fieldLobbyID),
	}
	if p.has(fieldTickMs) {
		begin.TickMs = decodeWith(&p.decoder, fieldTickMs, parseTickMs, "a positive number of milliseconds")
	}
	taken := map[string]bool{}
	p.list(fieldComponents, MaxComponents, func(element []byte) {
		name := p.textOf(fieldComponents, element, maxName)
		p.checkName(fieldComponents, name, taken)
		begin.Components = append(begin.Components, name)
	})
	p.decodeDeclarations(begin)
	return begin
}

func parseDetailMode(token []byte) (pull, ok bool) {
	mode := strings.ToLower(asText(token))
	return mode == "pull", mode == "pull" || mode == "push"
}

func parseTickMs(token []byte) (float64, bool) {
	ms, err := strconv.ParseFloat(string(token), 64)
	return ms, err == nil && ms > 0 && ms < maxTickMs
}

func (p *parser) decodeContributors() (contributors []model.Contributor) {
	taken := map[string]bool{}
	p.list(fieldContributors, MaxContributors, func(element []byte) {
		p.entry(fieldContributors, element, func(entry *decoder) {
			name := entry.text(fieldName, maxName)
			contributors = append(contributors, model.Contributor{
				Name:    name,
				Version: entry.uint32Or(fieldVersion, 1),
				Every:   max(entry.uint32Or(fieldEvery, 1), 1),
			})
			if entry.err == nil {
				p.checkName(fieldContributors, name, taken)
			}
		})
	})
	return contributors
}

func (p *parser) decodeCheck() *Check {
	check := &Check{Origin: p.origin, Check: model.Check{Tick: p.tick(), OK: p.flag(fieldOK)}}
	p.require(fieldOK)
	p.list(fieldReasons, maxReasons, func(element []byte) {
		if element[0] == '"' {
			check.Reasons = append(check.Reasons, model.Reason{Text: p.textOf(fieldReasons, element, maxText)})
			return
		}
		p.entry(fieldReasons, element, func(entry *decoder) {
			check.Reasons = append(check.Reasons, model.Reason{Code: entry.text(fieldCode, maxText), Text: entry.text(fieldText, maxText)})
		})
	})
	return check
}

func (p *parser) decodeMembers() *Members {
	p.require(fieldSelf)
	lobby := &Members{Origin: p.origin, Self: p.id(fieldSelf)}
	p.list(fieldMembers, MaxMembers, func(element []byte) {
		p.entry(fieldMembers, element, func(entry *decoder) {
			entry.require(fieldID)
			other := Member{entry.id(fieldID), entry.text(fieldName, maxText), entry.textMap(fieldKeys)}
			if other.ID != lobby.Self && !slices.ContainsFunc(lobby.Members, func(m Member) bool { return m.ID == other.ID }) {
				lobby.Members = append(lobby.Members, other)
			}
		})
	})
	if len(lobby.Members) >= MaxMembers {
		p.failf(`with "self" there are more members than the limit of %d; send fewer`, MaxMembers)
	}
	return lobby
}

func (p *parser) decodePacket() *Packet {
	p.require(fieldPeer, fieldData)
	return &Packet{p.origin, p.id(fieldPeer), decodeWith(&p.decoder, fieldData, parseBytes, "a string of two hex digits for each byte")}
}

func parseBytes(token []byte) ([]byte, bool) {
	if token[0] != '"' {
		return nil, false
	}
	data, err := hex.AppendDecode(nil, unquote(token))
	return data, err == nil
}
