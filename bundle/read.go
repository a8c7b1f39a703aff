package bundle

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/klauspost/compress/flate"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/files/repack"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/render/term"
)

// Every refusal of a file's content wraps ErrInvalid, and one for a size limit ErrTooLarge too.
var (
	ErrInvalid  = errors.New("not a usable bundle")
	ErrTooLarge = errors.New("too large")
)

const (
	maxDirectorySize = 1 << 20
	maxNameSize      = 512
	// A report's objects take far more memory than their text, so they have a limit of their own.
	maxReportObjects = 20_000
)

// Bundle is an opened bundle. Its methods are safe for concurrent use.
type Bundle struct {
	// Report is as it was written. In a bundle of Melange's, Incident is derived
	// from the tick and the hashes, and Analyze supplies the findings.
	Report  *Report
	Entries []Entry

	files  map[string]*zip.File
	closer io.Closer
}

// Entry is a file within a bundle.
type Entry struct {
	Name string `json:"name"`
	Size int64  `json:"size"`
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrInvalid, fmt.Errorf(format, args...))
}

func tooLarge(what string, limit int64) error {
	return invalid("%s is %w: the limit is %d MiB", what, ErrTooLarge, limit>>20)
}

func entryLimit(name string) int64 {
	switch {
	case name == EntryReport:
		return maxReportSize
	case strings.HasSuffix(name, ".wsr"):
		return MaxUnpackedSize
	}
	return maxEntrySize
}

// analysed reports whether an entry may be unpacked into memory to explain the
// desync. Any other, such as a log, is bounded only by the bundle's limits.
func analysed(name string) bool {
	return name == EntryDiff || !strings.Contains(name, "/") && (strings.HasSuffix(name, ".json") || strings.HasSuffix(name, ".jsonl"))
}

// Open is Read for a file, which stays open until Close.
func Open(path string) (*Bundle, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	var b *Bundle
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = invalid("it is not a file")
	} else if err == nil {
		b, err = Read(file, info.Size())
	}
	if err != nil {
		file.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	b.closer = file
	return b, nil
}

// Read checks a zip's names and declared sizes, and unpacks only its report.
// It takes little time and memory whatever the zip holds. Verify checks the rest.
func Read(r io.ReaderAt, size int64) (*Bundle, error) {
	if size > MaxSize {
		return nil, tooLarge("the file", MaxSize)
	}
	directory := &rationedReader{ReaderAt: r, left: maxDirectorySize}
	archive, err := zip.NewReader(directory, size)
	switch {
	case errors.Is(err, ErrInvalid), isFileError(err):
		return nil, err
	case err != nil && !errors.Is(err, zip.ErrInsecurePath):
		return nil, invalid("it is not a zip, or is damaged or cut short")
	}
	directory.unlimited = true
	archive.RegisterDecompressor(zip.Deflate, flate.NewReader)

	b := &Bundle{files: map[string]*zip.File{}}
	if err := b.list(archive, size); err != nil {
		return nil, err
	}
	report, err := b.ReadEntry(EntryReport)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, invalid("the zip holds no %s; if it is an export, unpack it to get at its bundles, recordings and logs", EntryReport)
	}
	if err == nil {
		b.Report, err = parseReport(report)
	}
	if err != nil {
		return nil, err
	}
	return b, nil
}

func isFileError(err error) bool {
	pathError, ok := errors.AsType[*fs.PathError](err)
	// A damaged zip can ask for a negative offset, which a file reports like a failed read.
	return ok && pathError.Op != "readat"
}

// rationedReader keeps archive/zip from loading a directory of millions of entries.
type rationedReader struct {
	io.ReaderAt
	left      int
	unlimited bool
}

func (r *rationedReader) ReadAt(p []byte, offset int64) (int, error) {
	if !r.unlimited {
		if r.left -= len(p); r.left < 0 {
			return 0, tooLarge("its list of entries", maxDirectorySize)
		}
	}
	return r.ReaderAt.ReadAt(p, offset)
}

func (b *Bundle) list(archive *zip.Reader, size int64) error {
	if len(archive.File) > maxEntries {
		return invalid("it is %w: it has %d entries, and the limit is %d", ErrTooLarge, len(archive.File), maxEntries)
	}
	var packed, unpacked uint64
	for _, entry := range repack.Entries(archive, EntryReport) {
		name, f := entry.Name, entry.File
		if len(name) > maxNameSize || !fs.ValidPath(name) || strings.Contains(name, ":") || term.Safe(name) != name {
			return invalid("the entry name %.80q is unsafe", f.Name)
		}
		const encrypted = 1
		switch unpacked, packed = unpacked+f.UncompressedSize64, packed+f.CompressedSize64; {
		case !f.Mode().IsRegular():
			return invalid("%s is a link or a device", name)
		case f.Flags&encrypted != 0:
			return invalid("%s is encrypted", name)
		case f.Method != zip.Store && f.Method != zip.Deflate:
			return invalid("%s is compressed by a method other than deflate", name)
		case b.files[name] != nil:
			return invalid("it holds %s twice", name)
		case f.UncompressedSize64 > MaxUnpackedSize || unpacked > MaxUnpackedSize:
			return tooLarge("its unpacked size", MaxUnpackedSize)
		case analysed(name) && f.UncompressedSize64 > uint64(entryLimit(name)):
			return tooLarge(name, entryLimit(name))
		case f.CompressedSize64 > uint64(size) || packed > uint64(size):
			return invalid("its entries overlap or are cut short")
		}
		b.files[name] = f
		b.Entries = append(b.Entries, Entry{name, int64(f.UncompressedSize64)})
	}
	return nil
}

func checkReportSize(report []byte) error {
	if len(report) > maxReportSize {
		return tooLarge(EntryReport, maxReportSize)
	}
	if bytes.Count(report, []byte("{")) > maxReportObjects || bytes.Count(report, []byte(",")) > 5*maxReportObjects {
		return invalid("%s is %w: the limit is %d objects and %d values", EntryReport, ErrTooLarge, maxReportObjects, 5*maxReportObjects)
	}
	return nil
}

func parseReport(text []byte) (*Report, error) {
	text, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	if err := checkReportSize(text); err != nil {
		return nil, err
	}
	var essential struct {
		Format *int
		Tick   *uint32
	}
	switch err := json.Unmarshal(text, &essential); {
	case err != nil:
		return nil, invalid("%s cannot be read: %w", EntryReport, err)
	case essential.Format == nil || essential.Tick == nil:
		return nil, invalid("%s lacks format or tick", EntryReport)
	case *essential.Format != Format:
		return nil, invalid("it has format %d, and this wsxd reads format %d; try a newer wsxd", *essential.Format, Format)
	}
	// Other writers give some lesser keys other types. Those stay empty.
	r := &Report{Suspect: SuspectUnknown, Source: SourcePeer}
	var otherType *json.UnmarshalTypeError
	if err := json.Unmarshal(text, r); err != nil && !errors.As(err, &otherType) {
		return nil, invalid("%s cannot be read: %w", EntryReport, err)
	}
	repair(r)
	return r, nil
}

// repair restores what the analysis and callers take for granted.
func repair(r *Report) {
	r.Peers = r.Peers[:min(len(r.Peers), maxMembers)]
	boundMachine(r.Environment, r.Course)
	for _, peer := range r.Peers {
		boundMachine(peer.Environment, peer.Course)
	}
	for i := range r.Contributors {
		c := &r.Contributors[i]
		c.HashPair = analysis.PairOf(c.Ours, c.Theirs)
	}
	if r.Incident == "" {
		r.Incident = incidentOf(r, r.Match)
	}
	r.Leads = notNil(r.Leads[:min(len(r.Leads), maxLeads)])
	r.Hints, r.Differing, r.Groups = notNil(r.Hints), notNil(r.Differing), notNil(r.Groups)
	r.Components, r.Contributors, r.Peers = notNil(r.Components), notNil(r.Contributors), notNil(r.Peers)
	r.Checks, r.Differences, r.Absent = notNil(r.Checks), notNil(r.Differences), notNil(r.Absent)
	if r.Environment == nil {
		r.Environment = map[string]string{}
	}
}

// boundMachine cuts what a stranger's report says of one machine to what wsxd would write.
func boundMachine(environment map[string]string, course *model.Course) {
	for key, value := range environment {
		if len(value) > 2*maxTextSize {
			environment[key] = term.Clip(value, maxTextSize)
		}
	}
	if course != nil {
		course.Loads = course.Loads[max(len(course.Loads)-model.MaxLoads, 0):]
		course.Rollbacks = course.Rollbacks[max(len(course.Rollbacks)-model.MaxRollbacks, 0):]
	}
}

func notNil[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return slices.Clip(list)
}

// Close closes the file that Open opened. After Read it does nothing.
func (b *Bundle) Close() error {
	if b.closer == nil {
		return nil
	}
	return b.closer.Close()
}

// Verify unpacks every entry to nowhere, to check its size and checksum.
func (b *Bundle) Verify() error {
	for _, entry := range b.Entries {
		if err := b.copyEntry(io.Discard, entry.Name); err != nil {
			return err
		}
	}
	return nil
}

// OpenEntry streams an entry, never beyond its declared size. A missing one is fs.ErrNotExist.
func (b *Bundle) OpenEntry(name string) (io.ReadCloser, error) {
	f := b.files[name]
	if f == nil {
		return nil, fmt.Errorf("the bundle has no entry %q: %w", name, fs.ErrNotExist)
	}
	content, err := f.Open()
	return content, damaged(name, err)
}

// ReadEntry returns a whole entry. A missing one is fs.ErrNotExist, and one
// that is too large for memory ErrTooLarge; OpenEntry still streams that.
func (b *Bundle) ReadEntry(name string) ([]byte, error) {
	var content bytes.Buffer
	if f := b.files[name]; f != nil {
		if f.UncompressedSize64 > uint64(entryLimit(name)) {
			return nil, tooLarge(name, entryLimit(name))
		}
		// The declared size may be a lie, so trust it only as far as deflate can stretch.
		content.Grow(int(min(f.UncompressedSize64, 1032*f.CompressedSize64, maxEntrySize)) + bytes.MinRead)
	}
	if err := b.copyEntry(&content, name); err != nil {
		return nil, err
	}
	return content.Bytes(), nil
}

func (b *Bundle) copyEntry(w io.Writer, name string) error {
	content, err := b.OpenEntry(name)
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = io.Copy(w, content)
	return damaged(name, err)
}

func damaged(name string, err error) error {
	if err == nil || isFileError(err) {
		return err
	}
	return invalid("%s is damaged: %w", name, err)
}
