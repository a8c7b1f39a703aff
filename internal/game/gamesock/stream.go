package gamesock

import (
	"encoding/base64"
	"errors"
	"fmt"
	"time"

	"github.com/wsxd/wsxd/internal/record"
	"github.com/wsxd/wsxd/internal/states"
	"github.com/wsxd/wsxd/ratelimit"
)

const (
	// A patch of a few bytes can stand for 17 MiB. What one unpacks beyond freeRatio times
	// its length is rationed, in KiB, to more than a game can describe and less than would keep us from its hashes.
	freeRatio                   = 4096
	unpackedRate, unpackedBurst = 2 << 20, 8 << 20
	// jsonCost is how many times more it takes to make a record's JSON than to unpack it.
	jsonCost = 16

	// askAgainAfter lets the patches pass that were on their way when we asked for a whole state.
	askAgainAfter = time.Second
)

var (
	errNotBase64 = errors.New("it is not a string of base64")
	errTooMuch   = errors.New("the states unpack to more than the limit of 2 GiB a second")
)

// stream follows the states of one connection.
type stream struct {
	states.Stream
	now       func() time.Duration
	wantWhole func()
	ration    *ratelimit.Bucket
	patch     []byte
	// begun is set by the first patch, and checked by the first record that was sound.
	begun, checked bool
	askAgainAt     time.Duration
}

func newStream(now func() time.Duration, wantWhole func()) *stream {
	return &stream{now: now, wantWhole: wantWhole, ration: ratelimit.NewBucket(unpackedRate, unpackedBurst)}
}

// streamed is what became of a line's "state".
type streamed struct {
	state *states.State
	// detail is made only for a tick that has nothing else to hash.
	detail []byte
	err    error
}

// take moves the base on. It passes over what is no patch until there has been
// one, since a game may have had a member of this name before it had a meaning.
func (s *stream) take(token []byte, wantDetail bool) (got streamed) {
	err := errNotBase64
	if token[0] == '"' {
		if s.patch, err = base64.StdEncoding.AppendDecode(s.patch[:0], unquote(token)); err != nil {
			err = errNotBase64
		}
	}
	const version, shortestPatch = 1, 7
	if s.begun = s.begun || err == nil && len(s.patch) >= shortestPatch && s.patch[0] == version; !s.begun {
		return got
	}
	cost := int64(len(s.Base()))
	if wantDetail || !s.checked {
		cost *= jsonCost
	}
	if cost -= freeRatio * int64(len(s.patch)); err == nil && cost > 0 && !s.ration.Take(s.now(), int(cost>>10)) {
		err = errTooMuch
	}
	if err == nil {
		got.state, err = s.Patch(s.patch)
	}
	switch {
	case err != nil:
		s.lose()
	case got.state == nil:
	case wantDetail || !s.checked:
		// A client that writes bad records should hear of it now. Later ones are checked when they are read.
		got.detail, _, err = record.JSON(s.Base())
		s.checked = s.checked || err == nil
	}
	if err != nil {
		return streamed{err: fmt.Errorf(`"state" cannot be used: %w`, err)}
	}
	s.askAgainAt = 0
	return got
}

// lose gives up the base, which the game has moved on without us.
func (s *stream) lose() {
	s.Reset()
	if now := s.now(); now >= s.askAgainAt {
		s.askAgainAt = now + askAgainAfter
		s.wantWhole()
	}
}

// readState runs for a line that is refused too, since the game has moved its base.
func (p *parser) readState() {
	p.streamed = streamed{}
	if fault := p.damage[fieldState]; fault != nil {
		if p.streamed.err = fmt.Errorf(`"state" is not valid JSON: %w`, fault); p.stream != nil && p.stream.begun {
			p.stream.lose()
		}
		return
	}
	if p.stream == nil || !p.has(fieldState) {
		return
	}
	if kind := string(p.kind()); kind == "tick" || kind == "detail" {
		hashed := p.has(fieldEngine) || p.has(fieldComponents) && !isEmpty(p.values[fieldComponents].Text)
		p.streamed = p.stream.take(p.values[fieldState].Text, kind == "tick" && !hashed && !p.has(fieldDetail))
	}
}

// state reads a line's detail and watch, in whichever form they came.
func (p *parser) state() (state *states.State, detail, watch []byte, fault string) {
	p.lendsDetail = p.stream != nil
	detail, fault = p.payload(fieldDetail)
	watch, _ = p.payload(fieldWatch)
	if err := p.streamed.err; err != nil {
		if p.notePartial(err); detail == nil {
			fault = err.Error()
		}
	}
	if p.stream == nil {
		return nil, detail, watch, fault
	}
	return states.Join(p.streamed.state, p.stream.JSON(detail, watch)), nil, nil, fault
}
