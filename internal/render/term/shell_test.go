package term

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"mvdan.cc/sh/v3/shell"
)

func FuzzShellCommand(f *testing.F) {
	for _, seed := range []string{"", "it's $HOME; `id` \"x\" \\ *", "~", "A=b", "{a,b}", "#", "ö\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, word string) {
		if strings.ContainsAny(word, "\x00\r") || !utf8.ValidString(word) {
			t.Skip("the reader of shell words does not keep these")
		}
		args := []string{word, "--", word}
		if words, err := shell.Fields(ShellCommand(args, "linux"), func(string) string { return "expanded" }); err != nil || !slices.Equal(words, args) {
			t.Errorf("%q comes back as %q, %v", args, words, err)
		}
	})
}
