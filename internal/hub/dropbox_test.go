package hub

import (
	"archive/zip"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/hub/hubtest"
)

// zipped takes names and contents in turn.
func zipped(entries ...string) string {
	var out strings.Builder
	archive := zip.NewWriter(&out)
	for ; len(entries) > 0; entries = entries[2:] {
		entry, _ := archive.Create(entries[0])
		_, _ = entry.Write([]byte(entries[1]))
	}
	archive.Close()
	return out.String()
}

func TestTheUploadPageTakesExports(t *testing.T) {
	h, zips := startHub(t, Config{}), hubtest.Desync{}.Bundles(t)
	h.want(201, "POST /upload", admin, string(zips[0]))
	contains(t, h.want(200, "POST /upload", admin, string(zips[0])).body, `"duplicate":true`)
	export := zipped("manifest.json", "{}", "bundles/a.zip", string(zips[0]), "bundles/b.zip", string(zips[1]), "bundles/cut.zip", string(zips[2][:99]))
	contains(t, h.want(201, "POST /upload", admin, export).body, `"stored":1,"known":1,"refused":["cut.zip: `, fmt.Sprintf("%x", sha256.Sum256([]byte(export))))
	contains(t, h.want(200, "POST /upload", admin, export).body, `"stored":0,"known":2`)
	h.want(400, "POST /api/v1/bundles", h.tester("qa"), export)
	if left, err := os.ReadDir(filepath.Join(h.config.Store.Dir, "unpacking")); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

func TestTheUploadPageSaysWhatAFileIs(t *testing.T) {
	h := startHub(t, Config{})
	for content, words := range map[string]string{
		"": "is empty", "\xff\xd8\xff\xe0": "is a picture", "WSR1": "is a recording", "\x1f\x8b\x08": "unpack it", "notes": "is not a zip",
		"PK cut": "is damaged", zipped("photo.jpg", ""): "has no bundle in it", zipped("manifest.json", "{}"): "This export has no bundle",
	} {
		contains(t, h.want(400, "POST /upload", admin, content).body, words)
	}
}
