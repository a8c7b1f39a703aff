package store

import (
	"context"
	"embed"
	"io/fs"

	"github.com/wsxd/wsxd/internal/hub/index"
)

//go:embed migrations/*.sql
var migrations embed.FS

func openIndex(ctx context.Context, config Config) (index.Index, error) {
	files, _ := fs.Sub(migrations, "migrations")
	schema := index.Schema{Files: files, Baseline: 6}
	if config.Database != "" {
		return index.OpenPostgres(ctx, config.Database, schema)
	}
	return index.OpenSQLite(ctx, config.Dir, schema)
}

// Whatever changes bundles, incidents, bugs or their counts runs in one of these two modes, and so one at a time.
var (
	synced = index.Mode{Lock: "index"}
	// recoverable is for what would be done again if a power cut took it.
	recoverable = index.Mode{Lock: "index", Lazy: true}
)

// transaction keeps its first error, after which it does nothing.
type transaction struct {
	tx  index.Tx
	err error
}

func (s *Store) write(ctx context.Context, mode index.Mode, change func(*transaction)) error {
	err := s.db.Write(ctx, mode, func(tx index.Tx) error {
		t := &transaction{tx: tx}
		change(t)
		return t.err
	})
	if index.IsFull(err) {
		s.noteFull()
	}
	return err
}

// refuse undoes the transaction, which then returns the reason.
func (t *transaction) refuse(reason error) {
	if t.err == nil {
		t.err = reason
	}
}

// exec costs PostgreSQL no round trip, as changes and read do.
func (t *transaction) exec(query string, args ...any) {
	if t.err == nil {
		t.err = t.tx.Exec(query, args...)
	}
}

// changes is exec that returns the number of rows that changed.
func (t *transaction) changes(query string, args ...any) (changed int64) {
	if t.err == nil {
		changed, t.err = t.tx.Change(query, args...)
	}
	return changed
}

// read is list within a transaction, whose changes it sees.
func read[T any](t *transaction, columns func(*T) []any, query string, args ...any) (items []T) {
	if t.err == nil {
		t.err = t.tx.Query(appendTo(&items, columns), query, args...)
	}
	return items
}

// finds reports whether a query for a number has a row.
func (t *transaction) finds(query string, args ...any) bool {
	return len(read(t, itself[int], query, args...)) > 0
}

// list reads one T from each row; columns says where a row's values go. Unless it fails, the slice is not nil.
func list[T any](ctx context.Context, db index.Index, columns func(*T) []any, query string, args ...any) ([]T, error) {
	items := []T{}
	if err := db.Query(ctx, appendTo(&items, columns), query, args...); err != nil {
		return nil, err
	}
	return items, nil
}

func appendTo[T any](items *[]T, columns func(*T) []any) func(index.Row) error {
	return func(row index.Row) error {
		var item T
		err := row.Scan(columns(&item)...)
		if err == nil {
			*items = append(*items, item)
		}
		return err
	}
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
