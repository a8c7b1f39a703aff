// Package export packs a launch into one redacted zip, for a tester without a hub.
package export

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/wsxd/wsxd/internal/files/logbook"
	"github.com/wsxd/wsxd/internal/files/retain"
	"github.com/wsxd/wsxd/internal/recording/wsr"
	"github.com/wsxd/wsxd/internal/redact"
	"github.com/wsxd/wsxd/internal/sysinfo"
	"github.com/wsxd/wsxd/internal/version"
)

const (
	format       = 1
	manifestName = "manifest.json"
	// recordingsRoom is shared by all recordings; the newest are served first.
	recordingsRoom = 256 << 20
	leastRoom      = 1 << 20
)

// Kinds of entry. Each has the folder of its name with an s.
const (
	KindBundle    = "bundle"
	KindRecording = "recording"
	KindLog       = "log"
)

// Manifest is manifest.json.
type Manifest struct {
	Format   int               `json:"format"`
	Version  string            `json:"wsxd"`
	Launched time.Time         `json:"launched"`
	Created  time.Time         `json:"created"`
	System   map[string]string `json:"system"`
	Files    []File            `json:"files"`
	Absent   []Absence         `json:"absent"`
}

// File is an entry of the zip.
type File struct {
	Name string `json:"name"`
	Kind string `json:"kind"`
	Size int64  `json:"size"`
}

// Absence explains an entry that is missing or was cut.
type Absence struct {
	Entry  string `json:"entry"`
	Reason string `json:"reason"`
}

type packer struct {
	Manifest
	zip      *zip.Writer
	redactor *redact.Redactor
	dir      string
	logNames []string
}

// Write packs the last launch under the output folder dir into a new file.
// known holds this machine's names.
func Write(path, dir string, known redact.Identities, now time.Time) (*Manifest, error) {
	launch, err := logbook.Last(dir)
	if err != nil {
		return nil, err
	}
	secrets, err := launch.Secrets()
	if err != nil {
		return nil, err
	}
	p := &packer{
		Manifest: Manifest{
			Format: format, Version: version.Number, Launched: launch.Started.Truncate(time.Second), Created: now.UTC().Truncate(time.Second),
			System: sysinfo.Collect(), Files: []File{}, Absent: []Absence{},
		},
		redactor: redact.New(known.Merge(redact.Identities{Players: launch.Players, MemberIDs: launch.MemberIDs, Keep: launch.Keep, Secrets: secrets})),
		dir:      dir,
	}
	for key, value := range p.System {
		p.System[key] = p.redactor.String(value)
	}
	err = retain.WriteNew(path, func(w io.Writer) error {
		p.zip = zip.NewWriter(w)
		return p.pack(launch)
	})
	return &p.Manifest, err
}

func (p *packer) pack(launch *logbook.Launch) error {
	for _, name := range launch.Bundles {
		// A bundle was redacted when it was written, and a hub knows it by its bytes.
		if err := p.addFile(KindBundle, name, func(w io.Writer, file *os.File) error {
			_, err := io.Copy(w, file)
			return err
		}); err != nil {
			return err
		}
	}
	if err := p.addRedacted(launch); err != nil {
		return err
	}
	entry, err := p.zip.CreateHeader(&zip.FileHeader{Name: manifestName, Method: zip.Deflate, Modified: p.Created})
	if err != nil {
		return err
	}
	encoder := json.NewEncoder(entry)
	encoder.SetIndent("", "  ")
	return errors.Join(encoder.Encode(p.Manifest), p.zip.Close())
}

func (p *packer) addRedacted(launch *logbook.Launch) error {
	if launch.Outdated {
		for _, kind := range []string{KindRecording, KindLog} {
			p.absent(kind+"s/", "the list of names to redact could not be saved, as on a full disk; make room and play once more")
		}
		return nil
	}
	if err := p.addRecordings(launch.Recordings); err != nil {
		return err
	}
	for _, log := range launch.Logs() {
		if err := p.addLog(log); err != nil {
			return err
		}
	}
	return nil
}

func (p *packer) absent(entry, reason string) {
	if reason != "" {
		p.Absent = append(p.Absent, Absence{entry, reason})
	}
}

func entryName(kind, name string) string { return kind + "s/" + filepath.Base(name) }

func (p *packer) add(kind, name string, method uint16, write func(io.Writer) error) error {
	entry, err := p.zip.CreateHeader(&zip.FileHeader{Name: entryName(kind, name), Method: method, Modified: p.Created})
	if err != nil {
		return err
	}
	counted := &countingWriter{Writer: entry}
	err = write(counted)
	p.Files = append(p.Files, File{entryName(kind, name), kind, counted.size})
	return err
}

// addFile packs a file from the output folder, or notes why it cannot.
func (p *packer) addFile(kind, name string, write func(io.Writer, *os.File) error) error {
	file, err := os.Open(filepath.Join(p.dir, entryName(kind, name)))
	if errors.Is(err, fs.ErrNotExist) {
		p.absent(entryName(kind, name), "it has been removed since")
		return nil
	}
	if err != nil {
		p.absent(entryName(kind, name), "it cannot be read: "+errors.Unwrap(err).Error())
		return nil
	}
	defer file.Close()
	// An entry cannot be taken back, so a recording must prove readable first.
	if kind == KindRecording {
		if _, err := wsr.Redact(io.Discard, io.NewSectionReader(file, 0, leastRoom), p.redactor, 0); err != nil {
			p.absent(entryName(kind, name), "it cannot be redacted: "+p.redactor.String(err.Error()))
			return nil
		}
	}
	return p.add(kind, name, zip.Store, func(w io.Writer) error { return write(w, file) })
}

func (p *packer) addRecordings(names []string) error {
	for _, name := range slices.Backward(names) {
		room := int64(recordingsRoom)
		for _, file := range p.Files {
			if file.Kind == KindRecording {
				room -= file.Size
			}
		}
		if room < leastRoom {
			p.absent(entryName(KindRecording, name), "an export holds the newest 256 MiB of recordings")
			continue
		}
		if err := p.addFile(KindRecording, name, func(w io.Writer, file *os.File) error {
			result, err := wsr.Redact(w, file, p.redactor, room)
			p.absent(entryName(KindRecording, name), result.Absent(0))
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

func (p *packer) addLog(log logbook.Log) error {
	name := p.redactor.LogName(log.Name, p.logNames)
	p.logNames = append(p.logNames, name)
	text, leftOut := p.redactor.Log(log.Text, log.Name == logbook.SessionLog)
	p.absent(entryName(KindLog, name), log.Absent)
	if p.absent(entryName(KindLog, name), leftOut); len(text) == 0 {
		return nil
	}
	return p.add(KindLog, name, zip.Deflate, func(w io.Writer) error {
		_, err := w.Write(text)
		return err
	})
}

type countingWriter struct {
	io.Writer
	size int64
}

func (c *countingWriter) Write(piece []byte) (int, error) {
	n, err := c.Writer.Write(piece)
	c.size += int64(n)
	return n, err
}
