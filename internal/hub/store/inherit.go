package store

import (
	"cmp"
	"slices"
	"strings"
)

// inheritTriage runs once for each bug that another is heir to. The heir gathers
// their notes, with those of what was merged into them, and is ignored only if they all were.
func inheritTriage(t *transaction, former, bug string) {
	ignored := read(t, itself[int], `SELECT (SELECT count(*) FROM ignored i WHERE i.signature = s.signature)
		FROM successors s WHERE bug = ? AND heir = 1`, bug)
	if !slices.Contains(ignored, 0) {
		t.exec("INSERT INTO ignored VALUES (?) ON CONFLICT DO NOTHING", bug)
	} else if slices.Contains(ignored, 1) {
		t.exec("DELETE FROM ignored WHERE signature = ?", bug)
	}
	for _, old := range read(t, (*Notes).columns, `WITH RECURSIVE parts (signature, depth) AS (
		SELECT ?1, 0 UNION ALL SELECT m.signature, depth + 1 FROM parts JOIN merges m ON m.bug = parts.signature
	) SELECT note, ticket FROM parts JOIN notes USING (signature) ORDER BY depth, signature`, former) {
		joined := append(read(t, (*Notes).columns, "SELECT note, ticket FROM notes WHERE signature = ?", bug), Notes{})[0].with(old)
		t.exec("INSERT INTO notes VALUES (?1, ?2, ?3) ON CONFLICT (signature) DO UPDATE SET note = ?2, ticket = ?3", bug, joined.Note, joined.Ticket)
	}
}

// with adds other notes, as far as there is room. A second ticket goes into the note.
func (n Notes) with(other Notes) Notes {
	n.Ticket = cmp.Or(n.Ticket, other.Ticket)
	for _, more := range []string{other.Ticket, other.Note} {
		if more != n.Ticket && !strings.Contains("\n\n"+n.Note+"\n\n", "\n\n"+more+"\n\n") {
			n.Note = strings.TrimSpace(n.Note + "\n\n" + more)
		}
	}
	if note := []rune(n.Note); len(note) > maxNote {
		n.Note = string(note[:maxNote-1]) + "…"
	}
	return n
}
