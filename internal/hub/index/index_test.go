package index

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/wsxd/wsxd/internal/hub/index/indextest"
)

func TestMain(m *testing.M) { os.Exit(indextest.Main(m)) }

var ctx = context.Background()

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

const firstScript = "CREATE TABLE things (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT UNIQUE, n INTEGER, data BLOB, share REAL); -- it's TEXT\n"

func schemaOf(later ...string) Schema {
	files := fstest.MapFS{"baseline.sql": {Data: []byte(firstScript)}}
	for i, script := range append([]string{firstScript}, later...) {
		files[fmt.Sprintf("%03d.sql", i+1)] = &fstest.MapFile{Data: []byte(script)}
	}
	return Schema{Files: files, Baseline: 1}
}

func tryOpen(t *testing.T, dir string, schema Schema) (db Index, err error) {
	if url := indextest.For(t, dir); url != "" {
		db, err = OpenPostgres(ctx, url, schema)
	} else {
		db, err = OpenSQLite(ctx, dir, schema)
	}
	if err == nil {
		t.Cleanup(func() { db.Close() })
	}
	return db, err
}

// twoHubs are one and the same on SQLite.
func twoHubs(t *testing.T) [2]Index {
	dir := t.TempDir()
	one := must(tryOpen(t, dir, schemaOf()))
	if !one.Shared() {
		return [2]Index{one, one}
	}
	return [2]Index{one, must(tryOpen(t, dir, schemaOf()))}
}

func column[T any](ctx context.Context, db Index, query string, args ...any) (values []T, err error) {
	err = db.Query(ctx, func(row Row) error {
		values = append(values, *new(T))
		return row.Scan(&values[len(values)-1])
	}, query, args...)
	return values, err
}

func exec(ctx context.Context, db Index, query string, args ...any) error {
	return db.Write(ctx, Mode{}, func(tx Tx) error { return tx.Exec(query, args...) })
}

func TestValuesMeanTheSameOnBothEngines(t *testing.T) {
	db := must(tryOpen(t, t.TempDir(), schemaOf()))
	for i, name := range []string{"b", "Å", "a\x00\xff", "B", "\x1fz", "?"} {
		must(0, exec(ctx, db, "INSERT INTO things (name, n, data, share) VALUES (?, ?, ?, ?)", name, i == 0, []byte{0, 255}, 0.1))
	}
	for _, c := range []struct {
		query string
		args  []any
		want  string
	}{
		{"SELECT name FROM things ORDER BY name", nil, "\x1fz ? B a\uFFFD\uFFFD b Å"},
		{"SELECT name FROM things WHERE name IN ('?', ?) ORDER BY id", []any{"a\x00\xff"}, "a\uFFFD\uFFFD ?"},
		{"SELECT lower(?)", []any{"ÅB"}, "Åb"},
		{"SELECT name FROM things WHERE n = ?2 - ?1 AND data = ? AND share = ?", []any{1 << 40, 1<<40 + 1, []byte{0, 255}, 0.1}, "b"},
	} {
		if got := strings.Join(must(column[string](ctx, db, c.query, c.args...)), " "); got != c.want {
			t.Errorf("%s gave %q", c.query, got)
		}
	}
	if got := must(column[bool](ctx, db, "SELECT n FROM things ORDER BY id LIMIT 2")); !slices.Equal(got, []bool{true, false}) {
		t.Errorf("got %v", got)
	}
	if got := must(column[int](ctx, db, "SELECT sum(n) FROM things")); got[0] != 1 {
		t.Errorf("got %v", got)
	}
}

func TestAFailedWriteLeavesNothing(t *testing.T) {
	db := must(tryOpen(t, t.TempDir(), schemaOf()))
	for _, end := range []func(Tx) error{
		func(Tx) error { return os.ErrInvalid },
		func(tx Tx) error { return tx.Exec("INSERT INTO things (name) VALUES ('0')") },
	} {
		err := db.Write(ctx, Mode{Lock: "things"}, func(tx Tx) error {
			for i := range 2 * maxPipelined {
				must(0, tx.Exec("INSERT INTO things (name) VALUES (?)", fmt.Sprint(i)))
			}
			return end(tx)
		})
		if left := must(column[string](ctx, db, "SELECT name FROM things")); err == nil || errors.Is(err, ErrUnavailable) || len(left) > 0 {
			t.Errorf("got %v, and %d rows", err, len(left))
		}
	}
}

// There are more callers than connections, and each needs the database while it holds its lock.
func TestLocksLoseNoUpdate(t *testing.T) {
	hubs := twoHubs(t)
	const names, rounds = 3 * maxHolders, 4
	must(0, exec(ctx, hubs[0], "INSERT INTO things (name, n) VALUES ('all', 0)"))
	var callers sync.WaitGroup
	for i := range names * rounds {
		db, name := hubs[i%2], fmt.Sprint(i/rounds)
		callers.Go(func() {
			must(0, db.Hold(ctx, name, func(ctx context.Context) error {
				n := must(column[int](ctx, db, "SELECT coalesce(max(n), 0) FROM things WHERE name = ?", name))[0]
				return exec(ctx, db, "INSERT INTO things (name, n) VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET n = ?2", name, n+1)
			}))
			must(0, db.Write(ctx, Mode{Lock: "all"}, func(tx Tx) error {
				var n int
				must(0, tx.Query(func(row Row) error { return row.Scan(&n) }, "SELECT n FROM things WHERE name = 'all'"))
				return tx.Exec("UPDATE things SET n = ? WHERE name = 'all'", n+1)
			}))
		})
	}
	callers.Wait()
	if got := must(column[int](ctx, hubs[0], "SELECT DISTINCT n FROM things ORDER BY n")); !slices.Equal(got, []int{rounds, names * rounds}) {
		t.Errorf("got %v", got)
	}
}

func TestOneHubDoesAJob(t *testing.T) {
	hubs, nothing := twoHubs(t), func(context.Context) error { return nil }
	err := hubs[0].TryHold(ctx, "job", func(context.Context) error { return hubs[1].TryHold(ctx, "job", nothing) })
	if after := hubs[1].TryHold(ctx, "job", nothing); !errors.Is(err, ErrHeld) || after != nil {
		t.Errorf("got %v, then %v", err, after)
	}
}

func TestMigrationsRunOnceAndWholeOrNotAtAll(t *testing.T) {
	dir := t.TempDir()
	grow := "INSERT INTO things (n) VALUES (\n-- sqlite: 1\n-- postgres: 2\n);"
	if _, err := tryOpen(t, dir, schemaOf(grow+"\nSELECT nothing_such;")); err == nil || !strings.Contains(err.Error(), "migrating to schema 2") {
		t.Fatalf("got %v", err)
	}
	db, want := must(tryOpen(t, dir, schemaOf(grow))), 1
	if db.Shared() {
		want = 2
	}
	if got := must(column[int](ctx, db, "SELECT n FROM things")); !slices.Equal(got, []int{want}) {
		t.Errorf("got %v", got)
	}
	db.Close()
	if _, err := tryOpen(t, dir, schemaOf()); err == nil || !strings.Contains(err.Error(), "newer wsxd") {
		t.Errorf("got %v", err)
	}
}
