package main

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/recording/wsr"
	"github.com/wsxd/wsxd/internal/render"
	"github.com/wsxd/wsxd/internal/render/term"
	"github.com/wsxd/wsxd/internal/states"
)

func TestAFieldOfTwoRecordingsAsText(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	side := func(name string, radii ...int) diff.Side {
		file, err := os.Create(filepath.Join(t.TempDir(), "match.wsr"))
		must(err)
		defer file.Close()
		w, err := wsr.NewWriter(file, wsr.Header{Wsxd: "1"}, 0)
		must(err)
		for tick, radius := range radii {
			must(w.State(uint32(tick), states.TextOf([]byte(`{}`), fmt.Appendf(nil, `{"radius":%d}`, radius)), nil))
		}
		must(w.FlushStates())
		must(w.Finish(wsr.Marks{}, wsr.EndMatch))
		source, err := recordingSource(file.Name())
		must(err)
		source.sides[0].Name = name
		return source.sides[0]
	}
	path, err := diff.ParsePath("watch.radius")
	must(err)
	track, err := path.Track([]diff.Side{side("ours", 1, 1, 1, 2, 2, 2), side("theirs", 1, 1, 1, 1, 2)}, diff.TrackOptions{})
	must(err)
	const want = `# watch.radius
tick  ours  theirs
0..2  1     1
3     2     1  first differs
4     2     2  equal again
5     2     ?
# ? is a tick that the side did not keep
# theirs: first differs at tick 3; equal again at tick 4, and at the last compared
watch.radius 2 -> 1
# next: break on writes to this field in tick 3.
`
	var plain term.Palette
	if got := render.FieldTrack(track, plain); got != want {
		t.Errorf("got\n%s", got)
	}
}
