package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/internal/hub/blobs"
	"github.com/wsxd/wsxd/internal/hub/index"
)

// Move copies a stopped hub on SQLite to PostgreSQL, to another store of zips, or to both.
type Move struct {
	Dir string
	// FromBlobs has its zips; nil means Dir/bundles.
	FromBlobs blobs.Store
	// Database and Blobs are the target. What is left out stays where it is.
	Database string
	Blobs    blobs.Store
	// Progress is called often, and never twice at once.
	Progress func(step string, done, total int64)
	Log      *zap.Logger
}

// Moved says what a Move did.
type Moved struct {
	// Earlier says that the target has this hub from an earlier run, and was left alone.
	Earlier bool
	// Zips are in the target and checked; Copied of them were not there before.
	Zips, Copied, Bytes int64
	// Damaged zips do not have the SHA-256 that they are named by, and stay behind.
	Damaged []string
	// Lost counts the other bundles that the hub once took, and has no zip of that can be read.
	Lost         int64
	Tables, Rows int64
}

// Run only reads its source. It may be killed and run again: zips that are there are
// only checked, and all rows go last, in one transaction.
func (m Move) Run(ctx context.Context) (moved Moved, err error) {
	frozen, err := index.Freeze(ctx, m.Dir)
	if err != nil {
		return moved, err
	}
	defer frozen.Close()
	work, err := workFolder(m.Dir)
	if err != nil {
		return moved, err
	}
	defer os.RemoveAll(work)
	if m.FromBlobs == nil {
		m.FromBlobs = blobs.Folder(filepath.Join(m.Dir, "bundles"))
	}
	if m.Database == "" {
		return moved, m.copyZips(ctx, work, &moved)
	}
	target, err := openIndex(ctx, Config{Database: m.Database})
	if err != nil {
		return moved, err
	}
	defer target.Close()
	identity, err := m.snapshot(ctx, work)
	if err != nil {
		return moved, err
	}
	if theirs, err := first(list(ctx, target, itself[string], "SELECT id FROM identity")); err != nil {
		return moved, err
	} else if theirs == identity {
		return Moved{Earlier: true}, cmp.Or(m.Blobs, m.FromBlobs).Check(ctx)
	}
	blank, err := blankTables(ctx, filepath.Join(work, "blank"))
	if err == nil {
		err = target.Write(index.Patient(ctx), synced, func(tx index.Tx) error { return refuseUsed(tx, blank) })
	}
	if err == nil && m.Blobs != nil {
		err = m.copyZips(ctx, work, &moved)
	}
	if err == nil {
		err = m.copyTables(ctx, work, target, blank, &moved)
	}
	return moved, err
}

// workFolder replaces what a killed move of this hub left. None is running, since the hub is frozen.
func workFolder(dir string) (string, error) {
	whole, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	pattern := "wsxd-move-" + digestOf(whole)[:12] + "-*"
	left, _ := filepath.Glob(filepath.Join(os.TempDir(), pattern))
	for _, folder := range left {
		os.RemoveAll(folder)
	}
	return os.MkdirTemp("", pattern)
}

// snapshot copies and migrates the database, and returns the hub's identity.
func (m Move) snapshot(ctx context.Context, work string) (string, error) {
	if err := index.Snapshot(m.Dir, work); err != nil {
		return "", fmt.Errorf("cannot copy hub.db to the folder for temporary files; TMPDIR names another: %w", err)
	}
	file, err := os.Open(filepath.Join(work, "hub.db"))
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	if err = errors.Join(err, file.Close()); err != nil {
		return "", err
	}
	// Migration would give a hub of 0.1.0 another identity in each run.
	if err := index.Amend(ctx, work, fmt.Sprintf(`CREATE TABLE IF NOT EXISTS identity (id TEXT NOT NULL);
		INSERT INTO identity SELECT '%x' WHERE NOT EXISTS (SELECT 1 FROM identity)`, hash.Sum(nil)[:16])); err != nil {
		return "", fmt.Errorf("cannot read %s: %w", filepath.Join(m.Dir, "hub.db"), err)
	}
	db, err := openIndex(ctx, Config{Dir: work})
	if err != nil {
		return "", err
	}
	defer db.Close()
	return first(list(ctx, db, itself[string], "SELECT id FROM identity"))
}

// blankTables are those of a database that no hub has run on.
func blankTables(ctx context.Context, dir string) ([]index.Table, error) {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	db, err := openIndex(ctx, Config{Dir: dir})
	if err != nil {
		return nil, err
	}
	defer db.Close()
	return index.Tables(ctx, db)
}

func refuseUsed(tx index.Tx, blank []index.Table) error {
	t := &transaction{tx: tx}
	for _, table := range blank {
		if t.finds("SELECT 1 FROM "+table.Name+" LIMIT 1 OFFSET ?", table.Rows) {
			return fmt.Errorf("the database holds another hub (its table %s has rows); give one that no hub has run on", table.Name)
		}
	}
	return t.err
}

// copyTables first brings the snapshot in line with the zips, as the start of a hub would.
func (m Move) copyTables(ctx context.Context, work string, target index.Index, blank []index.Table, moved *Moved) error {
	m.Progress("indexing", 0, 0)
	source, err := Open(ctx, Config{Dir: work, Blobs: readOnly{m.FromBlobs, moved.Damaged}, Log: m.Log})
	elsewhere := fmt.Errorf("the hub's zips are not in %s; --from-blobs says where they are", m.FromBlobs)
	if errors.Is(err, errOtherZips) {
		return elsewhere
	} else if err != nil {
		return err
	}
	defer source.Close()
	if err := source.CatchUp(ctx); err != nil {
		return err
	}
	lost, err := list(ctx, source.db, itself[string], "SELECT bundle FROM "+lostZips)
	if err != nil {
		return err
	}
	moved.Lost = int64(len(slices.DeleteFunc(lost, readOnly{hidden: moved.Damaged}.hides)))
	if found, _, err := source.Totals(ctx); err != nil || found == 0 && moved.Lost > 0 {
		return cmp.Or(err, elsewhere)
	}
	tables, err := index.Tables(ctx, source.db)
	if err != nil {
		return err
	}
	var done int64
	for _, table := range tables {
		moved.Tables, moved.Rows = moved.Tables+1, moved.Rows+table.Rows
	}
	return target.Write(index.Patient(ctx), synced, func(tx index.Tx) error {
		err := refuseUsed(tx, blank)
		for i := 0; i < len(tables) && err == nil; i++ {
			err = tables[i].CopyTo(ctx, source.db, tx, func() {
				done++
				m.Progress("rows", done, moved.Rows)
			})
		}
		if err == nil {
			_, err = tx.Change("ANALYZE") // Or the first pages would be planned for empty tables.
		}
		return err
	})
}
