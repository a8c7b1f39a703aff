package client

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"strconv"

	"github.com/wsxd/wsxd/internal/record"
)

// maxSnapshot is what fits a line as base64.
const maxSnapshot = (maxLine - 64) / 4 * 3

// replay is how far a replay has come on this connection.
type replay struct {
	begun bool
	// Ticks, or noTick.
	latest int64 // that was sent or loaded
	given  int64 // of the last input that the game got
	next   int64 // whose trace is being made
	// held is a save or a load that waits for the ticks before it.
	held *Event
	stop breakpoint
}

func newReplay(begun bool) replay {
	return replay{begun: begun, latest: noTick, given: noTick, next: noTick}
}

// owesTicks reports whether the game has inputs that it has yet to run.
func (r *replay) owesTicks() bool { return r.given > r.latest }

// steerReplay follows the replay, and reports whether the event is for the game.
func (c *Client) steerReplay(event *Event) bool {
	r := &c.replay
	switch {
	case event.Kind == EventReplay:
		r.begun, r.latest, r.given, r.next = true, noTick, noTick, int64(event.Tick)
	case !r.begun:
	case event.Kind == EventInput:
		if !r.owesTicks() {
			r.next = int64(event.Tick)
		}
		r.given = int64(event.Tick)
		c.breakAtStart()
	case event.Kind == eventBreak:
		r.stop = parseBreak(event)
	case event.Kind == eventSave || event.Kind == eventLoad:
		r.held = new(*event)
	}
	return event.Kind > 0
}

// runHeld reports whether later events may follow. A game that waits has no tick left to run.
func (c *Client) runHeld(waiting bool) bool {
	r := &c.replay
	held := r.held
	if held == nil || r.owesTicks() && !waiting {
		return held == nil
	}
	r.held = nil
	switch {
	case c.options.Save == nil || c.options.Load == nil:
		c.refuseSnapshot("the game offers no snapshots: set Save and Load in its Options")
	case !c.match.open:
		c.refuseSnapshot("the game has no match to save or load")
	case held.Kind == eventSave:
		c.save()
	default:
		c.load(held.Tick, held.Data)
	}
	return true
}

func (c *Client) save() {
	if c.replay.latest == noTick {
		c.refuseSnapshot("the game has run no tick to save")
		return
	}
	switch data, err := c.options.Save(); {
	case err != nil:
		c.refuseSnapshot("the game could not save: " + err.Error())
	case len(data) > maxSnapshot:
		c.refuseSnapshot("the game's snapshot does not fit a line of 24 MiB as base64: compress it")
	default:
		c.line = append(startLine(c.line, "snapshot", uint32(c.replay.latest)), `,"data":"`...)
		c.line = append(base64.StdEncoding.AppendEncode(c.line, data), `"`+lineEnd...)
		c.sendWaiting(c.line)
	}
}

// load needs no care for the stream, whose base is the last state sent, nor for
// the kept states, which each tick cuts back to before itself.
func (c *Client) load(tick uint32, data []byte) {
	c.serve(maxSearch) // while the states that were asked for are still there
	if data == nil {
		c.refuseSnapshot("the snapshot to load is not base64")
		return
	}
	if err := c.options.Load(tick, data); err != nil {
		c.refuseSnapshot(fmt.Sprintf("the game could not load: %v", err))
		return
	}
	m, at := &c.match, int64(tick)
	m.described, m.queued = at, min(m.queued, at)
	m.confirmed, m.confirmOut, m.final = min(m.confirmed, at), min(m.confirmOut, at), min(m.final, at)
	if h := &m.history; h.keepFrom != noKeep {
		h.keepFrom = min(h.keepFrom, at+1)
	}
	c.nextTick() // what setting up and loading traced is part of no tick
	c.replay.latest, c.replay.given, c.replay.next = at, at, at+1
}

func (c *Client) refuseSnapshot(reason string) {
	const longest = 4096
	c.line = append(startLine(c.line, "snapshot", uint32(max(c.replay.latest, 0))), `,"error":`...)
	c.line = append(record.AppendQuoted(c.line, reason[:min(len(reason), longest)]), lineEnd...)
	c.sendWaiting(c.line)
}

// parseLoad reads a load as the daemon writes it, several times faster than encoding/json would.
func parseLoad(line []byte) (Event, bool) {
	rest, isLoad := bytes.CutPrefix(line, []byte(`{"type":"load","tick":`))
	if !isLoad {
		return Event{}, false
	}
	digits, rest, _ := bytes.Cut(rest, []byte(`,"data":"`))
	text, whole := bytes.CutSuffix(rest, []byte(`"}`))
	tick, err := strconv.ParseUint(string(digits), 10, 32)
	event := Event{Kind: eventLoad, Tick: uint32(tick), Data: fromBase64(text)}
	return event, whole && err == nil && event.Data != nil
}

func fromBase64(text []byte) []byte {
	data, err := base64.StdEncoding.AppendDecode([]byte{}, text)
	if err != nil {
		return nil
	}
	return data
}
