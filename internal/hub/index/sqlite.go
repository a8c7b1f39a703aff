package index

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"

	_ "modernc.org/sqlite" // the driver
)

// sqlite has one writer and a few readers, who never wait for it. A statement
// that has begun is not interrupted, since watching for that costs more than most do.
type sqlite struct {
	folderLock, readers, writers *sql.DB
	locks                        locks

	queriesMu sync.Mutex
	queries   map[string]*sql.Stmt

	mu       sync.Mutex
	writer   *sql.Conn
	prepared map[string]*sql.Stmt
}

// OpenSQLite opens or makes hub.db in a folder, and keeps a second hub out of it.
func OpenSQLite(ctx context.Context, dir string, schema Schema) (Index, error) {
	lock, err := lockFolder(dir)
	if err != nil {
		return nil, err
	}
	d := &sqlite{folderLock: lock, queries: map[string]*sql.Stmt{}, prepared: map[string]*sql.Stmt{}}
	path := filepath.Join(dir, "hub.db")
	if err := d.open(ctx, path, schema); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot use %s: %w", path, err), d.Close())
	}
	return d, nil
}

func openFile(path string, connections int, pragmas ...string) (*sql.DB, error) {
	whole, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	name := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(whole), "/"), RawQuery: url.Values{"_pragma": pragmas}.Encode()}
	db, err := sql.Open("sqlite", name.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return db, nil
}

// lockFolder uses SQLite's lock, which works on every system and dies with its process.
func lockFolder(dir string) (*sql.DB, error) {
	lock, err := openFile(filepath.Join(dir, "hub.lock"), 1, "locking_mode(EXCLUSIVE)", "journal_mode(OFF)", "busy_timeout(1000)")
	if err != nil {
		return nil, err
	}
	if _, err := lock.Exec("PRAGMA user_version = 1"); err != nil {
		lock.Close()
		return nil, fmt.Errorf("cannot lock %s; is another hub using it? (%w)", dir, err)
	}
	return lock, nil
}

func (d *sqlite) open(ctx context.Context, path string, schema Schema) error {
	// SQLite would make the file readable by all; its side files take this one's mode.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	file.Close()
	if d.writers, err = openFile(path, 1, "busy_timeout(10000)", "journal_mode(WAL)", "cache_size(-16000)", "temp_store(MEMORY)",
		fmt.Sprintf("wal_autocheckpoint(%d)", logPages), "journal_size_limit(67108864)"); err != nil {
		return err
	}
	if d.readers, err = openFile(path, 4, "busy_timeout(10000)", "query_only(1)", "temp_store(MEMORY)"); err != nil {
		return err
	}
	if d.writer, err = d.writers.Conn(ctx); err != nil {
		return err
	}
	return d.migrate(ctx, schema)
}

func (d *sqlite) migrate(ctx context.Context, schema Schema) error {
	var version int
	if err := d.writer.QueryRowContext(ctx, "PRAGMA user_version").Scan(&version); err != nil {
		return fmt.Errorf("%w; restore it from a backup, or move it away to rebuild all but testers and marks from the zips", err)
	}
	scripts, err := schema.pending(version)
	for _, script := range scripts {
		version++
		err := d.Write(ctx, Mode{}, func(Tx) error {
			_, err := d.writer.ExecContext(ctx, fmt.Sprintf("%s\nPRAGMA user_version = %d", scriptFor("sqlite", script), version))
			return err
		})
		if err != nil {
			return fmt.Errorf("migrating to schema %d: %w", version, err)
		}
	}
	return err
}

func (d *sqlite) Shared() bool { return false }

func (d *sqlite) Close() (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, statement := range d.prepared {
		statement.Close()
	}
	if d.writer != nil {
		d.writer.Close()
	}
	for _, db := range []*sql.DB{d.readers, d.writers, d.folderLock} {
		if db != nil {
			err = errors.Join(err, db.Close())
		}
	}
	return err
}

func (d *sqlite) Hold(ctx context.Context, name string, work func(context.Context) error) error {
	return d.hold(ctx, name, true, work)
}

func (d *sqlite) TryHold(ctx context.Context, name string, work func(context.Context) error) error {
	return d.hold(ctx, name, false, work)
}

func (d *sqlite) hold(ctx context.Context, name string, wait bool, work func(context.Context) error) error {
	release, err := d.locks.take(ctx, name, wait)
	if err != nil {
		return err
	}
	defer release()
	return work(ctx)
}

func (d *sqlite) Query(ctx context.Context, each func(Row) error, query string, args ...any) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	statement, err := d.reading(query)
	if err != nil {
		return err
	}
	return eachRow(statement, each, args)
}

// reading prepares each query once.
func (d *sqlite) reading(query string) (*sql.Stmt, error) {
	d.queriesMu.Lock()
	defer d.queriesMu.Unlock()
	if statement := d.queries[query]; statement != nil {
		return statement, nil
	}
	statement, err := d.readers.Prepare(query)
	if err == nil {
		d.queries[query] = statement
	}
	return statement, err
}

func eachRow(statement *sql.Stmt, each func(Row) error, args []any) error {
	rows, err := statement.Query(storable(args)...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := each(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// Write needs no Mode.Lock, since all transactions run one at a time.
func (d *sqlite) Write(ctx context.Context, mode Mode, change func(Tx) error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	durability := "PRAGMA synchronous = FULL"
	if mode.Lazy {
		durability = "PRAGMA synchronous = NORMAL"
	}
	if _, err := d.writer.ExecContext(context.Background(), durability); err != nil {
		return err
	}
	tx, committed := sqliteTx{d}, false
	if err := tx.Exec("BEGIN IMMEDIATE"); err != nil {
		return err
	}
	defer func() {
		if !committed {
			_ = tx.Exec("ROLLBACK") // SQLite may have done so itself.
		}
	}()
	err := change(tx)
	if err == nil {
		err = tx.Exec("COMMIT")
	}
	committed = err == nil
	return err
}

type sqliteTx struct{ db *sqlite }

func (t sqliteTx) prepare(query string) (statement *sql.Stmt, err error) {
	if statement = t.db.prepared[query]; statement == nil {
		if statement, err = t.db.writer.PrepareContext(context.Background(), query); err == nil {
			t.db.prepared[query] = statement
		}
	}
	return statement, err
}

func (t sqliteTx) Exec(query string, args ...any) error {
	_, err := t.Change(query, args...)
	return err
}

func (t sqliteTx) Change(query string, args ...any) (int64, error) {
	statement, err := t.prepare(query)
	if err != nil {
		return 0, err
	}
	result, err := statement.Exec(storable(args)...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func (t sqliteTx) Query(each func(Row) error, query string, args ...any) error {
	statement, err := t.prepare(query)
	if err != nil {
		return err
	}
	return eachRow(statement, each, args)
}
