package bundle

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/laxjson"
)

// maxStepsSize bounds one side's traces and inputs together; the oldest ticks go first.
const maxStepsSize = 16 << 20

// steps are one side's traces and inputs, as the JSON Lines of its entries.
type steps struct {
	trace, inputs []byte
	stepsFrom     *uint32
	stepsCut      bool
}

// steps keeps the newest ticks up to the desync that fit and are valid. Leaving
// a hole instead would look like an entry that this side lacks.
func (b *builder) steps(all []Step) steps {
	var kept steps
	var traces, inputs [][]byte
	size := 0
	for _, step := range slices.Backward(all) {
		if step.Tick > b.Tick {
			continue
		}
		trace, input, err := b.stepLines(step)
		if size += len(trace) + len(input); err != nil || size > maxStepsSize {
			kept.stepsCut = true
			break
		}
		traces, inputs, kept.stepsFrom = append(traces, trace), append(inputs, input), &step.Tick
	}
	slices.Reverse(traces)
	slices.Reverse(inputs)
	kept.trace, kept.inputs = slices.Concat(traces...), slices.Concat(inputs...)
	return kept
}

func (b *builder) stepLines(step Step) (trace, input []byte, err error) {
	var entries, inputs []analysis.StepLine
	if len(step.Trace) > 0 {
		if entries, err = traceEntries(step.Trace); err != nil {
			return nil, nil, err
		}
	}
	if len(step.Input) > 0 {
		strict, err := laxjson.Strict(step.Input)
		if err != nil {
			return nil, nil, err
		}
		if string(strict) != "null" {
			inputs = []analysis.StepLine{{Input: strict}}
		}
	}
	if trace, err = b.lines(step.Tick, entries); err == nil {
		input, err = b.lines(step.Tick, inputs)
	}
	return trace, input, err
}

// traceEntries also takes a bare value for an entry: a string is its site, anything else its value.
func traceEntries(trace []byte) ([]analysis.StepLine, error) {
	trace, err := laxjson.Strict(trace)
	var raw []json.RawMessage
	if err == nil {
		err = checkTraceLength(trace)
	}
	if err == nil {
		err = json.Unmarshal(trace, &raw)
	}
	entries := make([]analysis.StepLine, len(raw))
	for i, entry := range raw {
		if entry[0] == '"' {
			entries[i].Site = entry
		} else if json.Unmarshal(entry, &entries[i]) != nil || entries[i].Site == nil && entries[i].Value == nil {
			entries[i] = analysis.StepLine{Value: entry}
		}
	}
	return entries, err
}

// checkTraceLength refuses what cannot fit before it is decoded, which for a peer's tiny entries would take gigabytes.
func checkTraceLength(trace []byte) error {
	const most = maxStepsSize / len(`{"tick":0,"site":0}`)
	if it, count := laxjson.Iterate(trace, 0), 0; it.Peek() == '[' {
		for range it.Entries() {
			if count++; count > most {
				return fmt.Errorf("the trace has more than %d entries", most)
			}
			it.Value()
		}
	}
	return nil
}

func (b *builder) lines(tick uint32, lines []analysis.StepLine) ([]byte, error) {
	if len(lines) == 0 {
		return nil, nil
	}
	var out bytes.Buffer
	encoder := newEncoder(&out)
	for _, line := range lines {
		line.Tick = tick
		if err := encoder.Encode(line); err != nil {
			return nil, err
		}
	}
	return b.redactor.JSONValues(out.Bytes(), 1)
}

func (b *builder) keepSteps(traceEntry, inputsEntry string, s steps) {
	for _, f := range []file{{traceEntry, s.trace}, {inputsEntry, s.inputs}} {
		switch {
		case s.stepsCut:
			b.absent(f.name, fmt.Sprintf("earlier ticks are left out: they were not valid, or beyond the limit of %d MiB", maxStepsSize>>20))
		case len(f.content) > 0:
		case s.stepsFrom == nil:
			b.absent(f.name, b.reason(f.name, "none was supplied"))
		default:
			b.absent(f.name, b.reason(f.name, "the game sent none for these ticks"))
		}
		if len(f.content) > 0 {
			b.keep(f.name, f.content)
		}
	}
}
