package live

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/klauspost/compress/zstd"

	"github.com/wsxd/wsxd/internal/game"
	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/laxjson"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/redact"
)

// Extended peers exchange the evidence of one tick packed as:
//
//	u8 format (1), then one zstd frame of:
//	  u32 little-endian length, that many bytes of packedHead as JSON, the detail
const (
	packFormat = 1
	// maxUnpacked leaves room for the steps, and for placeholders longer than what they replace.
	maxUnpacked = gamesock.MaxDetail + 8<<20
)

type sharedEvidence struct {
	game.TickEvidence
	// test marks a hash that was corrupted on purpose.
	test bool
}

type packedHead struct {
	NoDetail string       `json:"noDetail,omitempty"`
	Test     bool         `json:"test,omitempty"`
	Steps    []packedStep `json:"steps"`
}

type packedStep struct {
	Tick  uint32          `json:"tick"`
	Trace json.RawMessage `json:"trace,omitempty"`
	Input json.RawMessage `json:"input,omitempty"`
}

// pack redacts and compresses. What cannot be redacted stays on this machine.
func (e sharedEvidence) pack(redactor *redact.Redactor) ([]byte, error) {
	head := packedHead{NoDetail: redactor.String(e.NoDetail), Test: e.test}
	detail := redactJSON(redactor, e.Detail)
	if detail == nil && e.Detail != nil {
		head.NoDetail = "its detail could not be redacted"
	}
	for _, step := range e.Steps {
		packed := packedStep{Tick: step.Tick, Input: redactJSON(redactor, step.Input)}
		if step.Trace != nil {
			packed.Trace, _ = redactor.JSONValues(step.Trace, 1) // nil on an error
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
	if len(content) > maxUnpacked {
		return nil, fmt.Errorf("the evidence is larger than the limit of %d MiB", maxUnpacked>>20)
	}
	compressor, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20), zstd.WithLowerEncoderMem(true))
	if err != nil {
		return nil, err
	}
	return compressor.EncodeAll(content, []byte{packFormat}), nil
}

func redactJSON(redactor *redact.Redactor, document []byte) []byte {
	if document == nil {
		return nil
	}
	redacted, err := redactor.JSON(document)
	if err != nil {
		return nil
	}
	return redacted
}

func unpack(packed []byte) (sharedEvidence, error) {
	if len(packed) == 0 || packed[0] != packFormat {
		return sharedEvidence{}, errors.New("its format is not known to this version of wsxd")
	}
	decompressor, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxUnpacked))
	if err != nil {
		return sharedEvidence{}, err
	}
	defer decompressor.Close()
	content, err := decompressor.DecodeAll(packed[1:], nil)
	if err != nil {
		return sharedEvidence{}, fmt.Errorf("it is damaged, or unpacks to more than the limit of %d MiB: %w", maxUnpacked>>20, err)
	}
	if len(content) < 4 || uint64(binary.LittleEndian.Uint32(content)) > uint64(len(content)-4) {
		return sharedEvidence{}, errors.New("it is cut short")
	}
	detailStart := 4 + int(binary.LittleEndian.Uint32(content))
	var head packedHead
	if err := json.Unmarshal(content[4:detailStart], &head); err != nil {
		return sharedEvidence{}, err
	}
	e := sharedEvidence{game.TickEvidence{NoDetail: fmt.Sprintf("%.300s", head.NoDetail)}, head.Test}
	if detailStart < len(content) {
		e.TickEvidence = bareEvidence(content[detailStart:])
	}
	for _, step := range head.Steps[max(0, len(head.Steps)-game.StepsKept):] {
		e.Steps = append(e.Steps, model.Step{Tick: step.Tick, Trace: strictOrNil(step.Trace), Input: strictOrNil(step.Input)})
	}
	return e, nil
}

// bareEvidence takes a detail alone, as a plain peer sends it.
func bareEvidence(detail []byte) game.TickEvidence {
	strict, err := laxjson.Strict(detail)
	if err != nil {
		return game.TickEvidence{NoDetail: "the peer's detail is not JSON: " + err.Error()}
	}
	return game.TickEvidence{Detail: strict}
}

func strictOrNil(document []byte) []byte {
	strict, err := laxjson.Strict(document)
	if err != nil {
		return nil
	}
	return strict
}
