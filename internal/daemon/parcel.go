package daemon

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/klauspost/compress/zstd"

	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/laxjson"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/redact"
)

// A parcel is one machine's evidence of one tick, as extended peers exchange it:
//
//	u8 format (1), then one zstd frame of:
//	  u32 little-endian length, that many bytes of parcelHead as JSON, the detail
const (
	parcelFormat = 1
	// maxParcel leaves room for the steps, and for placeholders longer than what they replace.
	maxParcel = gamesock.MaxDetail + 8<<20
	// The steps cover at most so many ticks and bytes.
	stepsKept     = 128
	stepBytesKept = 2 << 20
)

type parcel struct {
	detail []byte
	// noDetail says why detail is nil.
	noDetail string
	steps    []model.Step
	// test marks a hash that was corrupted on purpose.
	test bool
}

type parcelHead struct {
	NoDetail string       `json:"noDetail,omitempty"`
	Test     bool         `json:"test,omitempty"`
	Steps    []parcelStep `json:"steps"`
}

type parcelStep struct {
	Tick  uint32          `json:"tick"`
	Trace json.RawMessage `json:"trace,omitempty"`
	Input json.RawMessage `json:"input,omitempty"`
}

// pack redacts and compresses. What cannot be redacted stays on this machine.
func (p parcel) pack(gate *redact.Redactor) ([]byte, error) {
	head := parcelHead{NoDetail: gate.String(p.noDetail), Test: p.test}
	detail := throughGate(gate, p.detail)
	if detail == nil && p.detail != nil {
		head.NoDetail = "its detail could not be redacted"
	}
	for _, step := range p.steps {
		packed := parcelStep{Tick: step.Tick, Input: throughGate(gate, step.Input)}
		if step.Trace != nil {
			packed.Trace, _ = gate.JSONValues(step.Trace, 1) // nil on an error
		}
		head.Steps = append(head.Steps, packed)
	}
	var headText bytes.Buffer
	encoder := json.NewEncoder(&headText)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(head); err != nil {
		return nil, err
	}
	content := binary.LittleEndian.AppendUint32(make([]byte, 0, 4+headText.Len()+len(detail)), uint32(headText.Len()))
	content = append(append(content, headText.Bytes()...), detail...)
	if len(content) > maxParcel {
		return nil, fmt.Errorf("the evidence is larger than the limit of %d MiB", maxParcel>>20)
	}
	compressor, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20), zstd.WithLowerEncoderMem(true))
	if err != nil {
		return nil, err
	}
	return compressor.EncodeAll(content, []byte{parcelFormat}), nil
}

func throughGate(gate *redact.Redactor, document []byte) []byte {
	if document == nil {
		return nil
	}
	redacted, err := gate.JSON(document)
	if err != nil {
		return nil
	}
	return redacted
}

func unpackParcel(packed []byte) (parcel, error) {
	if len(packed) == 0 || packed[0] != parcelFormat {
		return parcel{}, errors.New("its format is not known to this version of wsxd")
	}
	decompressor, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxParcel))
	if err != nil {
		return parcel{}, err
	}
	defer decompressor.Close()
	content, err := decompressor.DecodeAll(packed[1:], nil)
	if err != nil {
		return parcel{}, fmt.Errorf("it is damaged, or unpacks to more than the limit of %d MiB: %w", maxParcel>>20, err)
	}
	if len(content) < 4 || uint64(binary.LittleEndian.Uint32(content)) > uint64(len(content)-4) {
		return parcel{}, errors.New("it is cut short")
	}
	detailStart := 4 + int(binary.LittleEndian.Uint32(content))
	var head parcelHead
	if err := json.Unmarshal(content[4:detailStart], &head); err != nil {
		return parcel{}, err
	}
	p := parcel{noDetail: fmt.Sprintf("%.300s", head.NoDetail), test: head.Test}
	if detailStart < len(content) {
		p = bareParcel(content[detailStart:])
		p.test = head.Test
	}
	for _, step := range head.Steps[max(0, len(head.Steps)-stepsKept):] {
		p.steps = append(p.steps, model.Step{Tick: step.Tick, Trace: strictOrNil(step.Trace), Input: strictOrNil(step.Input)})
	}
	return p, nil
}

// bareParcel takes a detail alone, as a plain peer sends it.
func bareParcel(detail []byte) parcel {
	strict, err := laxjson.Strict(detail)
	if err != nil {
		return parcel{noDetail: "the peer's detail is not JSON: " + err.Error()}
	}
	return parcel{detail: strict}
}

func strictOrNil(document []byte) []byte {
	strict, err := laxjson.Strict(document)
	if err != nil {
		return nil
	}
	return strict
}
