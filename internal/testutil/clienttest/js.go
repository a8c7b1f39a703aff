package clienttest

import (
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

// JSPackage compiles a copy of client/js, so that the checkout stays as it is, and returns its folder.
func (b *Builder) JSPackage(t testing.TB) string {
	t.Helper()
	testenv.Long(t)
	source, dir := filepath.Join(testenv.ModuleRoot(t), "client", "js"), filepath.Join(b.Dir, "js")
	compiler := filepath.Join(source, "node_modules", "typescript", "bin", "tsc")
	if _, err := os.Stat(compiler); err != nil {
		testenv.Missing(t, "the JavaScript client's tools are not installed: run npm ci in client/js")
	}
	copied, _ := b.built.LoadOrStore("js-copy", sync.OnceValue(func() error { return CopyJS(source, dir) }))
	if err := copied.(func() error)(); err != nil {
		t.Fatal(err)
	}
	return b.Build(t, "js", "node", compiler, "--project", "OUT", "--noCheck")
}

// CopyJS copies the package without its build output, and links its tools.
func CopyJS(source, dir string) error {
	for _, folder := range []string{"src", "test"} {
		if err := os.CopyFS(filepath.Join(dir, folder), os.DirFS(filepath.Join(source, folder))); err != nil {
			return err
		}
	}
	for _, name := range []string{"package.json", "tsconfig.json", "README.md"} {
		content, err := os.ReadFile(filepath.Join(source, name))
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, name), content, 0o600)
		}
		if err != nil {
			return err
		}
	}
	return os.Symlink(filepath.Join(source, "node_modules"), filepath.Join(dir, "node_modules"))
}

func jsCommand(b *Builder, t testing.TB) *exec.Cmd {
	return exec.Command(testenv.Program(t, "node"), filepath.Join(b.JSPackage(t), "test", "driver.js"))
}
