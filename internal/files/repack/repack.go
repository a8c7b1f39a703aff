// Package repack sees through what Explorer and Finder do to a zip that someone unpacked and packed again.
package repack

import (
	"archive/zip"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// Entry is a file under the name that it was first packed with. The name may still be unsafe.
type Entry struct {
	Name string
	File *zip.File
}

// Entries leaves out folders and a file manager's own files, and removes the
// folders that enclose anchor, a file that belongs at the top.
func Entries(archive *zip.Reader, anchor string) (entries []Entry) {
	for _, file := range archive.File {
		name := nameOf(file)
		if needless := file.Mode().IsDir() || file.Mode().IsRegular() && isLitter(name); !needless || !staysInside(name) {
			entries = append(entries, Entry{name, file})
		}
	}
	folder := enclosingFolder(entries, anchor)
	for i := range entries {
		entries[i].Name = strings.TrimPrefix(entries[i].Name, folder)
	}
	return entries
}

// Some Windows tools write backslashes, and a character of Shift JIS or Big5 can end in that byte.
var slashes = strings.NewReplacer(`\/`, "/", `\`, "/")

func nameOf(file *zip.File) string {
	name := file.Name
	if !utf8.ValidString(name) {
		name, _ = charmap.CodePage437.NewDecoder().String(name) // the format's default, which has every byte
	}
	return slashes.Replace(name)
}

func staysInside(name string) bool {
	return fs.ValidPath(strings.TrimSuffix(name, "/")) && strings.Index(name, ":") != 1
}

func isLitter(name string) bool {
	base := strings.ToLower(path.Base(name))
	return strings.Contains("/"+name, "/__MACOSX/") || strings.HasPrefix(base, "._") ||
		slices.Contains([]string{".ds_store", "thumbs.db", "desktop.ini"}, base)
}

func enclosingFolder(entries []Entry, anchor string) string {
	var folders []string
	for _, entry := range entries {
		folder, base := path.Split(entry.Name)
		if base != anchor || !staysInside(entry.Name) {
			continue
		}
		// Deep down and among other things, it is a part of some other archive.
		if strings.Count(folder, "/") <= 1 || !slices.ContainsFunc(entries, func(e Entry) bool { return !strings.HasPrefix(e.Name, folder) }) {
			folders = append(folders, folder)
		}
	}
	if len(folders) != 1 {
		return ""
	}
	return folders[0]
}

// Fingerprint is the same for a zip however it was packed. It unpacks only
// anchor, and takes the checksums of the others as they are declared.
func Fingerprint(archive *zip.Reader, anchor string) (string, error) {
	digest := sha256.New()
	var others []string
	for _, entry := range Entries(archive, anchor) {
		if entry.Name == anchor {
			if err := entry.CopyTo(digest); err != nil {
				return "", err
			}
		}
		// Names below the top are a user's own, which no two code pages spell alike.
		top, _, _ := strings.Cut(entry.Name, "/")
		others = append(others, fmt.Sprintf("%q %d %d", top, entry.File.UncompressedSize64, entry.File.CRC32))
	}
	slices.Sort(others)
	fmt.Fprint(digest, others)
	return fmt.Sprintf("%x", digest.Sum(nil)), nil
}

// CopyTo unpacks the entry, never beyond its declared size.
func (e Entry) CopyTo(w io.Writer) error {
	content, err := e.File.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = io.Copy(w, content)
	return err
}
