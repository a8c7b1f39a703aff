package triage

import (
	"fmt"
	"slices"
	"strings"

	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/rules"
)

// difference says in what two states differ: by fields without their indexes, where both are known, and by hashes.
type difference struct{ fields, hashes []string }

func (d *desync) between(a, b *model.State, detailA, detailB []byte) difference {
	mismatch := rules.Mismatch{Ours: *a, Theirs: *b, List: d.header.Contributors}
	stepsA, stepsB := rules.WithoutInput(a.Steps, b.Steps)
	hashes := append(rules.DifferingComponents(d.header.Components, mismatch.ComponentMask()), rules.DifferingSteps(stepsA, stepsB)...)
	var fields *diff.Result
	if detailA != nil && detailB != nil {
		fields, _ = diff.Compare(detailA, detailB, diff.Options{OtherKeys: true}) // nil if one is not JSON
	}
	return newDifference(fields, hashes, mismatch.Contributor())
}

func newDifference(fields *diff.Result, components []string, contributor string) difference {
	d := difference{hashes: components}
	if contributor != "" {
		d.hashes = append(slices.Clip(components), contributor)
	}
	if fields != nil {
		for _, path := range fields.Paths {
			d.fields = append(d.fields, path.Path)
		}
	}
	return d
}

// touches reports whether two differences have a field in common, or for want of fields a hash.
// Where not even hashes tell, nothing speaks against it.
func (d difference) touches(other difference) bool {
	a, b := d.fields, other.fields
	if len(a) == 0 || len(b) == 0 {
		a, b = d.hashes, other.hashes
	}
	return len(a) == 0 || len(b) == 0 || slices.ContainsFunc(a, func(name string) bool { return slices.Contains(b, name) })
}

func (d difference) String() string {
	const most = 3
	names := d.fields
	if len(names) == 0 {
		names = d.hashes
	}
	switch {
	case len(names) == 0:
		return "the hash"
	case len(names) > most:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
