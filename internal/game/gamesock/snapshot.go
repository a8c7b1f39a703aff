package gamesock

import (
	"slices"
	"strings"

	"github.com/segmentio/asm/base64"
)

// can passes over what is no list of words, since a game may have had a member of this name before it had a meaning.
func (p *parser) can() (words []string) {
	before := p.err
	p.err = nil
	p.list(fieldCan, maxReasons, func(element []byte) {
		if element[0] != '"' || len(element) > maxName {
			return
		}
		if word := strings.ToLower(asText(element)); !slices.Contains(words, word) {
			words = append(words, word)
		}
	})
	p.err = before
	return words
}

// decodeSnapshot quotes none of the data in its errors, since those are logged.
func (p *parser) decodeSnapshot() *Snapshot {
	if reason := p.text(fieldError, MaxLine); reason != "" {
		reason = strings.ToValidUTF8(strings.Clone(reason[:min(len(reason), maxText)]), "")
		return &Snapshot{Origin: p.origin, Tick: p.uint32Or(fieldTick, 0), Error: reason}
	}
	snapshot := &Snapshot{Origin: p.origin, Tick: p.tick()}
	if p.require(fieldData); p.err != nil {
		return nil
	}
	token, err := p.values[fieldData].Text, errNotBase64
	if token[0] == '"' {
		snapshot.Data, err = fromBase64(unquote(token))
	}
	switch {
	case err != nil:
		p.failf(`%q must be a string of base64, with "+", "/" and its padding`, fieldData)
	case len(snapshot.Data) > MaxSnapshot:
		p.failf("%q has %d bytes, more than the limit of %d; compress the snapshot", fieldData, len(snapshot.Data), MaxSnapshot)
	}
	return snapshot
}

// fromBase64 uses vector instructions, since a synctest reads a snapshot at every tick.
func fromBase64(text []byte) ([]byte, error) {
	data := make([]byte, base64.StdEncoding.DecodedLen(len(text)))
	size, err := base64.StdEncoding.Decode(data, text)
	if err != nil {
		return nil, err
	}
	return data[:size], nil
}
