package soak

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/wsxd/wsxd/internal/laxjson"
)

// editor makes whatever a game plays into the planned match: it gives it the
// plan's id, falsifies the culprit's engine hash from the planned tick on, and
// ends it after the planned number of ticks. It also counts the final ticks.
type editor struct {
	plan   *plan
	faulty bool

	begun, ended, rollback bool
	first, lastFinal       uint32
	hasFirst               bool
	unconfirmed            []uint32
	finals                 uint64
	faultTick              uint32
	injected               bool
}

const endLine = `{"type":"end"}` + "\n"

// edit returns what to send in place of a line, with its line end.
func (e *editor) edit(line []byte) []byte {
	members := splitObject(line)
	switch kind := members.text("type"); {
	case e.ended, kind == "join", kind == "leave":
		return nil
	case kind == "begin":
		e.rollback, e.unconfirmed = members.text("rollback") == "true", nil
		members = members.with("match", strconv.Quote(e.plan.id))
		if e.begun {
			members = members.with("resume", "true")
		}
		e.begun = true
		return members.line()
	case kind == "end":
		e.ended = e.begun
	case kind == "tick" || kind == "confirm":
		if tick, err := strconv.ParseUint(members.text("tick"), 10, 32); err == nil && e.begun {
			return e.editTick(members, kind == "confirm", uint32(tick))
		}
	}
	return append(slices.Clone(line), '\n')
}

func (e *editor) editTick(members object, confirm bool, tick uint32) []byte {
	if !confirm {
		if !e.hasFirst {
			e.first, e.hasFirst = tick, true
		}
		if e.finals > 0 && tick <= e.lastFinal {
			return members.line() // sent again after a restart
		}
		e.unconfirmed = append(slices.DeleteFunc(e.unconfirmed, func(earlier uint32) bool { return earlier >= tick }), tick)
		if e.falsifies(tick) {
			members = members.with("engine", fmt.Sprintf(`"bad%013x"`, tick))
		}
	}
	if confirm || !e.rollback {
		e.finalise(tick)
	}
	if e.ended = e.span() >= e.plan.ticks; e.ended {
		return append(members.line(), endLine...)
	}
	return members.line()
}

// span is the length of the match so far, skipped ticks included.
func (e *editor) span() int {
	if e.finals == 0 {
		return 0
	}
	return int(min(e.lastFinal-e.first, math.MaxInt32-1)) + 1
}

func (e *editor) falsifies(tick uint32) bool {
	return e.faulty && int64(tick)-int64(e.first) >= int64(e.plan.faultAfter)
}

func (e *editor) finalise(upTo uint32) {
	for len(e.unconfirmed) > 0 && e.unconfirmed[0] <= upTo {
		e.lastFinal, e.unconfirmed = e.unconfirmed[0], e.unconfirmed[1:]
		e.finals++
		if !e.injected && e.falsifies(e.lastFinal) {
			e.faultTick, e.injected = e.lastFinal, true
		}
	}
}

// object is a JSON object's members, each as the game wrote it.
type object []member

type member struct{ key, value []byte }

// splitObject returns nil for anything but an object; the daemon will say what is wrong with it.
func splitObject(line []byte) (members object) {
	line = bytes.TrimPrefix(line, []byte("\ufeff"))
	walk := laxjson.Iterate(line, 0)
	if walk.Peek() != '{' {
		return nil
	}
	for name := range walk.Entries() {
		value, _ := walk.Value()
		members = append(members, member{line[name.Start:name.End], value.Text})
	}
	if walk.Finish("the end of the line") != nil {
		return nil
	}
	return members
}

func (m member) is(name string) bool { return string(laxjson.AppendUnquoted(nil, m.key)) == name }

func (o object) text(name string) string {
	if at := slices.IndexFunc(o, func(m member) bool { return m.is(name) }); at >= 0 {
		return string(bytes.Trim(o[at].value, `"`))
	}
	return ""
}

func (o object) with(name, value string) object {
	others := slices.DeleteFunc(o, func(m member) bool { return m.is(name) })
	return append(others, member{[]byte(strconv.Quote(name)), []byte(value)})
}

func (o object) line() (out []byte) {
	separator := byte('{')
	for _, m := range o {
		out = append(append(append(append(out, separator), m.key...), ':'), m.value...)
		separator = ','
	}
	return append(out, "}\n"...)
}
