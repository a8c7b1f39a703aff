package launcher

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// TestMain makes the test binary a child that waits for a line, then fails.
func TestMain(m *testing.M) {
	if os.Getenv("WSXD_LAUNCHED") != "" {
		_, err := bufio.NewReader(os.Stdin).ReadString('\n')
		fmt.Printf("first line\nhub %q, released %v\n", os.Getenv("WSXD_UPLOAD"), err == nil)
		os.Exit(3)
	}
	os.Exit(m.Run())
}

func child(t *testing.T, held bool) Command {
	t.Setenv("WSXD_UPLOAD", "the user's own")
	return Command{Program: os.Args[0], Env: []string{"WSXD_LAUNCHED=1"}, Output: filepath.Join(t.TempDir(), "output"), Held: held}
}

func TestAChildGetsNoneOfTheUsersSettings(t *testing.T) {
	p, err := Start(child(t, true))
	if err != nil {
		t.Fatal(err)
	}
	defer p.Stop(0)
	p.Release()
	if err := p.Wait(t.Context()); err != nil || !p.Failed() || p.Ending() != `exit status 3: hub "", released true` {
		t.Errorf("%v; it ended with %s", err, p.Ending())
	}
}

func TestStopEndsAHeldChild(t *testing.T) {
	for _, grace := range []time.Duration{0, time.Minute} {
		p, err := Start(child(t, true))
		if err != nil {
			t.Fatal(err)
		}
		if p.Stop(grace); p.Running() || strings.Contains(p.Ending(), "released true") {
			t.Errorf("with a grace of %v: %s", grace, p.Ending())
		}
	}
}

func TestADaemonThatExitsIsExplained(t *testing.T) {
	d := &Daemon{Name: "ann", AddressFile: filepath.Join(t.TempDir(), "address")}
	err := d.Start(t.Context(), child(t, false))
	defer d.Stop(0)
	if err == nil || !strings.Contains(err.Error(), "ann did not start: exit status 3: hub") {
		t.Error(err)
	}
}
