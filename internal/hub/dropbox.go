package hub

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/files/export"
	"github.com/wsxd/wsxd/internal/files/retain"
	"github.com/wsxd/wsxd/internal/hub/store"
	"github.com/wsxd/wsxd/internal/recording/wsr"
	"github.com/wsxd/wsxd/internal/render/term"
)

const (
	maxDropped     = 2 << 30
	maxDropsAtOnce = 2
	wantedInstead  = "The hub takes bundles (desync-*.zip) and exports (wsxd-export-*.zip)."
)

var errDropTooLarge = &refusal{status: http.StatusRequestEntityTooLarge, message: "This is larger than the limit of 2 GiB for an export."}

// dropBox takes what the admin drops on a page: a bundle, or a zip with bundles in it.
// Its refusals are worded for a person.
type dropBox struct {
	hub   *Hub
	turns chan struct{}
}

func newDropBox(h *Hub) *dropBox {
	return &dropBox{hub: h, turns: make(chan struct{}, maxDropsAtOnce)}
}

// exportReceipt says what became of each bundle in an export.
type exportReceipt struct {
	SHA256  string   `json:"sha256"`
	Stored  int      `json:"stored"`
	Known   int      `json:"known"`
	Refused []string `json:"refused"`
}

func (d *dropBox) receive(w http.ResponseWriter, r *http.Request) error {
	if r.ContentLength > maxDropped {
		return d.refused(errDropTooLarge)
	}
	select {
	case d.turns <- struct{}{}:
		defer func() { <-d.turns }()
	case <-r.Context().Done():
		return r.Context().Err()
	}
	body := bufio.NewReader(&meteredBody{source: r.Body, control: http.NewResponseController(w)})
	start, err := body.Peek(512)
	if err != nil && !errors.Is(err, io.EOF) {
		return d.refused(err)
	}
	if !strings.HasPrefix(string(start), "PK") {
		return d.refused(notTaken(describeFile(start)))
	}
	scratch, err := d.hub.store.Scratch()
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	path, digest := filepath.Join(scratch, "dropped"), sha256.New()
	err = retain.WriteNew(path, func(file io.Writer) error {
		size, err := io.Copy(io.MultiWriter(file, digest), io.LimitReader(body, maxDropped+1))
		if size > maxDropped {
			return errDropTooLarge
		}
		return err
	})
	if err != nil {
		return d.refused(err)
	}
	return d.storeZip(r.Context(), w, path, hex.EncodeToString(digest.Sum(nil)))
}

func (d *dropBox) storeZip(ctx context.Context, w http.ResponseWriter, path, digest string) error {
	receipt, asBundle := d.add(ctx, path)
	if !isRefusedBundle(asBundle) {
		if d.hub.noteUpload(store.Admin, receipt, asBundle); asBundle != nil {
			return asBundle
		}
		return reply(w, storedStatus(receipt.Duplicate), receipt)
	}
	inner, err := export.UnpackBundles(path, filepath.Dir(path))
	var disk *os.PathError
	switch {
	case errors.Is(err, export.ErrNotExport) && errors.Is(asBundle, bundle.ErrTooLarge):
		return d.refused(asBundle)
	case errors.Is(err, export.ErrNotExport):
		return d.refused(notTaken("This zip is damaged, or has no bundle in it (" + asBundle.Error() + ")."))
	case errors.As(err, &disk):
		return d.refused(err)
	case err != nil:
		return d.refused(&refusal{status: http.StatusBadRequest, message: "This export cannot be unpacked: " + term.Safe(err.Error())})
	case len(inner) == 0:
		return d.refused(&refusal{status: http.StatusBadRequest, message: "This export has no bundle. Unpack it to read its logs and recordings."})
	}
	all := exportReceipt{SHA256: digest, Refused: []string{}}
	for _, file := range inner {
		receipt, err := d.add(ctx, file)
		switch d.hub.noteUpload(store.Admin, receipt, err); {
		case isRefusedBundle(err):
			all.Refused = append(all.Refused, term.Safe(filepath.Base(file)+": "+err.Error()))
		case err != nil:
			return err
		case receipt.Duplicate:
			all.Known++
		default:
			all.Stored++
		}
	}
	return reply(w, storedStatus(all.Stored == 0), all)
}

func (d *dropBox) add(ctx context.Context, path string) (store.Receipt, error) {
	file, err := os.Open(path)
	if err != nil {
		return store.Receipt{}, err
	}
	defer file.Close()
	return d.hub.store.Add(ctx, store.Admin, file, time.Now())
}

func (d *dropBox) refused(err error) error {
	d.hub.noteUpload(store.Admin, store.Receipt{}, err)
	return err
}

func isRefusedBundle(err error) bool {
	return errors.Is(err, bundle.ErrInvalid) || errors.Is(err, bundle.ErrTooLarge)
}

func notTaken(why string) error {
	return &refusal{status: http.StatusBadRequest, message: why + " " + wantedInstead}
}

// describeFile says what a file that is no zip is, by its first bytes.
func describeFile(start []byte) string {
	kind := http.DetectContentType(start)
	switch {
	case len(start) == 0:
		return "This file is empty."
	case strings.HasPrefix(string(start), wsr.Magic):
		return "This is a recording, which wsxd inspect and wsxd replay open."
	case strings.HasPrefix(kind, "image/"):
		return "This is a picture."
	case strings.HasPrefix(kind, "video/"):
		return "This is a video."
	case kind == "application/x-gzip", kind == "application/x-rar-compressed", strings.HasPrefix(string(start), "7z\xbc\xaf"):
		return "This archive is not a zip: unpack it, and drop the folder."
	}
	return "This is not a zip."
}
