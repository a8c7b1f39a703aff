package export

import (
	"archive/zip"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/files/repack"
	"github.com/wsxd/wsxd/internal/files/retain"
)

// ErrNotExport is for a file that is no zip with a manifest or bundles.
var ErrNotExport = errors.New("not an export")

// An export's bundles come from one output folder, which holds at most 1 GiB of them.
const maxUnpacked, maxBundles = 2 << 30, 10_000

// UnpackBundles writes into dir the bundles of an export, or of any zip that
// holds some under their own names, and returns their paths.
func UnpackBundles(file, dir string) (paths []string, err error) {
	archive, err := zip.OpenReader(file)
	if err != nil {
		return nil, ErrNotExport
	}
	defer archive.Close()
	entries := repack.Entries(&archive.Reader, manifestName)
	isExport := slices.ContainsFunc(entries, func(entry repack.Entry) bool { return entry.Name == manifestName })
	var total uint64
	for _, entry := range entries {
		folder, name := path.Split(entry.Name)
		if isBundle := isExport && folder == KindBundle+"s/" || strings.HasPrefix(name, "desync-"); !isBundle || !strings.EqualFold(path.Ext(name), ".zip") || !filepath.IsLocal(name) {
			continue
		}
		if total += entry.File.UncompressedSize64; entry.File.UncompressedSize64 > bundle.MaxSize || total > maxUnpacked || len(paths) == maxBundles {
			return nil, fmt.Errorf("%s is beyond the limit of 128 MiB for a bundle, or of 2 GiB and %d bundles for all", entry.Name, maxBundles)
		}
		if slices.Contains(paths, filepath.Join(dir, name)) {
			name = fmt.Sprint(len(paths), "-", name)
		}
		paths = append(paths, filepath.Join(dir, name))
		if err := retain.WriteNew(paths[len(paths)-1], entry.CopyTo); err != nil {
			return nil, fmt.Errorf("%s: %w", entry.Name, err)
		}
	}
	if !isExport && len(paths) == 0 {
		return nil, ErrNotExport
	}
	return paths, nil
}
