package integration

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

var (
	fencedCode   = regexp.MustCompile("(?s)```.*?```")
	markdownLink = regexp.MustCompile(`\]\(([^)#]*)(?:#([^)]*))?\)`)
	heading      = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInAnchor  = regexp.MustCompile(`[^\w -]`)
	// sourcePath is a path that starts at one of the repository's top folders.
	sourcePath = regexp.MustCompile("[` ](?:\\./)?((?:\\.ci|bundle|client|cmd|deploy|docs|integration|internal|lobby|peer|proto|ratelimit|transport)/[\\w./-]*\\w)")
)

// readManual returns the repository, and the manual's pages by their paths in it.
func readManual(t *testing.T) (fs.FS, map[string]string) {
	t.Helper()
	repo, pages := os.DirFS(testenv.ModuleRoot(t)), map[string]string{}
	names, _ := fs.Glob(repo, "docs/*.md")
	for _, name := range append(names, "README.md") {
		text, err := fs.ReadFile(repo, name)
		if err != nil {
			t.Fatal(err)
		}
		pages[name] = string(text)
	}
	return repo, pages
}

// shellBlocks returns the blocks of commands under a heading of a page in docs.
func shellBlocks(t *testing.T, page, heading string) (blocks []string) {
	t.Helper()
	_, pages := readManual(t)
	_, section, _ := strings.Cut(strings.ReplaceAll(pages["docs/"+page], "\r\n", "\n"), "\n## "+heading)
	section, _, _ = strings.Cut(section, "\n## ")
	for _, found := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(section, -1) {
		blocks = append(blocks, found[1])
	}
	if len(blocks) == 0 {
		t.Fatalf("%s has no commands under %q", page, heading)
	}
	return blocks
}

func anchorsOf(page string) (anchors []string) {
	for _, found := range heading.FindAllStringSubmatch(fencedCode.ReplaceAllString(page, ""), -1) {
		anchors = append(anchors, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(found[1]), ""), " ", "-"))
	}
	return anchors
}

func TestTheManualMapsEveryPackage(t *testing.T) {
	repo, pages := readManual(t)
	_, packageMap, _ := strings.Cut(pages["docs/architecture.md"], "\n## Packages")
	packageMap, _, _ = strings.Cut(packageMap, "\n## ")
	err := fs.WalkDir(repo, ".", func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() || dir == "." {
			return err
		}
		if entry.Name() == "testdata" || entry.Name() == "node_modules" || strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		if sources, _ := fs.Glob(repo, dir+"/*.go"); len(sources) > 0 && !strings.Contains(packageMap, "`"+dir+"`") {
			t.Errorf("the map in docs/architecture.md lacks %s", dir)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheManualsPathsExist(t *testing.T) {
	repo, pages := readManual(t)
	for name, page := range pages {
		// What follows --dir is a folder that the command makes.
		page = strings.ReplaceAll(page, "--dir ", "--dir=")
		for _, found := range sourcePath.FindAllStringSubmatch(page, -1) {
			if _, err := fs.Stat(repo, found[1]); err != nil {
				t.Errorf("%s names %s, which does not exist", name, found[1])
			}
		}
	}
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	repo, pages := readManual(t)
	for name, page := range pages {
		for _, link := range markdownLink.FindAllStringSubmatch(fencedCode.ReplaceAllString(page, ""), -1) {
			target, anchor := name, link[2]
			if strings.Contains(link[1], "://") {
				continue
			} else if link[1] != "" {
				target = path.Join(path.Dir(name), link[1])
			}
			if _, err := fs.Stat(repo, target); err != nil {
				t.Errorf("%s links to %s, which does not exist", name, target)
			} else if anchor != "" && !slices.Contains(anchorsOf(pages[target]), anchor) {
				t.Errorf("%s links to #%s, which is no heading of %s", name, anchor, target)
			}
		}
	}
}
