package patch_test

import (
	"fmt"
	"testing"

	"github.com/wsxd/wsxd/internal/patch"
	"github.com/wsxd/wsxd/internal/record"
	"github.com/wsxd/wsxd/internal/testutil/crowd"
)

// BenchmarkPatch makes and applies one tick's patch, of records and of their JSON.
func BenchmarkPatch(b *testing.B) {
	for _, c := range [][2]int{{400, 10}, {4000, 10}, {400, crowd.Everything}, {4000, crowd.Everything}} {
		state := crowd.New(c[0], c[1])
		base := state.Record(nil)
		state.Step()
		target := state.Record(nil)
		for _, form := range []string{"record", "json"} {
			if form == "json" {
				base, _, _ = record.JSON(base)
				target, _, _ = record.JSON(target)
			}
			name, p := fmt.Sprintf("entities=%d/movingEvery=%d/%s/", c[0], c[1], form), patch.Make(nil, base, target)
			b.Run(name+"make", func(b *testing.B) {
				for b.Loop() {
					p = patch.Make(p[:0], base, target)
				}
				b.ReportMetric(float64(len(p)), "patch-B")
				b.ReportMetric(float64(len(target)), "state-B")
			})
			b.Run(name+"apply", func(b *testing.B) {
				for out := []byte(nil); b.Loop(); {
					out, _ = patch.Apply(out[:0], base, p, record.MaxSize)
				}
			})
		}
	}
}
