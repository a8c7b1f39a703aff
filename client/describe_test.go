package client_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/wsxd/wsxd/client"
	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

// described is what a daemon heard of one match, whose tick 1 was described by reflection and tick 2 by hand.
type described struct {
	ticks  [3]string // the lines, without their numbers
	errors []string
	shed   int
}

// hearDescriptions reads until the client closes.
func hearDescriptions(daemon *fakeDaemon) map[string]*described {
	daemon.accept()
	defer daemon.conn.Close()
	matches := map[string]*described{}
	var match *described
	for {
		line, err := daemon.lines.ReadString('\n')
		if err != nil {
			return matches
		}
		m := daemon.parse(line)
		switch m.Type {
		case "begin":
			match = &described{}
			matches[m.Match] = match
		case "tick":
			match.ticks[m.Tick] = strings.Replace(line, fmt.Sprintf(`"tick":%d,`, m.Tick), "", 1)
		case "log":
			match.errors = append(match.errors, m.Text)
		}
		if m.Shed > 0 {
			match.shed = m.Shed
		}
	}
}

// check wants the same hashes, detail and watch from both ways, or else an error with each text and the tick shed.
func (d *described) check(t *testing.T, byHand bool, errors ...string) {
	t.Helper()
	if d == nil {
		t.Fatal("no match came")
	}
	if whole := len(errors) == 0; whole != (d.ticks[1] != "") || whole != (d.shed == 0) {
		t.Fatalf("%d ticks were shed, with the errors %q and the tick %.200s", d.shed, d.errors, d.ticks[1])
	}
	if byHand {
		equal(t, "the tick", d.ticks[1], d.ticks[2])
	}
	if !slices.EqualFunc(d.errors, errors, strings.Contains) {
		t.Errorf("the errors are %q, want %q", d.errors, errors)
	}
}

// describeBoth describes a state for some ticks, and then by hand unless that is nil.
func describeBoth(t *testing.T, details client.DetailMode, state any, byHand func(writer), errors ...string) *described {
	t.Helper()
	daemon := listen(t, "tcp", "127.0.0.1:0")
	events := make(chan []string, 1)
	go func() {
		var texts []string
		c := client.Open(client.Options{Game: "describe", Address: daemon.address, Wait: true})
		c.Begin(client.Match{ID: "m", Details: details, Components: []string{"units"}, Contributors: []client.Contributor{{Name: "rare", Every: 100}}})
		for range len(errors) + 1 {
			s := c.State(1)
			s.Describe(state)
			s.Send()
			for e, ok := c.Poll(); ok; e, ok = c.Poll() {
				texts = append(texts, e.Message)
			}
		}
		if byHand != nil {
			s := c.State(2)
			byHand(writer{s})
			s.Send()
		}
		c.End()
		c.Close()
		events <- texts
	}()
	heard := hearDescriptions(daemon)["m"]
	heard.check(t, byHand != nil, errors...)
	equal(t, "the events", fmt.Sprint(<-events), fmt.Sprint(heard.errors))
	return heard
}

type writer struct{ *client.State }

// ints writes an object of names and values in turn.
func (w writer) ints(name string, members ...any) {
	w.Object(name)
	for pair := range slices.Chunk(members, 2) {
		if text, ok := pair[1].(string); ok {
			w.String(pair[0].(string), text)
		} else {
			w.Int(pair[0].(string), int64(pair[1].(int)))
		}
	}
	w.End()
}

func (w writer) list(name string, within func()) {
	w.Array(name)
	within()
	w.End()
}

type (
	team  int8
	cell  struct{ X, Y int }
	chase struct{ Target int }
	flee  chase
	node  struct {
		ID      int
		Next    *node
		Friends []*node
	}
)

func TestDescribeWritesScalarsAndTags(t *testing.T) {
	state := struct {
		side    team
		i16     int16
		i32     int32
		i64     int64
		u8      uint8
		u16     uint16
		u32     uint32
		u       uint
		Yes     bool `wsxd:"yes"`
		nan     float32
		zero    float64
		text    string
		blob    []byte
		key     [2]byte
		when    time.Time
		skipped func() `wsxd:"-"`
		_       int
		lock    sync.Mutex
		wsxd    *client.Client
		cell
	}{
		side: -3, i16: -16, i32: math.MinInt32, i64: math.MinInt64, u8: 255, u16: 65535, u32: math.MaxUint32, u: 7, Yes: true, nan: float32(math.NaN()),
		zero: math.Copysign(0, -1), text: "é\n", blob: []byte{1}, key: [2]byte{2, 3}, when: time.Unix(0, 5), cell: cell{1, 2},
	}
	describeBoth(t, client.PushDetails, &state, func(w writer) {
		w.Int("side", -3)
		w.Int("i16", -16)
		w.Int("i32", math.MinInt32)
		w.Int("i64", math.MinInt64)
		w.Uint("u8", 255)
		w.Uint("u16", 65535)
		w.Uint("u32", math.MaxUint32)
		w.Uint("u", 7)
		w.Bool("yes", true)
		w.Float32("nan", state.nan)
		w.Float64("zero", state.zero)
		w.String("text", "é\n")
		w.Bytes("blob", []byte{1})
		w.Bytes("key", []byte{2, 3})
		w.Int("when", 5)
		w.ints("cell", "X", 1, "Y", 2)
	})
}

type collections struct {
	pointers []*cell
	grid     [2][1]team
	none     []int
	plans    []any
	byID     map[int]*chase
	byName   map[string]int
	byCell   map[cell]bool
}

func newCollections() *collections {
	shared := &cell{1, 2}
	return &collections{
		pointers: []*cell{shared, nil, shared},
		grid:     [2][1]team{{-1}, {2}},
		none:     nil,
		plans:    []any{&chase{1}, flee{1}, nil, 5, map[string]any{"a": map[string]any{"b": 1}}},
		byID:     map[int]*chase{10: {1}, -1: nil, 9: {2}},
		byName:   map[string]int{"ab": 1, "a": 2, "B": 3},
		byCell:   map[cell]bool{{1, 1}: true, {1, -1}: false},
	}
}

func TestDescribeWritesCollections(t *testing.T) {
	describeBoth(t, client.PushDetails, newCollections(), func(w writer) {
		w.list("pointers", func() { w.ints("", "X", 1, "Y", 2); w.String("", "<null>"); w.ints("", "X", 1, "Y", 2) })
		w.list("grid", func() { w.list("", func() { w.Int("", -1) }); w.list("", func() { w.Int("", 2) }) })
		w.list("none", func() {})
		w.list("plans", func() {
			w.ints("", "$type", "chase", "Target", 1)
			w.ints("", "$type", "flee", "Target", 1)
			w.String("", "<null>")
			w.Int("", 5)
			w.Object("")
			w.ints("a", "b", 1)
			w.End()
		})
		w.Object("byID")
		w.String("-1", "<null>")
		w.ints("9", "Target", 2)
		w.ints("10", "Target", 1)
		w.End()
		w.ints("byName", "B", 3, "a", 2, "ab", 1)
		w.Array("byCell")
		for _, y := range []int{-1, 1} {
			w.Object("")
			w.ints("key", "X", 1, "Y", y)
			w.Bool("value", y > 0)
			w.End()
		}
	})
}

func TestDescribeSortsAnyMap(t *testing.T) {
	for seed := range uint64(10) {
		random, state := rand.New(rand.NewPCG(seed, 0)), struct{ m map[uint64]int }{map[uint64]int{}}
		var keys []uint64
		for i := range random.IntN(300) {
			keys = append(keys, random.Uint64())
			state.m[keys[i]] = i
		}
		slices.Sort(keys)
		describeBoth(t, client.PushDetails, &state, func(w writer) {
			w.Object("m")
			for _, key := range keys {
				w.Int(strconv.FormatUint(key, 10), int64(state.m[key]))
			}
		})
	}
}

type markedUnit struct {
	X     int
	Frame int  `wsxd:",local"`
	Goal  cell `wsxd:"goal,watch"`
}

type markedState struct {
	units []markedUnit
	plain [1]int
	boss  any
	fps   float32 `wsxd:",local"`
	rare  int
}

func newMarkedState() *markedState {
	return &markedState{units: []markedUnit{{1, 2, cell{3, 4}}}, plain: [1]int{7}, boss: &markedUnit{X: 5, Frame: 6}, fps: 60, rare: 1}
}

func TestDescribeMovesLocalAndWatchedFields(t *testing.T) {
	describeBoth(t, client.PushDetails, newMarkedState(), func(w writer) {
		w.list("units", func() { w.ints("", "X", 1) })
		w.list("plain", func() { w.Int("", 7) })
		w.ints("boss", "$type", "markedUnit", "X", 5)
		w.Object("local")
		w.list("units", func() { w.ints("", "Frame", 2) })
		w.ints("boss", "$type", "markedUnit", "Frame", 6)
		w.Float32("fps", 60)
		w.Watch()
		w.list("units", func() { w.Object(""); w.ints("goal", "X", 3, "Y", 4); w.End() })
		w.Object("boss")
		w.String("$type", "markedUnit")
		w.ints("goal", "X", 0, "Y", 0)
	})
	hashes := func(change func(*markedState)) string {
		state := newMarkedState()
		change(state)
		return describeBoth(t, client.NoDetails, state, nil).ticks[1]
	}
	plain := hashes(func(*markedState) {})
	equal(t, "with other marked fields", hashes(func(s *markedState) { s.units[0].Frame, s.units[0].Goal.X, s.fps = 9, 9, 9 }), plain)
	if hashes(func(s *markedState) { s.units[0].X++ }) == plain {
		t.Error("a hashed field does not count")
	}
}

func TestDescribeShedsWhatItCannotDescribe(t *testing.T) {
	type refused struct {
		before int
		act    func()
		queues []chan int
		byNode map[*node]int
		typo   int `wsxd:",locale"`
		comma  int `wsxd:"local"`
		held   any
	}
	state := refused{1, nil, nil, nil, 2, 3, make(chan int)}
	describeBoth(t, client.PushDetails, &state, nil,
		"refused.act: func() cannot", "refused.queues: []chan int cannot", "refused.byNode: the keys", `refused.typo: its tag has the option "locale"`,
		"refused.comma: its tag lacks a comma", "refused.held: chan int cannot")
	for _, state := range []any{nil, (*cell)(nil), cell{}, new(int)} {
		describeBoth(t, client.PushDetails, state, nil, "needs a pointer to a struct")
	}
}

func TestDescribeEndsOnCycles(t *testing.T) {
	loop := &node{ID: 1}
	loop.Next = loop
	describeBoth(t, client.PushDetails, loop, nil, "node.Next: it closes a cycle")

	slice, table, held := []any{nil}, map[int]any{}, new(any)
	slice[0], table[0], *held = slice, table, held
	for _, v := range []any{slice, table, held} {
		describeBoth(t, client.PushDetails, &struct{ v any }{v}, nil, "closes a cycle")
	}

	all := make([]*node, 50)
	for i := range all {
		all[i] = &node{ID: i}
	}
	for _, n := range all {
		n.Friends = slices.Clone(all)
	}
	describeBoth(t, client.PushDetails, all[0], nil, "node.Friends: it closes a cycle")
}

func TestDescribeLeavesNothingStaleWhenItFails(t *testing.T) {
	daemon := listen(t, "tcp", "127.0.0.1:0")
	c := client.Open(client.Options{Game: "describe", Address: daemon.address, Wait: true})
	daemon.accept()
	c.Begin(client.Match{ID: "m", Rollback: true, CompareTrace: true})
	whole, loop := &node{}, &node{}
	loop.Next = loop
	send := func(tick uint32, state *node) {
		s := c.State(tick)
		s.Describe(state)
		s.Send()
		c.Flush()
	}
	send(1, loop)
	c.CheckpointState("moves", func(s *client.State) { s.Describe(loop) })
	send(2, whole)
	send(2, loop)
	c.Confirm(2)
	heard := daemon.thaw()
	c.Close()
	checkNothingStale(t, heard())
}

// checkNothingStale takes a match with rollback, whose descriptions failed for tick 1, for a
// checkpoint of tick 2, and for the second run of tick 2, which the game then confirmed.
func checkNothingStale(t *testing.T, lines []message) {
	t.Helper()
	var heard []string
	for _, m := range lines {
		if m.Type == "tick" || m.Type == "confirm" {
			heard = append(heard, fmt.Sprintf("%s %d, shed %d, partial %t%s", m.Type, m.Tick, m.Shed, m.Partial, m.Trace))
		}
	}
	equal(t, "the lines", strings.Join(heard, "; "), "tick 2, shed 1, partial true")
}

func TestDescribeEndsOnDeepAndSharedValues(t *testing.T) {
	var chain, shared *node
	var boxes any
	for range 10000 {
		chain, boxes = &node{Next: chain}, [1]any{boxes}
	}
	for _, state := range []any{chain, &struct{ v any }{boxes}} {
		describeBoth(t, client.PushDetails, state, nil, "nests over 240 levels")
	}
	testenv.Long(t)
	for range 60 {
		shared = &node{Next: shared, Friends: []*node{shared}}
	}
	describeBoth(t, client.NoDetails, shared, nil, "over a million references")
}

// timeDescriptions returns a function that describes a tick and does not send it, which costs both ways the same.
func timeDescriptions(t testing.TB, details client.DetailMode) func(describe func(*client.State)) float64 {
	c := client.Open(client.Options{Game: "bench", Address: listen(t, "tcp", "127.0.0.1:0").address})
	c.Begin(client.Match{ID: "m", Details: details, Components: []string{"entities"}})
	return func(describe func(*client.State)) float64 {
		s, start := c.State(1), time.Now()
		if describe(s); !s.Active() {
			t.Fatal("there is no daemon")
		}
		return float64(time.Since(start))
	}
}

func TestDescribeAllocatesNothing(t *testing.T) {
	run := timeDescriptions(t, client.PushDetails)
	for _, state := range []any{newCollections(), newMarkedState(), &node{Next: &node{}}, &struct{ units []cell }{make([]cell, 1000)}} {
		describe := func(s *client.State) { s.Describe(state) }
		equal(t, fmt.Sprintf("allocations for %T", state), testing.AllocsPerRun(10, func() { run(describe) }), 0)
	}
}
