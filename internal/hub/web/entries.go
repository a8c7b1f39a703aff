package web

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"mime"
	"net/http"
	"path"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/hub/store"
	"github.com/wsxd/wsxd/internal/render/term"
)

// Download sends the zip named by the request's {id}. The caller checks who asks.
func (p *Pages) Download(w http.ResponseWriter, r *http.Request) error {
	zip, err := p.Store.OpenBundle(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	defer zip.Close()
	attach(w, "application/zip", downloadName(r.PathValue("id"), zip.Report, ".zip"))
	http.ServeContent(w, r, "", time.Time{}, io.NewSectionReader(zip.Blob, 0, zip.Blob.Size))
	return nil
}

func attach(w http.ResponseWriter, kind, name string) {
	w.Header().Set("Content-Type", kind)
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
}

// entry sends one file of a bundle as plain text, whatever its name or content claims.
func (p *Pages) entry(v *visit) error {
	zip, err := p.Store.OpenBundle(v.r.Context(), v.r.PathValue("id"))
	if err != nil {
		return err
	}
	defer zip.Close()
	name := v.r.PathValue("name")
	content, err := zip.OpenEntry(name)
	if errors.Is(err, fs.ErrNotExist) {
		return store.ErrNotFound
	}
	if err != nil {
		return err
	}
	defer content.Close()
	v.w.Header().Set("Content-Security-Policy", policy+"; sandbox")
	if v.w.Header().Set("Content-Type", "text/plain; charset=utf-8"); path.Ext(name) == ".wsr" {
		attach(v.w, "application/octet-stream", downloadName(v.r.PathValue("id"), zip.Report, ".wsr"))
	}
	_, _ = io.Copy(v.w, content) // The answer has begun, and cannot turn into an error page.
	return nil
}

// readText returns up to limit bytes of an entry's text, or as much as can be read.
func readText(zip *bundle.Bundle, name string, limit int64) []byte {
	content, err := zip.OpenEntry(name)
	if err != nil {
		return nil
	}
	defer content.Close()
	text, _ := io.ReadAll(io.LimitReader(transform.NewReader(content, unicode.BOMOverride(transform.Nop)), limit))
	return text
}

func beginning(zip *bundle.Bundle, name string) string {
	return term.Clip(strings.ToValidUTF8(string(readText(zip, name, shownText+4)), "\ufffd"), shownText)
}

type logEnd struct {
	bundle.Entry
	Text string
	Cut  bool
}

func logEnds(zip *bundle.Bundle) (logs []logEnd) {
	const shown, worthUnpacking = 8 << 10, 8 << 20
	for _, entry := range zip.Entries {
		if !strings.HasPrefix(entry.Name, "logs/") || len(logs) == shownLogs {
			continue
		}
		log := logEnd{Entry: entry, Cut: true}
		if entry.Size <= worthUnpacking {
			text := readText(zip, entry.Name, 2*worthUnpacking) // UTF-16 may grow by half
			if log.Cut = len(text) > shown; log.Cut {
				text = text[len(text)-shown:]
				text = text[bytes.IndexByte(text[:shown/2], '\n')+1:] // A long line is cut, not dropped.
			}
			log.Text = strings.ToValidUTF8(string(text), "\ufffd")
		}
		logs = append(logs, log)
	}
	return logs
}

type source struct {
	zip   *bundle.Bundle
	entry string
}

type traceEntry struct{ Site, Value string }

type traceRow struct {
	Index        int
	Ours, Theirs traceEntry
	// First marks the first difference; what follows it is shifted or affected.
	First, After bool
}

// traces is both sides' entries of one tick, around their first difference.
type traces struct {
	Tick uint32
	Rows []traceRow
	More bool
	// OneSided means that only one side's trace is at hand, so nothing was compared.
	OneSided bool
}

func sideBySide(report *bundle.Report, ours, theirs source) traces {
	const before, most = 5, 12
	t, first := traces{Tick: report.Tick}, -1
	if report.Trace != nil {
		t.Tick, first = report.Trace.Tick, report.Trace.Index
	}
	from := max(0, first-before)
	left, right := ours.trace(t.Tick, from, most+1), theirs.trace(t.Tick, from, most+1)
	t.OneSided = first < 0 && (len(left) == 0) != (len(right) == 0)
	length := max(len(left), len(right))
	left, right = append(left, make([]traceEntry, length)...), append(right, make([]traceEntry, length)...)
	for i := range min(length, most) {
		t.Rows = append(t.Rows, traceRow{from + i, left[i], right[i], from+i == first, first >= 0 && from+i > first})
	}
	t.More = length > most
	return t
}

// trace returns some of one tick's comparable entries.
func (s source) trace(tick uint32, skip, most int) (entries []traceEntry) {
	content, err := s.zip.OpenEntry(s.entry)
	if err != nil {
		return nil
	}
	defer content.Close()
	digits := fmt.Append(nil, tick)
	for lines := bufio.NewScanner(content); len(entries) < most && lines.Scan(); {
		var line analysis.StepLine
		if !bytes.Contains(lines.Bytes(), digits) || json.Unmarshal(lines.Bytes(), &line) != nil || line.Tick != tick || line.Local {
			continue
		}
		if skip--; skip < 0 {
			entry := traceEntry{string(line.Site), string(line.Value)}
			_ = json.Unmarshal(line.Site, &entry.Site) // A site that is no string stays as it was written.
			entries = append(entries, entry)
		}
	}
	return entries
}
