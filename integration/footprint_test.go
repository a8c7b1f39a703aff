package integration

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

func TestOtherCommandsRunNothingAtTheSidecarsStart(t *testing.T) {
	t.Parallel()
	const module = "github.com/wsxd/wsxd/"
	cmd := command(t, wsxdBinary(t), "--version")
	cmd.Env = append(cmd.Env, "GODEBUG=inittrace=1")
	traced := startProcess(t, cmd)
	traced.mustExit(0)
	var ran []string
	for _, found := range regexp.MustCompile(`(?m)^init (\S+)`).FindAllStringSubmatch(traced.stderr.String(), -1) {
		ran = append(ran, found[1])
	}

	// The client is here because games link it, and so it may not import lazy.
	allowed, err := exec.Command("go", "list", "-C", testenv.ModuleRoot(t), "-deps", "./internal/daemon", "./internal/game/launch", "./internal/mainstack", "./client").Output()
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range ran {
		if strings.HasPrefix(name, module) && !slices.Contains(strings.Fields(string(allowed)), name) {
			t.Errorf("%s runs code at every start: move its package variables into functions, or use internal/lazy", name)
		}
	}
	if grown := slices.Index(ran, module+"internal/mainstack"); grown < 0 || grown > slices.Index(ran, "os") {
		t.Errorf("the stack must grow before the libraries start, but the order is %v", ran)
	}
}
