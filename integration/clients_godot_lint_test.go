package integration

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/testutil/clienttest"
	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

// The add-on divides integers on purpose, and writes to buffers that cannot fail.
const strictGodot = `[debug]
gdscript/warnings/treat_warnings_as_errors=true
gdscript/warnings/exclude_addons=false
gdscript/warnings/integer_division=false
gdscript/warnings/return_value_discarded=false
`

const godotLoader = `extends SceneTree
func _initialize():
	for path in OS.get_environment("SCRIPTS").split(" "):
		var source = load(path)
		print("<", path, " passed>" if source != null and source.can_instance() else " failed>")
	quit()
`

// godotScripts returns the text of each script below a folder, by its path there.
func godotScripts(t *testing.T, dir string) map[string]string {
	t.Helper()
	scripts := map[string]string{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".gd" {
			return err
		}
		text, err := os.ReadFile(filepath.Join(dir, path))
		scripts[path] = string(text)
		return err
	})
	if err != nil || len(scripts) == 0 {
		t.Fatalf("no scripts in %s: %v", dir, err)
	}
	return scripts
}

func TestGodotWarnsOfNoScript(t *testing.T) {
	t.Parallel()
	projects, _ := filepath.Glob(filepath.Join(testenv.ModuleRoot(t), "client", "godot", "testdata", "*", "main.tscn"))
	if len(projects) == 0 {
		t.Fatal("there are no projects")
	}
	for _, scene := range projects {
		game := clienttest.GodotProject(t, filepath.Base(filepath.Dir(scene)))
		paths, want := []string{"addons/careless.gd"}, []string{"<addons/careless.gd failed>"}
		for path := range godotScripts(t, game[2]) {
			paths, want = append(paths, path), append(want, "<"+path+" passed>")
		}
		for name, text := range map[string]string{"override.cfg": strictGodot, "loader.gd": godotLoader, paths[0]: "func f():\n\tvar unused = 1\n"} {
			if err := os.WriteFile(filepath.Join(game[2], name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		cmd := command(t, game[0], append(game[1:], "-s", "loader.gd")...)
		cmd.Env = append(cmd.Env, "SCRIPTS="+strings.Join(paths, " "))
		p := startProcess(t, cmd)
		p.mustExit(0)
		for _, verdict := range want {
			if !strings.Contains(p.stdout.String(), verdict) {
				t.Fatalf("%s: want %s, and Godot printed\n%s", scene, verdict, p.stderr.String())
			}
		}
	}
}

// Up to 4.5, Godot 4 refuses a constant in which an operator takes an array or a dictionary. Godot 3 does not.
func TestGodotConstantsComputeWithNoContainer(t *testing.T) {
	t.Parallel()
	constant := regexp.MustCompile(`(?m)^const .*(\n[\t})\]].*)*`)
	operand := regexp.MustCompile(`.*([\]}] (if|else|\+) |(else|\+|%) [\[{]).*`)
	for path, text := range godotScripts(t, filepath.Join(testenv.ModuleRoot(t), "client", "godot", "addons")) {
		for _, declaration := range constant.FindAllString(text, -1) {
			if line := operand.FindString(declaration); line != "" {
				t.Errorf("%s: %s", path, line)
			}
		}
	}
}
