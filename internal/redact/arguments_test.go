package redact

import (
	"strings"
	"testing"
)

func TestArgumentsKeepSettingsAndNothingPrivate(t *testing.T) {
	r := New(Identities{Users: []string{"marta"}, Players: []string{"Fennimore"}, Secrets: []string{"hunter22"}})
	for line, want := range map[string]string{
		"": "(none)",
		"-gameversion 1.9 -warp 1 2 -fast --skill=hard +seed 123456 /nosound mode=coop": "-gameversion 1.9 -warp 1 2 -fast --skill=hard +seed 123456 /nosound mode=coop",
		`-deh /home/jo/a.deh -file C:\Jo\b.wad c.wad here.zip -savedir /home/jo/saves`:  "-deh a.deh -file b.wad c.wad here.zip -savedir …",
		"-connect jo-box -players 4 --nick=Jo -name Jo Doe -n Jo -port 2342 -fast":      "-connect … -players 4 --nick=… -name … … -n … -port … -fast",
		"-password -x1 --api-key=abc +login jo pw -p 1234 AUTH_TOKEN=a -fast":           "-fast",
		"Jo jo.dyndns.org 10.0.0.2 box:7777 [::1]:1 wss://x/y.z game.js":                "… … … … … … game.js",
		"-via 192.168.0.2 box.local a.com,b jo@example.org 76561198000000001":           "-via … … … … …",
		"-skin Fennimore marta.cfg hunter22 0a1b2c3d4e5f6a7b8c9d -Fennimore x":          "-skin … … … … … …",
		"/Game/Maps/A?Name=Jo?Password=x -map=A?Name=Jo":                                "… -map=…",
	} {
		if got := r.Arguments(strings.Fields(line), func(path string) bool { return path == "here.zip" }); got != want {
			t.Errorf("%s\n got %s\nwant %s", line, got, want)
		}
	}
}

func FuzzArguments(f *testing.F) {
	f.Add("-a", "--b=", "/c")
	r := New(Identities{})
	f.Fuzz(func(t *testing.T, a, b, c string) {
		got := r.Arguments([]string{a, b + "=203.0.113.9", "--password=sw0rdfish", c}, func(string) bool { return false })
		if !strings.Contains(a+b+c, "sw0rdfish") && strings.Contains(got, "sw0rdfish") || !strings.Contains(a+b+c, "113.9") && strings.Contains(got, "113.9") {
			t.Error(got)
		}
	})
}
