package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"time"
)

// modified dates every member, so that one commit always gives the same archives.
var modified = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func zipOf(files []file) ([]byte, error) {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, f := range files {
		header := &zip.FileHeader{Name: f.name, Method: zip.Deflate, Modified: modified}
		header.SetMode(f.mode)
		entry, err := archive.CreateHeader(header)
		if err == nil {
			_, err = entry.Write(f.content)
		}
		if err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return out.Bytes(), err
}

// tarballOf lists each folder before its files, as dpkg requires.
func tarballOf(prefix string, files []file) ([]byte, error) {
	var out bytes.Buffer
	var err error
	packed := gzip.NewWriter(&out)
	archive, listed := tar.NewWriter(packed), map[string]bool{}
	write := func(kind byte, f file) {
		err = errors.Join(err, archive.WriteHeader(&tar.Header{
			Typeflag: kind, Name: prefix + f.name, Mode: int64(f.mode), Size: int64(len(f.content)),
			ModTime: modified, Uname: "root", Gname: "root", Format: tar.FormatGNU,
		}))
		_, unwritten := archive.Write(f.content)
		err = errors.Join(err, unwritten)
	}
	for _, f := range files {
		for i, c := range f.name {
			if folder := f.name[:i+1]; c == '/' && !listed[folder] {
				listed[folder] = true
				write(tar.TypeDir, file{name: folder, mode: 0o755})
			}
		}
		write(tar.TypeReg, f)
	}
	err = errors.Join(err, archive.Close(), packed.Close())
	return out.Bytes(), err
}

// arOf writes the outer container of a .deb.
func arOf(files []file) []byte {
	out := []byte("!<arch>\n")
	for _, f := range files {
		out = fmt.Appendf(out, "%-16s%-12d%-6d%-6d%-8s%-10d`\n", f.name, modified.Unix(), 0, 0, "100644", len(f.content))
		if out = append(out, f.content...); len(f.content)%2 == 1 {
			out = append(out, '\n')
		}
	}
	return out
}
