// Command apicheck takes the folders of an old and a new version of a module, and fails if a
// program that imports the old one might not compile with the new one.
//
// It is a module of its own, so that what it requires does not choose wsxd's dependencies.
package main

import (
	"go/token"
	"go/types"
	"log"
	"os"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: apicheck OLD NEW")
	}
	exitCode := 0
	for _, change := range apidiff.Changes(exportedNames(os.Args[1]), exportedNames(os.Args[2])).Changes {
		if !change.Compatible {
			log.Print(change.Message)
			exitCode = 1
		}
	}
	os.Exit(exitCode)
}

// exportedNames copies what a program can import from the module into one package, with bundle.Open
// as Pkg_bundle_Open. apidiff compares types of other packages by name alone, so it would take a
// move behind an alias for a break, and miss a field that an internal type has lost.
func exportedNames(dir string) *types.Package {
	var public []string
	for _, pkg := range load(dir, packages.NeedName, "./...") {
		if pkg.Name != "main" && !slices.Contains(strings.Split(pkg.PkgPath, "/"), "internal") {
			public = append(public, pkg.PkgPath)
		}
	}
	loaded := load(dir, packages.NeedModule|packages.NeedTypes, public...)
	c := typeCopier{loaded[0].Module.Path, types.NewPackage("all", "all"), map[*types.Named]*types.Named{}}
	for _, pkg := range loaded {
		for _, name := range pkg.Types.Scope().Names() {
			if token.IsExported(name) {
				c.into.Scope().Insert(c.object(pkg.Types.Scope().Lookup(name)))
			}
		}
	}
	return c.into
}

func load(dir string, mode packages.LoadMode, patterns ...string) []*packages.Package {
	loaded, err := packages.Load(&packages.Config{Dir: dir, Mode: mode}, patterns...)
	if err != nil || len(loaded) == 0 || packages.PrintErrors(loaded) > 0 {
		log.Fatalf("cannot load the packages in %s: %v", dir, err)
	}
	return loaded
}
