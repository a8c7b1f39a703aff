package redact

import (
	"encoding/json"

	"github.com/wsxd/wsxd/internal/lazy"
)

var pathStep = lazy.Regexp(`[^.\[\]="]+`)

// PathKeys is JSON for an object whose keys are paths, such as units[].x. It returns nil for anything else.
func (r *Redactor) PathKeys(doc []byte) []byte {
	var members map[string]json.RawMessage
	if values, err := r.JSONValues(doc, 1); err != nil || json.Unmarshal(values, &members) != nil || members == nil {
		return nil
	}
	redacted := make(map[string]json.RawMessage, len(members))
	for path, value := range members {
		// An address spans several steps, and a name counts only as a whole one.
		redacted[pathStep.Get().ReplaceAllStringFunc(r.Key(path), r.Key)] = value
	}
	text, _ := json.Marshal(redacted) // the values were just read as JSON
	return text
}
