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
	for piece := range slices.Chunk([]byte(kept+strings.Repeat(id, 1<<20/len(id))+"\nlast\n"), copyBufferSize) {
		lines.write(piece)
	}
	lines.flush()
	if rest, whole := strings.CutPrefix(log.String(), kept); !whole || strings.Contains(rest, "00") || !strings.HasSuffix(rest, "left out)\nlast\n") {
		t.Errorf("the first line is whole: %v; then comes %.80q", whole, rest)
	}
}

func TestACrashLeavesTheLastWordsButNoHalfOfOne(t *testing.T) {
	var log strings.Builder
	lines := lineWriter{out: &log}
	lines.write([]byte("ready\nlost the peer 203.0.11"))
	lines.flush()
	lines.write([]byte("3.77\n")) // from a process that the game left behind
	if log.String() != "ready\nlost the peer <cut off>\n" {
		t.Errorf("got %q", &log)
	}
}
