// Package index is a hub's database: SQLite for one hub, or PostgreSQL for
// several. It runs the same SQL with the same results on both.
//
// A query's parameters are ? or ?N, and have the type of their Go value. Text
// compares byte by byte. NUL and invalid UTF-8 in a string become U+FFFD.
package index

import (
	"context"
	"errors"
	"strings"
	"unicode/utf8"
)

var (
	// ErrUnavailable says that the database is away, or too busy, and may be asked
	// again. A write that ends so may have been carried out or not, but never in part.
	ErrUnavailable = errors.New("the database is unavailable")
	// ErrHeld is TryHold's answer while another has the lock.
	ErrHeld = errors.New("that is being done already")
)

// Index is safe for concurrent use.
type Index interface {
	// Query calls each for every row. each must not use the index.
	Query(ctx context.Context, each func(Row) error, query string, args ...any) error
	// Write runs change in a transaction, which an error undoes. change must use only its Tx.
	Write(ctx context.Context, mode Mode, change func(Tx) error) error
	// Hold runs work under a lock that all hubs share. What work does with its
	// own context fails once the lock is lost, so it never writes without it.
	Hold(ctx context.Context, name string, work func(context.Context) error) error
	// TryHold is Hold for a job that one hub does for all. It does not wait.
	TryHold(ctx context.Context, name string, work func(context.Context) error) error
	// Shared reports whether other hubs may be using the database.
	Shared() bool
	// Close must come after every other call has returned.
	Close() error
}

// Mode says how a transaction runs.
type Mode struct {
	// Lock names the transactions that run one at a time with this one. Without
	// one, others may commit between two of its statements.
	Lock string
	// Lazy lets a crash of the machine, or of PostgreSQL, undo the commit.
	Lazy bool
}

// Row is one row of a result.
type Row interface{ Scan(into ...any) error }

// Tx is a transaction. Its statements run in order.
type Tx interface {
	// Exec may send the statement along with later ones, which then return its error.
	Exec(query string, args ...any) error
	// Change waits for the statement, and returns how many rows it changed.
	Change(query string, args ...any) (int64, error)
	Query(each func(Row) error, query string, args ...any) error
}

type patienceKey struct{}

// Patient lifts the limit of a few seconds on each statement, for work on whole tables.
func Patient(ctx context.Context) context.Context {
	return context.WithValue(ctx, patienceKey{}, true)
}

func isPatient(ctx context.Context) bool { return ctx.Value(patienceKey{}) != nil }

// storable copies the arguments into the form that both engines take alike.
func storable(args []any) []any {
	values := make([]any, len(args))
	for i, arg := range args {
		values[i] = arg
		switch value := arg.(type) {
		case string:
			if !utf8.ValidString(value) || strings.Contains(value, "\x00") {
				values[i] = strings.ReplaceAll(strings.ToValidUTF8(value, "\uFFFD"), "\x00", "\uFFFD")
			}
		case bool:
			if values[i] = 0; value {
				values[i] = 1
			}
		}
	}
	return values
}
