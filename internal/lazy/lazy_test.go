package lazy

import (
	"bytes"
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

// Neither a start nor the linter compiles them, so a bad one would panic at its first use.
func TestEveryPatternOfTheModuleCompiles(t *testing.T) {
	patterns := 0
	err := filepath.WalkDir(testenv.ModuleRoot(t), func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" {
			return err
		}
		source, err := os.ReadFile(path)
		if err != nil || !bytes.Contains(source, []byte("/internal/lazy\"")) {
			return err
		}
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, path, source, 0)
		if err != nil {
			return err
		}
		// One file alone has errors, but its constants are worked out.
		info := &types.Info{Types: map[ast.Expr]types.TypeAndValue{}}
		_, _ = (&types.Config{Error: func(error) {}}).Check("", files, []*ast.File{file}, info)
		for node := range ast.Preorder(file) {
			if call, ok := node.(*ast.CallExpr); ok && types.ExprString(call.Fun) == "lazy.Regexp" {
				patterns++
				if value := info.Types[call.Args[0]].Value; value == nil {
					t.Errorf("%s: the pattern is no constant of its file", files.Position(call.Pos()))
				} else if _, err := regexp.Compile(constant.StringVal(value)); err != nil {
					t.Errorf("%s: %v", files.Position(call.Pos()), err)
				}
			}
		}
		return nil
	})
	if err != nil || patterns == 0 {
		t.Fatalf("found %d patterns: %v", patterns, err)
	}
}
