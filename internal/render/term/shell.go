package term

import (
	"strings"

	"github.com/wsxd/wsxd/internal/lazy"
)

var (
	plainWord        = lazy.Regexp(`^[\w./:+-][\w./:+,=@-]*$`)
	plainWindowsWord = lazy.Regexp(`^[\w./\\:]+$|^--[\w-]+$`)
)

// ShellCommand quotes a command for a POSIX shell, or on Windows for PowerShell, which expands nothing in single quotes either.
func ShellCommand(args []string, system string) string {
	var words []string
	plain, escape := plainWord, strings.NewReplacer(`'`, `'\''`)
	if system == "windows" {
		words, plain, escape = []string{"&"}, plainWindowsWord, strings.NewReplacer(`'`, `''`, "‘", "‘‘", "’", "’’", "‚", "‚‚", "‛", "‛‛")
	}
	for i, arg := range args {
		if !plain.Get().MatchString(arg) || i == 0 && strings.Contains(arg, "=") {
			arg = "'" + escape.Replace(arg) + "'"
		}
		words = append(words, arg)
	}
	return strings.Join(words, " ")
}
