package bundle

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/laxjson"
)

// maxStepsSize bounds one side's traces and inputs together; the oldest ticks go first.
const maxStepsSize = analysis.MaxStepsSize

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
		if entries, err = analysis.TraceEntries(step.Trace); err != nil {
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
