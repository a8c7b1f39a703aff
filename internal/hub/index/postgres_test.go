package index

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/wsxd/wsxd/internal/hub/index/indextest"
	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

func onlyPostgres(t *testing.T) {
	if !indextest.OnPostgres() {
		t.Skip("it runs on PostgreSQL")
	}
}

func connect(t *testing.T, url string) Index {
	db := must(OpenPostgres(ctx, url, schemaOf()))
	t.Cleanup(func() { db.Close() })
	return db
}

func TestHubsMayStartAtOnce(t *testing.T) {
	onlyPostgres(t)
	url := indextest.Database(t)
	var hubs sync.WaitGroup
	for range 6 {
		hubs.Go(func() {
			db := must(OpenPostgres(ctx, url, schemaOf("INSERT INTO things (n) VALUES (1)", "UPDATE things SET n = n + 1")))
			defer db.Close()
			if got := must(column[int](ctx, db, "SELECT n FROM things")); !slices.Equal(got, []int{2}) {
				t.Errorf("got %v", got)
			}
		})
	}
	hubs.Wait()
}

func TestWhoLostItsLockCannotWrite(t *testing.T) {
	onlyPostgres(t)
	url := indextest.Database(t)
	gate := indextest.NewGate(t, url)
	unlucky, other := connect(t, gate.URL), connect(t, url)
	insert := func(db Index, name string) func(context.Context) error {
		return func(ctx context.Context) error { return exec(ctx, db, "INSERT INTO things (name) VALUES (?)", name) }
	}
	must(0, unlucky.Hold(ctx, "x", func(held context.Context) error {
		gate.Cut()
		must(0, other.Hold(ctx, "x", insert(other, "other")))
		for range 2 {
			if err := insert(unlucky, "late")(held); !errors.Is(err, ErrUnavailable) {
				t.Errorf("got %v", err)
			}
		}
		return nil
	}))
	must(0, unlucky.Hold(ctx, "x", insert(unlucky, "again")))
	if got := must(column[string](ctx, other, "SELECT name FROM things ORDER BY id")); !slices.Equal(got, []string{"other", "again"}) {
		t.Errorf("got %v", got)
	}
}

// A write that had to wait would wait for ever here, and fail.
func TestOtherWritesPassThoseThatQueue(t *testing.T) {
	onlyPostgres(t)
	hubs, queued := twoHubs(t), Mode{Lock: "index"}
	var waiting sync.WaitGroup
	must(0, hubs[0].Write(ctx, queued, func(Tx) error {
		for i := range 40 {
			write := func(ctx context.Context) error { return hubs[1].Write(ctx, queued, func(Tx) error { return nil }) }
			waiting.Go(func() { must(0, hubs[1].Hold(ctx, fmt.Sprint(i), write)) })
			waiting.Go(func() { must(0, write(ctx)) })
		}
		for blocked := 0; blocked <= maxHolders; {
			blocked = must(column[int](ctx, hubs[1], "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'"))[0]
		}
		return errors.Join(exec(ctx, hubs[1], "INSERT INTO things (n) VALUES (1)"), hubs[1].Write(ctx, Mode{Lock: "other"}, func(Tx) error { return nil }))
	}))
	waiting.Wait()
}

func TestAWaitForALockOutlastsTheLimitOnAnswers(t *testing.T) {
	onlyPostgres(t)
	testenv.Long(t)
	t.Parallel()
	hubs := twoHubs(t)
	var waiting sync.WaitGroup
	must(0, hubs[0].Hold(Patient(ctx), "x", func(held context.Context) error {
		return hubs[0].Write(held, Mode{Lock: "x"}, func(tx Tx) error {
			waiting.Go(func() { must(0, hubs[1].Hold(ctx, "x", func(context.Context) error { return nil })) })
			waiting.Go(func() { must(0, hubs[1].Write(ctx, Mode{Lock: "x"}, func(Tx) error { return nil })) })
			return tx.Exec("SELECT pg_sleep(?)", answerWithin.Seconds()+0.5)
		})
	}))
	waiting.Wait()
}

func TestAQueueLearnsOfASilentServerFromItsFirst(t *testing.T) {
	onlyPostgres(t)
	testenv.Long(t)
	t.Parallel()
	gate := indextest.NewGate(t, indextest.Database(t))
	db, failures := connect(t, gate.URL), make(chan error)
	gate.Freeze()
	const callers = 50
	for range callers {
		go func() { failures <- db.Hold(ctx, "x", func(context.Context) error { return nil }) }()
	}
	asked := 0
	for range callers {
		if err := <-failures; !errors.Is(err, ErrUnavailable) {
			t.Errorf("got %v", err)
		} else if !errors.Is(err, errOutage) {
			asked++
		}
	}
	if gate.Cut(); asked > 1 {
		t.Errorf("%d waited for the server, one after the other", asked)
	}
}

func TestAWrongURLIsExplainedWithoutItsPassword(t *testing.T) {
	onlyPostgres(t)
	good := must(url.Parse(indextest.Database(t)))
	for address, want := range map[string]string{
		"hub.db":                                  "must be a URL",
		"mysql://u:s3cr3t@HOST/db":                "must be a URL",
		"host=127.0.0.1 password=s3cr3t":          "must be a URL",
		"postgres://u:1/s3cr3t@HOST/db":           "%2F",
		"postgres://u:a@s3cr3t@HOST/db":           "%40",
		"postgres://u:s3cr3t%zz@HOST/db":          "%25",
		"postgres://u@HOST/db&password=s3cr3t":    "an option out of place",
		"postgres://u%3As3cr3t@HOST/db":           "not as %3A",
		good.String() + "&dbname=postgres":        "must own the database",
		good.String() + "&sslmode=require":        "server refused TLS",
		"postgres://u:s3cr3t/db":                  "the port",
		"postgres://u:s3cr3t@HOST/db?sslmode=yes": "sslmode",
		" Postgres://wsxd:s3cr3t@HOST/db\r\n":     "password authentication failed",
		"postgres://wsxd@HOST/db?password=s3cr3t": "password authentication failed",
		good.String() + "&dbname=nothing":         `"nothing" does not exist`,
	} {
		_, err := OpenPostgres(ctx, strings.Replace(address, "HOST", good.Host, 1), schemaOf())
		if said := fmt.Sprint(err); !strings.Contains(said, want) || strings.Contains(said, "s3cr3t") || strings.Contains(said, indextest.Password) {
			t.Errorf("%q gave %v", address, err)
		} else if strings.Contains(said, "refused TLS") && !strings.Contains(want, "TLS") {
			t.Errorf("%q blames TLS: %v", address, err)
		}
	}
}

func FuzzParseURL(f *testing.F) {
	f.Add("a/b", "%")
	f.Add("1#", "@x?sslmode=")
	f.Fuzz(func(t *testing.T, before, after string) {
		const secret = "s3cr3t"
		config, err := parseURL("postgres://user:" + before + secret + after + "@127.0.0.1/db")
		said := fmt.Sprint(err)
		if err == nil {
			said = config.ConnConfig.Host + config.ConnConfig.User + config.ConnConfig.Database
		}
		if strings.Contains(said, secret) {
			t.Fatal(said)
		}
	})
}

func FuzzTranslate(f *testing.F) {
	f.Add("SELECT ?, '?', ?7, ?0, ?99999999999999999999")
	f.Fuzz(func(t *testing.T, query string) {
		parts := strings.Split(new(dialect).translate(query, []any{1, "a"}), "'")
		for i, was := range strings.Split(query, "'") {
			if quoted := i%2 == 1 && i < len(parts)-1; quoted && parts[i] != was || !quoted && strings.Contains(parts[i], "?") {
				t.Fatalf("%q became %q", was, parts[i])
			}
		}
	})
}
