package store

import (
	"bytes"
	"cmp"
	"database/sql"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/hub/blobs"
	"github.com/wsxd/wsxd/internal/hub/hubtest"
)

const day = 24 * time.Hour

var noon = time.Date(2026, 3, 4, 12, 0, 0, 0, time.UTC)

// upload is one player's bundle of a desync. All report the same incident; times are from noon.
type upload struct {
	desync            string
	player            int
	written, received time.Duration
	game              string
}

func wholeRun(desync string, written, received time.Duration) (all []upload) {
	for player := range 3 {
		all = append(all, upload{desync: desync, player: player, written: written + time.Duration(player)*time.Second, received: received})
	}
	return all
}

func (u upload) zip(t *testing.T, players [][]byte) []byte {
	return hubtest.Vary(t, players[u.player], 0, func(r *bundle.Report) {
		r.Incident, r.Self, r.Game = "same", fmt.Sprint(u.desync, u.player), cmp.Or(u.game, "pong")
		r.Created = noon.Add(u.written).Format(time.RFC3339)
	})
}

// placements returns the incident of each bundle.
func placements(t *testing.T, s *Store) map[string]string {
	placed := map[string]string{}
	for _, incident := range incidentsOf(s) {
		if len(incident.Bundles) != incident.BundleCount || incident.BundleCount == 0 {
			t.Errorf("%s counts %d bundles and lists %d", incident.ID, incident.BundleCount, len(incident.Bundles))
		}
		for _, b := range incident.Bundles {
			placed[b.ID] = incident.ID
		}
	}
	return placed
}

func TestDesyncsThatReportOneIncidentAreToldApart(t *testing.T) {
	players := hubtest.Desync{}.Bundles(t)
	for name, uploads := range map[string][]upload{
		"two games":                        {{"a", 0, 0, 0, "pong"}, {"a", 1, 0, 0, "pong"}, {"b", 2, 0, 0, "tetris"}},
		"a redacted game name":             {{"a", 0, 0, 0, "pong"}, {"a", 1, 0, 0, "%USERNAME%"}},
		"nightly runs":                     slices.Concat(wholeRun("a", 0, time.Minute), wholeRun("b", day, day+time.Minute)),
		"runs uploaded together":           slices.Concat(wholeRun("a", 0, 2*day), wholeRun("b", 11*time.Minute, 2*day), wholeRun("c", day, 2*day)),
		"one player of each run":           {{"a", 0, 0, 0, ""}, {"b", 1, day, day, ""}, {"c", 2, 2 * day, 2 * day, ""}},
		"a late upload":                    {{"a", 0, 0, 0, ""}, {"a", 1, time.Minute, 9 * day, ""}},
		"a late upload during a rerun":     append(wholeRun("b", day, day), upload{"a", 0, 0, 0, ""}, upload{"a", 1, 0, day, ""}),
		"slow and fast clocks":             {{"a", 0, 0, 0, ""}, {"a", 1, -3 * time.Hour, 0, ""}, {"a", 2, 9 * time.Hour, 0, ""}},
		"a slow clock, the rest late":      {{"a", 0, -3 * time.Hour, 0, ""}, {"a", 1, 0, day, ""}},
		"a dead clock, uploaded late":      {{"a", 0, 0, 0, ""}, {"a", 1, -9000 * day, day, ""}},
		"a fast clock after a partial run": {{"a", 1, 0, 0, ""}, {"b", 0, 2 * day, day, ""}, {"b", 1, day, day, ""}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := open(t, Config{Dir: t.TempDir()})
			for seed := range uint64(4) {
				for must(s.PruneOne(ctx, time.Now().AddDate(99, 0, 0), Retention{MaxAge: 1})) {
				}
				rand.New(rand.NewPCG(seed, 0)).Shuffle(len(uploads), func(i, j int) { uploads[i], uploads[j] = uploads[j], uploads[i] })
				slices.SortStableFunc(uploads, func(a, b upload) int { return cmp.Compare(a.received, b.received) })
				var ids []string
				for i, u := range uploads {
					receipt := must(s.Add(ctx, Admin, bytes.NewReader(u.zip(t, players)), noon.Add(u.received+time.Duration(i)*time.Second)))
					if ids = append(ids, receipt.ID); receipt.Incident != placements(t, s)[receipt.ID] {
						t.Errorf("the receipt names %s", receipt.Incident)
					}
				}
				placed := placements(t, s)
				for i, a := range uploads {
					for j, b := range uploads[:i] {
						if (a.desync == b.desync) != (placed[ids[i]] == placed[ids[j]]) {
							t.Fatalf("seed %d: %+v is in %s and %+v in %s", seed, a, placed[ids[i]], b, placed[ids[j]])
						}
					}
				}
				if placed[ids[0]] != "same" {
					t.Errorf("seed %d: the first to arrive is in %s", seed, placed[ids[0]])
				}
			}
		})
	}
}

// twoRunsOfThree has pruned the run with the reported id, so a fresh index would name the rest otherwise.
func twoRunsOfThree(t *testing.T, dir string) *Store {
	players := hubtest.Desync{}.Bundles(t)
	s := open(t, Config{Dir: dir})
	for _, u := range slices.Concat(wholeRun("a", 0, 0), wholeRun("b", day, day), wholeRun("c", 2*day, 2*day)) {
		must(s.Add(ctx, Admin, bytes.NewReader(u.zip(t, players)), noon.Add(u.received)))
	}
	for must(s.PruneOne(ctx, noon.Add(2*day), Retention{MaxAge: day + time.Hour})) {
	}
	return s
}

func TestIncidentIDsOutlastPruningAndReindexing(t *testing.T) {
	dir := t.TempDir()
	s := twoRunsOfThree(t, dir)
	before := placements(t, s)
	s.Close()
	if after := placements(t, open(t, Config{Dir: dir, Reindex: true})); len(after) != 6 || !maps.Equal(before, after) {
		t.Errorf("before %v, after %v", before, after)
	}
}

func TestACrowdedIncidentKeepsGrowingAndALaterRunStaysOut(t *testing.T) {
	s, players := open(t, Config{Dir: t.TempDir()}), hubtest.Desync{}.Bundles(t)
	for i := range maxMachines + 3 {
		add(s, upload{desync: fmt.Sprint(i)}.zip(t, players))
	}
	add(s, upload{desync: "later", written: time.Hour}.zip(t, players))
	if len(placements(t, s)) != maxMachines+4 || len(incidentsOf(s)) != 2 || must(s.Incident(ctx, "same")).BundleCount != maxMachines+3 {
		t.Errorf("got %+v", incidentsOf(s))
	}
}

// While the index is rebuilt, a bundle remembers the incident that it had, which may be no more.
func TestACrowdedIncidentStaysWholeWhenABundleHadAnotherID(t *testing.T) {
	s, players := open(t, Config{Dir: t.TempDir()}), hubtest.Desync{}.Bundles(t)
	for i := range maxMachines + 2 {
		add(s, upload{desync: fmt.Sprint(i)}.zip(t, players))
	}
	lead := must(s.Incident(ctx, "same")).Bundles[0].ID
	must(0, s.write(ctx, recoverable, func(t *transaction) { t.exec("INSERT INTO former_incidents VALUES (?, 'same~0')", lead) }))
	add(s, upload{desync: "last"}.zip(t, players))
	for left := maxMachines + 3; left >= maxMachines-1; left-- {
		if placed := placements(t, s); len(placed) != left || len(miscounts(s)) > 0 {
			t.Fatalf("%d of %d bundles are in an incident: %v", len(placed), left, miscounts(s))
		}
		must(s.PruneOne(ctx, noon, Retention{MaxBytes: 1}))
	}
}

func TestSchemaOneKeepsItsIDsAndLosesItsMerges(t *testing.T) {
	onlySQLite(t)
	dir := t.TempDir()
	must(0, os.CopyFS(dir, os.DirFS("testdata/schema-1")))
	db := must(sql.Open("sqlite", filepath.Join(dir, "hub.db")))
	var id, oneBundle string
	must(0, db.QueryRow("SELECT incident, id FROM bundles").Scan(&id, &oneBundle))
	// Another game's bundle, merged as the first release would have.
	zips := blobs.Folder(filepath.Join(dir, "bundles"))
	zip := hubtest.Vary(t, must(os.ReadFile(zips.Path(oneBundle))), 0, func(r *bundle.Report) { r.Game = "another" })
	other, file := digestOf(string(zip)), filepath.Join(dir, "upload")
	must(0, os.WriteFile(file, zip, 0o600))
	must(0, zips.Put(ctx, other, file))
	must(db.Exec("INSERT INTO senders SELECT ?, 0, max(received) + 1 FROM senders", other))
	must(db.Exec("INSERT INTO bundles SELECT ?, incident, rank, size, received, build, suspect, summary FROM bundles LIMIT 1", other))
	db.Close()

	s := open(t, Config{Dir: dir})
	if count, _, _ := s.Totals(ctx); count != 4 || must(s.Incident(ctx, id)).BundleCount != 3 || must(s.Incident(ctx, placements(t, s)[other])).Game != "another" {
		t.Errorf("got %d bundles in %+v", count, incidentsOf(s))
	}
}
