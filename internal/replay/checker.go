package replay

import (
	"encoding/binary"
	"hash"
	"hash/fnv"

	"github.com/wsxd/wsxd/internal/game"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/recording/compare"
	"github.com/wsxd/wsxd/internal/recording/wsr"
	"github.com/wsxd/wsxd/internal/rules"
)

// checker compares the game's final ticks with the recorded ones.
type checker struct {
	recording *compare.Recording
	cursor    *wsr.Cursor
	playable  span
	loaded    bool // the cursor is at the next tick that the game owes

	comparing bool
	// inputsGiven says that the game is fed the recorded inputs, which it need not repeat.
	inputsGiven bool
	// blind takes whatever the game computes for the recorded result.
	blind bool
	rules.Comparison

	played    int64
	skipped   *uint32 // the first recorded tick that the game left out
	lastValid *uint32
	// outcome sums up all that the game computed, to tell runs apart.
	outcome hash.Hash64
}

func newChecker(recording *compare.Recording, playable span) (*checker, error) {
	cursor, err := wsr.NewCursor(recording.Reader(), wsr.ContributorHashes)
	if err != nil {
		return nil, err
	}
	c := &checker{recording: recording, cursor: cursor, playable: playable, outcome: fnv.New64a()}
	c.List, c.Components = recording.Header.Contributors, recording.Header.Components
	if !recording.Header.Resumed {
		c.Starts = []model.Tick{playable.first}
	}
	c.load()
	return c, nil
}

func (c *checker) load() { c.loaded = c.cursor.Next() && c.cursor.Tick.Tick <= c.playable.last }

// check takes the game's next final tick, and reports whether it is the first to differ.
func (c *checker) check(ours *game.Frame) (parts bool) {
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
	played, recorded := ours.State, c.cursor.Tick.State
	if c.blind {
		recorded = played
	}
	if c.inputsGiven {
		played.Steps, recorded.Steps = rules.WithoutInput(played.Steps, recorded.Steps)
	}
	if parts = c.Add(ours.Tick, &played, &recorded); c.Divergence == nil && c.skipped == nil {
		c.lastValid = new(ours.Tick)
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
