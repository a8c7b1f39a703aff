package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"

	_ "modernc.org/sqlite" // the driver
)

// A released migration never changes; the schema grows by adding the next file.
//
//go:embed migrations/*.sql
var migrations embed.FS

// database is SQLite with one writer and a few readers, who never wait for it.
type database struct {
	readers, writers *sql.DB

	queriesMu sync.Mutex
	queries   map[string]*sql.Stmt

	mu       sync.Mutex
	writer   *sql.Conn
	prepared map[string]*sql.Stmt
}

func openSQLite(path string, connections int, pragmas ...string) (*sql.DB, error) {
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

// lockFolder keeps a second hub out. SQLite's lock works on every system and dies with its process.
func lockFolder(dir string) (*sql.DB, error) {
	lock, err := openSQLite(filepath.Join(dir, "hub.lock"), 1, "locking_mode(EXCLUSIVE)", "journal_mode(OFF)", "busy_timeout(1000)")
	if err != nil {
		return nil, err
	}
	if _, err := lock.Exec("PRAGMA user_version = 1"); err != nil {
		lock.Close()
		return nil, fmt.Errorf("cannot lock %s; is another hub using it? (%w)", dir, err)
	}
	return lock, nil
}

func openDatabase(path string) (*database, error) {
	d := &database{queries: map[string]*sql.Stmt{}, prepared: map[string]*sql.Stmt{}}
	// SQLite would make the file readable by all; its side files take this one's mode.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, err
	}
	file.Close()
	if d.writers, err = openSQLite(path, 1, "busy_timeout(10000)", "journal_mode(WAL)", "cache_size(-16000)", "temp_store(MEMORY)",
		"wal_autocheckpoint(8000)", "journal_size_limit(67108864)"); err != nil {
		return nil, err
	}
	if d.readers, err = openSQLite(path, 4, "busy_timeout(10000)", "query_only(1)", "temp_store(MEMORY)"); err != nil {
		return nil, errors.Join(err, d.writers.Close())
	}
	if d.writer, err = d.writers.Conn(context.Background()); err == nil {
		err = d.migrate()
	}
	if err != nil {
		return nil, errors.Join(err, d.close())
	}
	return d, nil
}

func (d *database) migrate() error {
	var version int
	if err := d.writer.QueryRowContext(context.Background(), "PRAGMA user_version").Scan(&version); err != nil {
		return fmt.Errorf("%w; restore it from a backup, or move it away to rebuild all but testers and marks from the zips", err)
	}
	files, _ := fs.Glob(migrations, "migrations/*.sql")
	if version > len(files) {
		return fmt.Errorf("it has schema %d from a newer wsxd; this one knows up to %d", version, len(files))
	}
	for ; version < len(files); version++ {
		script, _ := migrations.ReadFile(files[version])
		err := d.write(synced, func(t *transaction) {
			_, t.err = d.writer.ExecContext(context.Background(), fmt.Sprintf("%s\nPRAGMA user_version = %d", script, version+1))
		})
		if err != nil {
			return fmt.Errorf("migrating to schema %d: %w", version+1, err)
		}
	}
	return nil
}

func (d *database) close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, statement := range d.prepared {
		statement.Close()
	}
	if d.writer != nil {
		d.writer.Close()
	}
	return errors.Join(d.readers.Close(), d.writers.Close())
}

// durability says whether a commit must survive a power cut. Both kinds survive
// the death of the process; what a cut takes from the index comes back from the zips.
type durability string

const (
	synced      durability = "PRAGMA synchronous = FULL"
	recoverable durability = "PRAGMA synchronous = NORMAL"
)

// transaction keeps its first error, after which it does nothing.
type transaction struct {
	db  *database
	err error
}

func (d *database) write(level durability, change func(*transaction)) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if _, err := d.writer.ExecContext(context.Background(), string(level)); err != nil {
		return err
	}
	t := &transaction{db: d}
	t.exec("BEGIN IMMEDIATE")
	if t.err == nil {
		change(t)
	}
	if t.exec("COMMIT"); t.err != nil {
		_, _ = d.writer.ExecContext(context.Background(), "ROLLBACK") // SQLite may have done so itself.
	}
	return t.err
}

func (t *transaction) prepare(query string) *sql.Stmt {
	statement := t.db.prepared[query]
	if t.err == nil && statement == nil {
		if statement, t.err = t.db.writer.PrepareContext(context.Background(), query); t.err == nil {
			t.db.prepared[query] = statement
		}
	}
	return statement
}

// refuse undoes the transaction, which then returns the reason.
func (t *transaction) refuse(reason error) {
	if t.err == nil {
		t.err = reason
	}
}

// exec returns the number of rows that changed.
func (t *transaction) exec(query string, args ...any) (changed int64) {
	statement := t.prepare(query)
	if t.err != nil {
		return 0
	}
	var result sql.Result
	if result, t.err = statement.Exec(args...); t.err == nil {
		changed, t.err = result.RowsAffected()
	}
	return changed
}

// read is list within a transaction, whose changes it sees.
func read[T any](t *transaction, columns func(*T) []any, query string, args ...any) (items []T) {
	if statement := t.prepare(query); t.err == nil {
		items, t.err = scanAll(statement, columns, args)
	}
	return items
}

// finds reports whether a query for a number has a row.
func (t *transaction) finds(query string, args ...any) bool {
	return len(read(t, itself[int], query, args...)) > 0
}

// reading prepares each of the package's queries once.
func (d *database) reading(query string) (*sql.Stmt, error) {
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

// list reads one T from each row; columns says where a row's values go. It never returns a nil slice.
func list[T any](d *database, columns func(*T) []any, query string, args ...any) ([]T, error) {
	statement, err := d.reading(query)
	if err != nil {
		return nil, err
	}
	return scanAll(statement, columns, args)
}

func scanAll[T any](statement *sql.Stmt, columns func(*T) []any, args []any) ([]T, error) {
	rows, err := statement.Query(args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	items := []T{}
	for rows.Next() {
		var item T
		if err := rows.Scan(columns(&item)...); err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, rows.Err()
}

func itself[T any](value *T) []any { return []any{value} }

// first turns the result of list into its first item, or ErrNotFound.
func first[T any](items []T, err error) (item T, _ error) {
	if err != nil {
		return item, err
	}
	if len(items) == 0 {
		return item, ErrNotFound
	}
	return items[0], nil
}
