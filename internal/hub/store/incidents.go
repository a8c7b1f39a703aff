package store

import (
	"context"
	"fmt"
	"math"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// Incident is one desync, joined from all players' bundles of it.
type Incident struct {
	ID        string    `json:"id"`
	Tick      uint32    `json:"tick"`
	Exact     bool      `json:"exact"`
	Signature string    `json:"signature"`
	Title     string    `json:"title"`
	Headline  string    `json:"headline"`
	Cause     string    `json:"cause"`
	Game      string    `json:"game"`
	Match     string    `json:"match"`
	Builds    []string  `json:"builds"`
	Seen      time.Time `json:"seen"`
	Test      bool      `json:"test"`
	// Suspect says that the vote singled a side out.
	Suspect bool `json:"hasSuspect"`
	// Unheard is the fewest votes that any of its bundles did not hear.
	Unheard int `json:"unheard"`
	// SuspectTesters names those of that side whose bundles have come.
	SuspectTesters []string `json:"suspectTesters"`
	// Testers names all whose bundles have come.
	Testers []string `json:"testers"`
	// BothSides says that two differing states are at hand, from one bundle or from two.
	BothSides bool `json:"bothSides"`
	// Reported of Expected machines have sent their bundle; when all have, the incident is Complete.
	Reported    int      `json:"reported"`
	Expected    int      `json:"expected"`
	Complete    bool     `json:"complete"`
	BundleCount int      `json:"bundleCount"`
	Bundles     []Bundle `json:"bundles,omitempty"`
}

// Bundle describes a stored zip.
type Bundle struct {
	ID       string    `json:"id"`
	Size     int64     `json:"size"`
	Received time.Time `json:"received"`
	// Tester is empty if the sender is not known.
	Tester  string `json:"tester"`
	Build   string `json:"build"`
	Suspect string `json:"suspect"`
}

// Filter narrows a list to a game, a build or both.
type Filter struct{ Game, Build string }

// scopeSeparator is a control character, which label keeps out of games and builds.
const scopeSeparator = "\x1f"

// buildScope selects the scopes that name only a build. Given a range of scopes, PostgreSQL would read every bug's.
const buildScope = "substr(scope, 1, 1) = '" + scopeSeparator + "' AND scope != '" + scopeSeparator + "'"

// ParseFilter reads the parameters that pages and API share. A long name is cut as it is when stored.
func ParseFilter(query url.Values) Filter {
	return Filter{Game: label(query.Get("game"), maxName), Build: label(query.Get("build"), maxBuild)}
}

func (f Filter) scope() string { return f.Game + scopeSeparator + f.Build }

// Page asks for Limit items after Cursor, which is empty or came with the page before.
type Page struct {
	Cursor string
	Limit  int
	// Skip leaves out so many items first, and Sort is empty for the list's usual order.
	Skip int
	Sort string
	// Whole fills the page however many bundles its incidents have.
	Whole bool
}

// Orders of a list. Incidents have the first two, and bugs all but SortOldest.
const (
	SortOldest    = "oldest"
	SortNewest    = "newest" // of bugs, by when they were first seen
	SortLastSeen  = "last-seen"
	SortIncidents = "incidents"
)

// place is where an item stands in a list.
type place struct {
	number int64
	id     string
}

func placeColumns(p *place) []any { return []any{&p.number, &p.id} }

// position reads the cursor. Lists fall by a number, then by an id.
func (p Page) position() (number int64, id string, err error) {
	if p.Cursor == "" {
		return math.MaxInt64, "", nil
	}
	digits, id, _ := strings.Cut(p.Cursor, "~")
	if number, err = strconv.ParseInt(digits, 10, 64); err != nil {
		return 0, "", BadInput("the cursor must be the `next` of an earlier page")
	}
	return number, id, nil
}

func cursorAt(number int64, id string) string { return fmt.Sprintf("%d~%s", number, id) }

const (
	senderJoin = "LEFT JOIN senders s ON s.bundle = b.id LEFT JOIN testers t ON t.id = s.tester"
	senderName = "coalesce(t.name, CASE WHEN s.tester = 0 THEN 'admin' ELSE '' END)"

	maxListedBundles = 2000 // of one incident, and about of one page
)

// Incident returns one incident with its bundles.
func (s *Store) Incident(ctx context.Context, id string) (Incident, error) {
	incidents, err := list(ctx, s.db, func(i *Incident) []any { return []any{asJSON(i)} }, "SELECT facts FROM incidents WHERE id = ?", id)
	if err == nil {
		err = s.ListBundles(ctx, incidents)
	}
	return first(incidents, err)
}

// ListBundles fills in the incidents' Bundles, the most telling first.
func (s *Store) ListBundles(ctx context.Context, incidents []Incident) (err error) {
	for i := 0; i < len(incidents) && err == nil; i++ {
		incidents[i].Bundles, err = list(ctx, s.db, func(b *Bundle) []any {
			return []any{&b.ID, &b.Size, asTime(&b.Received), &b.Tester, &b.Build, &b.Suspect}
		}, "SELECT b.id, b.size, b.received, "+senderName+", b.build, b.suspect FROM bundles b "+senderJoin+
			" WHERE b.incident = ? ORDER BY b.rank, b.received, b.id LIMIT ?", incidents[i].ID, maxListedBundles)
	}
	return err
}
