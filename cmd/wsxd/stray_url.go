package main

import (
	"errors"
	"strings"
)

// withoutCredentials hides a URL that the parser quotes, as it does one whose flag was forgotten, if that may hold a key.
func withoutCredentials(err error, args []string) error {
	for _, arg := range args {
		if _, rest, _ := strings.Cut(arg, "://"); err != nil && strings.ContainsAny(rest, "@?") && strings.Contains(err.Error(), rest) {
			err = errors.New(strings.ReplaceAll(err.Error(), rest, "…"))
		}
	}
	return err
}
