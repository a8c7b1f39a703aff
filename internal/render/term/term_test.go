package term

import (
	"bytes"
	"testing"
)

func TestSafeKeepsTextAndEscapesControls(t *testing.T) {
	for text, want := range map[string]string{
		"würmer 虫":       "würmer 虫",
		"a\x1b[2Jb\r\n":  `a\u001b[2Jb\u000d\u000a`,
		"a\u202eb\u009b": `a\u202eb\u009b`,
		"cut\xff":        "cut\ufffd",
	} {
		if got := Safe(text); got != want {
			t.Errorf("Safe(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestNoColourOffATerminal(t *testing.T) {
	if got := PaletteFor(new(bytes.Buffer)).Red("x"); got != "x" {
		t.Errorf("got %q", got)
	}
}
