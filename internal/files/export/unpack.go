package export

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/files/retain"
)

// ErrNotExport is for a file that is no zip with a manifest.
var ErrNotExport = errors.New("not an export")

// An export's bundles come from one output folder, which holds at most 1 GiB of them.
const maxUnpacked = 2 << 30

// UnpackBundles writes the bundles of an export into dir, and returns their paths.
func UnpackBundles(file, dir string) (paths []string, err error) {
	archive, err := zip.OpenReader(file)
	if err != nil {
		return nil, ErrNotExport
	}
	defer archive.Close()
	if _, err := fs.Stat(archive, manifestName); err != nil {
		return nil, ErrNotExport
	}
	var total uint64
	for _, entry := range archive.File {
		if folder, name := path.Split(entry.Name); folder == KindBundle+"s/" && path.Ext(name) == ".zip" && filepath.IsLocal(name) {
			if total += entry.UncompressedSize64; entry.UncompressedSize64 > bundle.MaxSize || total > maxUnpacked {
				return nil, fmt.Errorf("%s is beyond the limit of 128 MiB for a bundle, or 2 GiB for all", entry.Name)
			}
			paths = append(paths, filepath.Join(dir, name))
			if err := retain.WriteNew(paths[len(paths)-1], func(w io.Writer) error { return copyEntry(w, entry) }); err != nil {
				return nil, fmt.Errorf("%s: %w", entry.Name, err)
			}
		}
	}
	return paths, nil
}

func copyEntry(w io.Writer, entry *zip.File) error {
	content, err := entry.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = io.Copy(w, content)
	return err
}
