package gamesock

import (
	"fmt"
	"strings"
	"testing"
)

func TestAWrongDeclarationCostsOnlyItself(t *testing.T) {
	for members, want := range map[string][2]string{
		`"compare":["Input","trace","input"],"authority":1,"fieldTypes":{"x":"bits"}`: {`[trace input] true {"x":"bits"}`, ""},
		`"compare":{},"fieldTypes":[]`:                                  {"[] false ", ""},
		`"compare":["trace","state"],"authority":true`:                  {"[] true ", `only "trace" and "input"`},
		`"compare":["trace"],"authority":"server"`:                      {"[trace] false ", "true or false"},
		`"fieldTypes":{"x":"fixd16"}`:                                   {"[] false ", "fixd16"},
		`"fieldTypes":["x"]`:                                            {"[] false ", "an object"},
		`"fieldTypes":{"` + strings.Repeat("x", maxFieldTypes) + `":1}`: {"[] false ", "256 KiB"},
	} {
		got := parseLine(`{"type":"begin","match":"m",` + members + `}`)
		begin, ok := got[len(got)-1].(*Begin)
		if !ok || fmt.Sprintf("%v %t %s", begin.Compare, begin.Authority, begin.FieldTypes) != want[0] {
			t.Errorf("%.80s: %.300s", members, describe(got))
		}
		if bad, refused := got[0].(*BadLine); refused != (want[1] != "") || refused && !strings.Contains(bad.Err.Error(), want[1]) {
			t.Errorf("%.80s: %.300s", members, describe(got))
		}
	}
}
