package client

// Checkpoint notes a hash of the state after a system has run. A bundle names
// the first system after which it differs.
func (c *Client) Checkpoint(system string, hash uint64) {
	if c.recording() {
		c.match.checkpointed = true
		c.addEntry(checkpointEntry, system, hash)
	}
}

// CheckpointState is Checkpoint with the hash of what describe writes, without
// "local", the watch, and contributors that are not due at every tick. Without
// a daemon, describe is not called.
func (c *Client) CheckpointState(system string, describe func(*State)) {
	s := &c.probe
	if !c.recording() || describe == nil || s.active {
		return
	}
	defer func() { s.active = false }() // also for a game that recovers from a panic
	s.start(1, false)                   // at tick 1, only those contributors are due that always are
	describe(s)
	if s.cut {
		c.match.traceLost = true // a missing checkpoint would look like a difference
		return
	}
	s.closeAll()
	t := s.finish()
	for _, hashes := range [...][]uint64{t.Components, t.Contributors} {
		for _, h := range hashes {
			t.Engine = mix(t.Engine, h)
		}
	}
	c.Checkpoint(system, finishHash(t.Engine))
}
