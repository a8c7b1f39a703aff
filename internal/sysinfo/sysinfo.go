// Package sysinfo describes the machine by the facts that can make a simulation
// differ. It reads no name, serial number or address.
package sysinfo

import (
	"cmp"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/wsxd/wsxd/internal/lazy"
)

const unknown = "unknown"

// Collect returns a fresh map with "os", "arch", "cpu", "locale" and "timezone".
func Collect() map[string]string {
	return map[string]string{
		"os":       cmp.Or(oneLine(osName()), runtime.GOOS),
		"arch":     runtime.GOARCH,
		"cpu":      cmp.Or(oneLine(cpuName()), unknown),
		"locale":   cmp.Or(oneLine(localeName()), unknown),
		"timezone": cmp.Or(oneLine(zoneName()), time.Now().Format("UTC-07:00")),
	}
}

func oneLine(text string) string {
	return strings.Join(strings.Fields(strings.ToValidUTF8(text, "?")), " ")
}

// posixLocale names the locale that the environment selects, followed by the
// categories that depart from it and change how text sorts or numbers parse.
func posixLocale(getenv func(string) string) string {
	// A locale may be given as a path, which could hold the user's name.
	get := func(key string) string {
		value := getenv(key)
		return value[strings.LastIndexByte(value, '/')+1:]
	}
	if all := get("LC_ALL"); all != "" {
		return all
	}
	base := cmp.Or(get("LANG"), "C")
	name := base
	for _, category := range []string{"LC_COLLATE", "LC_CTYPE", "LC_NUMERIC", "LC_MESSAGES"} {
		if value := get(category); value != "" && value != base {
			name += " " + category + "=" + value
		}
	}
	return name
}

var zonePattern = lazy.Regexp(`^(?:.*/zoneinfo[^/]*/)?([A-Za-z<][\w+\-<>:,./]*)$`)

// zoneFrom takes the zone's name from TZ or from the target of /etc/localtime.
// Any other path yields nothing.
func zoneFrom(setting string) string {
	if found := zonePattern.Get().FindStringSubmatch(strings.TrimPrefix(setting, ":")); found != nil {
		return found[1]
	}
	return ""
}

func posixZone() string {
	if setting, set := os.LookupEnv("TZ"); set && setting != ":/etc/localtime" {
		return zoneFrom(cmp.Or(setting, "UTC"))
	}
	target, _ := os.Readlink("/etc/localtime")
	return zoneFrom(target)
}
