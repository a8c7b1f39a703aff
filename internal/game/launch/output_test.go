package launch

import (
	"slices"
	"strings"
	"testing"
)

func TestALongLineIsKeptOrLeftOutButNeverSplit(t *testing.T) {
	const id = "76561198000000042 "
	kept := strings.Repeat(id, 100<<10/len(id)) + "\n"
	var log strings.Builder
	lines := lineWriter{out: &log}
	for piece := range slices.Chunk([]byte(kept+strings.Repeat(id, 1<<20/len(id))+"\nlast"), copyBufferSize) {
		lines.write(piece)
	}
	lines.flush()
	if rest, whole := strings.CutPrefix(log.String(), kept); !whole || strings.Contains(rest, "00") || !strings.HasSuffix(rest, "left out)\nlast\n") {
		t.Errorf("the first line is whole: %v; then comes %.80q", whole, rest)
	}
}
