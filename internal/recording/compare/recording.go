package compare

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/recording/wsr"
)

// Recording is an opened .wsr file, or the one inside a bundle.
type Recording struct {
	// Name is how reports refer to it.
	Name   string
	Header wsr.Header
	Setup  []byte

	content *io.SectionReader
	file    *os.File
	bundle  *bundle.Bundle
}

// Open opens a recording or a bundle, whatever the file is called. It reads a
// file that is still growing as it was at the call.
func Open(path string) (*Recording, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	r := &Recording{Name: path, file: file}
	if err := r.load(); err != nil {
		file.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return r, nil
}

func (r *Recording) load() error {
	info, err := r.file.Stat()
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return errors.New("not a file: name a .wsr recording or a bundle")
	}
	r.content = io.NewSectionReader(r.file, 0, info.Size())
	magic := make([]byte, 2)
	if _, err := r.content.ReadAt(magic, 0); err == nil && string(magic) == "PK" {
		if err := r.unpack(); err != nil {
			return err
		}
	}
	cursor, err := wsr.NewCursor(r.Reader(), 0)
	if err != nil {
		return err
	}
	r.Header, r.Setup = cursor.Header, cursor.Setup
	return nil
}

func (r *Recording) unpack() (err error) {
	if r.bundle, err = bundle.Read(r.content, r.content.Size()); err != nil {
		return err
	}
	content, err := r.bundle.ReadEntry(bundle.EntryRecording)
	if errors.Is(err, fs.ErrNotExist) {
		for _, absent := range r.bundle.Report.Absent {
			if absent.Entry == bundle.EntryRecording {
				return fmt.Errorf("the bundle holds no recording: %s", absent.Reason)
			}
		}
		return errors.New("the bundle holds no recording")
	}
	r.content = io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content)))
	return err
}

// Close releases the file.
func (r *Recording) Close() error { return r.file.Close() }

// Report is that of the bundle around the recording, or nil.
func (r *Recording) Report() *bundle.Report {
	if r.bundle == nil {
		return nil
	}
	return r.bundle.Report
}

// Bundle is the one around the recording, or nil.
func (r *Recording) Bundle() *bundle.Bundle { return r.bundle }

// Reader returns a new reader of the .wsr content.
func (r *Recording) Reader() io.Reader { return io.NewSectionReader(r.content, 0, r.content.Size()) }

// Moment returns what is known around a tick.
func (r *Recording) Moment(tick uint32) (*wsr.Moment, error) {
	moment, err := wsr.Lookup(r.Reader(), tick)
	if err == nil && r.bundle != nil && r.bundle.Report.Detail.Local {
		moment.DetailTicks = append(moment.DetailTicks, r.bundle.Report.Tick)
		slices.Sort(moment.DetailTicks)
	}
	return moment, err
}

// Details returns the states that are kept for any of the ticks, in the
// recording or in the bundle around it.
func (r *Recording) Details(ticks ...uint32) (map[uint32]wsr.Detail, error) {
	details, err := wsr.Details(r.Reader(), ticks...)
	if err != nil || r.bundle == nil {
		return details, err
	}
	if tick := r.bundle.Report.Tick; slices.Contains(ticks, tick) && details[tick].State == nil {
		if state, err := r.bundle.ReadEntry(bundle.EntryDetailLocal); err == nil {
			details[tick] = wsr.Detail{Tick: tick, State: state}
		}
	}
	return details, nil
}
