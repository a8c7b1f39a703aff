//go:build !linux

package indextest

import (
	"os/exec"
	"testing"

	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

func confine(t testing.TB, _ *exec.Cmd, _ string) {
	testenv.Missing(t, "the tests start PostgreSQL on Linux only")
}
