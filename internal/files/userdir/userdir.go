// Package userdir knows where wsxd keeps a user's files.
package userdir

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
)

// Default is the folder for bundles, recordings and logs. It is not created.
func Default() (string, error) {
	variable, underHome := "XDG_DATA_HOME", ".local/share"
	switch runtime.GOOS {
	case "windows":
		variable, underHome = "LOCALAPPDATA", "AppData/Local"
	case "darwin":
		variable, underHome = "", "Library/Application Support"
	}
	if base := os.Getenv(variable); filepath.IsAbs(base) {
		return filepath.Join(base, "wsxd"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("there is no default folder (%w); name one with --dir", err)
	}
	return filepath.Join(home, filepath.FromSlash(underHome), "wsxd"), nil
}
