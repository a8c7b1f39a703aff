package client

import (
	"encoding/hex"

	"github.com/wsxd/wsxd/internal/record"
)

// Tick is a tick whose hashes or JSON the game made itself. It needs at least
// one of Engine, Components and Detail. Most games use Client.State instead.
type Tick struct {
	Number uint32
	// Engine and Mods are folded from Components and Contributors when zero.
	// With neither Engine nor Components, the daemon hashes Detail.
	Engine, Mods uint64
	// Components and Contributors are hashes, in the Match's order.
	Components, Contributors []uint64
	// Detail is the state at the end of the tick, as JSON.
	Detail []byte
}

// Input sets the players' input, as JSON, of the tick that is sent next.
// A replay hands it back in Event.Input.
func (c *Client) Input(json []byte) {
	if c.match.open {
		c.match.input = record.AppendRaw(c.match.input[:0], json)
	}
}

// InputBytes is Input for plain bytes. A replay hands them back in Event.Data.
func (c *Client) InputBytes(data []byte) {
	if c.match.open {
		c.match.input = append(hex.AppendEncode(append(c.match.input[:0], '"'), data), '"')
	}
}

// WatchJSON sets the watch, as JSON, of the tick that is sent next; see
// State.Watch, which takes its place.
func (c *Client) WatchJSON(json []byte) {
	if c.match.open {
		c.match.watch = record.AppendRaw(c.match.watch[:0], json)
	}
}

// Tick queues a tick, with the input and trace given since the last one.
func (c *Client) Tick(t Tick) {
	if c.recording() {
		c.ownRecord(t.Detail)
	}
	c.sendTick(&t, &c.own)
}

// sendTick takes the detail from a record, to which it adds the watch.
func (c *Client) sendTick(t *Tick, state *[]byte) {
	if !c.recording() {
		c.skipTick()
		return
	}
	c.breakAtEnd(t.Number)
	c.finishTrace()
	m, detailSize := &c.match, len(*state)
	*state = appendOwn(*state, record.WatchJSON, m.watch)
	c.stream.offered = c.stream.offered || c.link.streams.Load() // the game need not have polled yet
	c.queueTick(t, *state, detailSize)
	if c.stream.offered && m.Details == PushDetails && len(*state) > 0 {
		c.writeQueue() // the game may crash before it polls
	}
	c.nextTick()
	c.replay.latest, c.replay.next = int64(t.Number), int64(t.Number)+1
	c.breakAtStart()
}

// skipTick counts a tick that is not sent.
func (c *Client) skipTick() {
	if c.match.open {
		c.stats.ShedTicks++
		c.match.shed++
		c.nextTick()
	}
}

func (c *Client) nextTick() {
	m := &c.match
	c.scopes.reset()
	m.started, m.entries = true, 0
	m.input, m.watch, m.trace, m.traceLost = m.input[:0], m.watch[:0], m.trace[:0], false
}

func (c *Client) queueTick(t *Tick, state []byte, detailSize int) {
	m := &c.match
	m.described = int64(t.Number)
	settled := !m.Rollback || c.settleRollback(essential)
	e := evidence{trace: m.trace, traced: m.traced && !m.traceLost}
	detailIsHash := t.Engine == 0 && len(t.Components) == 0 && len(t.Detail) > 0
	if c.line = m.appendShed(startLine(c.line, "tick", t.Number)); m.CompareTrace && m.traceLost {
		c.line = append(c.line, partial...)
	}
	c.line = appendHashes(c.line, t, detailIsHash)
	if len(m.input) > 0 {
		// An input is never shed alone: a replay would run the tick without it.
		c.line = append(append(c.line, `,"input":`...), m.input...)
	}
	if detailIsHash {
		c.line = record.AppendRaw(append(c.line, `,"detail":`...), t.Detail)
	}
	if detailSize > 0 {
		e.record = state
	}
	pushing := m.Details == PushDetails
	if m.Details == PullDetails {
		pushing = m.history.keep(t.Number, e)
	}
	if detailSize == 0 || detailIsHash || m.Details == NoDetails {
		// No detail will be asked of the client, so the trace and the watch go now.
		if e.record, e.plain = state[detailSize:], detailIsHash; m.Details == NoDetails {
			e.record = nil
		}
		pushing = e.traced || len(e.record) > 0
	}
	if settled && pushing && c.sendWithEvidence(e) {
		m.queued = m.described
		return
	}
	c.sendEssentials(t.Number, e, settled, pushing)
}

// partial marks a tick that lacks a trace which counts toward its hash.
const partial = `,"partial":true`

// sendEssentials sends the tick without its detail. A compared trace goes too, or else the line says that it is missing.
func (c *Client) sendEssentials(tick uint32, e evidence, settled, shed bool) {
	m, bare, sent := &c.match, len(c.line), false
	if m.CompareTrace && e.traced && len(e.trace) > 0 {
		if settled && (c.options.Wait || c.queue.fits(bare, optional)) {
			c.line = append(appendTrace(c.line, e), lineEnd...)
			sent = len(c.line) <= maxLine && c.send(c.line, optional)
		}
		if !sent {
			c.line, shed = append(c.line[:bare], partial...), true
		}
	}
	if !sent {
		if c.line = append(c.line, lineEnd...); !settled || !c.send(c.line, essential) {
			c.shedTick(tick, c.line)
			return
		}
	}
	if m.queued = m.described; shed {
		c.stats.ShedDetails++
	}
}

// sendWithEvidence completes c.line and sends it, or leaves it as it was.
func (c *Client) sendWithEvidence(e evidence) (sent bool) {
	m := &c.match
	if !c.options.Wait && c.queue.size > c.unflushed && !c.queue.fits(m.lastExtra, optional) && !c.mayExceed(m.lastExtra) {
		return false // while the socket refuses bytes, this spares the game making a line that has no room
	}
	sent, m.lastExtra = c.sendEvidence(e)
	return sent
}

func appendHashes(line []byte, t *Tick, detailIsHash bool) []byte {
	if t.Engine != 0 || len(t.Components) == 0 && !detailIsHash {
		line = appendHash(append(line, `,"engine":`...), t.Engine)
	}
	if t.Mods != 0 {
		line = appendHash(append(line, `,"mods":`...), t.Mods)
	}
	line = appendHashList(line, `,"components":`, t.Components)
	return appendHashList(line, `,"contributors":`, t.Contributors)
}

// Detail answers EventWantDetail with the state at that tick, or with nil if it is gone.
func (c *Client) Detail(tick uint32, json []byte) {
	c.answer(tick, evidence{record: c.ownRecord(json)})
}

func (c *Client) answer(tick uint32, e evidence) {
	if !c.writable {
		return
	}
	if len(e.record) > 0 {
		c.line = startLine(c.line, "detail", tick)
		if sent, _ := c.sendEvidence(e); sent {
			return
		}
		c.stats.ShedDetails++
	}
	c.line = append(startLine(c.line, "detail", tick), `,"detail":null`+lineEnd...)
	c.send(c.line, essential)
}
