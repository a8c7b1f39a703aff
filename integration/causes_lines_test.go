package integration

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"hash/crc64"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/laxjson"
)

// This file reads the socket lines of a reported case, and mixes harmless differences into them.

// rawObject keeps each member's value as the game printed it, NaN included.
type rawObject map[string]string

func parseObject(t *testing.T, text string) rawObject {
	t.Helper()
	object, it := rawObject{}, laxjson.Iterate([]byte(text), 0)
	if it.Peek() != '{' {
		t.Fatalf("not an object: %.80q", text)
	}
	for name := range it.Entries() {
		value, _ := it.Value()
		object[string(laxjson.AppendUnquoted(nil, []byte(text[name.Start:name.End])))] = string(value.Text)
	}
	if err := it.Finish("the end"); err != nil {
		t.Fatalf("%.80q: %v", text, err)
	}
	return object
}

func (o rawObject) String() string {
	var members []string
	for _, name := range slices.Sorted(maps.Keys(o)) {
		members = append(members, jsonText(name)+":"+o[name])
	}
	return "{" + strings.Join(members, ",") + "}"
}

func (o rawObject) is(messageType string) bool { return o["type"] == jsonText(messageType) }

func jsonText(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

// caseMachine is one player of a match. Its lines begin with hello and begin.
type caseMachine struct {
	name      string
	lines     []rawObject
	daemonEnv []string
}

func localeEnv(locale string) []string { return []string{"LANG=" + locale, "LC_ALL=" + locale} }

func readMachines(t *testing.T, dir string) (machines []*caseMachine) {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(dir, "*.jsonl.gz"))
	if len(paths) < 2 {
		t.Fatalf("%s needs a MACHINE.jsonl.gz for each of two or more machines", dir)
	}
	for _, path := range paths {
		var unpacked io.Reader
		text, err := os.ReadFile(path)
		if err == nil {
			unpacked, err = gzip.NewReader(bytes.NewReader(text))
		}
		if err == nil {
			text, err = io.ReadAll(unpacked)
		}
		if err != nil {
			t.Fatalf("%s: %v", path, err)
		}
		m := &caseMachine{name: strings.TrimSuffix(filepath.Base(path), ".jsonl.gz"), daemonEnv: localeEnv(noiseLocales[0] + ".UTF-8")}
		for line := range strings.Lines(string(text)) {
			if strings.TrimSpace(line) != "" {
				m.lines = append(m.lines, parseObject(t, line))
			}
		}
		if len(m.lines) < 2 || !m.lines[0].is("hello") || !m.lines[1].is("begin") {
			t.Fatalf("%s does not start with hello and begin", path)
		}
		machines = append(machines, m)
	}
	return machines
}

// The first of each list is the usual one.
var (
	noiseLocales = []string{"en_US", "de_DE", "sv_SE", "tr_TR", "ja_JP", "pt_BR"}
	noiseCPUs    = []string{"AMD Ryzen 5 5600X", "AMD Ryzen 7 7800X3D", "Intel Core i5-12400F", "Intel Core i7-8700K"}
	noiseArgs    = [][]string{
		{"--window 1920x1080", "--window 1280x720", "--window 2560x1440"},
		{"--volume 80", "--volume 0", "--volume 35"},
		{"--log-level info", "--log-level debug", "--log-level warn"},
		{"", "--zq-overlay", "--xk7=2"},
	}
)

// usualOrOther returns the first choice half of the time.
func usualOrOther(random *rand.Rand, choices []string) string {
	return choices[random.IntN(2)*(1+random.IntN(len(choices)-1))]
}

// addNoise depends on the seed and the match alone, so -run repeats one match as it was.
func addNoise(t *testing.T, machines []*caseMachine, c *reportedCase, number int, seed uint64) {
	random := rand.New(rand.NewPCG(seed, crc64.Checksum(fmt.Append(nil, c.name, number), crc64.MakeTable(crc64.ISO))))
	t.Logf("noise from -seed %d", seed)
	varySettings(t, random, machines, slices.Contains(c.Kinds, "locale"))
	varyInputs(t, random, machines, c.Ticks[number])
}

// varySettings leaves what the case itself sets, since that may be its cause.
func varySettings(t *testing.T, random *rand.Rand, machines []*caseMachine, localeMatters bool) {
	var envs []rawObject
	given := rawObject{}
	for _, m := range machines {
		env := rawObject{}
		if text := m.lines[0]["env"]; text != "" {
			env = parseObject(t, text)
		}
		envs = append(envs, env)
		maps.Copy(given, env)
	}
	localeKey := []string{"", "locale", "lang"}[random.IntN(3)] // "" is the daemon's own
	numbered := random.IntN(2) == 0
	for i, m := range machines {
		env := envs[i]
		switch locale := usualOrOther(random, noiseLocales); {
		case localeMatters:
		case localeKey == "" || given[localeKey] != "":
			m.daemonEnv = localeEnv(locale + ".UTF-8")
		default:
			env[localeKey] = jsonText(strings.ReplaceAll(locale, "_", "-"))
		}
		if given["cpu"] == "" {
			env["cpu"] = jsonText(usualOrOther(random, noiseCPUs))
		}
		var args string
		if env["args"] != "" && json.Unmarshal([]byte(env["args"]), &args) != nil {
			t.Fatalf("%s: env.args is not text", m.name)
		}
		for _, choices := range noiseArgs {
			args = strings.TrimSpace(args + " " + usualOrOther(random, choices))
		}
		if numbered {
			args += fmt.Sprint(" --player ", i+1)
		}
		env["args"] = jsonText(args)
		m.lines[0]["env"] = env.String()
		t.Logf("%s: %s %s", m.name, m.daemonEnv[1], env)
	}
}

// varyInputs gives one machine a key press without effect, at each of up to three ticks before the desync.
func varyInputs(t *testing.T, random *rand.Rand, machines []*caseMachine, desync int) {
	if strings.Contains(machines[0].lines[1]["compare"], `"input"`) {
		return // hashed inputs cannot differ harmlessly
	}
	// A rollback game sends a tick more than once.
	linesAt := map[int][][]rawObject{}
	for i, m := range machines {
		for _, line := range m.lines {
			tick, err := strconv.Atoi(line["tick"])
			if !line.is("tick") || err != nil {
				continue
			}
			if line["input"] == "" {
				line["input"] = "[]"
			}
			if tick < desync && tick >= desync-80 {
				if linesAt[tick] == nil {
					linesAt[tick] = make([][]rawObject, len(machines))
				}
				linesAt[tick][i] = append(linesAt[tick][i], line)
			}
		}
	}
	ticks := slices.Sorted(maps.Keys(linesAt))
	random.Shuffle(len(ticks), func(i, j int) { ticks[i], ticks[j] = ticks[j], ticks[i] })
	for _, tick := range ticks[:min(len(ticks), 1+random.IntN(3))] {
		i := random.IntN(len(machines))
		for linesAt[tick][i] == nil { // it has not joined yet
			i = (i + 1) % len(machines)
		}
		for _, line := range linesAt[tick][i] {
			line["input"] = withKeyPress(t, line["input"])
		}
		t.Logf("%s: input %s at tick %d, %d before the desync", machines[i].name, linesAt[tick][i][0]["input"], tick, desync-tick)
	}
}

// withKeyPress keeps the input's shape where it can.
func withKeyPress(t *testing.T, input string) string {
	switch input[0] {
	case '{':
		object := parseObject(t, input)
		object["pressed"] = `"F7"`
		return object.String()
	case '[':
		input = strings.TrimSpace(input[1 : len(input)-1])
	}
	return "[" + strings.TrimPrefix(input+`,"F7"]`, ",")
}
