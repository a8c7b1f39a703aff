package soak

import (
	"bytes"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/laxjson"
)

func edited(e *editor, lines string) string {
	var out []byte
	for line := range strings.SplitSeq(lines, "\n") {
		out = append(out, e.edit([]byte(line))...)
	}
	return strings.TrimSpace(string(out))
}

func TestTheEditorRenamesFalsifiesAndEnds(t *testing.T) {
	e := &editor{plan: &plan{id: "soak-1", ticks: 5, faultAfter: 1}, faulty: true}
	got := edited(e, "\ufeff"+`{ "match": "mine", "type": "begin" }`+"\r"+`
{"type":"join","lobby":"elsewhere"}
not json
{"type":"tick","tick":10,"detail":{"x":-nan(ind)}}
{"type":"tick","engine":7,"tick":12}
{"type":"begin","match":"mine"}
{"type":"tick","tick":10}
{"type":"tick","tick":14}
{"type":"tick","tick":16}`)
	want := `{"type":"begin","match":"soak-1"}
not json
{"type":"tick","tick":10,"detail":{"x":-nan(ind)}}
{"type":"tick","tick":12,"engine":"bad000000000000c"}
{"type":"begin","match":"soak-1","resume":true}
{"type":"tick","tick":10}
{"type":"tick","tick":14,"engine":"bad000000000000e"}
{"type":"end"}`
	if got != want || e.finals != 3 || e.faultTick != 12 {
		t.Fatalf("%d final, fault at %d:\n%s", e.finals, e.faultTick, got)
	}
}

func TestWithRollbackOnlyConfirmedTicksCount(t *testing.T) {
	e := &editor{plan: &plan{id: "soak-1", ticks: 100, faultAfter: 2}, faulty: true}
	edited(e, `{"type":"begin","match":"m","rollback":true}
{"type":"tick","tick":0}
{"type":"tick","tick":1}
{"type":"tick","tick":2}
{"type":"tick","tick":1}
{"type":"confirm","tick":2}`)
	if e.finals != 2 || e.injected {
		t.Fatalf("%+v", e)
	}
}

func FuzzEditor(f *testing.F) {
	f.Add([]byte(`{"type":"tick","tick":3,"detail":[NaN]}`))
	f.Add([]byte(`{"type":"begin",}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		e := &editor{plan: &plan{id: "m", ticks: 1 << 30}, faulty: true, begun: true}
		out := bytes.TrimSuffix(e.edit(line), []byte(endLine))
		_, before := laxjson.Strict(line)
		if _, after := laxjson.Strict(out); before == nil && len(out) > 0 && after != nil {
			t.Fatalf("%q became %q", line, out)
		}
	})
}
