package gamesock

import (
	"fmt"
	"slices"
	"strings"

	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/model"
)

const maxFieldTypes = 256 << 10

// decodeDeclarations reads the members of begin without which a match can go on.
func (p *parser) decodeDeclarations(begin *Begin) {
	if p.optional(func() { begin.FieldTypes = p.fieldTypes() }) {
		begin.FieldTypes = nil
	}
	if p.optional(func() { begin.Compare = p.compare() }) {
		begin.Compare = nil
	}
	p.optional(func() { begin.Authority = p.flag(fieldAuthority) })
}

// optional reports whether decode failed, which then costs only its member.
func (p *parser) optional(decode func()) (failed bool) {
	before := p.err
	p.err = nil
	if decode(); p.err != nil {
		p.notePartial(p.err)
	}
	failed, p.err = p.err != nil, before
	return failed
}

func (p *parser) fieldTypes() []byte {
	if !p.has(fieldFieldTypes) || isEmpty(p.values[fieldFieldTypes].Text) {
		return nil
	}
	declared := p.values[fieldFieldTypes]
	switch {
	case len(declared.Text) > maxFieldTypes:
		p.failf("%q is longer than the limit of %d KiB", fieldFieldTypes, maxFieldTypes>>10)
	case declared.Text[0] != '{':
		p.wrong(fieldFieldTypes, declared.Text, `an object, such as {"units[].x":"fixed16"}`)
	default:
		if _, err := diff.ParseFieldTypes(declared.Strict()); err != nil {
			p.failf("in %q: %w", fieldFieldTypes, err)
		}
	}
	return declared.Strict()
}

func (p *parser) compare() (parts []string) {
	known := model.StepParts
	var named [len(known)]bool
	p.list(fieldCompare, maxReasons, func(element []byte) {
		if i := slices.Index(known[:], strings.ToLower(asText(element))); i >= 0 {
			named[i] = true
		} else {
			p.wrong(fieldCompare, element, fmt.Sprintf("only %q and %q", known[0], known[1]))
		}
	})
	for i, part := range known {
		if named[i] {
			parts = append(parts, part)
		}
	}
	return parts
}
