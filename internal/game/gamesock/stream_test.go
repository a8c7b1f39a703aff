package gamesock

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/wsxd/wsxd/internal/patch"
	"github.com/wsxd/wsxd/internal/record"
	"github.com/wsxd/wsxd/internal/states"
	"github.com/wsxd/wsxd/ratelimit"
)

// streamRig is a connection after its hello.
type streamRig struct {
	parser
	now   time.Duration
	asked int
	base  []byte
}

func newStreamRig() *streamRig {
	r := new(streamRig)
	r.stream = newStream(func() time.Duration { return r.now }, func() { r.asked++ })
	return r
}

func stateMember(change []byte) string {
	return `"state":"` + base64.StdEncoding.EncodeToString(change) + `"`
}

// change returns the member that moves the base on to a record.
func (r *streamRig) change(target []byte) string {
	change := patch.Make(nil, r.base, target)
	r.base = target
	return stateMember(change)
}

const padding = "some text that stays the same from tick to tick"

func numbered(n uint64) []byte {
	return record.Append(append(record.Append(nil, record.String, "s", uint64(len(padding))), padding...), record.Uint, "n", n)
}

// line sums up what a line became.
func (r *streamRig) line(members ...string) (sum string) {
	for _, message := range r.parse(nil, line{text: []byte("{" + strings.Join(members, ",") + "}"), terminated: true}) {
		var state *states.State
		switch m := message.(type) {
		case *BadLine:
			sum += fmt.Sprintf("bad (%v) ", m.Err)
		case *Tick:
			sum, state = sum+fmt.Sprintf("tick %x ", m.Engine), m.State
		case *Detail:
			state = m.State
		}
		detail, watch, _ := new(states.Reader).JSON(state)
		sum += strings.Replace(string(detail), `"s":"`+padding+`",`, "", 1) + string(watch)
	}
	return sum
}

const hashedTick = `"type":"tick","tick":1,"engine":"ab"`

func wantLine(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) || len(parts) == 1 && got != part {
			t.Errorf("got %.200s, want %q", got, parts)
		}
	}
}

func TestTheBaseMovesWithEveryLineThatHasAState(t *testing.T) {
	r := newStreamRig()
	wantLine(t, r.line(hashedTick, r.change(numbered(1))), `tick ab {"n":1}`)
	wantLine(t, r.line(`"type":"tick","tick":-1`, r.change(append(numbered(2), numbered(2)...))), "bad", `"tick" has -1`)
	wantLine(t, r.line(`"type":"detail","tick":1`, r.change(numbered(3))), `{"n":3}`)
	wantLine(t, r.line(hashedTick, `"detail":[4],"watch":{"w":nan}`), `tick ab [4]{"w":"nan"}`)
	wantLine(t, r.line(hashedTick, `"watch":5`, r.change(numbered(5))), `tick ab {"n":5}5`)
	wantLine(t, r.line(`"type":"tick","tick":1`, r.change(numbered(6))), fmt.Sprintf(`tick %x {"n":6}`, detailHash(`{"s":"`+padding+`","n":6}`)))
	wantLine(t, r.line(hashedTick, `"watch":{oops}`, r.change(numbered(7))), `"watch" is not valid JSON`, `tick ab {"n":7}`)
	if r.asked != 0 {
		t.Errorf("asked %d times for a whole state", r.asked)
	}
}

func TestADamagedStreamCostsStatesUntilAWholeOneComes(t *testing.T) {
	for want, damaged := range map[string]string{
		"base64":       `"state":"?"`,
		"not a string": `"state":7`,
		"of base64":    "\"state\":\"AQ\x00D\"",
		"an escape":    `"state":"AQ\ID"`,
		"not valid":    `"state":AQID`,
		"valid JSON":   `"state":"AQ"ID"`,
		"closing":      `"state":"AQID`,
		"cut short":    stateMember(patch.Make(nil, nil, numbered(2))[:9]),
		"another base": stateMember(patch.Make(nil, bytes.ToUpper(numbered(1)), bytes.ToUpper(numbered(2)))),
		"limit":        stateMember([]byte{1, 0xff, 0xff, 0xff, 0x7f, 0, 0, 0, 0, 0, 0}),
		"version 2":    stateMember([]byte{2, 0, 0, 0, 0, 0, 0}),
	} {
		r := newStreamRig()
		r.line(hashedTick, r.change(numbered(1)))
		wantLine(t, r.line(hashedTick, damaged), want, "tick ab ")
		wantLine(t, r.line(hashedTick, r.change(numbered(3))), "another base", "tick ab ")
		r.now += askAgainAfter
		wantLine(t, r.line(hashedTick, r.change(numbered(4))), "another base", "tick ab ")
		r.base = nil
		if wantLine(t, r.line(hashedTick, r.change(numbered(5))), `tick ab {"n":5}`); r.asked != 2 {
			t.Errorf("%s: asked %d times for a whole state", want, r.asked)
		}
	}
	r := newStreamRig()
	wantLine(t, r.line(`"state":"AQID`, hashedTick), "not valid JSON", "tick ab ")
	wantLine(t, r.line(hashedTick, r.change([]byte("no record"))), "record is damaged", "tick ab ")
	wantLine(t, r.line(hashedTick, r.change(numbered(1))), `tick ab {"n":1}`)
}

func TestAGameMayHaveAStateMemberOfItsOwn(t *testing.T) {
	for _, value := range []string{`"playing"`, `"Accepted"`, `""`, `{"a":1}`, `3`} {
		wantLine(t, newStreamRig().line(hashedTick, `"detail":[1],"state":`+value), "tick ab [1]")
	}
}

func TestTinyPatchesCannotUnpackWithoutEnd(t *testing.T) {
	const size = 1 << 20
	r := newStreamRig()
	r.stream.ration = ratelimit.NewBucket(1<<10, 4<<10)
	large := append(record.Append(nil, record.String, "", size), bytes.Repeat([]byte("a"), size)...)
	r.line(hashedTick, r.change(large))
	same, taken := r.change(large), 0
	for range 100 {
		if got := r.line(hashedTick, same); !strings.HasPrefix(got, "bad") {
			taken++
		} else if !strings.HasSuffix(got, "tick ab ") {
			t.Fatalf("the hashes are lost: %s", got)
		}
	}
	if taken != 4 {
		t.Errorf("%d were unpacked", taken)
	}
}

// The fuzzer cannot forge checksums, so it also gets to write records.
func FuzzStream(f *testing.F) {
	f.Add(numbered(1), patch.Make(nil, numbered(1), numbered(2)), `"watch":1`)
	f.Add(append(record.Append(nil, record.WatchJSON, "", 3), "nan"...), []byte{1, 9, 0, 0, 0, 0, 1, 1, 9}, `"state":"AQ=="`)
	f.Fuzz(func(t *testing.T, first, change []byte, more string) {
		r := newStreamRig()
		for i, members := range []string{r.change(first), stateMember(change), more} {
			messages := r.parse(nil, line{text: []byte("{" + hashedTick + "," + members + "}"), terminated: true})
			tick, ok := messages[len(messages)-1].(*Tick)
			if i < 2 && (!ok || tick.Engine != 0xab) {
				t.Fatalf("the hashes are lost: %s", describe(messages))
			} else if !ok {
				continue
			}
			detail, watch, err := new(states.Reader).JSON(tick.State)
			if detail != nil && !json.Valid(detail) || watch != nil && !json.Valid(watch) || err == nil && tick.State.HasDetail() != (detail != nil) {
				t.Fatalf("%q and %q, with HasDetail %v", detail, watch, tick.State.HasDetail())
			}
		}
		r.base = nil
		wantLine(t, r.line(hashedTick, r.change(numbered(1))), `tick ab {"n":1}`)
	})
}
