package store

import (
	"errors"
	"strings"
	"testing"
)

func TestRegroupingKeepsNotesAndIgnoring(t *testing.T) {
	dir := oldHub(t, []oldIncident{{"v1-x", "wind", ""}, {"v1-y", "gold", ""}, {"v1-x", "gold", ""}, {"v1-x", "gold", ""}, {"v1-y", "hp", ""}, {"v1-x", "hp", ""}, {"v1-y", "hp", ""}})
	s := openUnregrouped(t, dir)
	must(0, errors.Join(
		s.Ignore(ctx, "v1-x", true),
		s.Annotate(ctx, "v1-x", Notes{"of x", "https://example.com/x"}), s.Annotate(ctx, "v1-y", Notes{"of y", "https://example.com/y"}),
		s.CatchUp(ctx),
	))
	for _, bug := range bugsOf(s, Filter{}) {
		state, parts := StateOpen, []string{"of x", "of y", "com/x", "com/y"}
		if bug.Incidents == 1 {
			state, parts = StateIgnored, []string{"of x", "com/x"}
		}
		for _, part := range parts {
			if bug.State != state || bug.Ticket == "" || strings.Count(bug.Note+bug.Ticket, part) != 1 {
				t.Errorf("%s is %s, with %+v", bug.Title, bug.State, bug.Notes)
			}
		}
	}
}

func TestRegroupingPartsMergedBugsAndKeepsWhatWasDecided(t *testing.T) {
	dir := oldHub(t, []oldIncident{{"v1-x", "wind", ""}, {"v1-y", "gold", ""}, {"v1-z", "hp", ""}}, "v1-z")
	s := openUnregrouped(t, dir)
	must(0, errors.Join(s.Annotate(ctx, "v1-x", Notes{"of x", "https://example.com/x"}), s.Annotate(ctx, "v1-z", Notes{"of z", "https://example.com/z"})))
	// Only a hub of their own rule would merge them.
	must(0, s.changeMerges(ctx, func(t *transaction) { t.exec("INSERT INTO merges VALUES ('v1-x', 'v1-y', ''), ('v1-y', 'v1-z', '')") }))
	must(0, s.write(ctx, synced, func(t *transaction) { t.exec("DELETE FROM former_bugs") }))
	s.Close()
	s = open(t, Config{Dir: dir})
	expectStates(t, s, map[string]string{"wind": "fixed 0", "gold": "fixed 0", "hp": "fixed 0"})
	for address, title := range map[string]string{"v1-x": "wind differs", "v1-y": "gold differs"} {
		bug := must(s.Bug(ctx, Filter{}, address))
		if bug.Title != title || bug.Notes != (Notes{"of z\n\nhttps://example.com/x\n\nof x", "https://example.com/z"}) {
			t.Errorf("%s leads to %s, with %+v", address, bug.Title, bug.Notes)
		}
	}
}
