package panel

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/lazy"
	"github.com/wsxd/wsxd/internal/view"
)

const (
	bundlesListed = 500
	pagePatience  = 2 * time.Minute
)

// TimelineURL is where the panel at an address shows a bundle of its folder.
func TimelineURL(address, bundlePath string) string {
	return "http://" + address + "/bundles/" + url.PathEscape(filepath.Base(bundlePath))
}

// shelf serves the bundles in a folder, whichever launch wrote them.
type shelf struct {
	dir string
	// drawing lets one page be made at a time, since a game is running beside us.
	drawing chan struct{}
}

// onlyLocal keeps states from the network, to which --http may have opened the metrics.
func onlyLocal(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if from, err := netip.ParseAddrPort(r.RemoteAddr); err != nil || !from.Addr().IsLoopback() {
			http.Error(w, "bundles are shown only at a loopback address, on the daemon's own machine", http.StatusForbidden)
			return
		}
		next(w, r)
	}
}

// names lists the newest first, as a name begins with its time.
func (s shelf) names() []string {
	names := []string{}
	entries, _ := os.ReadDir(s.dir) // there is no folder before the first bundle
	for _, entry := range slices.Backward(entries) {
		if ours, _ := filepath.Match("desync-*.zip", entry.Name()); ours && entry.Type().IsRegular() {
			names = append(names, entry.Name())
		}
	}
	return names
}

func (s shelf) list(w http.ResponseWriter, _ *http.Request) {
	names := s.names()
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(names[:min(len(names), bundlesListed)]) // fails only when the reader has gone
}

func (s shelf) show(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	if !slices.Contains(s.names(), name) {
		http.Error(w, "this daemon's folder has no such bundle; it may have been pruned", http.StatusNotFound)
		return
	}
	control, deadline := http.NewResponseController(w), time.Now().Add(pagePatience)
	_, _ = control.SetReadDeadline(deadline), control.SetWriteDeadline(deadline) // they fail only when the reader has gone
	select {
	case s.drawing <- struct{}{}:
		defer func() { <-s.drawing }()
	case <-r.Context().Done():
		return
	}
	var page bytes.Buffer
	if err := draw(&page, filepath.Join(s.dir, name)); err != nil {
		http.Error(w, err.Error(), http.StatusUnprocessableEntity)
		return
	}
	w.Header().Set("Content-Security-Policy", view.Policy()+"; frame-ancestors 'none'")
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = page.WriteTo(w)
}

func draw(page *bytes.Buffer, path string) error {
	b, err := bundle.Open(path)
	if err != nil {
		return err
	}
	defer b.Close()
	source, err := view.Join(view.File{Bundle: b, Name: path})
	if err != nil {
		return err
	}
	for _, recording := range recordingsOf(path) {
		_ = source.AddRecording(recording) // One of another match is refused, and the page says what it does not know.
	}
	return source.WritePage(page)
}

var writerInName = lazy.Regexp(`(-p\d+-m\d+)-t\d+`)

// recordingsOf lists those beside a bundle's folder that have its process and its match's serial.
func recordingsOf(bundlePath string) (paths []string) {
	writer := writerInName.Get().FindStringSubmatch(filepath.Base(bundlePath))
	dir := filepath.Join(filepath.Dir(bundlePath), "..", "recordings")
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if writer != nil && strings.HasSuffix(entry.Name(), writer[1]+".wsr") {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}
