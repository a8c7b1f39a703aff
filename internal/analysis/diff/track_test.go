package diff

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/model"
)

// sideOf keeps a state for each tick from 1 on. "" is not kept, and a watch follows a bar.
func sideOf(states ...string) Side {
	return Side{"side", func(yield func(model.Moment, error) bool) {
		for i, text := range states {
			m := model.Moment{Tick: model.Tick(i + 1)}
			if detail, watch, found := strings.Cut(text, "|"); found {
				m.Detail, m.Watch = []byte(detail), []byte(watch)
			} else if text != "" {
				m.Detail = []byte(text)
			}
			if !yield(m, nil) {
				return
			}
		}
	}}
}

func track(path string, options TrackOptions, sides ...Side) (*Track, error) {
	parsed, err := ParsePath(path)
	if err != nil {
		return nil, err
	}
	return parsed.Track(sides, options)
}

func runsOf(t *Track) (text string) {
	for _, run := range t.Runs {
		text += fmt.Sprintf("%d..%d", run.From, run.To)
		for _, value := range run.Values {
			if value == nil {
				value = new("?")
			}
			text += " " + *value
		}
		text += map[bool]string{true: "!; ", false: "; "}[run.Differs]
	}
	return strings.TrimSuffix(text, "; ")
}

func TestTrackFollowsTheEntity(t *testing.T) {
	second := func(x int) string { return fmt.Sprintf(`{"u":[{"id":1,"x":0},{"id":54,"x":%d}]}`, x) }
	first := func(x int) string { return fmt.Sprintf(`{"u":[{"id":54,"x":%d}]}`, x) }
	got, err := track("u[0].x", TrackOptions{Tick: 5, Types: typesOf(t, `{"u[].x":"fixed1"}`)},
		sideOf(second(2), second(2), second(2), second(3), first(3), first(4), `{"u":[]}`),
		sideOf("", second(2), first(2), first(5), first(5), first(4), first(4)))
	if err != nil {
		t.Fatal(err)
	}
	if want := "1..1 1.0 ?; 2..3 1.0 1.0; 4..5 1.5 2.5!; 6..6 2.0 2.0; 7..7 (none) 2.0!"; runsOf(got) != want || got.Path != "u[id=54].x" {
		t.Errorf("%s: got %s", got.Path, runsOf(got))
	}
	c := got.Comparisons[0]
	if *c.LastEqual != 3 || *c.First != 4 || *c.MetAgain != 6 || !c.DiffersAtEnd || c.Compared != 6 ||
		c.Differences[0].String() != "u[id=54].x 1.5 -> 2.5  # 2 steps of fixed1: 3 -> 5" {
		t.Errorf("got %+v", c)
	}
}

func TestTrackPaths(t *testing.T) {
	const state = `{"units":[{"name":"a b","hp":1},{"name":"c","hp":2}],"a.b":3,"ram":"00aabb","home":"%USERNAME%"}|{"radius":4}`
	options := TrackOptions{Types: typesOf(t, `{"ram":[{"offset":1,"size":2,"name":"country"}]}`)}
	for path, want := range map[string]string{
		`units[name="a b"].hp`: "1..1 1", `units[hp=2.0].name`: `1..1 "c"`, `["a.b"]`: "1..1 3", `watch.radius`: "1..1 4",
		`ram[0x2]`: `1..1 "bb"`, `ram.country`: `1..1 "aabb"`, `ram[3]`: "is a string", `home[0]`: "is a string",
		`Unit[0].hp`: "try units[0].hp", `hp`: "try units[0].hp", `units.hp`: "try units[0].hp", `units[0].zzz`: "it has name, hp",
		`units[2]`: "has 2 elements", `units[hp=9]`: "the hp 1, 2", `units[id=9]`: `has a field "id"`, `units[].hp`: "pick one",
		`watch.raduis`: "try watch.radius", `units[x]`: "is no index", `units..hp`: "name is missing", `units[0]hp`: "expected . or [", ` `: "empty",
	} {
		got, err := track(path, options, sideOf(state))
		if err == nil && runsOf(got) != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %+v, %v; want %s", path, got, err, want)
		}
	}
	if _, err := track("a", options, sideOf("")); !errors.Is(err, ErrNoStates) {
		t.Errorf("without states: %v", err)
	}
	got, _ := track("home", options, sideOf(state), sideOf(`{"home":"kim"}`))
	if c := got.Comparisons[0]; c.First != nil || c.Compared != 0 || c.Hidden != 1 {
		t.Errorf("a placeholder gave %+v", c)
	}
}

func TestAFieldOfTheOtherPartIsSuggested(t *testing.T) {
	const state = `{"u":[{"id":7,"hp":1}]}|{"u":[{"id":6,"radius":2},{"id":7,"radius":4}],"plan":1}`
	for path, want := range map[string]string{
		`u[id=7].radius`: "; try watch.u[id=7].radius", `u[0].radius`: "; try watch.u[id=7].radius", `plan`: "; try watch.plan",
		`watch.u[1].hp`: "; try u[id=7].hp", `u[id=7].zzz`: "; it has id, hp",
	} {
		if _, err := track(path, TrackOptions{}, sideOf(state)); err == nil || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", path, err, want)
		}
	}
}

func FuzzTrack(f *testing.F) {
	f.Add(`u[1].x`, `{"u":[{"index":0},{"index":1,"id":2,"x":"00ff"}]}`)
	f.Add(`u[id=2].x[1]`, `{"u":[{"id":2,"x":"00ff"}]}`)
	f.Fuzz(func(t *testing.T, path, state string) {
		if got, err := track(path, TrackOptions{}, sideOf(state), sideOf(state)); err == nil && got.Comparisons[0].First != nil {
			t.Errorf("a state differs from itself: %s", runsOf(got))
		}
	})
}
