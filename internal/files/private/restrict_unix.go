//go:build unix

package private

import "os"

// Restrict leaves a file or folder to this user alone.
func Restrict(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if info.IsDir() {
		return os.Chmod(path, info.Mode()&^0o077)
	}
	return os.Chmod(path, 0o600)
}
