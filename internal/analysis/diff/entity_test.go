package diff

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

type lineCase struct{ name, types, agreed, ours, theirs, want string }

func checkLines(t *testing.T, cases []lineCase) {
	t.Helper()
	for _, c := range cases {
		options := Options{Agreed: []byte(c.agreed), Types: typesOf(t, c.types)}
		result := compare(t, c.ours, c.theirs, options)
		if got := lines(result); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.name, got, c.want)
		}
		if mirrored := compare(t, c.theirs, c.ours, options); !slices.Equal(result.Paths, mirrored.Paths) {
			t.Errorf("%s: we find %v, and they %v", c.name, result.Paths, mirrored.Paths)
		}
	}
}

func TestEntities(t *testing.T) {
	checkLines(t, []lineCase{
		{"old", ``, `[{"id":1,"hp":3}]`, `[{"id":1,"kind":"imp","hp":1}]`, `[{"id":1,"kind":"imp","hp":2}]`, `[0].hp 1 -> 2  # imp; id 1; last agreed 3`},
		{"new, with a bare point in it", ``, `[]`, `[{"id":1,"type":7,"way":[{"x":1}]}]`, `[{"id":1,"type":7,"way":[{"x":2}]}]`, `[0].way[0].x 1 -> 2  # type 7; id 1; new`},
		{"enum", `{"[].type":["imp","demon"]}`, ``, `[{"type":1,"hp":1}]`, `[{"type":1,"hp":2}]`, `[0].hp 1 -> 2  # demon`},
		{"table", ``, `{"t":{}}`, `{"t":{"u_7":{"class":"Orc","hp":1}}}`, `{"t":{"u_7":{"class":"Orc","hp":2}}}`, `t.u_7.hp 1 -> 2  # Orc; new`},
		{"appended", ``, `[{"a":1}]`, `[{"a":1},{"a":2}]`, `[{"a":1},{"a":3}]`, `[1].a 2 -> 3  # new`},
		{"pushed back", ``, `[{"a":2}]`, `[{"a":1},{"a":2}]`, `[{"a":1},{"a":3}]`, `[1].a 2 -> 3`},
		{"made", ``, `[]`, `[]`, `[{"id":4}]`, `[0] (none) -> {"id":4}  # id 4; new`},
		{"removed", ``, `[{"id":4}]`, `[]`, `[{"id":4}]`, `[0] (none) -> {"id":4}  # id 4; last agreed {"id":4}`},
		{"index as an id", ``, ``, `[{"index":2,"x":1},{"index":5,"x":1}]`, `[{"index":5,"x":2}]`,
			"[0] {\"index\":2,\"x\":1} -> (none)  # index 2\n[1].x 1 -> 2  # index 5; [1] is [0] on their side"},
		{"position and an insertion", ``, ``, `[{"index":0,"x":1},{"index":1,"x":2},{"index":2,"x":3}]`, `[{"index":0,"x":2},{"index":1,"x":3}]`, `[0] {"index":0,"x":1} -> (none)`},
		{"position and another order", ``, ``, `[{"index":1,"id":8},{"index":2,"id":9}]`, `[{"index":1,"id":9},{"index":2,"id":8}]`,
			`(root) [8,9] -> [9,8]  # same elements, another order: 2 of 2 stand elsewhere, from [0] on, shown by id`},
		{"declared id", `{"[].n":"id"}`, ``, `[{"x":1,"n":4},{"x":1,"n":5}]`, `[{"x":2,"n":5}]`,
			"[0] {\"x\":1,\"n\":4} -> (none)  # n 4\n[1].x 1 -> 2  # n 5; [1] is [0] on their side"},
	})
	change := compare(t, `[]`, `[{"id":1,"def":"Wood"}]`, Options{Agreed: []byte(`[]`)}).Changes[0]
	if change.Entity != "Wood" || !change.New {
		t.Errorf("got %+v", change)
	}
}

func TestIDPathLeadsToTheEntityWhereverItStands(t *testing.T) {
	for _, c := range []struct{ state, want string }{
		{`{"u":[{"id":7},{"id":310,"bag":[{"name":"a] b","n":%d}]}]}`, `u[id=310].bag[name="a] b"].n`},
		{`[{"unitId":-1.5,"way":[0,%d]}]`, `[unitId="-1.5"].way[1]`},
		{`[{"name":"","n":%d}]`, `[name=""].n`},
		{`[{"id":[1,2],"n":%d}]`, ``},
		{`{"u":[{"n":%d}]}`, ``},
	} {
		ours := fmt.Sprintf(c.state, 1)
		change := compare(t, ours, fmt.Sprintf(c.state, 2), Options{}).Changes[0]
		if change.IDPath != c.want {
			t.Errorf("got %s, want %s", change.IDPath, c.want)
		}
		path, err := ParsePath(cmp.Or(change.IDPath, change.Path))
		if places, _ := path.follow([]byte(ours), FieldTypes{}); err != nil || string(places[len(places)-1].text()) != "1" {
			t.Errorf("%s does not lead to the field: %v", path, err)
		}
	}
	if got := compare(t, `[]`, `[{"id":4}]`, Options{}).Changes[0].IDPath; got != "[id=4]" {
		t.Errorf("an entity that we lack is at %q", got)
	}
}

func TestRenumbered(t *testing.T) {
	checkLines(t, []lineCase{
		{"with references before and within", ``, `{"jobs":[],"sel":[],"u":[{"id":500,"x":0}]}`,
			`{"jobs":[{"haul":502}],"sel":[501,502],"u":[{"id":500,"x":0},{"id":501,"x":1},{"id":502,"x":2,"on":501}]}`,
			`{"jobs":[{"haul":503}],"sel":[502,503],"u":[{"id":500,"x":0},{"id":502,"x":1},{"id":503,"x":2,"on":502}]}`,
			`u […,501,502] -> […,502,503]  # 2 new entities, equal but for id, which is 1 higher on their side; likewise 4 references in jobs[].haul, sel[], u[].on`},
		{"lists that refer to each other", ``, ``, `{"a":[{"id":501,"b":502}],"b":[{"id":502,"a":501}]}`, `{"a":[{"id":511,"b":512}],"b":[{"id":512,"a":511}]}`,
			"a [501] -> [511]  # 1 entity, equal but for id, which is 10 higher on their side; likewise 1 reference in b[].a\n" +
				"b [502] -> [512]  # 1 entity, equal but for id, which is 10 higher on their side; likewise 1 reference in a[].b"},
		{"small numbers need a name", ``, ``, `{"hp":3,"target":3,"u":[{"id":3,"x":1}]}`, `{"hp":4,"target":4,"u":[{"id":4,"x":1}]}`,
			"hp 3 -> 4\nu [3] -> [4]  # 1 entity, equal but for id, which is 1 higher on their side; likewise 1 reference in target"},
		{"an old value is no reference", ``, `{"gold":501,"u":[]}`, `{"gold":501,"u":[{"id":501,"x":1}]}`, `{"gold":502,"u":[{"id":502,"x":1}]}`,
			"gold 501 -> 502  # last agreed 501\nu [501] -> [502]  # 1 new entity, equal but for id, which is 1 higher on their side"},
		{"nor is an entity's own id", ``, `{"a":[{"id":1,"k":0,"x":1}],"b":[]}`, `{"a":[{"id":1,"k":0,"x":1}],"b":[{"id":1,"y":1}]}`, `{"a":[{"id":2,"k":0,"x":1}],"b":[{"id":2,"y":1}]}`,
			"a[0].id 1 -> 2  # id 1; last agreed 1\nb [1] -> [2]  # 1 new entity, equal but for id, which is 1 higher on their side"},
		{"nor is what held an amount", ``, `{"gold":480,"on":7,"u":[{"id":7}]}`, `{"gold":501,"on":501,"u":[{"id":7},{"id":501,"x":1}]}`, `{"gold":502,"on":502,"u":[{"id":7},{"id":502,"x":1}]}`,
			"gold 501 -> 502  # last agreed 480\nu […,501] -> […,502]  # 1 new entity, equal but for id, which is 1 higher on their side; likewise 1 reference in on"},
		{"after an extra one", ``, `[]`, `[{"id":1,"k":"puff"},{"id":2,"k":"imp"}]`, `[{"id":1,"k":"imp"}]`,
			"(root) […,2] -> [1]  # 1 new entity, equal but for id, which is 1 lower on their side\n[0] {\"id\":1,\"k\":\"puff\"} -> (none)  # id 1; new"},
		{"each lost another", ``, `[{"id":1,"x":1},{"id":2,"x":1}]`, `[{"id":1,"x":1}]`, `[{"id":2,"x":1}]`,
			"[0] {\"id\":1,\"x\":1} -> (none)  # id 1; last agreed {\"id\":1,\"x\":1}\n[0] (none) -> {\"id\":2,\"x\":1}  # id 2; last agreed {\"id\":2,\"x\":1}"},
		{"alike by chance", ``, ``, `[{"id":1,"x":1},{"id":2,"x":2},{"id":3,"x":9}]`, `[{"id":1,"x":2},{"id":2,"x":3}]`,
			"[0].x 1 -> 2  # id 1\n[1].x 2 -> 3  # id 2\n[2] {\"id\":3,\"x\":9} -> (none)  # id 3"},
	})
}

func TestAmongManyShiftedIDsANumberNeedsANameToRefer(t *testing.T) {
	state := func(offset int) string {
		units := numbers(500, func(i int) string { return fmt.Sprintf(`{"id":%d,"x":%d.5}`, i+offset, i) })
		return fmt.Sprintf(`{"gold":%d,"target":%[1]d,"u":%s}`, 250+offset, units)
	}
	if result := compare(t, state(0), state(1), Options{}); result.Total != 2 || result.Changes[0].Path != "gold" {
		t.Error(result.Text())
	}
}

func TestRenumberedInATable(t *testing.T) {
	checkLines(t, []lineCase{
		{"after an extra one", ``, `{"t":{"u_4":{"id":4,"type":"imp","x":0}}}`,
			`{"target":5,"t":{"u_4":{"id":4,"type":"imp","x":0},"u_5":{"id":5,"type":"gun","x":1}}}`,
			`{"target":6,"t":{"u_4":{"id":4,"type":"imp","x":0},"u_6":{"id":6,"type":"gun","x":2},"u_5":{"id":5,"type":"blood","x":7}}}`,
			"t […,5] -> […,6]  # 1 new entity, alike and with another id, which is 1 higher on their side; likewise 1 reference in target\n" +
				"t.u_5.x 1 -> 2  # gun; new\n" + `t.u_5 (none) -> {"id":5,"type":"blood","x":7}  # new`},
		{"each lost another", ``, `{"t":{"1":{"id":1,"x":1},"2":{"id":2,"x":1}}}`, `{"t":{"1":{"id":1,"x":1}}}`, `{"t":{"2":{"id":2,"x":1}}}`,
			`t.1 {"id":1,"x":1} -> (none)  # last agreed {"id":1,"x":1}` + "\n" + `t.2 (none) -> {"id":2,"x":1}  # last agreed {"id":2,"x":1}`},
		{"keys that may be cells", ``, ``, `{"t":{"12":{"id":3,"x":1}}}`, `{"t":{"14":{"id":4,"x":1}}}`,
			`t.12 {"id":3,"x":1} -> (none)` + "\n" + `t.14 (none) -> {"id":4,"x":1}`},
	})
}

func TestShiftedEntitiesArePairedByWhatTheyAre(t *testing.T) {
	checkLines(t, []lineCase{
		{"after an extra one", ``, `[]`, `[{"id":1,"type":"gun","x":1},{"id":2,"type":"puff","x":2}]`,
			`[{"id":1,"type":"blood","x":1},{"id":2,"type":"gun","x":1},{"id":3,"type":"puff","x":5}]`,
			"(root) [1,2] -> […,2,3]  # 2 new entities, alike and with another id, which is 1 higher on their side\n" +
				"[1].x 2 -> 5  # puff; id 2; [1] is [2] on their side; new\n" + `[0] (none) -> {"id":1,"type":"blood","x":1}  # id 1; new`},
		{"in the gaps of a pool", ``, `[{"id":1}]`, `[{"id":5,"type":"gun","x":1},{"id":1}]`, `[{"id":5,"type":"blood","x":7},{"id":1},{"id":6,"type":"gun","x":2}]`,
			"(root) [5] -> […,6]  # 1 new entity, alike and with another id, which is 1 higher on their side\n" +
				"[0].x 1 -> 2  # gun; id 5; [0] is [2] on their side; new\n" + `[0] (none) -> {"id":5,"type":"blood","x":7}  # id 5; new`},
		{"one field equal by chance", ``, `[]`, `[{"id":1,"type":"puff","x":1,"t":3}]`, `[{"id":1,"type":"puff","x":2,"t":4},{"id":2,"type":"puff","x":3,"t":3}]`,
			"[0].x 1 -> 2  # puff; id 1; new\n[0].t 3 -> 4  # puff; id 1; new\n" + `[1] (none) -> {"id":2,"type":"puff","x":3,"t":3}  # id 2; new`},
		{"an equal one keeps its id", ``, `[]`, `[{"id":1,"type":"a","k":0,"x":1},{"id":2,"type":"a","k":0,"x":2}]`, `[{"id":2,"type":"a","k":0,"x":2},{"id":3,"type":"a","k":0,"x":3}]`,
			`[0] {"id":1,"type":"a","k":0,"x":1} -> (none)  # id 1; new` + "\n" + `[1] (none) -> {"id":3,"type":"a","k":0,"x":3}  # id 3; new`},
	})
}

func TestTheExtraEntityIsTheMissingOneFromEitherSide(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 16))
		made := 1 + random.IntN(20)
		at, extra := random.IntN(made), 1+random.IntN(3)
		var ours, theirs []string
		add := func(to *[]string, kind, x int) {
			*to = append(*to, fmt.Sprintf(`{"id":%d,"type":%d,"x":%d,"hp":9}`, 500+len(*to), kind, x))
		}
		for i := range made {
			for k := 0; i == at && k < extra; k++ {
				add(&theirs, 99, 0)
			}
			kind, x := random.IntN(3), 10*i
			if add(&ours, kind, x); i >= at {
				x += random.IntN(2)
			}
			add(&theirs, kind, x)
		}
		a, b, options := "["+strings.Join(ours, ",")+"]", "["+strings.Join(theirs, ",")+"]", Options{Agreed: []byte(`[]`)}
		result, mirrored := compare(t, a, b, options), compare(t, b, a, options)
		if !slices.Equal(result.Paths, mirrored.Paths) || result.Changes[0].Offset != int64(extra) || mirrored.Changes[0].Offset != -int64(extra) ||
			slices.ContainsFunc(result.Changes[1:], func(c Change) bool { return c.Pattern != "[].x" && (c.Trait != Missing || c.Entity != "type 99") }) {
			t.Fatalf("seed %d:\n%s", seed, result.Text())
		}
	}
}

// Few ids and values make entities alike by chance, which is where pairings go wrong.
func TestFoldingHidesNoStateAndSuitsEitherSide(t *testing.T) {
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 17))
		inTable, positioned := random.IntN(4) == 0, random.IntN(4) == 0
		entities := func() string {
			ids := random.Perm(4)[:random.IntN(4)]
			if random.IntN(3) > 0 {
				slices.Sort(ids)
			}
			var all []string
			for i, id := range ids {
				entity := fmt.Sprintf(`{"id":%d,"type":%d,"target":%d}`, id, random.IntN(2), random.IntN(3))
				if positioned {
					entity = fmt.Sprintf(`{"index":%d,%s`, i, entity[1:])
				}
				if inTable {
					entity = fmt.Sprintf(`"%d":%s`, id, entity)
				}
				all = append(all, entity)
			}
			if inTable {
				return "{" + strings.Join(all, ",") + "}"
			}
			return "[" + strings.Join(all, ",") + "]"
		}
		state := func() string { return fmt.Sprintf(`{"a":%s,"b":%s}`, entities(), entities()) }
		a, b, options := state(), state(), Options{}
		if random.IntN(2) == 0 {
			options.Agreed = []byte(state())
		}
		result, mirrored := compare(t, a, b, options), compare(t, b, a, options)
		if !slices.Equal(result.Paths, mirrored.Paths) || result.Total == 0 && a != b && !inTable {
			t.Fatalf("seed %d:\n%s\n%s\n%s\n%s%s", seed, a, b, options.Agreed, result.Text(), mirrored.Text())
		}
	}
}

func TestMoved(t *testing.T) {
	checkLines(t, []lineCase{
		{"one", ``, ``, `{"a":[{"id":1,"x":1}],"b":[]}`, `{"a":[],"b":[{"id":1,"x":1}]}`, `a[0] {"id":1,"x":1} -> (none)  # moved: we have it in a, they in b; id 1`},
		{"changed too", ``, ``, `{"a":[],"b":[{"id":1,"x":1,"y":1,"z":1}]}`, `{"a":[{"id":1,"x":1,"y":1,"z":2}],"b":[]}`,
			`a[0] (none) -> {"id":1,"x":1,"y":1,"z":2}  # moved: we have it in b, they in a; differs too in z; id 1`},
		{"twins swapped", ``, ``, `{"a":[{"serial":1,"x":1}],"b":[{"serial":2,"x":1,"step":0}]}`, `{"a":[{"serial":2,"x":1}],"b":[{"serial":1,"x":1,"step":0}]}`,
			`a[0] {"serial":1,"x":1} -> {"serial":2,"x":1}  # swapped between a and b; serial 1`},
		{"cards swapped", ``, ``, `{"hand":["ace","two"],"deck":["ten"]}`, `{"hand":["ten","two"],"deck":["ace"]}`, `hand[0] "ace" -> "ten"  # swapped between hand and deck`},
		{"vectors", ``, ``, `{"p":[1,2],"v":[3,4]}`, `{"p":[3,2],"v":[1,4]}`, "p[0] 1 -> 3\nv[0] 3 -> 1"},
		{"ids counted apart", ``, ``, `{"a":[{"id":1,"x":1}],"b":[]}`, `{"a":[],"b":[{"id":1,"x":2}]}`, "a[0] {\"id\":1,\"x\":1} -> (none)  # id 1\nb[0] (none) -> {\"id\":1,\"x\":2}  # id 1"},
		{"one counter for two lists", ``, ``, `{"a":[{"id":1,"x":1}],"b":[{"id":2,"x":1}]}`, `{"a":[{"id":2,"x":1}],"b":[{"id":3,"x":1}]}`,
			"a [1] -> [2]  # 1 entity, equal but for id, which is 1 higher on their side\nb [2] -> [3]  # 1 entity, equal but for id, which is 1 higher on their side"},
	})
}

func TestAShiftedCounterIsOneLineAndHidesNothing(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 14))
		old, made, offset := 1+random.IntN(5), 1+random.IntN(12), 1+random.IntN(15)
		state := func(count, offset, firstHP int) string {
			random := rand.New(rand.NewPCG(seed, 15))
			id := func(i int) int { return 1000 + i + offset*min(i/old, 1) }
			return numbers(count, func(i int) string {
				return fmt.Sprintf(`{"id":%d,"hp":%d,"follows":%d}`, id(i), random.IntN(3)+firstHP*max(1-i, 0), id(random.IntN(i+1)))
			})
		}
		result := compare(t, state(old+made, 0, 0), state(old+made, offset, 1), Options{Agreed: []byte(state(old, 0, 0))})
		if result.Total != 2 || result.Changes[0].Offset != int64(offset) || result.Changes[1].Path != "[0].hp" ||
			!strings.HasPrefix(result.Changes[0].Notes[0], fmt.Sprint(made, " new")) {
			t.Fatalf("seed %d:\n%s", seed, result.Text())
		}
	}
}
