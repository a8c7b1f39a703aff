package view

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"strings"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/timeline"
)

const (
	entriesMost   = 100
	entriesBefore = 20
	entriesInAll  = 30_000
)

// steps is one side's input at a tick, and some of the Total entries of its trace that can be compared.
type steps struct {
	Input string `json:"input,omitempty"`
	// InputDiffers marks the tick at which the report finds that the inputs do.
	InputDiffers bool    `json:"inputDiffers,omitempty"`
	Entries      []entry `json:"entries,omitempty"`
	Total        int     `json:"total,omitempty"`
}

type entry struct {
	Index      int    `json:"index"`
	Site       string `json:"site"`
	Value      string `json:"value,omitempty"`
	Scope      string `json:"scope,omitempty"`
	Entity     string `json:"entity,omitempty"`
	Checkpoint bool   `json:"checkpoint,omitempty"`
	// Finding is what the report says of this entry.
	Finding string `json:"finding,omitempty"`
}

func (s *Source) traces(t *Timeline) [2]map[model.Tick]steps {
	ours := s.readSteps(t, s.file.Bundle, bundle.EntryTraceLocal, bundle.EntryInputsLocal)
	if s.lender != nil {
		return [2]map[model.Tick]steps{ours, s.readSteps(t, s.lender.Bundle, bundle.EntryTraceLocal, bundle.EntryInputsLocal)}
	}
	return [2]map[model.Tick]steps{ours, s.readSteps(t, s.file.Bundle, bundle.EntryTracePeer, bundle.EntryInputsPeer)}
}

func (s *Source) readSteps(t *Timeline, b *bundle.Bundle, names ...string) map[model.Tick]steps {
	byTick, room := map[model.Tick]steps{}, entriesInAll
	for _, name := range names {
		text, err := b.ReadEntry(name)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			t.note("%s cannot be read: %v", name, err)
		}
		leftOut := 0
		for row := range bytes.Lines(text) {
			var step analysis.StepLine
			if json.Unmarshal(row, &step) != nil || len(byTick) >= timeline.MaxTicks {
				leftOut++
				continue
			}
			at := byTick[step.Tick]
			if step.Input != nil {
				at.Input, at.InputDiffers = line(string(step.Input)), s.Input != nil && s.Input.Tick == step.Tick
			} else if !step.Local {
				if e, shown := s.entryOf(step, at); shown && (room > 0 || step.Tick == t.Tick || e.Finding != "") {
					at.Entries, room = append(at.Entries, e), room-1
				}
				at.Total++
			}
			byTick[step.Tick] = at
		}
		if leftOut > 0 {
			t.note("%d lines of %s cannot be read, or are beyond the limit.", leftOut, name)
		}
	}
	return byTick
}

// entryOf makes the next entry of a tick. Those around the first difference are shown, and checkpoints.
func (s *Source) entryOf(step analysis.StepLine, at steps) (e entry, shown bool) {
	e = entry{Index: at.Total, Site: plain(step.Site), Entity: plain(step.Entity), Scope: plain(step.Scope), Checkpoint: step.Checkpoint}
	from := 0
	if first := s.Trace; first != nil && first.Tick == step.Tick {
		if from = max(0, first.Index-entriesBefore); e.Index == first.Index && first.Routine {
			e.Finding = "first difference, but the traces also differed on ticks that agreed"
		} else if e.Index == first.Index {
			e.Finding = "first difference"
		}
	}
	if step.Value != nil {
		e.Value = diff.Show(step.Value)
	}
	return e, len(at.Entries) < 3*entriesMost && (e.Index >= from && e.Index < from+entriesMost || e.Checkpoint && len(at.Entries) < 2*entriesMost)
}

// plain writes a string without its quotes, and a list of them as a scope.
func plain(value json.RawMessage) string {
	text, names := string(value), []string(nil)
	if json.Unmarshal(value, &text) != nil && json.Unmarshal(value, &names) == nil {
		text = strings.Join(names, analysis.ScopeMark)
	}
	return phrase(text)
}
