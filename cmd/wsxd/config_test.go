package main

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

const configFixture = "testdata/config-format-1.toml"

func parseRun(t *testing.T, config []byte, args ...string) (runCmd, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "wsxd.toml")
	if err := os.WriteFile(path, config, 0o600); err != nil {
		t.Fatal(err)
	}
	var commands cli
	args = append([]string{"run", "--config", path}, args...)
	parser, err := parserFor(&commands, args)
	if err != nil {
		t.Fatal(err)
	}
	_, err = parser.Parse(args)
	return commands.Run, err
}

func readFixture(t testing.TB) []byte {
	t.Helper()
	text, err := os.ReadFile(configFixture)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestConfigFormat1Opens(t *testing.T) {
	run, err := parseRun(t, readFixture(t))
	if err != nil {
		t.Fatal(err)
	}
	if run.Dir != `C:\Games\wsxd` || run.Name != "Åsa" || !run.RelayOnly || run.Join != "https://hub.example.org" || run.BatchTicks != 5 ||
		run.Linger != 30*time.Second || run.DetailMemory != 128<<20 || !slices.Equal(run.LogFile, []string{`logs\a,b.log`, "engine.log"}) {
		t.Errorf("got %+v", run)
	}
}

func TestConfigAsPeopleSaveIt(t *testing.T) {
	clean := readFixture(t)
	want, _ := parseRun(t, clean)
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(clean)
	for name, text := range map[string][]byte{
		"BOM":            append([]byte("\ufeff"), clean...),
		"CRLF":           bytes.ReplaceAll(clean, []byte("\n"), []byte("\r\n")),
		"CR":             bytes.ReplaceAll(clean, []byte("\n"), []byte("\r")),
		"pasted":         bytes.ReplaceAll(clean, []byte(" = "), []byte("\u00a0=\u00a0")),
		"UTF-16":         utf16,
		"legacy comment": append([]byte("\ufeff# caf\xe9\n"), clean...),
		"spellings":      []byte(strings.NewReplacer("relay-only", "RelayOnly", "batch-ticks", "batch_ticks", "[run]", "[RUN]").Replace(string(clean))),
	} {
		if got, err := parseRun(t, text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %v\n%+v", name, err, got)
		}
	}
}

func TestAReplacementCharacterInUTF8IsNoLegacyCodePage(t *testing.T) {
	if run, err := parseRun(t, []byte("name = 'Jos\ufffd'")); err != nil || run.Name != "Jos\ufffd" {
		t.Errorf("%v: %+v", err, run)
	}
}

func TestFlagsBeatTheEnvironmentWhichBeatsTheFile(t *testing.T) {
	t.Setenv("WSXD_BATCH_TICKS", "7")
	t.Setenv("WSXD_LINGER", "1s")
	run, err := parseRun(t, readFixture(t), "--linger", "2s", "--", "game", "--linger", "x")
	if err != nil || run.BatchTicks != 7 || run.Linger != 2*time.Second || !slices.Equal(run.Game, []string{"game", "--linger", "x"}) {
		t.Errorf("%v: %+v", err, run)
	}
}

func TestBadConfigNamesTheCauseAndNoSecret(t *testing.T) {
	for text, want := range map[string]string{
		`secrte = "hunter22"`:          `unknown key "secrte"`,
		"\nsecret = hunter22":          "line 2",
		`dir = "C:\new\temp"`:          "single quotes",
		"secret = 'hunter22\xe9'":      `"secret" is in a legacy code page`,
		"\nname = \"\x95\\\"":          "line 2 is in a legacy code page",
		"a\x00=\x001\x00":              "UTF-16 without a BOM",
		`format = 2`:                   "format 2",
		"[rnu]\nname = 'a'":            "[rnu] is not a command",
		`name = ["a", "b"]`:            "takes one value",
		`epsilon = -1`:                 "--epsilon: must be a finite number",
		`linger = 15`:                  "--linger",
		"udp-port = 1\nudp_port = 2":   "twice",
		"[status]\nbatch-ticks = 5":    `unknown key "batch-ticks"`,
		strings.Repeat("#", 1<<20+100): "1 MiB",
	} {
		if _, err := parseRun(t, []byte(text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter22") {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzConfig(f *testing.F) {
	f.Add(readFixture(f))
	parser, err := newParser(new(cli))
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		config, err := parseConfig(string(text), parser.Model.Node)
		if err != nil {
			return
		}
		for _, table := range config.values {
			for key := range table {
				if !hasFlag(parser.Model.Node, key) {
					t.Errorf("accepted the key %q", key)
				}
			}
		}
	})
}

func TestArgumentsAndContentAreSharedOnlyWhenAskedFor(t *testing.T) {
	if run, err := parseRun(t, nil); err != nil || run.ShareArgs || run.Content != nil {
		t.Errorf("by default: %v, %v, %v", run.ShareArgs, run.Content, err)
	}
	if run, err := parseRun(t, []byte("Share_Args = true\ncontent = ['a,b.wad', 'mods']")); err != nil || !run.ShareArgs || !slices.Equal(run.Content, []string{"a,b.wad", "mods"}) {
		t.Errorf("from the file: %v, %v, %v", run.ShareArgs, run.Content, err)
	}
	t.Setenv("WSXD_SHARE_ARGS", "1")
	t.Setenv("WSXD_CONTENT", "data")
	if run, err := parseRun(t, nil); err != nil || !run.ShareArgs || !slices.Equal(run.Content, []string{"data"}) {
		t.Errorf("from the environment: %v, %v, %v", run.ShareArgs, run.Content, err)
	}
}
