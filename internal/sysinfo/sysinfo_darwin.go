package sysinfo

import (
	"context"
	"os"
	"os/exec"
	"time"

	"golang.org/x/sys/unix"
)

func osName() string {
	release, _ := unix.Sysctl("kern.osproductversion")
	return "macOS " + release
}

func cpuName() string {
	name, _ := unix.Sysctl("machdep.cpu.brand_string")
	return name
}

// localeName asks the user's preferences when, as for anything started from
// the Finder or Steam, the environment names no locale.
func localeName() string {
	if name := posixLocale(os.Getenv); name != "C" {
		return name
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	name, _ := exec.CommandContext(ctx, "/usr/bin/defaults", "read", "-g", "AppleLocale").Output()
	return string(name)
}

func zoneName() string { return posixZone() }
