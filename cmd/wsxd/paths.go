package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/wsxd/wsxd/internal/lazy"
)

// pathVariable matches ~ as a first folder, $NAME, ${NAME} and %NAME%.
var pathVariable = lazy.Regexp(`^~(?:$|[/\\])|\$(\w+)|\$\{(\w+)\}|%([\w()]+)%`)

// expandPath does what a shell would have, had the path not come from a file or a
// launcher. What is not set stays, as in C:\$Recycle.Bin; at the start, it is an error too.
func expandPath(path string) (expanded string, err error) {
	expanded = pathVariable.Get().ReplaceAllStringFunc(path, func(written string) string {
		name := cmp.Or(pathVariable.Get().FindStringSubmatch(written)[1:]...)
		value := os.Getenv(name)
		if value == "" && slices.Contains([]string{"", "HOME", "USERPROFILE"}, strings.ToUpper(name)) {
			value, _ = os.UserHomeDir()
		}
		switch {
		case value == "" && strings.HasPrefix(path, written):
			err = fmt.Errorf("%s is not set on this machine", written)
		case value != "" && name == "":
			return value + written[1:]
		}
		return cmp.Or(value, written)
	})
	if expanded != path {
		expanded = strings.ReplaceAll(expanded, `\`, string(filepath.Separator))
	}
	if _, missing := os.Lstat(path); missing == nil {
		err = nil
	}
	return expanded, err
}

// expandPaths expands every flag whose help calls its value a path.
func expandPaths(flags []*kong.Flag) error {
	for _, flag := range flags {
		namesPath := slices.Contains([]string{"PATH", "FILE", "D", "DIR"}, flag.PlaceHolder)
		if list, isList := flag.Target.Interface().([]string); isList && namesPath {
			for i, path := range list {
				list[i], _ = expandPath(path) // One file lists the logs of every system.
			}
		}
		if flag.Target.Kind() != reflect.String {
			continue
		}
		scheme, path := "", flag.Target.String()
		if socket, isFile := strings.CutPrefix(path, "unix:"); isFile && flag.Name == "socket" {
			scheme, path = "unix:", socket
		} else if !namesPath {
			continue
		}
		path, err := expandPath(path)
		if err != nil {
			return fmt.Errorf("--%s: %w", flag.Name, err)
		}
		flag.Target.SetString(scheme + path)
	}
	return nil
}
