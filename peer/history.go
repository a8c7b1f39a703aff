package peer

import (
	"cmp"
	"slices"
	"sort"

	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/proto"
)

// index numbers a match's ticks in the order of their arrival, from 0. Unlike
// ticks, indexes have no holes.
type index int64

const noIndex index = -1

const (
	chunkTicks = 1024
	// recentChunks keep their engine hashes in any case, since peers' ticks are compared with them.
	recentChunks = 4
)

type chunk struct {
	// engines is nil in an older chunk whose engine hashes are all the folds of its components.
	engines *[chunkTicks]uint64
	// ticks stays nil while they follow firstTick without a gap.
	firstTick uint32
	ticks     *[chunkTicks]uint32
	// mods, steps and components stay nil for a game that has none.
	mods, steps *[chunkTicks]uint64
	components  *[chunkTicks][proto.NumComponents]uint64
	// contributors has one row for each tick, valid where its bit in known is set.
	contributors []uint64
	known        [chunkTicks / 64]uint64
}

// noMods is only ever read.
var noMods [chunkTicks]uint64

func (c *chunk) modsHashes() *[chunkTicks]uint64 {
	if c.mods == nil {
		return &noMods
	}
	return c.mods
}

func (c *chunk) engine(slot uint) uint64 {
	if c.engines == nil {
		return proto.FoldEngine(c.components[slot])
	}
	return c.engines[slot]
}

// yieldEngines takes the engine hashes from a full chunk that can do without them, or returns nil.
func (c *chunk) yieldEngines() (engines *[chunkTicks]uint64) {
	if c.components == nil {
		return nil
	}
	for slot, engine := range c.engines {
		if engine != proto.FoldEngine(c.components[slot]) {
			return nil
		}
	}
	engines, c.engines = c.engines, nil
	return engines
}

func (c *chunk) pair(slot uint) model.Hashes {
	pair := model.Hashes{Engine: c.engine(slot), Mods: c.modsHashes()[slot]}
	if c.steps != nil {
		pair.Steps = c.steps[slot]
	}
	return pair
}

func (c *chunk) tick(slot uint) uint32 {
	if c.ticks == nil {
		return c.firstTick + uint32(slot)
	}
	return c.ticks[slot]
}

func (c *chunk) setTick(slot uint, tick uint32) {
	if slot == 0 {
		c.firstTick = tick
	}
	if c.ticks == nil && tick != c.firstTick+uint32(slot) {
		c.ticks = new([chunkTicks]uint32)
		for earlier := range slot {
			c.ticks[earlier] = c.firstTick + uint32(earlier)
		}
	}
	if c.ticks != nil {
		c.ticks[slot] = tick
	}
}

// history holds our ticks from index base up to, but without, end.
type history struct {
	chunks    []*chunk
	base, end index
	// width is the number of contributors.
	width         int
	first, newest uint32
	hasSteps      bool
	// What was last dropped is used again, so a full history allocates nothing.
	spare     *chunk
	spareRows []uint64
	rowBytes  int
	// folded holds the engine hashes that run last worked out.
	folded [proto.MaxHashes]uint64
}

func (h *history) started() bool { return h.end > 0 }
func (h *history) size() int     { return int(h.end - h.base) }

// nextTick is the lowest tick that can still be appended.
func (h *history) nextTick() uint64 {
	if !h.started() {
		return 0
	}
	return uint64(h.newest) + 1
}

func (h *history) locate(i index) (*chunk, uint) {
	return h.chunks[uint64(i-h.base)/chunkTicks], uint(i) % chunkTicks
}

func (h *history) tick(i index) uint32 {
	c, slot := h.locate(i)
	return c.tick(slot)
}

func (h *history) pair(i index) model.Hashes {
	c, slot := h.locate(i)
	return c.pair(slot)
}

// contributors returns the contributors' hashes, or nil if they are not kept.
func (h *history) contributors(i index) []uint64 {
	c, slot := h.locate(i)
	if c.known[slot/64]&(1<<(slot%64)) == 0 {
		return nil
	}
	return c.contributors[int(slot)*h.width:][:h.width]
}

func (h *history) state(i index) proto.State {
	c, slot := h.locate(i)
	pair := c.pair(slot)
	s := proto.State{Engine: pair.Engine, Mods: pair.Mods, Steps: pair.Steps, Contributors: slices.Clone(h.contributors(i))}
	if c.components != nil {
		s.Components = c.components[slot]
	}
	return s
}

// stateAt returns the state of a tick, or nil if that is not kept.
func (h *history) stateAt(tick uint32) *proto.State {
	if i, found := h.find(tick); found {
		return new(h.state(i))
	}
	return nil
}

// search returns the index of the first kept tick at or after tick, or end.
func (h *history) search(tick uint64) index {
	if h.size() == 0 || tick > uint64(h.newest) {
		return h.end
	}
	// Each step back loses at least one tick, and exactly one unless the game skips.
	lowest := max(h.base, h.end-1-index(uint64(h.newest)-tick))
	if uint64(h.tick(lowest)) >= tick {
		return lowest
	}
	return lowest + index(sort.Search(int(h.end-lowest), func(n int) bool {
		return uint64(h.tick(lowest+index(n))) >= tick
	}))
}

func (h *history) find(tick uint32) (index, bool) {
	i := h.search(uint64(tick))
	return i, i < h.end && h.tick(i) == tick
}

// run returns the hashes of up to n consecutive ticks from an index on, valid until
// the next call. It may stop early, and returns none if a tick among those was skipped.
func (h *history) run(i index, n uint64) (first uint32, engines, mods []uint64) {
	c, slot := h.locate(i)
	size := uint(min(n, proto.MaxHashes, uint64(chunkTicks-slot), uint64(h.end-i)))
	if first = c.tick(slot); c.tick(slot+size-1)-first != uint32(size-1) {
		return first, nil, nil
	}
	mods = c.modsHashes()[slot:][:size]
	if c.engines != nil {
		return first, c.engines[slot:][:size], mods
	}
	for k := range size {
		h.folded[k] = c.engine(slot + k)
	}
	return first, h.folded[:size], mods
}

// agreesFrom reports whether our ticks from an index to the end of span are
// consecutive and equal to those in pairs, and returns the index after them.
func (h *history) agreesFrom(i index, span proto.Range, pairs []proto.Pair) (to index, agree bool) {
	for i < h.end && h.tick(i) <= span.To {
		first, engines, mods := h.run(i, uint64(span.To-h.tick(i))+1)
		var difference uint64
		for n, theirs := range pairs[first-span.From:][:len(engines)] {
			difference |= (theirs.Engine ^ engines[n]) | (theirs.Mods ^ mods[n])
		}
		if len(engines) == 0 || difference != 0 {
			return i, false
		}
		i += index(len(engines))
	}
	return i, true
}

// chunkFull reports whether the next tick starts a chunk.
func (h *history) chunkFull() bool { return h.end%chunkTicks == 0 }

func (h *history) startChunk() {
	next := h.spare
	if next == nil {
		next = new(chunk)
	}
	h.chunks, h.spare = append(h.chunks, next), nil
	if aged := len(h.chunks) - 1 - recentChunks; aged >= 0 {
		next.engines = cmp.Or(h.chunks[aged].yieldEngines(), next.engines)
	}
	if next.engines == nil {
		next.engines = new([chunkTicks]uint64)
	}
}

func (h *history) append(tick uint32, s *proto.State) {
	if h.chunkFull() {
		h.startChunk()
	}
	if !h.started() {
		h.first = tick
	}
	c, slot := h.locate(h.end)
	h.end++
	h.newest = tick
	c.setTick(slot, tick)
	c.engines[slot] = s.Engine
	if c.mods == nil && s.Mods != 0 {
		c.mods = new([chunkTicks]uint64)
	}
	if c.mods != nil {
		c.mods[slot] = s.Mods
	}
	if c.steps == nil && s.Steps != 0 {
		c.steps, h.hasSteps = new([chunkTicks]uint64), true
	}
	if c.steps != nil {
		c.steps[slot] = s.Steps
	}
	if c.components == nil && s.Components != [proto.NumComponents]uint64{} {
		c.components = new([chunkTicks][proto.NumComponents]uint64)
	}
	if c.components != nil {
		c.components[slot] = s.Components
	}
	if h.width > 0 && len(s.Contributors) > 0 {
		h.storeContributors(c, slot, s.Contributors)
	}
}

func (h *history) storeContributors(c *chunk, slot uint, hashes []uint64) {
	if c.contributors == nil {
		if h.spareRows == nil {
			h.spareRows = make([]uint64, chunkTicks*h.width)
		}
		c.contributors, h.spareRows = h.spareRows, nil
		h.rowBytes += 8 * len(c.contributors)
	}
	row := c.contributors[int(slot)*h.width:][:h.width]
	clear(row[copy(row, hashes):])
	c.known[slot/64] |= 1 << (slot % 64)
}

func (h *history) dropContributors(c *chunk) {
	if c.contributors != nil {
		h.rowBytes -= 8 * len(c.contributors)
		h.spareRows, c.contributors = c.contributors, nil
		clear(c.known[:])
	}
}

// dropOldestContributors frees one chunk's contributors. There must be some.
func (h *history) dropOldestContributors() {
	h.dropContributors(h.chunks[slices.IndexFunc(h.chunks, func(c *chunk) bool { return c.contributors != nil })])
}

// oldestChunkEnd is the base after the next dropOldest.
func (h *history) oldestChunkEnd() index { return min(h.base+chunkTicks, h.end) }

// dropOldest forgets one chunk. After the last one, nothing may be appended.
func (h *history) dropOldest() {
	h.dropContributors(h.chunks[0])
	h.base, h.spare = h.oldestChunkEnd(), h.chunks[0]
	h.chunks = slices.Delete(h.chunks, 0, 1)
}
