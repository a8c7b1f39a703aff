package diff

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
)

// BenchmarkCompare diffs two states of each size. MB/s counts both; B/op bounds the memory used.
func BenchmarkCompare(b *testing.B) {
	unit := func(key string, i int, x float64) string {
		return fmt.Sprintf(`{"%s":%d,"kind":"archer","hp":%d,"pos":[%g,%g],"flags":{"seen":true}}`, key, i, i%100, float32(float64(i)*0.37+x), float32(i)/7)
	}
	for _, shape := range []struct {
		name         string
		ours, theirs func(i, n int) string
	}{
		{"one-change", func(i, _ int) string { return unit("id", i, 0) }, func(i, n int) string { return unit("id", i, float64(i/(n-1))) }},
		{"all-drift", func(i, _ int) string { return unit("id", i, 0) }, func(i, _ int) string { return unit("id", i, float64(i)*1e-7) }},
		{"reversed-ids", func(i, _ int) string { return unit("id", i, 0) }, func(i, n int) string { return unit("id", n-1-i, 0) }},
		{"shifted-ids", func(i, _ int) string { return unit("id", i, 0) }, func(i, _ int) string { return strings.Replace(unit("id", i, 0), strconv.Itoa(i), strconv.Itoa(i+1), 1) }},
		{"reversed-content", func(i, _ int) string { return unit("n", i, 0) }, func(i, n int) string { return unit("n", n-1-i, float64(i/(n-1))) }},
		{"reversed-numbers", func(i, _ int) string { return strconv.Itoa(1e6 + i) }, func(i, n int) string { return strconv.Itoa(1e6 + n - 1 - i) }},
		{"all-digits-differ", func(i, _ int) string { return strconv.Itoa(i % 5) }, func(i, _ int) string { return strconv.Itoa(5 + i%5) }},
	} {
		for _, mib := range []int{2, 16} {
			b.Run(fmt.Sprintf("%s/%dMiB", shape.name, mib), func(b *testing.B) {
				n := mib << 20 / (len(shape.ours(100_001, 0)) + 1)
				ours := []byte(numbers(n, func(i int) string { return shape.ours(i, n) }))
				theirs := []byte(numbers(n, func(i int) string { return shape.theirs(i, n) }))
				b.SetBytes(int64(len(ours) + len(theirs)))
				b.ReportAllocs()
				for b.Loop() {
					if result, err := Compare(ours, theirs, Options{Agreed: ours}); err != nil || !strings.Contains(result.Text(), " -> ") {
						b.Fatal(result, err)
					}
				}
			})
		}
	}
}
