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
