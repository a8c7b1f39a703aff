package web

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/hub/store"
	"github.com/wsxd/wsxd/internal/view"
)

const (
	timelinesHeld     = 64
	timelineBytesHeld = 16 << 20
)

// timelines holds the latest that were asked for. One costs from ten to hundreds of times what
// its bundle's upload does, and few are ever opened, so it is made when a page first fetches it.
type timelines struct {
	// making lets one be made at a time, for the memory that takes.
	making sync.Mutex
	lock   sync.Mutex
	held   []*timeline
}

type timeline struct {
	key          string
	json, states []byte
}

func (t *timelines) find(key string) *timeline {
	t.lock.Lock()
	defer t.lock.Unlock()
	if i := slices.IndexFunc(t.held, func(held *timeline) bool { return held.key == key }); i >= 0 {
		return t.held[i]
	}
	return nil
}

// get makes one if it is not held. The newest is held whatever its size.
func (t *timelines) get(key string, create func() (*view.Timeline, error)) (*timeline, error) {
	if held := t.find(key); held != nil {
		return held, nil
	}
	t.making.Lock()
	defer t.making.Unlock()
	if held := t.find(key); held != nil {
		return held, nil
	}
	made, err := create()
	if err != nil {
		return nil, err
	}
	fresh := &timeline{key: key, states: made.States}
	if fresh.json, err = json.Marshal(made); err != nil {
		return nil, err
	}
	t.lock.Lock()
	defer t.lock.Unlock()
	t.held = slices.Insert(t.held, 0, fresh)
	for i, size := 0, 0; i < len(t.held); i++ {
		if size += len(t.held[i].json) + len(t.held[i].states); i == timelinesHeld || i > 0 && size > timelineBytesHeld {
			t.held = slices.Delete(t.held, i, len(t.held))
		}
	}
	return fresh, nil
}

// downloadName is what a browser saves a bundle as, and so what the commands to copy call it.
func downloadName(id string, report *bundle.Report, extension string) string {
	return fmt.Sprintf("desync-t%d-%.12s%s", report.Tick, id, extension)
}

// incidentTimeline answers with the JSON, or with the states that go with an edition of it.
func (p *Pages) incidentTimeline(v *visit) error {
	ctx, query := v.r.Context(), v.r.URL.Query()
	seen, err := p.Store.View(ctx, v.r.PathValue("id"), query.Get("from"))
	if err != nil {
		return err
	}
	edition := seen.Bundle + seen.Lender
	if query.Has("states") && query.Get("states") != edition {
		return store.BadInput("the incident has other bundles by now; load the page again")
	}
	all, _ := json.Marshal(seen) // It came from JSON.
	key := sha256.Sum256(all)
	held, err := p.timelines.get(hex.EncodeToString(key[:]), func() (*view.Timeline, error) { return p.makeTimeline(ctx, findings{seen}) })
	if err != nil {
		return err
	}
	kind, body := "application/json", held.json
	if query.Has("states") {
		kind, body = "application/gzip", held.states
	}
	v.w.Header().Set("Content-Type", kind)
	v.w.Header().Set("Timeline-Edition", edition)
	_, _ = v.w.Write(body)
	return nil
}

func (p *Pages) makeTimeline(ctx context.Context, found findings) (*view.Timeline, error) {
	if ctx.Err() != nil { // The reader has left while others were made.
		return nil, ctx.Err()
	}
	var files [2]*view.File
	for i, id := range []string{found.Bundle, found.Lender} {
		if id == "" {
			continue
		}
		zip, err := p.Store.OpenBundle(ctx, id)
		if err != nil {
			return nil, err
		}
		defer zip.Close()
		files[i] = &view.File{Bundle: zip.Bundle, Name: downloadName(id, zip.Report, ".zip")}
	}
	source := view.New(found.Findings, *files[0], files[1])
	source.Heads = found.heads()
	for _, g := range found.groups() {
		for _, m := range g.Machines {
			if m.Check.Machine = m.Name; g.Role != analysis.RoleMajority {
				m.Check.Machine += " (" + strings.ToLower(g.Name[:1]) + g.Name[1:] + ")"
			}
			source.Checks = append(source.Checks, m.Check)
		}
	}
	// An upload that has to be analysed gets its turn after the present tick.
	turn := p.Store.Analysing()
	turn.Lock()
	defer turn.Unlock()
	source.Pause = func() {
		turn.Unlock()
		runtime.Gosched() // Else we would take it again before a waiter wakes.
		turn.Lock()
	}
	return source.Timeline(), nil
}

func asset(kind, text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", kind+"; charset=utf-8")
		w.Header().Set("Cache-Control", "max-age=3600")
		_, _ = io.WriteString(w, text)
	}
}
