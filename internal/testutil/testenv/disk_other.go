//go:build !linux

package testenv

import "testing"

// SmallDisk needs Linux.
func SmallDisk(t testing.TB, _ int64) string {
	t.Helper()
	Missing(t, "a tmpfs needs Linux")
	return ""
}
