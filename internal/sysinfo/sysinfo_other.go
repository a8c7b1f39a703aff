//go:build !windows && !darwin

package sysinfo

import (
	"bufio"
	"cmp"
	"os"
	"runtime"
	"strings"
)

func osName() string {
	if release := firstValue("/etc/os-release", "=", "PRETTY_NAME"); release != "" {
		return runtime.GOOS + ", " + strings.Trim(release, `"'`)
	}
	return ""
}

func cpuName() string {
	value := func(key string) string { return firstValue("/proc/cpuinfo", ":", key) }
	if name := value("model name"); name != "" {
		return name
	}
	if part := value("CPU part"); part != "" {
		return "Arm implementer " + cmp.Or(value("CPU implementer"), unknown) + " part " + part
	}
	return ""
}

func localeName() string { return posixLocale(os.Getenv) }

func zoneName() string { return posixZone() }

func firstValue(path, separator, key string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	for lines := bufio.NewScanner(file); lines.Scan(); {
		if name, value, _ := strings.Cut(lines.Text(), separator); strings.TrimSpace(name) == key {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
