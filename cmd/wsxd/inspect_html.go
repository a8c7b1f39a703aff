package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/recording/wsr"
	"github.com/wsxd/wsxd/internal/render/term"
	"github.com/wsxd/wsxd/internal/view"
)

func (c *inspectCmd) writePage() error {
	out := *c.HTML
	switch {
	case out == "":
		return errors.New("--html needs the name of the page to write")
	case c.JSON || c.FieldTypes != "":
		return errors.New("--html goes with neither --json nor --field-types")
	}
	// With the name left out, as in --html a.zip b.zip, the page would replace evidence.
	if info, err := os.Stat(out); err == nil && info.Mode().IsRegular() {
		if magic, _ := magicOf(out); magic == wsr.Magic || magic == "PK\x03\x04" {
			return fmt.Errorf("--html: %s is a bundle or a recording; name the page to write, such as desync.html", out)
		}
	}
	var files []view.File
	var recordings []string
	for _, path := range c.Files {
		if magic, _ := magicOf(path); magic == wsr.Magic {
			recordings = append(recordings, path)
			continue
		}
		b, err := bundle.Open(path)
		if err != nil {
			return err
		}
		defer b.Close()
		if err := b.Verify(); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		// The page is passed on, and a folder's name may be a person's.
		files = append(files, view.File{Bundle: b, Name: filepath.Base(path)})
	}
	if files == nil {
		return fmt.Errorf("%s is a recording, and --html needs a bundle too", recordings[0])
	}
	source, err := view.Join(files...)
	if err != nil {
		return err
	}
	for _, path := range recordings {
		if err := source.AddRecording(path); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	if c.Field != nil {
		if err := source.Follow(*c.Field); err != nil {
			return fmt.Errorf("--field: %w", err)
		}
	}
	var page bytes.Buffer
	if err := source.WritePage(&page); err != nil {
		return err
	}
	if err := os.WriteFile(out, page.Bytes(), 0o600); err != nil {
		return err
	}
	fmt.Printf("Wrote %s from %s. Open it in a browser.\n", term.Safe(out), term.Safe(source.Names()))
	return nil
}
