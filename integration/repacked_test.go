package integration

import (
	"archive/zip"
	"bytes"
	"os"
	"strings"
	"testing"
)

// packAgain zips files as a file manager would: in any order, inside a folder, and with its own litter.
func packAgain(t *testing.T, files map[string]string, folder string) string {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	all := map[string]string{folder + ".DS_Store": "view", folder + "logs/": "", folder + "logs/Thumbs.db": "view"}
	for name, content := range files {
		all[folder+strings.ReplaceAll(name, "game.log", "spiel-\x84.log")] = content
		all["__MACOSX/"+folder+"._"+strings.ReplaceAll(name, "/", "-")] = "attributes"
	}
	for name, content := range all {
		if entry, err := archive.Create(name); err == nil && content != "" {
			_, _ = entry.Write([]byte(content))
		}
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	return writeHubFile(t, t.TempDir(), "again.zip", out.Bytes())
}

func TestWhatWasPackedAgainOpensAndIsStoredOnce(t *testing.T) {
	t.Parallel()
	daemons, hub := startLobby(t, 2), startBundleHub(t)
	present := edition{binary: wsxdBinary(t)}
	playSampleMatch(1, "extra-draw", daemons, present, present)
	ours, theirs := daemons[0].waitBundle(), daemons[1].waitBundle()
	daemons[0].interrupt()
	exported := readZip(t, present.export(t, daemons[0].dir))
	upload := func(files ...string) string {
		return runWsxd(t, 0, append([]string{"upload", "--to", hub.url, "--token", bundleHubAdmin}, files...)...)
	}
	mustContain(t, upload(ours), "1 stored")
	// The last two are in code page 850, and in Shift JIS with a backslash's byte.
	for _, folder := range []string{"", "report/", "Desktop/bugs 25:12/", "f\x81r dich/x/", "\x95\x5c/"} {
		again := packAgain(t, readZip(t, ours), folder)
		mustContain(t, runWsxd(t, 0, "inspect", again), "120")
		runWsxd(t, 1, "compare", again, theirs)
		zipped, _ := os.ReadFile(again)
		wrapped := packAgain(t, map[string]string{"desync-1 (2).ZIP": string(zipped)}, folder)
		mustContain(t, upload(again, packAgain(t, exported, folder), wrapped), "0 stored, 3 already there")
	}

	changed := readZip(t, ours)
	changed["diff.txt"] += "a note"
	mustContain(t, upload(packAgain(t, changed, ""), theirs), "2 stored")
	hub.interrupt()
	hub.start(t)
	mustContain(t, upload(packAgain(t, readZip(t, theirs), "a/")), "1 already there")
}
