// Runs the Go client from a script, for tests that need it in a process of its own.
package main

import (
	"os"

	"github.com/wsxd/wsxd/internal/testutil/clienttest"
)

func main() { clienttest.DriveGo(os.Stdin, os.Stdout) }
