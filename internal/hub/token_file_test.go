package hub

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAdminTokenFileAsPeopleSaveIt(t *testing.T) {
	dir := t.TempDir()
	for content, want := range map[string]string{
		"\ufeffab\r\n": "ab", "\xff\xfea\x00b\x00\n\x00": "ab",
		"\n": "", "a\x00b\x00": "", "caf\xe9": "",
	} {
		if err := os.WriteFile(filepath.Join(dir, "admin-token"), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		token, _, err := AdminTokenIn(dir)
		if explained := err != nil && strings.Contains(err.Error(), "UTF-8"); token != want || explained != (want == "") {
			t.Errorf("%q gave %q, %v", content, token, err)
		}
	}
}
