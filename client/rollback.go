package client

// Sending a tick again makes the daemon discard its old version and all later
// ticks. If that line were simply shed, a later confirm would make the old
// version final: a false alarm. So the hashes of the earliest such tick are held
// back as the "rewind", and no tick or confirm is queued before it. Any other
// shed tick is only a gap.

// Confirm says that all ticks up to this one are final. It is for matches with
// Rollback, and covers only ticks that were already sent.
func (c *Client) Confirm(tick uint32) {
	if m := &c.match; c.recording() && m.Rollback {
		m.confirmed = max(m.confirmed, min(int64(tick), m.described))
		c.settleRollback(essential)
	}
}

// shedTick notes that a tick's line found no room.
func (c *Client) shedTick(tick uint32, line []byte) {
	m := &c.match
	c.stats.ShedTicks++
	m.shed++
	neverFits := !c.options.Wait && len(line) > c.queue.limit(essential) && (!c.stream.offered || len(line) > maxLine)
	if neverFits && !m.warned {
		c.complaint, m.warned = "a tick is too large for the client's buffer: raise BufferBytes", true
	}
	if m.wouldReplace(tick) {
		m.rewindTick, m.rewindLine = int64(tick), append(m.rewindLine[:0], line...)
		if neverFits {
			// It would hold up all later ticks. A lost connection discards the old version too.
			c.abandonLink()
		}
	}
}

// dropTick sheds a tick that could not be described.
func (c *Client) dropTick(tick uint32) {
	if c.recording() && c.match.wouldReplace(tick) {
		c.abandonLink() // or its old version would become final
	}
	c.skipTick()
}

// wouldReplace reports whether the daemon holds an old version that only this tick's line discards.
func (m *match) wouldReplace(tick uint32) bool {
	return m.Rollback && int64(tick) <= m.queued && (m.rewindTick == noTick || int64(tick) <= m.rewindTick)
}

// owed reports whether a rewind or a confirm waits for room.
func (m *match) owed() bool {
	return m.open && m.Rollback && (m.rewindTick != noTick || min(m.confirmed, m.queued) > m.confirmOut)
}

// settleRollback queues what is owed, and reports whether nothing is left.
func (c *Client) settleRollback(p priority) bool {
	m := &c.match
	if !m.owed() {
		return true
	}
	if m.rewindTick != noTick {
		if !c.send(m.rewindLine, p) {
			return false
		}
		c.stats.ShedTicks--
		m.shed--
		m.queued, m.rewindTick = m.rewindTick, noTick
	}
	if tick := min(m.confirmed, m.queued); tick > m.confirmOut {
		c.line = append(startLine(c.line, "confirm", uint32(tick)), lineEnd...)
		if !c.send(c.line, p) {
			return false
		}
		m.confirmOut = tick
	}
	return true
}
