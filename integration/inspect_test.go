package integration

import (
	"encoding/binary"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/wsxd/wsxd/bundle"
)

const bundleFixture = "../bundle/testdata/format1.zip"

func fileHolding(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "input")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestDiffOfStates(t *testing.T) {
	t.Parallel()
	state := "{\r\n \"name\": \"Åsa\", \"v\": -nan(ind), \"x\": 0.50, \"hp\": 100}"
	asPowerShellSaves := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(state)) {
		asPowerShellSaves = binary.LittleEndian.AppendUint16(asPowerShellSaves, unit)
	}
	ours, theirs := fileHolding(t, state), fileHolding(t, `{"hp":1,"x":0.51,"v":NaN,"name":"Åsa"}`)

	mustContain(t, runWsxd(t, 0, "diff", ours, fileHolding(t, string(asPowerShellSaves))), "no field differs")
	mustContain(t, runWsxd(t, 1, "diff", ours, theirs), "\nx 0.50 -> 0.51\nhp 100 -> 1\n# next: ")
	mustContain(t, runWsxd(t, 1, "diff", "--epsilon", "0.1", "--agreed", ours, ours, theirs), "x 0.50 -> 0.51  # drift of 0.01; last agreed 0.50")

	var verdict struct {
		Equal       bool
		Total       int
		Differences []bundle.Difference
	}
	if err := json.Unmarshal([]byte(runWsxd(t, 1, "diff", "--json", ours, theirs)), &verdict); err != nil {
		t.Fatal(err)
	}
	if verdict.Equal || verdict.Total != 2 || verdict.Differences[1].Brief() != "hp 100 -> 1" {
		t.Errorf("got %+v", verdict)
	}
}

func TestDiffOfTwoPlayersBundles(t *testing.T) {
	t.Parallel()
	sides := []bundle.Side{
		{Hashes: &bundle.Hashes{Engine: 1}, Detail: []byte(`{"host":"10.0.0.7","hp":100}`)},
		{Hashes: &bundle.Hashes{Engine: 2}, Detail: []byte(`{"host":"10.0.0.7","hp":1}`)},
	}
	var paths []string
	for i, side := range sides {
		silentPeer := bundle.Member{Side: bundle.Side{Hashes: sides[1-i].Hashes}, Differs: true}
		path, _, err := bundle.Write(t.TempDir(), bundle.Evidence{Tick: 9, Local: side, Members: []bundle.Member{silentPeer}})
		if err != nil {
			t.Fatal(err)
		}
		paths = append(paths, path)
	}
	mustContain(t, runWsxd(t, 1, "diff", paths[0], paths[1]), "may or may not differ: host\n# 1 field differs, ours first:\nhp 100 -> 1\n")
	mustContain(t, runWsxd(t, 1, "diff", "--json", paths[1], paths[0]), `"equal": false`, `"headline": "hp 1 -> 100"`)
	mustContain(t, runWsxd(t, 0, "diff", paths[0], paths[0]), "the same state")
}

func TestInspectOfABundle(t *testing.T) {
	t.Parallel()
	text := runWsxd(t, 0, "inspect", bundleFixture)
	mustContain(t, text, "skirmish", "detail-peer-2.json", "\nworms[0].energy 100 -> 1")
	if strings.Contains(text, "\x1b") {
		t.Error("colour went into a pipe")
	}
	mustContain(t, runWsxd(t, 0, "inspect", "--json", bundleFixture), `"kind": "bundle"`, `"tick": 130`, `"name": "match.wsr"`)
}

func TestInspectOfAFieldInABundleWithoutHistories(t *testing.T) {
	t.Parallel()
	types := fileHolding(t, `{"worms[].energy": "fixed1"}`)
	mustContain(t, runWsxd(t, 0, "inspect", bundleFixture, "--field", "worms[0].energy", "--field-types", types),
		"peer-2", "theirs first differs", "50.0 -> 0.5  # 99 steps")
	mustContain(t, runWsxd(t, 0, "inspect", bundleFixture, "--field", "worms[0].energy", "--json"), `"first": 130`)
}

func TestDiffWithFieldTypes(t *testing.T) {
	t.Parallel()
	types := fileHolding(t, "\uFEFF{\r\n"+`"x": "fixed16", "ram": [{"offset": 1, "size": 1, "name": "country"}]}`)
	mustContain(t, runWsxd(t, 1, "diff", "--field-types", types, fileHolding(t, `{"x":65536}`), fileHolding(t, `{"x":32768}`)), "x 1.0 -> 0.5")
	mustContain(t, runWsxd(t, 1, "diff", "--field-types", types, fileHolding(t, "\x00\x01"), fileHolding(t, "\x00\x02")),
		"0x1 01 -> 02  # country", "byte 0x1 (country)")
}

func TestInspectSaysThatVotesWereNotHeard(t *testing.T) {
	t.Parallel()
	path, _, err := bundle.Write(t.TempDir(), bundle.Evidence{Tick: 9, Unheard: 2})
	if err != nil {
		t.Fatal(err)
	}
	mustContain(t, runWsxd(t, 0, "inspect", path), "unknown: 2 votes were not heard", "# machine: 2 votes were not heard")
}

func TestInspectAndDiffNameTheTrouble(t *testing.T) {
	t.Parallel()
	whole, err := os.ReadFile(bundleFixture)
	if err != nil {
		t.Fatal(err)
	}
	state, cut := fileHolding(t, "{}"), fileHolding(t, string(whole[:len(whole)/2]))
	for want, args := range map[string][]string{
		"damaged or cut short": {"inspect", cut},
		"not a usable bundle":  {"diff", bundleFixture, cut},
		"missing.zip":          {"inspect", "missing.zip"},
		"line 2":               {"diff", state, fileHolding(t, "{\n'a'}")},
		"two of a kind":        {"diff", state, bundleFixture},
		"wsxd compare":         {"diff", state, fileHolding(t, "WSR1")},
		"--epsilon":            {"diff", "--epsilon=-1", state, state},
	} {
		p := startWsxd(t, args...)
		p.mustExit(2)
		mustContain(t, p.stderr.String(), want)
	}
}
