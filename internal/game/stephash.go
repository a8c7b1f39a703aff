package game

import (
	"bytes"
	"encoding/binary"
	"hash"
	"hash/fnv"
	"slices"

	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/laxjson"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/rules"
)

// stepHasher hashes the traces and inputs that a game has count. Peers compare its
// hashes and recordings hold them, so what it makes of a tick must never change.
type stepHasher struct {
	counts  [len(model.StepParts)]bool
	sum     hash.Hash64
	scratch []byte
}

// newStepHasher returns nil if nothing counts.
func newStepHasher(compare []string) *stepHasher {
	if len(compare) == 0 {
		return nil
	}
	h := &stepHasher{sum: fnv.New64a()}
	for part, name := range model.StepParts {
		h.counts[part] = slices.Contains(compare, name)
	}
	return h
}

// steps is 0, which agrees with everything, for a tick of which a part may be missing.
func (h *stepHasher) steps(tick *gamesock.Tick) uint64 {
	if h == nil || tick.Partial {
		return 0
	}
	var trace, input uint64
	if h.counts[0] {
		h.sum.Reset()
		eachElement(tick.Trace, h.entry)
		trace = h.sum.Sum64()
	}
	if h.counts[1] && tick.Input != nil {
		input, _ = laxjson.HashValue(tick.Input) // the socket has checked it
	}
	return rules.JoinSteps([...]uint64{trace, input}, h.counts)
}

func eachElement(array []byte, visit func([]byte)) {
	if it := laxjson.Iterate(array, 0); it.Peek() == '[' {
		for range it.Entries() {
			element, _ := it.Value()
			visit(element.Text)
		}
	}
}

// entry reads an entry as a bundle does: a bare string is its site, and what has neither site nor value is its value.
func (h *stepHasher) entry(text []byte) {
	var site, value, scope, entity, local []byte
	switch it := laxjson.Iterate(text, 0); it.Peek() {
	case '"':
		site = text
	case '{':
		members := [...]struct {
			name string
			text *[]byte
		}{{`"site"`, &site}, {`"value"`, &value}, {`"scope"`, &scope}, {`"entity"`, &entity}, {`"local"`, &local}}
		for name := range it.Entries() {
			found, _ := it.Value()
			for _, member := range members {
				if bytes.EqualFold(text[name.Start:name.End], []byte(member.name)) && string(found.Text) != "null" {
					*member.text = found.Text
				}
			}
		}
	}
	if string(local) == "true" || string(local) == "1" {
		return
	}
	if site == nil && value == nil {
		value = text
	}
	h.site(site)
	h.value(value)
	h.value(entity)
	eachElement(scope, h.site)
	h.write(append(h.scratch[:0], '\n'))
}

func (h *stepHasher) write(text []byte) {
	h.scratch = text
	_, _ = h.sum.Write(text) // a hash never fails
}

func (h *stepHasher) value(text []byte) {
	sum, _ := laxjson.HashValue(text) // 0 for none
	h.write(binary.LittleEndian.AppendUint64(h.scratch[:0], sum))
}

func (h *stepHasher) site(text []byte) {
	if len(text) == 0 || text[0] != '"' {
		h.value(text)
		return
	}
	site := bareSite(laxjson.AppendUnquoted(h.scratch[:0], text))
	h.write(append(append(h.scratch[:0], site...), 0))
}

// bareSite leaves of a place in the source only its file's name, in lower case. Folders,
// lines and the spelling of functions vary between builds that play alike. It changes site.
func bareSite(site []byte) []byte {
	start := bytes.LastIndexAny(site, `/\`) + 1
	end, inSource := len(site), start > 0
	for i := start; i < end; i++ {
		if c := site[i]; c >= 'A' && c <= 'Z' {
			site[i] += 'a' - 'A'
		} else if rest := bytes.TrimPrefix(site[i+1:], []byte("line ")); (c == ':' || c == '(') && len(rest) > 0 && rest[0] >= '0' && rest[0] <= '9' {
			end, inSource = i, true
		}
	}
	if site = site[start:end]; inSource {
		site = site[bytes.LastIndexAny(site, " (@")+1:]
	}
	return site
}
