package triage

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/wsxd/wsxd/internal/lazy"
)

// This file turns a stranger's locale and time zone, and the user's --vary, into environment variables.

const maxSetting = 256

var (
	posixLocale = lazy.Regexp(`^(?:C|POSIX|[a-z]{2,3}(?:_(?:[A-Z]{2}|[0-9]{3}))?)(?:\.[A-Za-z0-9][A-Za-z0-9-]{0,19})?(?:@[a-z][a-z0-9]{0,19})?$`)
	// languageTag is how Windows and many engines name a locale. POSIX has no place for its script.
	languageTag = lazy.Regexp(`^([a-z]{2,3})(?:[-_][A-Z][a-z]{3})?[-_]([A-Z]{2}|[0-9]{3})$`)
	// namedZone has no dot and no leading slash, so it stays in the system's folder of zones.
	namedZone = lazy.Regexp(`^[A-Z][A-Za-z0-9_+-]*(?:/[A-Z][A-Za-z0-9_+-]*){0,2}$`)
	// ruledZone is a POSIX rule, such as CET-1CEST,M3.5.0,M10.5.0/3.
	ruledZone  = lazy.Regexp(`^` + zoneName + zoneTime + `(?:` + zoneName + `(?:` + zoneTime + `)?(?:,(?:M\d{1,2}\.\d\.\d|J?\d{1,3})(?:/` + zoneTime + `)?){0,2})?$`)
	offsetZone = lazy.Regexp(`^UTC([+-])(\d\d:\d\d)$`)
	variable   = lazy.Regexp(`^[A-Za-z_][A-Za-z0-9_]*$`)

	categories = []string{"LC_COLLATE", "LC_CTYPE", "LC_NUMERIC", "LC_MESSAGES"}
)

const zoneName, zoneTime = `(?:[A-Z]{3,6}|<[A-Z0-9+-]{3,6}>)`, `[+-]?\d{1,3}(?::\d\d){0,2}`

// localeVariables reads a locale as a report has it, and returns nil for any other form.
func localeVariables(locale string) []string {
	words := strings.Split(locale, " ")
	if tag := languageTag.Get().FindStringSubmatch(locale); tag != nil && !posixLocale.Get().MatchString(locale) {
		words[0] = tag[1] + "_" + tag[2] + ".UTF-8"
	}
	if len(words) > 1+len(categories) || !posixLocale.Get().MatchString(words[0]) {
		return nil
	}
	env := []string{"LC_ALL=" + words[0]}
	if len(words) > 1 {
		env = []string{"LC_ALL=", "LANG=" + words[0]}
	}
	for _, word := range words[1:] {
		if name, value, _ := strings.Cut(word, "="); !slices.Contains(categories, name) || !posixLocale.Get().MatchString(value) {
			return nil
		}
		env = append(env, word)
	}
	// This machine's own choices must not show through.
	for _, name := range categories {
		if len(words) > 1 && os.Getenv(name) != "" && !strings.Contains(locale, name) {
			env = append(env, name+"=")
		}
	}
	if os.Getenv("LANGUAGE") != "" {
		env = append(env, "LANGUAGE=")
	}
	return env
}

// zoneVariables is the same for a time zone.
func zoneVariables(zone string) []string {
	if offset := offsetZone.Get().FindStringSubmatch(zone); offset != nil {
		// TZ counts westward.
		return []string{"TZ=UTC" + map[string]string{"+": "-", "-": "+"}[offset[1]] + offset[2]}
	}
	if len(zone) > maxSetting || !namedZone.Get().MatchString(zone) && !ruledZone.Get().MatchString(zone) {
		return nil
	}
	return []string{"TZ=" + zone}
}

// missingZones returns those that the variables name and this machine lacks.
func missingZones(_ context.Context, env []string) (missing []string) {
	for _, entry := range env {
		if zone := strings.TrimPrefix(entry, "TZ="); !ruledZone.Get().MatchString(zone) {
			if _, err := time.LoadLocation(zone); err != nil {
				missing = append(missing, zone)
			}
		}
	}
	return missing
}

// missingLocales is the same for locales. A machine that cannot list them has none but C.
func missingLocales(ctx context.Context, env []string) (missing []string) {
	plain := func(name string) string { return strings.ToLower(strings.ReplaceAll(name, "-", "")) }
	listed, _ := exec.CommandContext(ctx, "locale", "-a").Output()
	installed := append(strings.Fields(plain(string(listed))), "", "c", "posix")
	for _, entry := range env {
		if _, locale, _ := strings.Cut(entry, "="); !slices.Contains(installed, plain(locale)) {
			missing = append(missing, locale)
		}
	}
	return missing
}

// Variable is an environment variable with the values to try.
type Variable struct {
	Name   string
	Values []string
}

// UnmarshalText reads NAME=A,B.
func (v *Variable) UnmarshalText(text []byte) error {
	name, values, assigns := strings.Cut(string(text), "=")
	switch name = strings.TrimSpace(name); {
	case !assigns || !variable.Get().MatchString(name) || strings.Contains(values, "\x00"):
		return fmt.Errorf("%q is not NAME=A,B: an environment variable and the values to try", text)
	case strings.HasPrefix(strings.ToUpper(name), "WSXD_SOCKET") || strings.EqualFold(name, "WSXD_REPLAY"):
		return errors.New(name + " is how the game finds the replay, and cannot be varied")
	}
	v.Name, v.Values = name, strings.Split(values, ",")
	return nil
}

func (v Variable) String() string { return v.Name + "=" + strings.Join(v.Values, ",") }
