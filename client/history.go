package client

// evidence is a tick's detail, as a record or as JSON, and its trace.
type evidence struct {
	record, json []byte
	trace        []byte
	traced       bool
}

func (e *evidence) hasDetail() bool { return len(e.record)+len(e.json) > 0 }

func (e *evidence) bytes() int { return cap(e.record) + cap(e.json) + cap(e.trace) }

// appendTo puts the detail last, where a game's broken JSON harms nothing else.
func (e *evidence) appendTo(line []byte) []byte {
	if e.traced {
		line = appendTrace(append(line, `,"trace":`...), e.trace)
	}
	switch {
	case len(e.record) > 0:
		line = appendRecord(append(line, `,"detail":`...), e.record)
	case len(e.json) > 0:
		line = appendRaw(append(line, `,"detail":`...), e.json)
	}
	return line
}

type keptTick struct {
	tick uint32
	evidence
}

// history is the ring of recent states for pulled details. Buffers are reused,
// so a full ring allocates nothing.
type history struct {
	slots        []keptTick
	first, count int
	bytes        int
}

func (h *history) at(i int) *keptTick { return &h.slots[(h.first+i)%len(h.slots)] }

func (h *history) forgetFrom(tick int64) {
	for h.count > 0 && int64(h.at(h.count-1).tick) >= tick {
		h.count--
	}
}

// keep stores a copy of e, and forgets the versions that a rollback has undone.
func (h *history) keep(tick uint32, e evidence, maxTicks, maxBytes int) {
	h.forgetFrom(int64(tick))
	if !e.hasDetail() {
		return
	}
	if h.count == len(h.slots) && h.count < maxTicks {
		grown := make([]keptTick, min(2*h.count+256, maxTicks))
		copy(grown[copy(grown, h.slots[h.first:]):], h.slots[:h.first])
		h.slots, h.first = grown, 0
	}
	slot := h.at(h.count)
	if h.count == len(h.slots) {
		h.dropOldest()
	} else if h.count > 0 && slot.bytes() == 0 && h.bytes+len(e.record)+len(e.json)+len(e.trace) > maxBytes {
		*slot, *h.at(0) = *h.at(0), *slot
		h.dropOldest()
	}
	h.bytes -= slot.bytes()
	slot.tick, slot.traced = tick, e.traced
	slot.record = append(slot.record[:0], e.record...)
	slot.json = append(slot.json[:0], e.json...)
	slot.trace = append(slot.trace[:0], e.trace...)
	h.bytes += slot.bytes()
	h.count++
	for h.bytes > maxBytes && h.count > 1 {
		h.bytes -= h.at(0).bytes()
		*h.at(0) = keptTick{}
		h.dropOldest()
	}
}

func (h *history) dropOldest() {
	h.first = (h.first + 1) % len(h.slots)
	h.count--
}

// find returns no evidence for a tick that is not kept.
func (h *history) find(tick uint32) evidence {
	for i := range h.count {
		if slot := h.at(i); slot.tick == tick {
			return slot.evidence
		}
	}
	return evidence{}
}
