package replay

import (
	"encoding/binary"
	"hash"
	"hash/fnv"

	"github.com/wsxd/wsxd/internal/recording/compare"
	"github.com/wsxd/wsxd/internal/recording/wsr"
)

// checker compares the game's final ticks with the recorded ones.
type checker struct {
	recording *compare.Recording
	cursor    *wsr.Cursor
	playable  span
	loaded    bool // the cursor is at the next tick that the game owes

	comparing, withMods bool
	reusedContributor   bool

	played, compared, matched int64
	skipped                   *uint32 // the first recorded tick that the game left out
	lastValid                 *uint32
	agreed                    *compare.Agreement
	parting                   *compare.Parting
	recorded                  wsr.Tick    // the recording's side of the parting
	recordedInputs            []wsr.Input // and its inputs up to there
	// outcome sums up all that the game computed, to tell runs apart.
	outcome hash.Hash64
}

func newChecker(recording *compare.Recording, playable span) (*checker, error) {
	cursor, err := wsr.NewCursor(recording.Reader(), false)
	if err != nil {
		return nil, err
	}
	c := &checker{recording: recording, cursor: cursor, playable: playable, agreed: compare.NewAgreement(recording.Header.Contributors), outcome: fnv.New64a()}
	c.load()
	return c, nil
}

func (c *checker) load() { c.loaded = c.cursor.Next() && c.cursor.Tick.Tick <= c.playable.last }

// check takes the game's next final tick, and reports whether it is the first to differ.
func (c *checker) check(ours *wsr.Tick) (parts bool) {
	var record [20]byte
	binary.LittleEndian.PutUint32(record[:], ours.Tick)
	binary.LittleEndian.PutUint64(record[4:], ours.Engine)
	binary.LittleEndian.PutUint64(record[12:], ours.Mods)
	c.outcome.Write(record[:])

	c.skipTo(ours.Tick)
	if !c.loaded || c.cursor.Tick.Tick != ours.Tick {
		return false
	}
	defer c.load()
	if c.played++; !c.comparing {
		return false
	}
	c.compared++
	parts = c.parting == nil && compare.Differ(ours, &c.cursor.Tick, c.withMods) && c.part(ours)
	if !compare.Differ(ours, &c.cursor.Tick, c.withMods) {
		c.match(ours.Tick)
	}
	return parts
}

// skipTo passes over the recorded ticks that the game has left out.
func (c *checker) skipTo(tick uint32) {
	for ; c.loaded && c.cursor.Tick.Tick < tick; c.load() {
		if c.skipped == nil {
			c.skipped = new(c.cursor.Tick.Tick)
		}
	}
}

func (c *checker) match(tick uint32) {
	if c.matched++; c.parting != nil {
		return
	}
	if c.agreed.Add(tick); c.skipped == nil {
		c.lastValid = &tick
	}
}

// part explains a difference, unless it turns out to be none.
func (c *checker) part(ours *wsr.Tick) bool {
	c.recorded = c.cursor.Tick
	header := &c.recording.Header
	if moment, err := c.recording.Moment(ours.Tick); err == nil {
		c.recorded.Contributors, c.recordedInputs = moment.Contributors, moment.Inputs
	}
	if compare.ReusedContributor(header.Contributors, ours, &c.recorded) {
		c.withMods, c.reusedContributor = false, true
		return false
	}
	c.parting = new(compare.Part(header, ours, &c.recorded, c.withMods, ours.Tick == c.playable.first && !header.Resumed, c.agreed))
	return true
}
