package render

import (
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/render/term"
)

func TestPaint(t *testing.T) {
	text := "# first\na 1 -> 2  # note\n\x1b[2J\r\n"
	if got, want := Paint(text, term.Palette{}), "# first\na 1 -> 2  # note\n\\u001b[2J\n"; got != want {
		t.Errorf("got %q", got)
	}
	if got := Paint(text, term.Palette{On: true}); !strings.Contains(got, "\x1b[31m1\x1b[0m -> \x1b[32m2\x1b[0m") {
		t.Errorf("got %q", got)
	}
}
