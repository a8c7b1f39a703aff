package wsr

// The binary payloads:
//
//	TICK  u32 firstTick, then records that open with a type byte
//	      0: u64 engine, u64 mods, 6 × u64 component, 12 bytes of Melange's,
//	         or u64 steps and 4 of 0 if the header has a list to compare
//	      1: u32 number of missing ticks
//	CTRB  records of u32 tick, u8 n, n × {u8 contributor, u64 hash}, for changed hashes
//	WINP  records of u32 tick, u32 length, JSON
//	WDET  u32 tick, u32 length, the state's JSON, then the trace's JSON

import (
	"errors"
	"math"
)

const (
	recordHashes = 0
	recordGap    = 1

	hashesRecordSize = 1 + 8*8 + melangeOnlySize
	melangeOnlySize  = 12
	stepsAt          = hashesRecordSize - melangeOnlySize
	gapRecordSize    = 1 + 4
	changeSize       = 1 + 8
)

var errMalformed = errors.New("its records are malformed")

type tickRange struct{ from, to uint32 }

// Batch is a run of encoded ticks, ready for a Writer.
type Batch struct {
	span                        tickRange
	ticks, contributors, inputs []byte
}

// Size is the number of bytes that the batch holds.
func (b *Batch) Size() int { return len(b.ticks) + len(b.contributors) + len(b.inputs) }

// Encoder turns one match's ticks into batches, which must all be written, in
// order. Its zero value is ready.
type Encoder struct {
	batch        Batch
	contributors []uint64
}

// Add encodes a tick that is later than all before it, and copies its input.
func (e *Encoder) Add(t *Tick, input []byte) {
	b := &e.batch
	if len(b.ticks) == 0 {
		b.span.from, b.ticks = t.Tick, le.AppendUint32(b.ticks, t.Tick)
	} else if missing := t.Tick - b.span.to - 1; missing > 0 {
		b.ticks = le.AppendUint32(append(b.ticks, recordGap), missing)
	}
	b.span.to = t.Tick
	var record [hashesRecordSize]byte
	le.PutUint64(record[1:], t.Engine)
	le.PutUint64(record[9:], t.Mods)
	for i, hash := range t.Components {
		le.PutUint64(record[17+8*i:], hash)
	}
	le.PutUint64(record[stepsAt:], t.Steps)
	b.ticks = append(b.ticks, record[:]...)
	e.addContributors(t)
	if len(input) > 0 {
		b.inputs = appendInput(b.inputs, Input{t.Tick, input})
	}
}

func (e *Encoder) addContributors(t *Tick) {
	for len(e.contributors) < min(len(t.Contributors), math.MaxUint8) {
		e.contributors = append(e.contributors, 0)
	}
	out, countAt := e.batch.contributors, -1
	for i, old := range e.contributors {
		var hash uint64
		if i < len(t.Contributors) {
			hash = t.Contributors[i]
		}
		if hash == old {
			continue
		}
		if countAt < 0 {
			out = append(le.AppendUint32(out, t.Tick), 0)
			countAt = len(out) - 1
		}
		out[countAt]++
		out = le.AppendUint64(append(out, byte(i)), hash)
		e.contributors[i] = hash
	}
	e.batch.contributors = out
}

// Size is the number of bytes that Take would return.
func (e *Encoder) Size() int { return e.batch.Size() }

// Take returns the ticks added since the last call, or nil if there are none.
func (e *Encoder) Take() *Batch {
	taken := e.batch
	if taken.Size() == 0 {
		return nil
	}
	// The next batch is likely to be as large as this one.
	room := func(old []byte) []byte { return make([]byte, 0, min(len(old)+len(old)/8, keptBuffer)) }
	e.batch = Batch{ticks: room(taken.ticks), contributors: room(taken.contributors), inputs: room(taken.inputs)}
	return &taken
}

func appendInput(out []byte, input Input) []byte {
	return append(le.AppendUint32(le.AppendUint32(out, input.Tick), uint32(len(input.Value))), input.Value...)
}

// cutInput splits off the first record. A WDET payload opens with the same layout.
func cutInput(payload []byte) (input Input, rest []byte, ok bool) {
	if len(payload) < 8 || uint64(le.Uint32(payload[4:])) > uint64(len(payload)-8) {
		return Input{}, nil, false
	}
	end := 8 + int(le.Uint32(payload[4:]))
	return Input{le.Uint32(payload), payload[8:end]}, payload[end:], true
}

func eachInput(payload []byte, visit func(Input)) error {
	for len(payload) > 0 {
		input, rest, ok := cutInput(payload)
		if !ok {
			return errMalformed
		}
		visit(input)
		payload = rest
	}
	return nil
}

// parseDetail returns slices of payload.
func parseDetail(payload []byte) (Detail, error) {
	state, trace, ok := cutInput(payload)
	if !ok {
		return Detail{}, errMalformed
	}
	return Detail{state.Tick, nilIfEmpty(state.Value), nilIfEmpty(trace)}, nil
}

func nilIfEmpty(data []byte) []byte {
	if len(data) == 0 {
		return nil
	}
	return data
}

// applyContributorChanges applies the CTRB records up to a tick, and returns the others.
func applyContributorChanges(payload []byte, upTo uint32, hashes []uint64) (rest []byte, err error) {
	for len(payload) > 0 {
		if len(payload) < 5 || len(payload) < 5+changeSize*int(payload[4]) {
			return nil, errMalformed
		} else if le.Uint32(payload) > upTo {
			break
		}
		n := int(payload[4])
		for payload = payload[5:]; n > 0; n, payload = n-1, payload[changeSize:] {
			if contributor := int(payload[0]); contributor < len(hashes) {
				hashes[contributor] = le.Uint64(payload[1:])
			}
		}
	}
	return payload, nil
}

// checkTicks validates a TICK payload, whose ticks must not lie before earliest.
func checkTicks(payload []byte, earliest int64) (span tickRange, count int64, err error) {
	if len(payload) < 4 {
		return span, 0, errMalformed
	}
	tick := int64(le.Uint32(payload))
	for rest := payload[4:]; len(rest) > 0; {
		switch {
		case rest[0] == recordGap && len(rest) >= gapRecordSize:
			tick, rest = tick+int64(le.Uint32(rest[1:])), rest[gapRecordSize:]
		case rest[0] != recordHashes || len(rest) < hashesRecordSize:
			return span, 0, errMalformed
		case tick < earliest || tick > math.MaxUint32:
			return span, 0, errors.New("its ticks are out of order")
		default:
			if count == 0 {
				span.from = uint32(tick)
			}
			span.to = uint32(tick)
			count, tick, rest = count+1, tick+1, rest[hashesRecordSize:]
		}
	}
	return span, count, nil
}
