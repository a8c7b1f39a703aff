package view

import (
	"cmp"
	"slices"
	"strings"

	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/model"
)

const (
	fieldsMost  = 32
	valuesInAll = 100_000
)

// field has a value for each side and frame, which is nil where that side kept no state.
type field struct {
	Path    string      `json:"path"`
	Command string      `json:"command"`
	Values  [][]*string `json:"values"`
}

// worthPlotting returns the field that the analysis singles out, and then a few of the others.
func worthPlotting(changes []diff.Change) (paths []string) {
	if key := analysis.KeyChange(changes); key != nil {
		changes = append([]diff.Change{*key}, diff.Varied(changes, fieldsMost/2)...)
	}
	for _, c := range changes {
		if c.Where != "" { // The start of a long text, which is all that a value shows, may be equal.
			if words := strings.Fields(c.Where); len(words) > 1 && words[0] == "byte" {
				paths = append(paths, cmp.Or(c.IDPath, c.Path)+"["+words[1]+"]")
			}
			continue
		}
		// These paths name a whole list, or a place in it that the other side fills with something else.
		if c.Trait != diff.Order && c.Trait != diff.Renumbered && c.Trait != diff.Moved && (c.Trait != diff.Missing || c.IDPath != "" || !strings.HasSuffix(c.Path, "]")) {
			paths = append(paths, cmp.Or(c.IDPath, c.Path))
		}
	}
	return paths
}

// plot follows the fields that differ at the origin, at the desync and then anywhere. It reads the sides again, to hold one state at a time.
func (s *Source) plot(t *Timeline, sides []diff.Side, types diff.FieldTypes) {
	wanted := []string{s.field}
	for _, essential := range []bool{true, false} {
		for _, f := range t.Frames {
			if essential == s.isEssential(f.Tick) {
				wanted = append(wanted, f.plotted...)
			}
		}
	}
	var paths []diff.Path
	most := min(fieldsMost, 1+valuesInAll/len(sides)/len(t.Frames))
	for _, text := range wanted {
		if len(paths) == most || slices.ContainsFunc(t.Fields, func(f field) bool { return f.Path == text }) {
			continue
		}
		if path, err := diff.ParsePath(text); err == nil {
			f := field{Path: text, Command: s.inspectCommand() + " --field " + word(text, "PATH")}
			for range sides {
				f.Values = append(f.Values, make([]*string, len(t.Frames)))
			}
			paths, t.Fields = append(paths, path), append(t.Fields, f)
		}
	}
	for n := 0; n < len(sides) && paths != nil; n++ {
		for m, err := range sides[n].Moments {
			s.Pause()
			at, shown := slices.BinarySearchFunc(t.Frames, m.Tick, func(f frame, tick model.Tick) int { return cmp.Compare(f.Tick, tick) })
			if err != nil && n >= 2 { // Comparing has noted those of the first two.
				t.noteUnread(sides[n], err)
			} else if err == nil && shown {
				for i, value := range diff.ValuesAt(m, paths, types) {
					t.Fields[i].Values[n][at] = value
				}
			}
		}
	}
}
