package client

import (
	"encoding/base64"
	"slices"

	"github.com/wsxd/wsxd/internal/patch"
	"github.com/wsxd/wsxd/internal/record"
)

// maxPlain is the size up to which the game's own JSON goes as it is, so that
// the daemon reports a fault in it at once.
const maxPlain = 16 << 10

// evidence is a tick's detail and watch, as a record, and its trace.
type evidence struct {
	record, trace []byte
	traced        bool
	plain         bool // the line has a detail already, so it cannot have a state
}

// stream is what this connection's daemon holds of the state stream.
type stream struct {
	offered bool
	base    []byte // the record of the last state that was queued
	differ  patch.Differ
	changes []byte
}

// ownRecord wraps the game's own JSON, if there is any.
func (c *Client) ownRecord(json []byte) []byte {
	if c.own = c.own[:0]; len(json) > 0 {
		c.line = record.AppendRaw(c.line[:0], json)
		c.own = appendOwn(c.own, record.DetailJSON, c.line)
	}
	return c.own
}

func appendOwn(dst []byte, k record.Kind, json []byte) []byte {
	if len(json) == 0 {
		return dst
	}
	return append(record.Append(dst, k, "", uint64(len(json))), json...)
}

// sendEvidence completes c.line and sends it, or leaves it as it was. It also
// returns how much it added. The detail comes after the trace, where a game's
// broken JSON harms less.
func (c *Client) sendEvidence(e evidence) (sent bool, extra int) {
	s, bare := &c.stream, len(c.line)
	if len(e.record) > record.MaxSize {
		return false, len(e.record)
	}
	streamed := s.offered && !e.plain && len(e.record) > 0 && (record.Kind(e.record[0]) <= record.Watch || len(e.record) > maxPlain)
	var err error
	if c.line = appendTrace(c.line, e); streamed {
		s.changes = s.differ.Make(s.changes[:0], s.base, e.record)
		c.line = appendState(c.line, s.changes)
	} else {
		c.line, err = record.AppendMembers(c.line, e.record)
	}
	c.line = append(c.line, lineEnd...)
	extra = len(c.line) - bare
	if err != nil || len(c.line) > maxLine || !c.send(c.line, optional) {
		c.line = c.line[:bare]
		return false, extra
	}
	if streamed {
		s.base = append(s.base[:0], e.record...)
		return true, 0 // the next patch may be far smaller
	}
	return true, extra
}

func appendState(line, changes []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(line, `,"state":"`...), changes), '"')
}

// want notes that the daemon asks for a kept state.
func (c *Client) want(tick uint32) {
	if h := &c.match.history; len(h.wanted) < maxWanted {
		h.wanted = append(h.wanted, tick)
		c.serve(searchBytes)
	} else {
		c.answer(tick, evidence{})
	}
}

func (c *Client) serve(budget int) {
	for h := &c.match.history; len(h.wanted) > 0; h.wanted = slices.Delete(h.wanted, 0, 1) {
		e, done := h.search(h.wanted[0], &budget)
		if !done {
			return
		}
		c.answer(h.wanted[0], e)
	}
}

// handOver sends the kept states that the daemon may still ask for, since the game may exit before it does.
func (c *Client) handOver() {
	h := &c.match.history
	if !c.writable || !c.stream.offered {
		return
	}
	c.match.forgetUnconfirmed()
	wanted := func(tick uint32) bool { return h.keepFrom == noKeep || int64(tick) >= h.keepFrom }
	if len(h.newest.record) == 0 || !wanted(h.tick) {
		return
	}
	// The history's patches will do as they are, once the newest state is the daemon's base.
	s := &c.stream
	s.changes = s.differ.Make(s.changes[:0], s.base, h.newest.record)
	s.base = s.base[:0]
	sent := c.sendKept(h.tick, s.changes, h.newest)
	for end := h.older.size; sent && end > 0; {
		l, changes, e := h.before(end)
		sent = wanted(l.tick) && c.sendKept(l.tick, changes, e)
		end -= l.entrySize()
	}
}

func (c *Client) sendKept(tick uint32, changes []byte, e evidence) bool {
	c.line = append(appendState(appendTrace(startLine(c.line, "detail", tick), e), changes), lineEnd...)
	return len(c.line) <= maxLine && c.send(c.line, optional)
}
