package web

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/hub/store"
	"github.com/wsxd/wsxd/internal/view"
)

const (
	timelinesHeld     = 64
	timelineBytesHeld = 128 << 20
)

// timelines holds the latest that were asked for. The page fetches its own, and so never waits for one to be made.
type timelines struct {
	making sync.Mutex
	lock   sync.Mutex
	held   []heldTimeline
}

type heldTimeline struct {
	key  [3]string
	json []byte
}

func (t *timelines) find(key [3]string) []byte {
	t.lock.Lock()
	defer t.lock.Unlock()
	if i := slices.IndexFunc(t.held, func(h heldTimeline) bool { return h.key == key }); i >= 0 {
		return t.held[i].json
	}
	return nil
}

func (t *timelines) get(key [3]string, create func() ([]byte, error)) ([]byte, error) {
	if text := t.find(key); text != nil {
		return text, nil
	}
	t.making.Lock()
	defer t.making.Unlock()
	if text := t.find(key); text != nil {
		return text, nil
	}
	text, err := create()
	if err != nil {
		return nil, err
	}
	t.lock.Lock()
	defer t.lock.Unlock()
	t.held = slices.Insert(t.held, 0, heldTimeline{key, text})
	for i, size := 0, 0; i < len(t.held); i++ {
		if size += len(t.held[i].json); i == timelinesHeld || size > timelineBytesHeld {
			t.held = slices.Delete(t.held, i, len(t.held))
		}
	}
	return text, nil
}

// viewOf looks from the bundle that the request names. Else, where the most telling one
// compares two suspects with each other, it looks from a machine that was right.
func (p *Pages) viewOf(ctx context.Context, incident, from string) (store.View, error) {
	seen, err := p.Store.View(ctx, incident, from)
	right := slices.IndexFunc(seen.Machines, func(m store.Machine) bool { return m.Role == analysis.RoleMajority && m.Bundle != "" })
	if err != nil || from != "" || right < 0 || seen.Own.Role != analysis.RoleSuspect {
		return seen, err
	}
	if suspects, _ := p.sidesOf(ctx, seen.Bundle); suspects {
		if _, both := p.sidesOf(ctx, seen.Machines[right].Bundle); both {
			return p.Store.View(ctx, incident, seen.Machines[right].Bundle)
		}
	}
	return seen, nil
}

func (p *Pages) sidesOf(ctx context.Context, id string) (twoSuspects, bothStates bool) {
	zip, err := p.Store.OpenBundle(ctx, id)
	if err != nil {
		return false, false
	}
	defer zip.Close()
	ours, theirs := analysis.Roles(zip.Report)
	return ours == analysis.RoleSuspect && theirs == analysis.RoleSuspect, zip.Report.Detail.Local && zip.Report.Detail.Peer
}

// downloadName is what a browser saves a bundle as, and so what the commands to copy call it.
func downloadName(id string, report *bundle.Report, extension string) string {
	return fmt.Sprintf("desync-t%d-%.12s%s", report.Tick, id, extension)
}

func (p *Pages) incidentTimeline(v *visit) error {
	incident, err := p.Store.Incident(v.r.Context(), v.r.PathValue("id"))
	if err != nil {
		return err
	}
	seen, err := p.viewOf(v.r.Context(), incident.ID, v.r.URL.Query().Get("from"))
	if err != nil {
		return err
	}
	text, err := p.timelines.get([3]string{seen.Bundle, seen.OtherSide, seen.Own.Tester}, func() ([]byte, error) { return p.makeTimeline(v.r.Context(), seen) })
	if err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "application/json")
	_, _ = v.w.Write(text)
	return nil
}

func (p *Pages) makeTimeline(ctx context.Context, seen store.View) ([]byte, error) {
	var sides []view.File
	for _, id := range slices.DeleteFunc([]string{seen.Bundle, seen.OtherSide}, func(id string) bool { return id == "" }) {
		zip, err := p.Store.OpenBundle(ctx, id)
		if err != nil {
			return nil, err
		}
		defer zip.Close()
		sides = append(sides, view.File{Bundle: zip.Bundle, Name: downloadName(id, zip.Report, ".zip")})
	}
	source, err := view.From(sides[0], sides[1:]...)
	if err != nil {
		return nil, err
	}
	source.Ours, source.Theirs = sideNames(source.Report(), seen.Own)
	return json.Marshal(source.Timeline())
}

func asset(kind, text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", kind+"; charset=utf-8")
		w.Header().Set("Cache-Control", "max-age=3600")
		_, _ = io.WriteString(w, text)
	}
}
