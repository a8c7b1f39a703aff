package replay

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/recording/compare"
)

const canBreak = `,"can":["break"]`

func breakAt(place *Place) *Break { return &Break{At: place, Ended: context.Background()} }

func TestBreakFindsItsPlace(t *testing.T) {
	buggy := fakeGame{hello: canBreak, bugAt: 211}
	var told []string
	first, launched := replayTo(t, Config{Break: breakAt(nil), Game: []string{"game"}, Notify: func(m string) { told = append(told, m) }}, buggy)
	mustContain(t, strings.Join(told, "|"), "add --reference, or record with --record-states")
	if len(launched) != 2 {
		t.Fatalf("%d launches", len(launched))
	}
	mustContain(t, strings.Join(launched[1].heard, " "), `{"type":"break","tick":211}`)

	// This game reproduces the bundle's recording, so only the report knows the place.
	bundled, err := compare.Open(first.Divergence.Bundle)
	must(t, err)
	defer bundled.Close()
	if _, launched = replayTo(t, Config{Break: breakAt(nil), Recording: bundled}, buggy); len(launched) != 1 {
		t.Fatalf("%d launches", len(launched))
	}
	mustContain(t, strings.Join(launched[0].heard, " "), `{"type":"break","tick":211}`)

	clean, launched := replayTo(t, Config{Break: breakAt(nil)}, fakeGame{hello: canBreak})
	mustContain(t, fmt.Sprint(len(launched), describe(clean)), "1match 600", "no difference to stop at")
}

func TestAGameThatCannotBreakIsPaused(t *testing.T) {
	cfg := Config{Break: breakAt(&Place{Tick: 211}), Game: []string{"game"}}
	cfg.Break.Controls = func() <-chan Command { return ReadCommands(strings.NewReader("step\n"), func(error) {}) }
	cfg.Scripted = true
	result, _ := replayTo(t, cfg, fakeGame{})
	mustContain(t, describe(result), "stopped-short 211/211", "paused before tick 211")

	cfg.Game = []string{"gdb", "--args", "game"}
	cfg.Notify = func(message string) {
		if found := regexp.MustCompile(`delete (.*) and continue`).FindStringSubmatch(message); found != nil {
			must(t, os.Remove(found[1]))
		}
	}
	result, _ = replayTo(t, cfg, fakeGame{})
	mustContain(t, describe(result), "match 600", "paused before tick 211")
}

func TestWithoutDebugger(t *testing.T) {
	for command, want := range map[string]string{
		"/usr/bin/gdb -ex run --args ./game -x": "[./game -x] true",
		"lldb-18 -- ./game":                     "[./game] true",
		"gdb ./game":                            "[] true",
		"./game --args x":                       "[] false",
	} {
		if got := fmt.Sprint(withoutDebugger(strings.Fields(command))); got != want {
			t.Errorf("%s: %s", command, got)
		}
	}
}

func FuzzPlace(f *testing.F) {
	f.Add("120:3")
	f.Add(" 7 ")
	f.Add("1:-1")
	f.Fuzz(func(t *testing.T, text string) {
		var place, again Place
		if place.UnmarshalText([]byte(text)) != nil {
			return
		}
		must(t, again.UnmarshalText([]byte(strings.TrimPrefix(place.flag(), "--break-at "))))
		if again.String() != place.String() {
			t.Errorf("%s became %s", &place, &again)
		}
	})
}
