package bundle

import (
	"go/ast"
	"go/parser"
	"go/token"
	"reflect"
	"regexp"
	"testing"
)

// `go doc` shows only the comment of an alias, so that has to name the fields.
func TestEachAliasNamesItsFields(t *testing.T) {
	types := map[string]any{
		"Report": Report{}, "Difference": Difference{}, "StepDifference": StepDifference{}, "HashPair": HashPair{}, "ModsPair": ModsPair{},
		"ComponentPair": ComponentPair{}, "ContributorPair": ContributorPair{}, "Peer": Peer{}, "Details": Details{}, "Absence": Absence{},
		"Step": Step{}, "Contributor": Contributor{}, "Group": Group{}, "Link": Link{}, "Check": Check{}, "Reason": Reason{},
	}
	comments := map[string]string{}
	for _, name := range []string{"report.go", "evidence.go"} {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		for _, declaration := range file.Decls {
			if d, ok := declaration.(*ast.GenDecl); ok && d.Tok == token.TYPE {
				comments[d.Specs[0].(*ast.TypeSpec).Name.Name] = d.Doc.Text()
			}
		}
	}
	for name, value := range types {
		for field := range reflect.TypeOf(value).Fields() {
			if field.IsExported() && !regexp.MustCompile(`\b`+field.Name+`\b`).MatchString(comments[name]) {
				t.Errorf("the comment of %s leaves out %s", name, field.Name)
			}
		}
	}
}
