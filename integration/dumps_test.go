package integration

import (
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

func TestDiffOfGamesOwnDumps(t *testing.T) {
	t.Parallel()
	dumps := func(game string, args ...string) []string {
		return append(args, testenv.DataPath(t, "dumps/"+game+"-a.txt"), testenv.DataPath(t, "dumps/"+game+"-b.txt"))
	}
	mustContain(t, runWsxd(t, 1, dumps("zeroad", "diff")...), "differ: 1;", "# under - id: 12 > Health:", `106: "hitpoints": 100 -> "hitpoints": 99`)
	mustContain(t, runWsxd(t, 1, dumps("openra", "diff", "--ignore", "^Player", "--ignore", `Random: \d{1,9}`)...),
		"differ: 2;", "236 e1 Blue AutoTarget (5)\n25: nextScanTime: 5 -> nextScanTime: 6")
	mustContain(t, runWsxd(t, 0, dumps("zeroad", "diff", "--json", "--ignore", "hitpoints")...), `"equal": true`)
	mustContain(t, runWsxd(t, 1, dumps("warzone", "compare", "--tick-pattern", `gameTime=(\d+)`, "--ignore", "CRC")...),
		"at tick 2102", "differ: 3;", "44: body1989 -> body1988  # in [droidUpdate] < droid14")
}

func TestDiffOfBytes(t *testing.T) {
	t.Parallel()
	memory := func(value string) string { return fileHolding(t, strings.Repeat("\x00", 676)+value+"\x00") }
	mustContain(t, runWsxd(t, 1, "diff", "--agreed", memory("\x07"), memory("\x01"), memory("\x31")), "1 of 678", "0x2a4 01 -> 31  # last agreed 07")
	mustContain(t, runWsxd(t, 1, "diff", "--as", "bytes", "--json", fileHolding(t, "PK1"), fileHolding(t, "PK1\n")), `"offset": 3`, `"ours": "(none)"`)
}

func TestDiffTellsTextFromBytesAndBrokenJSON(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ ours, theirs, want string }{
		{"\x01\x02\t", "\x01\x02\n", "0x2 09 -> 0a"},
		{"\xff\xfe\x01\xd8AA", "\xff\xfe\x02\xd8AA", "0x2 01 -> 02"},
		{"\xff\xfea\x00", "\xff\xfeb\x00", "1: a -> b"},
		{"\x1b[1m\ta\n\x1a", "\x1b[1m\tb\n\x1a", "lines that differ: 1"},
		{"PKT 1", "PKT 2", "1: PKT 1 -> PKT 2"},
		{`{"a":1,`, `{"a":2,`, "neither file is valid JSON"},
	} {
		mustContain(t, runWsxd(t, 1, "diff", fileHolding(t, c.ours), fileHolding(t, c.theirs)), c.want)
	}
}

func TestDumpsThatCannotBeComparedNameTheCause(t *testing.T) {
	t.Parallel()
	text, state := fileHolding(t, "frame 1\n"), fileHolding(t, "{}")
	for want, args := range map[string][]string{
		"is empty":             {"diff", text, fileHolding(t, "")},
		"CR alone":             {"diff", text, fileHolding(t, "a\rb\r")},
		"blank or ignored":     {"diff", "--ignore", ".", text, text},
		"--ignore: error":      {"diff", "--ignore", "(", text, text},
		"--ignore is for text": {"diff", "--ignore", "a", state, state},
		"`--as text`":          {"diff", text, state},
		"give --tick-pattern":  {"compare", text, text},
		"needs a group":        {"compare", "--tick-pattern", `\d+`, text, text},
		"needs --tick-pattern": {"compare", "--ignore", "a", text, text},
		"save it as UTF-8":     {"compare", "--tick-pattern", `frame (\d+)`, text, fileHolding(t, "f\x00r\x00")},
	} {
		p := startWsxd(t, args...)
		p.mustExit(2)
		mustContain(t, p.stderr.String(), want)
	}
}
