package client

import "encoding/hex"

const maxDetail = 16 << 20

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
		c.match.input = appendRaw(c.match.input[:0], json)
	}
}

// InputBytes is Input for plain bytes. A replay hands them back in Event.Data.
func (c *Client) InputBytes(data []byte) {
	if c.match.open {
		c.match.input = append(hex.AppendEncode(append(c.match.input[:0], '"'), data), '"')
	}
}

// Tick queues a tick, with the input and trace given since the last one.
func (c *Client) Tick(t Tick) { c.sendTick(&t, nil) }

// sendTick takes the detail from the record, if there is one.
func (c *Client) sendTick(t *Tick, record []byte) {
	if !c.recording() {
		c.skipTick()
		return
	}
	c.queueTick(t, record)
	c.match.nextTick()
}

// skipTick counts a tick that had no daemon to go to.
func (c *Client) skipTick() {
	if c.match.open {
		c.stats.ShedTicks++
		c.match.shed++
		c.match.nextTick()
	}
}

func (m *match) nextTick() {
	m.started = true
	m.input, m.trace, m.traceLost = m.input[:0], m.trace[:0], false
}

func (c *Client) queueTick(t *Tick, record []byte) {
	m := &c.match
	m.described = int64(t.Number)
	settled := !m.Rollback || c.settleRollback(essential)
	e := evidence{record: record, json: t.Detail, trace: m.trace, traced: m.traced && !m.traceLost}
	detailIsHash := t.Engine == 0 && len(t.Components) == 0 && len(t.Detail) > 0
	c.line = appendHashes(m.appendShed(startLine(c.line, "tick", t.Number)), t, detailIsHash)
	if len(m.input) > 0 {
		// An input is never shed alone: a replay would run the tick without it.
		c.line = append(append(c.line, `,"input":`...), m.input...)
	}
	if detailIsHash {
		c.line = appendRaw(append(c.line, `,"detail":`...), t.Detail)
	}
	if m.Details == PullDetails {
		m.history.keep(t.Number, e, m.KeepTicks, m.KeepBytes)
	}
	if detailIsHash || m.Details == NoDetails {
		e.record, e.json = nil, nil
	}
	// With pulled details, only a game that keeps its own states needs its trace pushed.
	pushing := e.hasDetail() && m.Details == PushDetails || !e.hasDetail() && e.traced
	if settled && pushing && c.sendWithEvidence(e) {
		m.queued = m.described
		return
	}
	c.line = append(c.line, lineEnd...)
	if !settled || !c.send(c.line, essential) {
		c.shedTick(t.Number, c.line)
		return
	}
	m.queued = m.described
	if pushing {
		c.stats.ShedDetails++
	}
}

// sendWithEvidence completes c.line and sends it, or leaves it as it was.
func (c *Client) sendWithEvidence(e evidence) bool {
	m, bare := &c.match, len(c.line)
	if !c.options.Wait && c.queue.size > c.unflushed && !c.queue.fits(m.lastExtra, optional) {
		return false // while the socket refuses bytes, this spares the game making JSON that has no room
	}
	c.line = append(e.appendTo(c.line), lineEnd...)
	m.lastExtra = len(c.line) - bare
	if m.lastExtra <= maxDetail && c.send(c.line, optional) {
		return true
	}
	c.line = c.line[:bare]
	return false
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
func (c *Client) Detail(tick uint32, json []byte) { c.answer(tick, evidence{json: json}) }

func (c *Client) answer(tick uint32, e evidence) {
	if !c.writable {
		return
	}
	if e.hasDetail() {
		c.line = append(e.appendTo(startLine(c.line, "detail", tick)), lineEnd...)
		if len(c.line) <= maxDetail && c.send(c.line, optional) {
			return
		}
		c.stats.ShedDetails++
	}
	c.line = append(startLine(c.line, "detail", tick), `,"detail":null`+lineEnd...)
	c.send(c.line, essential)
}
