package render

import (
	"cmp"
	"fmt"

	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/model"
)

// History says what an entry with one side's past holds.
func History(h analysis.History) string {
	if h.From == h.To {
		return fmt.Sprintf("%s: tick %d", h.Entry, h.From)
	}
	return fmt.Sprintf("%s: %d ticks, from %d to %d", h.Entry, h.Ticks, h.From, h.To)
}

var doubts = map[model.Doubt]string{
	model.DoubtBudget:  "the search reached its limit, which no flag raises: `wsxd run --record-states` keeps every tick for `wsxd inspect --field`",
	model.DoubtStrings: "strings were ignored, since redaction replaced a name on one side only",
	model.DoubtNoState: "one side had no state of the desync's tick",
}

// Search says where the kept states first differed, and how far that is known.
func Search(s model.Search) string {
	var text, why string
	if !s.Proven {
		why = "; " + cmp.Or(doubts[s.Doubt], "not everything could be compared")
	}
	switch {
	case s.First == nil && s.Proven:
		text = "up to the desync it equals ours in all that both kept"
	case s.First == nil:
		text = "no difference from ours was found"
	case !s.Proven || s.LastEqual == nil:
		text = fmt.Sprintf("it differs from ours at tick %d, and may have earlier", *s.First)
		why = cmp.Or(why, "; no earlier tick was kept by both, and `--detail-memory` keeps more")
	case *s.LastEqual+1 != *s.First:
		text = fmt.Sprintf("it equals ours at tick %d and differs at tick %d, and no tick between was kept by both", *s.LastEqual, *s.First)
	default:
		text = fmt.Sprintf("in what both kept, it first differs from ours at tick %d", *s.First)
	}
	return fmt.Sprintf("as redacted, %s (%d compared, from tick %d)%s", text, s.Compared, s.From, why)
}
