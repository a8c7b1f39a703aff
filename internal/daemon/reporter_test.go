package daemon

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/wsxd/wsxd/internal/matchline"
)

// Both plays have the same match id and the same members.
func TestGamesThatCarryPacketsShareTagsOnlyWithinAPlay(t *testing.T) {
	t.Parallel()
	reported := make(chan *matchline.Line, 16)
	hub := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		lines, _, _ := matchline.Parse(body)
		for _, line := range lines {
			reported <- line
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(matchline.Receipt{Accepted: len(lines)})
	}))
	t.Cleanup(hub.Close)
	report := func(c *Config) { c.Upload, c.HubToken, c.ReportMatches = hub.URL, "token", true }
	var tags []matchline.Tag
	for play := range 2 {
		playApart(t, [2]*carrier{startCarrier(t, report), startCarrier(t, report)}, 1)
		for range 2 {
			select {
			case line := <-reported:
				if tags = append(tags, line.Tags...); line.Outcome != matchline.Desync || line.Game != "pair" || len(line.Tags) != 2 {
					t.Errorf("the line is %+v", line)
				}
			case <-time.After(2 * time.Minute):
				t.Fatal("no line came")
			}
		}
		if slices.Sort(tags); len(slices.Compact(slices.Clone(tags))) != 2*(play+1) {
			t.Fatalf("after %d plays the tags are %x", play+1, tags)
		}
	}
}
