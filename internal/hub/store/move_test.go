package store

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/hub/blobs"
	"github.com/wsxd/wsxd/internal/hub/hubtest"
	"github.com/wsxd/wsxd/internal/hub/index"
	"github.com/wsxd/wsxd/internal/hub/index/indextest"
)

// newMove has a stopped hub with three bundles, and an empty target.
func newMove(t *testing.T, match string) (m Move, ids []string) {
	onlySQLite(t)
	m = Move{Dir: t.TempDir(), Database: indextest.Database(t), Blobs: must(blobs.New(blobs.Config{Location: t.TempDir()})), Progress: func(string, int64, int64) {}}
	s := open(t, Config{Dir: m.Dir})
	add(s, hubtest.Desync{Match: match}.Bundles(t)...)
	s.Close()
	return m, must(list(ctx, openSource(t, m), itself[string], "SELECT id FROM bundles"))
}

func openSource(t *testing.T, m Move) index.Index {
	copied := t.TempDir()
	must(0, index.Snapshot(m.Dir, copied))
	db := must(openIndex(ctx, Config{Dir: copied}))
	t.Cleanup(func() { db.Close() })
	return db
}

func openTarget(t *testing.T, m Move) *Store {
	return open(t, Config{Dir: t.TempDir(), Database: m.Database, Blobs: m.Blobs})
}

func wantFailure(t *testing.T, m Move, text string) {
	t.Helper()
	if _, err := m.Run(ctx); err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("want %q, got %v", text, err)
	}
}

// Whoever adds a table learns here whether its rows can move.
func TestEveryTableCanBeCopied(t *testing.T) {
	m, _ := newMove(t, "")
	file := must(sql.Open("sqlite", filepath.Join(m.Dir, "hub.db")))
	for _, table := range must(index.Tables(ctx, openSource(t, m))) {
		var values string
		must(0, file.QueryRow(`SELECT group_concat(CASE type WHEN 'TEXT' THEN '''é''' WHEN 'BLOB' THEN 'x''00ff''' WHEN 'REAL' THEN '0.1' ELSE '4294967297' END)
			FROM pragma_table_info(?)`, table.Name).Scan(&values))
		must(file.Exec("INSERT INTO " + table.Name + " VALUES (" + values + ")"))
	}
	must(0, file.Close())
	source, target := openSource(t, m), must(openIndex(ctx, Config{Database: m.Database}))
	defer target.Close()
	var names []string
	for _, table := range must(index.Tables(ctx, source)) {
		must(0, target.Write(ctx, synced, func(tx index.Tx) error { return table.CopyTo(ctx, source, tx, func() {}) }))
		if rows := must(index.Count(ctx, target, table.Name)); rows != table.Rows || rows == 0 {
			t.Errorf("%s has %d of %d rows", table.Name, rows, table.Rows)
		}
		names = append(names, table.Name)
	}
	theirs := must(list(ctx, target, itself[string], `SELECT tablename::text COLLATE "C" FROM pg_tables WHERE schemaname = 'public' AND tablename != 'wsxd_schema' ORDER BY 1`))
	if !reflect.DeepEqual(names, theirs) {
		t.Errorf("SQLite has %v\nPostgreSQL has %v", names, theirs)
	}
}

func TestMoveNoticesChangedRowsAndLeavesNone(t *testing.T) {
	m, _ := newMove(t, "")
	target := must(openIndex(ctx, Config{Database: m.Database}))
	defer target.Close()
	alter := func(kind string) {
		must(0, target.Write(ctx, synced, func(tx index.Tx) error { return tx.Exec("ALTER TABLE senders ALTER received TYPE " + kind) }))
	}
	alter("numeric(30, -9)") // It rounds.
	wantFailure(t, m, "table senders: the 3 rows that were read back are not")
	if rows := must(index.Count(ctx, target, "bundles")); rows != 0 {
		t.Errorf("%d rows are left", rows)
	}
	alter("bigint")
	if moved := must(m.Run(ctx)); moved.Zips != 3 || moved.Copied != 0 || moved.Rows == 0 {
		t.Errorf("the second run: %+v", moved)
	}
	if got, want := incidentsOf(openTarget(t, m)), incidentsOf(open(t, Config{Dir: m.Dir})); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}

func TestMoveRefusesAnotherHub(t *testing.T) {
	theirs, _ := newMove(t, "theirs")
	ours, ids := newMove(t, "ours")
	must(theirs.Run(ctx))
	toDatabase, toBlobs := ours, ours
	toDatabase.Database, toBlobs.Blobs = theirs.Database, theirs.Blobs
	wantFailure(t, toDatabase, "the database holds another hub")
	wantFailure(t, toBlobs, "holds another hub's zips")
	if _, err := theirs.Blobs.Stat(ctx, ids[0]); !errors.Is(err, fs.ErrNotExist) || !errors.Is(ours.Blobs.Check(ctx), blobs.ErrUnclaimed) {
		t.Errorf("a refused move wrote something: %v", err)
	}
	ours.Dir = t.TempDir()
	wantFailure(t, ours, "is not the folder of a hub")
}

// garbling is a store that damages what it is given.
type garbling struct{ blobs.Store }

func (g garbling) Put(ctx context.Context, id, file string) error {
	return errors.Join(os.WriteFile(file, []byte("garbled"), 0o600), g.Store.Put(ctx, id, file))
}

func TestMoveChecksEachZip(t *testing.T) {
	m, ids := newMove(t, "")
	faulty := m
	faulty.Blobs = garbling{m.Blobs}
	wantFailure(t, faulty, "gives back other bytes")

	must(0, os.WriteFile(blobs.Folder(filepath.Join(m.Dir, "bundles")).Path(ids[0]), []byte("rotten"), 0o600))
	if moved := must(m.Run(ctx)); moved.Copied != 2 || !reflect.DeepEqual(moved.Damaged, ids[:1]) {
		t.Errorf("got %+v", moved)
	}
	if incidents := incidentsOf(openTarget(t, m)); incidents[0].BundleCount != 2 {
		t.Errorf("got %+v", incidents)
	}
}

func TestZipsAndIndexCanMoveOneAfterTheOther(t *testing.T) {
	m, _ := newMove(t, "")
	zips, rows := m, m
	zips.Database, rows.Blobs = "", nil
	must(zips.Run(ctx))
	must(0, os.RemoveAll(filepath.Join(m.Dir, "bundles")))
	wantFailure(t, rows, "--from-blobs")
	rows.FromBlobs = m.Blobs
	must(rows.Run(ctx))
	if incidents := incidentsOf(openTarget(t, m)); len(incidents) != 1 || incidents[0].BundleCount != 3 {
		t.Errorf("got %+v", incidents)
	}
}

// A migration empties the index, which then misses no zip.
func TestMoveNoticesZipsThatAnOldHubLacks(t *testing.T) {
	m, _ := newMove(t, "")
	m.Dir = t.TempDir()
	must(0, os.CopyFS(m.Dir, os.DirFS("testdata/schema-1")))
	zips := filepath.Join(m.Dir, "bundles")
	must(0, errors.Join(os.Remove(filesUnder(zips)[0]), os.Rename(zips, zips+"-away")))
	wantFailure(t, m, "--from-blobs")
	must(0, os.Rename(zips+"-away", zips))
	if moved := must(m.Run(ctx)); moved.Zips != 2 || moved.Lost != 1 {
		t.Errorf("got %+v", moved)
	}
}
