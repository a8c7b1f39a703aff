package store

import (
	"context"
	"math"
	"strings"

	"github.com/wsxd/wsxd/internal/lazy"
)

const (
	// maxWordings is how many a search names. Words that are in more are so common that reading whole texts soon finds enough.
	maxWordings = 1024
	// hitsOfANumber is how often words with a number are taken to occur at most, since wordings do not tell.
	hitsOfANumber = 10_000
	// scansPerLookUp is how many rows are read in order in the time that one is looked up.
	scansPerLookUp = 5
)

var (
	numbers = lazy.Regexp(`[0-9]+`)
	trigram = lazy.Regexp(`[\pL\pN]{3}`)
	// A sought text may begin or end within an index, as 3].x and units[3 do.
	beginsInIndex, endsInIndex = lazy.Regexp(`^\d+(\][.[])`), lazy.Regexp(`(\S\[)\d+$`)
)

// searchable is the form in which text is stored and sought: units[3].x is units[].x.
func searchable(text string) string {
	return indices.Get().ReplaceAllString(strings.ToLower(text), "[]")
}

// wordingOf makes every number 0. The wording of a part of a text is part of the text's wording.
func wordingOf(text string) string { return numbers.Get().ReplaceAllString(text, "0") }

// saveWords stores what a search by text reads: all of it, and again as a shared wording and a match.
func (j joinedIncident) saveWords(t *transaction, before filing) {
	seen, match := j.Seen.UnixMicro(), searchable(j.Match)
	finding := searchable(strings.Join([]string{j.Headline, j.Title, j.places}, "\n"))
	words, wording := finding+"\n"+match, wordingOf(finding)
	if before.id != "" {
		// They are costly to index, and seldom change.
		if before.seen == seen && t.finds("SELECT 1 FROM texts WHERE seen = ? AND incident = ? AND words = ?", seen, j.ID, words) {
			return
		}
		removeWords(t, before)
	}
	id := digestID([]byte(wording))
	t.exec("INSERT INTO texts VALUES (?, ?, ?)", seen, j.ID, words)
	t.exec("INSERT INTO worded VALUES (?, ?, ?, ?)", seen, j.ID, id, match)
	t.exec("INSERT INTO wordings VALUES (?, ?, 1) ON CONFLICT (id) DO UPDATE SET incidents = wordings.incidents + 1", id, wording)
}

func removeWords(t *transaction, f filing) {
	const its = "id = (SELECT wording FROM worded WHERE seen = ? AND incident = ?)"
	for _, statement := range []string{
		"UPDATE wordings SET incidents = incidents - 1 WHERE " + its, "DELETE FROM wordings WHERE incidents = 0 AND " + its,
		"DELETE FROM worded WHERE seen = ? AND incident = ?", "DELETE FROM texts WHERE seen = ? AND incident = ?",
	} {
		t.exec(statement, f.seen, f.id)
	}
}

// likeFor keeps a pattern without a trigram from PostgreSQL's index, which would be read whole.
func likeFor(pattern string) string {
	if trigram.Get().MatchString(pattern) {
		return ` LIKE ? ESCAPE '!'`
	}
	return ` || '' LIKE ? ESCAPE '!'`
}

// having selects the incidents with a text. Its rows leave out those that have it in their match alone.
func (s *Store) having(ctx context.Context, text string) (condition, error) {
	text = endsInIndex.Get().ReplaceAllString(beginsInIndex.Get().ReplaceAllString(searchable(text), "$1"), "$1")
	pattern := "%" + strings.NewReplacer("!", "!!", "%", "!%", "_", "!_").Replace(text) + "%"
	like := likeFor(pattern)
	type wording struct{ id, incidents int64 }
	found, err := list(ctx, s.db, func(w *wording) []any { return []any{&w.id, &w.incidents} },
		"SELECT id, incidents FROM wordings WHERE words"+likeFor(wordingOf(pattern))+" LIMIT ?", wordingOf(pattern), maxWordings+1)
	if len(found) == 0 {
		return condition{"worded", "match_name" + like, []any{pattern}, 0}, err
	}
	whole := condition{"texts", "words" + like, []any{pattern}, 0}
	var ids []int64
	for _, w := range found {
		ids, whole.rows = append(ids, w.id), whole.rows+w.incidents
	}
	if len(ids) > maxWordings {
		whole.rows = math.MaxInt64
	}
	switch numbered := numbers.Get().MatchString(pattern); {
	case numbered && !trigram.Get().MatchString(pattern): // No index finds it, so to start from it is to read all.
		all, err := s.keptCount(ctx, Search{})
		whole.rows = int64(all / scansPerLookUp)
		return whole, err
	case numbered:
		whole.rows = min(whole.rows, hitsOfANumber)
	case len(ids) <= maxWordings:
		among, args := inList(ids)
		return condition{"worded", "(wording IN " + among + " OR match_name" + like + ")", append(args, pattern), whole.rows}, nil
	}
	return whole, nil
}
