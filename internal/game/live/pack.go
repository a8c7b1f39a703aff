package live

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/wsxd/wsxd/internal/game"
	"github.com/wsxd/wsxd/internal/game/content"
	"github.com/wsxd/wsxd/internal/game/fetch"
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
	// files are ours if they were hashed too late for the environment, and toldFiles are a peer's.
	files     content.Set
	toldFiles *content.Summary
}

type packedHead struct {
	NoDetail string          `json:"noDetail,omitempty"`
	Test     bool            `json:"test,omitempty"`
	Steps    []packedStep    `json:"steps"`
	Course   *model.Course   `json:"course,omitempty"`
	Files    json.RawMessage `json:"files,omitempty"`
}

type packedStep struct {
	Tick  uint32          `json:"tick"`
	Trace json.RawMessage `json:"trace,omitempty"`
	Input json.RawMessage `json:"input,omitempty"`
}

// notes is the packedHead: all but the detail, redacted. What cannot be redacted stays on this machine.
func (e sharedEvidence) notes(redactor *redact.Redactor) []byte {
	head := packedHead{NoDetail: redactor.String(e.NoDetail), Test: e.test, Course: e.Course, Files: e.files.Tell(redactor.String)}
	for _, step := range e.Steps {
		head.Steps = append(head.Steps, packedStep{Tick: step.Tick, Trace: redactTrace(redactor, step.Trace), Input: redactJSON(redactor, step.Input)})
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(head) // the redactor has checked the JSON, and a peer refuses empty notes
	return text.Bytes()
}

// pack redacts and compresses.
func (e sharedEvidence) pack(redactor *redact.Redactor) ([]byte, error) {
	detail := redactJSON(redactor, e.Detail)
	if detail == nil && e.Detail != nil {
		e.NoDetail = "its detail could not be redacted"
	}
	notes := e.notes(redactor)
	body := slices.Concat(binary.LittleEndian.AppendUint32(nil, uint32(len(notes))), notes, detail)
	if len(body) > maxUnpacked {
		return nil, fmt.Errorf("the evidence is larger than the limit of %d MiB", maxUnpacked>>20)
	}
	return fetch.Compress([]byte{packFormat}, body), nil
}

func redactTrace(redactor *redact.Redactor, trace []byte) []byte {
	redacted, _ := redactor.JSONValues(trace, 1) // nil on an error
	return redacted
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
	body, err := fetch.Decompress(packed[1:], maxUnpacked)
	if err != nil {
		return sharedEvidence{}, err
	}
	if len(body) < 4 || uint64(binary.LittleEndian.Uint32(body)) > uint64(len(body)-4) {
		return sharedEvidence{}, errors.New("it is cut short")
	}
	detailStart := 4 + int(binary.LittleEndian.Uint32(body))
	e, err := parseNotes(body[4:detailStart])
	if err == nil && detailStart < len(body) {
		bare := bareEvidence(body[detailStart:])
		e.Detail, e.NoDetail = bare.Detail, bare.NoDetail
	}
	return e, err
}

func parseNotes(notes []byte) (sharedEvidence, error) {
	var head struct {
		packedHead
		// An array drops what is beyond its length, so millions of empty steps take no memory.
		Steps  [game.StepsKept]*packedStep `json:"steps"`
		Course *toldCourse                 `json:"course"`
	}
	if err := json.Unmarshal(notes, &head); err != nil {
		return sharedEvidence{}, err
	}
	e := sharedEvidence{test: head.Test, toldFiles: content.ParseSummary(head.Files)}
	e.NoDetail, e.Course = fmt.Sprintf("%.300s", head.NoDetail), head.Course.checked()
	for _, step := range head.Steps {
		if step == nil {
			break
		}
		e.Steps = append(e.Steps, model.Step{Tick: step.Tick, Trace: strictOrNil(step.Trace), Input: strictOrNil(step.Input)})
	}
	return e, nil
}

// toldCourse is a peer's model.Course, in arrays one longer than it may need.
type toldCourse struct {
	Loads         [model.MaxLoads + 1]*model.Tick         `json:"loads"`
	Rollbacks     [model.MaxRollbacks + 1]*model.Rollback `json:"rollbacks"`
	RollbacksFrom model.Tick                              `json:"rollbacksFrom"`
}

// checked returns nil for a course that no game can have taken, or that is too long to be kept whole.
func (t *toldCourse) checked() *model.Course {
	if t == nil || t.Loads[model.MaxLoads] != nil || t.Rollbacks[model.MaxRollbacks] != nil {
		return nil
	}
	course := &model.Course{RollbacksFrom: t.RollbacksFrom}
	for _, load := range t.Loads {
		if load != nil {
			course.Loads = append(course.Loads, *load)
		}
	}
	slices.Sort(course.Loads)
	for _, r := range t.Rollbacks {
		switch {
		case r == nil:
		case r.From > r.To || r.Changed != nil && (*r.Changed < r.From || *r.Changed > r.To):
			return nil
		default:
			course.Rollbacks = append(course.Rollbacks, *r)
		}
	}
	return course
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
