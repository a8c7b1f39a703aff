package samplegame

import (
	"cmp"
	"os"
	"strings"
)

const english, swedish = "en-US", "sv-SE"

// playersLocale reads the environment, and gives a tag such as "de-AT". A player
// who chose no language gets the authors' own, and one who insists on C gets English.
func playersLocale() string {
	insisted := cmp.Or(os.Getenv("LC_ALL"), os.Getenv("LC_MESSAGES"))
	name := cmp.Or(insisted, os.Getenv("LANG"))
	name = name[strings.LastIndexByte(name, '/')+1:] // a path could hold the user's name
	if end := strings.IndexAny(name, ".@"); end >= 0 {
		name = name[:end]
	}
	switch {
	case name != "" && name != "C" && name != "POSIX":
		return strings.ReplaceAll(name, "_", "-")
	case insisted != "":
		return english
	}
	return swedish
}

// banner shows the text's key where it has no translation.
func banner(locale string) string {
	banners := map[string]string{"en": "Incoming!", "sv": "Se upp, granat!", "de": "In Deckung!"}
	language, _, _ := strings.Cut(locale, "-")
	return cmp.Or(banners[strings.ToLower(language)], "[banner.shell_incoming]")
}
