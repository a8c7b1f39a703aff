package render

import (
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/model"
)

func TestOnlyAProvenSearchWithoutAGapNamesAFirstTick(t *testing.T) {
	tick := func(t model.Tick) *model.Tick { return &t }
	for want, search := range map[string]model.Search{
		"first differs from ours at tick 9":                  {First: tick(9), LastEqual: tick(8), Proven: true},
		"at tick 5 and differs at tick 9":                    {First: tick(9), LastEqual: tick(5), Proven: true},
		"earlier (0 compared, from tick 0); no earlier tick": {First: tick(9), Proven: true},
		"earlier (0 compared, from tick 0); not everything":  {First: tick(9), LastEqual: tick(8)},
		"the search reached its limit":                       {First: tick(9), LastEqual: tick(8), Doubt: model.DoubtBudget},
		"equals ours in all that both kept":                  {LastEqual: tick(9), Proven: true},
		"found (0 compared, from tick 0); not everything":    {LastEqual: tick(9)},
	} {
		if got := Search(search); !strings.Contains(got, want) || !strings.HasPrefix(got, "as redacted") {
			t.Errorf("want %q in %q", want, got)
		}
	}
}
