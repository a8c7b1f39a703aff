package triage

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/timeline"
)

func TestOnlyLocalesAndZonesBecomeVariables(t *testing.T) {
	for _, name := range append([]string{"LANGUAGE"}, categories...) {
		t.Setenv(name, "")
	}
	for locale, want := range map[string]string{
		"sv_SE.UTF-8": "LC_ALL=sv_SE.UTF-8", "C": "LC_ALL=C", "sr_RS@latin": "LC_ALL=sr_RS@latin", "tr-TR": "LC_ALL=tr_TR.UTF-8", "zh-Hans-CN": "LC_ALL=zh_CN.UTF-8",
		"en_US LC_NUMERIC=de_DE": "LC_ALL= LANG=en_US LC_NUMERIC=de_DE",
		"unknown":                "", "": "", "../sv_SE": "", "sv_SE\n": "", "C LD_PRELOAD=de": "", "C LC_CTYPE=/tmp/x": "", "$(id)": "",
	} {
		if got := strings.Join(localeVariables(locale), " "); got != want {
			t.Errorf("locale %q gives %q", locale, got)
		}
	}
	for zone, want := range map[string]string{
		"America/Argentina/Buenos_Aires": "TZ=America/Argentina/Buenos_Aires", "Etc/GMT+5": "TZ=Etc/GMT+5", "UTC+05:30": "TZ=UTC-05:30",
		"CET-1CEST,M3.5.0,M10.5.0/3": "TZ=CET-1CEST,M3.5.0,M10.5.0/3", "<+03>-3": "TZ=<+03>-3",
		"W. Europe Standard Time": "", "Europe/../../etc/passwd": "", "/etc/passwd": "", ":UTC": "", "": "",
	} {
		if got := strings.Join(zoneVariables(zone), " "); got != want {
			t.Errorf("zone %q gives %q", zone, got)
		}
	}
}

func FuzzSettings(f *testing.F) {
	for _, seed := range []string{"sv_SE.UTF-8", "C LC_CTYPE=de_DE", "Europe/Oslo", "UTC-03:00", "EST5EDT,J60/2,300", "A=1,2"} {
		f.Add(seed)
	}
	harmless := regexp.MustCompile(`^(?:(?:LANG|LANGUAGE|LC_[A-Z]+)=[\w.@-]*|TZ=[A-Z<][\w+<>:,./-]*)$`)
	f.Fuzz(func(t *testing.T, text string) {
		for _, entry := range append(localeVariables(text), zoneVariables(text)...) {
			if !harmless.MatchString(entry) || strings.Contains(entry, "..") || len(entry) > 2*maxSetting {
				t.Errorf("%q gives %q", text, entry)
			}
		}
		var v, again Variable
		if v.UnmarshalText([]byte(text)) == nil && (again.UnmarshalText([]byte(v.String())) != nil || !slices.Equal(v.Values, again.Values)) {
			t.Errorf("%q is read as %q, and that as %q", text, v, again)
		}
	})
}

func FuzzInputLines(f *testing.F) {
	f.Add([]byte("\uFEFF{\"tick\":3,\"input\":[1]}\r\n\r\n{\"tick\":9,\"input\":2}"), uint32(1), uint32(4))
	f.Add([]byte(`{"tick":4294967295,"input":1}`), uint32(0), uint32(1<<32-1))
	f.Fuzz(func(t *testing.T, lines []byte, from, to uint32) {
		inputs := map[uint32][]byte{}
		if addInputLines(inputs, lines, from, to); len(inputs) > timeline.MaxTicks+1 {
			t.Fatalf("%d inputs", len(inputs))
		}
		for tick, input := range inputs {
			if tick < from || tick > to || input != nil && !json.Valid(input) {
				t.Fatalf("tick %d has %q", tick, input)
			}
		}
	})
}

func TestTheirStateWhenOnlyTracesDiffer(t *testing.T) {
	const engine, ourTrace, theirTrace = 0xe0e0, 0x11, 0x22
	report := &bundle.Report{
		Compare: []string{"trace"}, Engine: model.NewHashPair(engine^ourTrace, engine^theirTrace),
		Components: []analysis.ComponentPair{{Name: "trace", HashPair: model.NewHashPair(ourTrace, theirTrace)}},
	}
	if s, err := theirState(report, model.State{Engine: engine, Steps: ourTrace}); err != nil || s.Engine != engine || s.Steps != theirTrace {
		t.Errorf("got %+v, %v", s, err)
	}
}
