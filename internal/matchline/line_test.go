package matchline

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
)

const sound = `{"tags":["00000000000000a1"],"game":"g","builds":[""],"outcome":"in sync","age":5}`

func TestABadLineIsRefusedAloneWithItsCause(t *testing.T) {
	for cause, change := range map[string][2]string{
		"16 hex digits":    {"a1", "a"},
		"cannot be 0":      {`"00000000000000a1"`, "null"},
		"1 to 64 tags":     {`"00000000000000a1"`, ""},
		"game has":         {`"g"`, `""`},
		"1 to 4 builds":    {`[""]`, `["","","","",""]`},
		"a build has":      {`[""]`, `["` + strings.Repeat("b", MaxName+1) + `"]`},
		"must be one of":   {"in sync", ""},
		"needs an outcome": {"outcome", "other"},
		"age":              {":5", ":-5"},
	} {
		body := "\ufeff" + `{"format":1,"later":true,"lines":[` + sound + ",\r\n" + strings.Replace(sound, change[0], change[1], 1) + "]}"
		lines, refused, err := Parse([]byte(body))
		if err != nil || lines[0] == nil || lines[1] != nil || len(refused) != 1 || refused[0].Line != 1 || !strings.Contains(refused[0].Reason, cause) {
			t.Errorf("%s: %+v, %v", cause, refused, err)
		}
	}
}

// Daemons of different releases must make the same tags.
func TestTagsStay(t *testing.T) {
	m, a, b := Match{LobbyKey: 7, ID: "m1"}, Member{1, 10}, Member{2, 20}
	if m.Seat(a) != 0xc273d2dff13fe52b || m.Pair(a, b) != 0x4367ffe7987c0ab8 || m.Pair(b, a) != m.Pair(a, b) {
		t.Errorf("the seat is %#x, and the pair %#x or %#x", m.Seat(a), m.Pair(a, b), m.Pair(b, a))
	}
}

func FuzzParse(f *testing.F) {
	f.Add(`{"format":1,"lines":[` + sound + `,null,{"tags":[1]}]}`)
	f.Add(`{"format":2,"lines":{}}`)
	f.Fuzz(func(t *testing.T, body string) {
		lines, refused, _ := Parse([]byte(body))
		batch := Batch{Format: Format, Lines: []Line{}}
		for _, line := range lines {
			if line != nil {
				batch.Lines = append(batch.Lines, *line)
			}
		}
		if len(batch.Lines)+len(refused) != len(lines) || len(lines) > MaxLines {
			t.Fatalf("of %d lines %d were taken and %d refused", len(lines), len(batch.Lines), len(refused))
		}
		text, _ := json.Marshal(batch)
		again, refused, err := Parse(text)
		if err != nil || refused != nil {
			t.Fatalf("%s: %+v, %v", text, refused, err)
		}
		for i, line := range again {
			if !reflect.DeepEqual(*line, batch.Lines[i]) {
				t.Errorf("%+v came back as %+v", batch.Lines[i], line)
			}
		}
	})
}
