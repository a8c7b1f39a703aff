package clienttest

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

const godotSettings = `config_version=4
[application]
run/main_scene="res://main.tscn"
[autoload]
Wsxd="*res://addons/wsxd/wsxd.gd"
[logging]
file_logging/enable_file_logging.pc=false
`

// GodotProject installs the add-on in a copy of a folder of client/godot/testdata. It returns
// the command that runs it, whose third word is the copy.
func GodotProject(t testing.TB, name string) []string {
	t.Helper()
	testenv.Long(t)
	program, dir := testenv.Program(t, "godot3-server"), t.TempDir()
	source := filepath.Join(testenv.ModuleRoot(t), "client", "godot")
	for _, err := range []error{
		os.CopyFS(dir, os.DirFS(filepath.Join(source, "testdata", name))),
		os.CopyFS(filepath.Join(dir, "addons"), os.DirFS(filepath.Join(source, "addons"))),
		os.WriteFile(filepath.Join(dir, "project.godot"), []byte(godotSettings), 0o600),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	return []string{program, "--path", dir}
}

func godotCommand(b *Builder, t testing.TB) *exec.Cmd {
	driver := GodotProject(t, "driver")
	detour := b.Build(t, "godot-detour.so", "gcc", "-Wall", "-Werror", "-shared", "-fPIC", "-o", "OUT", "client/godot/testdata/detour.c")
	driver = append([]string{"env", "LD_PRELOAD=" + detour}, driver...)
	return exec.Command(b.Build(t, "godot-bridge", "go", "build", "-o", "OUT", "./client/godot/testdata/bridge"), driver...)
}
