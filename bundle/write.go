package bundle

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/klauspost/compress/flate"

	"github.com/wsxd/wsxd/internal/files/retain"
	"github.com/wsxd/wsxd/internal/lazy"
	"github.com/wsxd/wsxd/internal/recording/wsr"
)

// Limits that every bundle keeps, and beyond which Read refuses one.
const (
	MaxSize         = 128 << 20
	MaxUnpackedSize = 512 << 20
)

const (
	maxEntrySize  = 64 << 20 // of any entry but the recording
	maxReportSize = 2 << 20
	maxEntries    = 256
	// reserve is kept free for report.json, diff.txt and the zip's own records.
	reserve = 6 << 20

	keepFor   = 30 * 24 * time.Hour
	keepBytes = 1 << 30
	// A name that is taken moves on by a second, so that it keeps its form.
	nameAttempts = 600
)

var fileName = lazy.Regexp(`^desync-\d{8}-\d{6}-p\d+-m\d+-t\d+\.zip$`)

// Write analyses and redacts the evidence, and stores it in dir, which it
// creates if need be. The file appears whole or not at all, and never replaces
// another. What does not fit the limits is listed in the report as absent.
func Write(dir string, evidence Evidence) (path string, report *Report, err error) {
	packed, err := Pack(evidence)
	if err == nil {
		path, err = packed.Write(dir)
	}
	if err != nil {
		return "", nil, err
	}
	return path, packed.Report, nil
}

// Packed is a bundle in memory. If writing it fails, that can be tried again at little cost.
type Packed struct {
	Report *Report
	// Size is about that of the file.
	Size int64

	archive *archive
	// suffix is the file's name after its time.
	suffix string
}

// Pack is the slow part of the function Write, without the disk.
func Pack(evidence Evidence) (*Packed, error) {
	if evidence.At.IsZero() {
		evidence.At = time.Now()
	}
	a, report, err := pack(&evidence, MaxSize, MaxUnpackedSize)
	if err != nil {
		return nil, fmt.Errorf("cannot make the bundle: %w", err)
	}
	p := &Packed{Report: report, archive: a, suffix: fmt.Sprintf("-p%d-m%d-t%d.zip", evidence.PID, evidence.Serial, evidence.Tick)}
	for _, entry := range a.entries {
		p.Size += int64(len(entry.stored))
	}
	return p, nil
}

// Write is the rest of the function Write.
func (p *Packed) Write(dir string) (path string, err error) {
	for attempt := range nameAttempts {
		path = filepath.Join(dir, "desync-"+p.archive.at.Add(time.Duration(attempt)*time.Second).Format("20060102-150405")+p.suffix)
		if _, err = os.Lstat(path); err == nil {
			err = fs.ErrExist
		} else {
			err = retain.WriteNew(path, p.archive.writeTo)
		}
		if !errors.Is(err, fs.ErrExist) {
			break
		}
	}
	if err != nil {
		return "", fmt.Errorf("cannot write the bundle to %s: %w", dir, err)
	}
	return path, nil
}

// Prune removes from dir the bundles older than 30 days and the oldest beyond
// 1 GiB, those already uploaded first. uploaded is given a file's base name, and may be nil.
func Prune(dir string, now time.Time, uploaded func(name string) bool) error {
	_, err := retain.Prune(dir, now, retain.Policy{MaxAge: keepFor, MaxBytes: keepBytes, Match: fileName.Get().MatchString, First: uploaded})
	return err
}

func pack(evidence *Evidence, maxSize, maxUnpacked int64) (*archive, *Report, error) {
	b := newBuilder(evidence)
	files := b.admit()
	found := analyze(&b.redacted)
	b.signWithoutNames()

	a := &archive{at: evidence.At.UTC(), room: maxSize - reserve, unpackedRoom: maxUnpacked - reserve}
	for _, f := range files {
		if !a.add(f) {
			b.cut(f.name, fmt.Sprintf("left out to keep within the limits of %d MiB a bundle, %d MiB unpacked and %d MiB an entry",
				maxSize>>20, maxUnpacked>>20, maxEntrySize>>20))
		}
	}
	b.addHistories(a)
	b.addRecording(a)

	text := diffText(found)
	report, err := encodeReport(found.Report)
	if err != nil {
		return nil, nil, err
	}
	a.entries = append([]packedEntry{a.compress(file{EntryReport, report}), a.compress(file{EntryDiff, []byte(text)})}, a.entries...)
	return a, found.Report, nil
}

func (b *builder) addRecording(a *archive) {
	room := min(a.room, a.unpackedRoom)
	if len(b.Recording) == 0 {
		b.absent(EntryRecording, b.reason(EntryRecording, "the match was not recorded"))
		return
	}
	var redacted bytes.Buffer
	redacted.Grow(min(len(b.Recording), MaxSize) / 16 * 17) // doubling would cost twice its size
	outcome, err := wsr.Redact(&redacted, bytes.NewReader(b.Recording), remembering{b.redactor, b.known}, max(room, 1))
	switch {
	case err != nil:
		b.absent(EntryRecording, "it could not be redacted: "+b.text(err.Error()))
	case !a.add(file{EntryRecording, redacted.Bytes()}):
		b.absent(EntryRecording, "the other entries leave no room for it")
	default:
		b.report.Recording = EntryRecording
		if missing := outcome.Absent(b.Tick); missing != "" {
			b.absent(EntryRecording, missing)
		}
	}
}

// encodeReport sheds what only outsized input can make too long for Read.
func encodeReport(r *Report) ([]byte, error) {
	shed := []struct {
		what string
		drop func()
	}{
		{"the members' environments (see sysinfo.txt)", func() {
			for i := range r.Peers {
				r.Peers[i].Environment = map[string]string{}
			}
		}},
		{"the checks and differences (see diff.txt)", func() { r.Checks, r.Differences = []Check{}, []Difference{} }},
	}
	for {
		var out bytes.Buffer
		encoder := newEncoder(&out)
		encoder.SetIndent("", "  ")
		if err := encoder.Encode(r); err != nil {
			return nil, err
		}
		if checkReportSize(out.Bytes()) == nil {
			return out.Bytes(), nil
		}
		if len(shed) == 0 {
			return nil, checkReportSize(out.Bytes())
		}
		shed[0].drop()
		r.Absent = append(r.Absent, Absence{Entry: EntryReport, Reason: "too long to hold " + shed[0].what})
		shed = shed[1:]
	}
}

func newEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder
}

type file struct {
	name    string
	content []byte
}

type packedEntry struct {
	header zip.FileHeader
	stored []byte
}

// archive packs entries in memory, so that the report can say what did not fit before anything is written.
type archive struct {
	at                 time.Time
	room, unpackedRoom int64
	entries            []packedEntry
	deflater           *flate.Writer
}

func (a *archive) add(f file) (fits bool) {
	size := int64(len(f.content))
	if size > a.unpackedRoom || size > entryLimit(f.name) {
		return false
	}
	entry := a.compress(f)
	if int64(len(entry.stored)) > a.room {
		return false
	}
	a.room -= int64(len(entry.stored))
	a.unpackedRoom -= size
	a.entries = append(a.entries, entry)
	return true
}

func (a *archive) has(name string) bool {
	return slices.ContainsFunc(a.entries, func(entry packedEntry) bool { return entry.header.Name == name })
}

func (a *archive) compress(f file) packedEntry {
	const utf8Names, zipVersion = 0x800, 20
	entry := packedEntry{stored: f.content, header: zip.FileHeader{
		Name: f.name, Flags: utf8Names, ReaderVersion: zipVersion, CreatorVersion: zipVersion,
		CRC32: crc32.ChecksumIEEE(f.content), UncompressedSize64: uint64(len(f.content)),
	}}
	entry.header.SetModTime(a.at) // CreateRaw reads only the fields that this sets
	if f.name != EntryRecording {
		entry.header.Method, entry.stored = zip.Deflate, a.deflate(f.content)
	}
	entry.header.CompressedSize64 = uint64(len(entry.stored))
	return entry
}

// deflate cannot fail, since the levels are valid and a buffer takes every write.
func (a *archive) deflate(content []byte) []byte {
	// On large states the quick level takes about half the time, for up to a fifth more bytes.
	const large, quickLevel = 4 << 20, 2
	if a.deflater == nil {
		a.deflater, _ = flate.NewWriter(nil, flate.DefaultCompression)
	}
	deflater := a.deflater
	if len(content) > large {
		deflater, _ = flate.NewWriter(nil, quickLevel)
	}
	var deflated bytes.Buffer
	deflater.Reset(&deflated)
	_, _ = deflater.Write(content)
	_ = deflater.Close()
	return deflated.Bytes()
}

func (a *archive) writeTo(w io.Writer) error {
	out := zip.NewWriter(w)
	for _, entry := range a.entries {
		body, err := out.CreateRaw(&entry.header)
		if err == nil {
			_, err = body.Write(entry.stored)
		}
		if err != nil {
			return err
		}
	}
	return out.Close()
}
