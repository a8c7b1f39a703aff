package game

import (
	"bytes"
	"fmt"
	"hash/fnv"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	// maxSetupText leaves room for redaction's codes within what a report keeps of a value.
	maxSetupText = 768
	// Of a longer setup, the members up to shortMember bytes are still spelled out.
	shortMember = 64
	// longestPlainNumber is shorter than any account's id.
	longestPlainNumber = 9
)

// describeSetup spells equal setups alike. What is too long becomes its outline.
func describeSetup(setup []byte) string {
	text := sortedJSON(setup)
	if len(text) <= maxSetupText {
		return text
	}
	var members map[string]jsontext.Value
	if json.Unmarshal([]byte(text), &members) != nil {
		return outline([]byte(text))
	}
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(members)) {
		value := string(members[name])
		if len(value) > shortMember {
			value = `"` + outline(members[name]) + `"`
		}
		quoted, _ := jsontext.AppendQuote(nil, name) // it was just read as JSON
		parts = append(parts, string(quoted)+":"+value)
	}
	if short := "{" + strings.Join(parts, ",") + "}"; len(short) <= maxSetupText {
		return short
	}
	return outline([]byte(text))
}

// outline hashes a value's shape, flags and short numbers. Text and ids are left out: a hash
// of them could be guessed, and one of their redacted forms would differ from machine to machine.
func outline(value []byte) string {
	hash, decoder := fnv.New64a(), jsontext.NewDecoder(bytes.NewReader(value), jsontext.AllowDuplicateNames(true))
	for token, err := decoder.ReadToken(); err == nil; token, err = decoder.ReadToken() {
		if _, _ = hash.Write([]byte{byte(token.Kind())}); token.Kind() == '0' && len(token.String()) <= longestPlainNumber {
			_, _ = io.WriteString(hash, token.String())
		}
	}
	return fmt.Sprintf("(long, outline %016x)", hash.Sum64())
}
