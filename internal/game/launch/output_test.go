package launch

import (
	"fmt"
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

func TestACrashLeavesNoPartOfALine(t *testing.T) {
	const first, last = "ready\n", "Jane Doe at 203.0.113.77 sent correct horse battery"
	for cut := 1; cut <= len(last); cut++ {
		var log strings.Builder
		lines := lineWriter{out: &log}
		lines.write([]byte(first + last[:cut]))
		lines.flush()
		lines.write([]byte(last[cut:] + "\n")) // from a process that the game left behind
		if want := fmt.Sprintf("%s(an unfinished line of %d bytes was left out)\n", first, cut); log.String() != want {
			t.Fatalf("got %q", &log)
		}
	}
}
