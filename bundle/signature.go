package bundle

import (
	"slices"

	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/laxjson"
	"github.com/wsxd/wsxd/internal/redact"
)

// signWithoutNames signs the evidence anew if a player's or a user's name may have replaced
// one of the game's own words. Of that second reading only the cause and the digest are kept.
func (b *builder) signWithoutNames() {
	hasToken := func(s analysis.Side) bool {
		return redact.HasPlaceholder(string(s.Detail)) || redact.HasPlaceholder(string(s.Trace))
	}
	sides := append([]analysis.Side{b.redacted.Ours, b.redacted.Theirs}, b.redacted.Further...)
	inLead := slices.ContainsFunc(b.report.Hints, redact.HasPlaceholder) // a watch is in no side's state
	if !inLead && !slices.ContainsFunc(sides, hasToken) && !slices.ContainsFunc(b.report.Differing, redact.HasPlaceholder) && !redact.HasPlaceholder(b.report.Contrib) {
		return
	}
	evidence := *b.Evidence
	evidence.Logs = nil
	var states [][]byte
	for _, side := range b.sides() {
		if state, err := laxjson.Strict(side.Detail); err == nil {
			states = append(states, state)
		}
	}
	signer := &builder{Evidence: &evidence, redactor: b.redactor.ForSignature(states...)}
	signer.admit()
	signer.redacted.Analyze()
	b.report.Cause, b.report.Signature, b.report.Akin = signer.report.Cause, signer.report.Signature, signer.report.Akin
}
