package panel

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/hub/hubtest"
)

func TestBundlesOfEarlierLaunchesAreShownOnThisMachineOnly(t *testing.T) {
	dir, zip := t.TempDir(), hubtest.Desync{Field: "gold"}.Bundles(t)[0]
	if err := os.Mkdir(filepath.Join(dir, "bundles"), 0o700); err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string][]byte{"bundles/desync-1.zip": zip, "bundles/desync-2.zip": nil, "bundles/notes.txt": nil, "desync-0.zip": zip} {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	routes := new(Server).routes(filepath.Join(dir, "bundles"), nil)
	for _, c := range []struct {
		from, path string
		status     int
		text       string
	}{
		{"127.0.0.1:1", "/bundles", http.StatusOK, `["desync-2.zip","desync-1.zip"]`},
		{"[::1]:1", "/bundles/desync-1.zip", http.StatusOK, "gold"},
		{"127.0.0.1:1", "/bundles/desync-2.zip", http.StatusUnprocessableEntity, "not a usable bundle"},
		{"127.0.0.1:1", "/bundles/..%2Fdesync-0.zip", http.StatusNotFound, "no such bundle"},
		{"192.0.2.1:1", "/bundles", http.StatusForbidden, "loopback"},
		{"192.0.2.1:1", "/bundles/desync-1.zip", http.StatusForbidden, "loopback"},
	} {
		request, answer := httptest.NewRequestWithContext(t.Context(), http.MethodGet, c.path, nil), httptest.NewRecorder()
		request.RemoteAddr = c.from
		if routes.ServeHTTP(answer, request); answer.Code != c.status || !strings.Contains(answer.Body.String(), c.text) {
			t.Errorf("%s from %s: %d %.200s", c.path, c.from, answer.Code, answer.Body)
		}
	}
}
