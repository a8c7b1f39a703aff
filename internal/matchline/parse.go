package matchline

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/wsxd/wsxd/internal/render/term"
)

// Parse reads a Batch. A line that cannot be counted is refused alone, and is nil in lines.
// Unknown keys are passed over, so that a later daemon may add some.
func Parse(body []byte) (lines []*Line, refused []Refusal, err error) {
	var batch struct {
		Format int               `json:"format"`
		Lines  []json.RawMessage `json:"lines"`
	}
	err = json.Unmarshal(bytes.TrimPrefix(body, []byte("\ufeff")), &batch)
	switch {
	case batch.Format > Format:
		return nil, nil, fmt.Errorf("this hub reads match lines of format %d, not %d; update it", Format, batch.Format)
	case err != nil || batch.Format != Format || batch.Lines == nil:
		return nil, nil, fmt.Errorf(`the body must be JSON like {"format":%d,"lines":[…]}`, Format)
	case len(batch.Lines) > MaxLines:
		return nil, nil, fmt.Errorf("a request has at most %d lines", MaxLines)
	}
	lines = make([]*Line, len(batch.Lines))
	for i, text := range batch.Lines {
		line := new(Line)
		err := json.Unmarshal(text, line)
		if err == nil {
			err = line.Check()
		}
		if err != nil {
			refused = append(refused, Refusal{i, term.Clip(err.Error(), 200)})
		} else {
			lines[i] = line
		}
	}
	return lines, refused, nil
}
