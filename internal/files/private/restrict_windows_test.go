package private

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/windows"
)

func TestOnlyANewFolderIsClosedToOthers(t *testing.T) {
	const everyone = ";WD)"
	list := func(path string) string {
		descriptor, err := windows.GetNamedSecurityInfo(path, windows.SE_FILE_OBJECT, windows.DACL_SECURITY_INFORMATION)
		if err != nil {
			t.Fatal(err)
		}
		return descriptor.String()
	}
	shared := filepath.Join(t.TempDir(), "shared")
	open, _ := windows.SecurityDescriptorFromString("D:(A;OICI;FA;;;WD)")
	entries, _, _ := open.DACL()
	if err := os.Mkdir(shared, 0o777); err != nil {
		t.Fatal(err)
	}
	if err := windows.SetNamedSecurityInfo(shared, windows.SE_FILE_OBJECT, windows.DACL_SECURITY_INFORMATION, nil, nil, entries, nil); err != nil {
		t.Fatal(err)
	}
	for path, wantOpen := range map[string]bool{shared: true, filepath.Join(shared, "logs"): false} {
		if err := MkdirAll(path); err != nil || strings.Contains(list(path), everyone) != wantOpen {
			t.Errorf("%s: %v, %s", path, err, list(path))
		}
	}
}
