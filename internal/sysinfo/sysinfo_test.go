package sysinfo

import (
	"runtime"
	"testing"
)

func TestCollectFollowsTheEnvironment(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows keeps these settings in the registry")
	}
	t.Setenv("LC_ALL", "sv_SE.UTF-8")
	t.Setenv("TZ", "Europe/Stockholm")
	facts := Collect()
	if len(facts) != 5 || facts["locale"] != "sv_SE.UTF-8" || facts["timezone"] != "Europe/Stockholm" || facts["os"] == "" || facts["cpu"] == "" {
		t.Errorf("got %v", facts)
	}
}

func TestPosixLocale(t *testing.T) {
	for want, env := range map[string]map[string]string{
		"C":                      {},
		"tr_TR":                  {"LC_ALL": "tr_TR", "LANG": "en_US", "LC_NUMERIC": "de_DE"},
		"en_US LC_NUMERIC=de_DE": {"LANG": "en_US", "LC_NUMERIC": "de_DE", "LC_CTYPE": "en_US"},
		"mine":                   {"LANG": "/home/someone/mine"},
	} {
		if got := posixLocale(func(key string) string { return env[key] }); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestZoneNamesHoldNoPaths(t *testing.T) {
	for setting, want := range map[string]string{
		":Europe/Oslo":                      "Europe/Oslo",
		"../usr/share/zoneinfo/Etc/GMT+1":   "Etc/GMT+1",
		"/home/someone/zoneinfo/Asia/Tokyo": "Asia/Tokyo",
		"/home/someone/zone":                "",
		"CET-1CEST,M3.5.0,M10.5.0/3":        "CET-1CEST,M3.5.0,M10.5.0/3",
	} {
		if got := zoneFrom(setting); got != want {
			t.Errorf("zoneFrom(%q) = %q, want %q", setting, got, want)
		}
	}
}
