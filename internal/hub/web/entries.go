package web

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"mime"
	"net/http"
	"path"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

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
	// The answer has begun, and cannot turn into an error page.
	switch text := transform.NewReader(content, unicode.BOMOverride(transform.Nop)); v.r.URL.Query().Get("part") {
	case "start":
		start, _ := io.ReadAll(io.LimitReader(text, shownStart+1))
		_, _ = io.WriteString(v.w, term.Clip(string(start), shownStart))
	case "end":
		_, _ = v.w.Write(ending(text))
	default:
		_, _ = io.Copy(v.w, content)
	}
	return nil
}

const (
	shownStart = 32 << 10
	shownEnd   = 8 << 10
)

// ending returns the last lines of as much as can be read.
func ending(text io.Reader) []byte {
	end := bytes.NewBuffer(nil)
	cut := false
	for {
		_, err := io.CopyN(end, text, 8*shownEnd)
		if end.Len() > shownEnd {
			end.Next(end.Len() - shownEnd)
			cut = true
		}
		if err != nil {
			break
		}
	}
	if !cut {
		return end.Bytes()
	}
	end.Next(bytes.IndexByte(end.Bytes()[:shownEnd/2], '\n') + 1) // A long line is cut, not dropped.
	return append([]byte("…\n"), end.Bytes()...)
}
