package index

import (
	"context"
	"fmt"
	"io/fs"
)

// migrate runs under a lock, and each step in a transaction, so hubs may start together and die midway.
func (p *postgres) migrate(ctx context.Context, schema Schema) error {
	var encoding string
	if err := p.Query(ctx, func(row Row) error { return row.Scan(&encoding) }, "SHOW server_encoding"); err != nil {
		return err
	}
	if encoding != "UTF8" {
		return fmt.Errorf("its encoding is %s; make one with createdb --encoding UTF8 --template template0", encoding)
	}
	return p.Hold(Patient(ctx), "schema", func(ctx context.Context) error {
		version, err := p.version(ctx)
		if err == nil && version == 0 {
			var baseline []byte
			if baseline, err = fs.ReadFile(schema.Files, "baseline.sql"); err == nil {
				version = schema.Baseline
				err = p.apply(ctx, "CREATE TABLE wsxd_schema (version INTEGER NOT NULL); INSERT INTO wsxd_schema VALUES (0);\n"+string(baseline), version)
			}
		}
		if err != nil {
			return err
		}
		scripts, err := schema.pending(version)
		for i := 0; i < len(scripts) && err == nil; i++ {
			err = p.apply(ctx, scripts[i], version+i+1)
		}
		return err
	})
}

func (p *postgres) version(ctx context.Context) (version int, err error) {
	var made bool
	if err = p.Query(ctx, func(row Row) error { return row.Scan(&made) }, "SELECT to_regclass('wsxd_schema') IS NOT NULL"); made && err == nil {
		err = p.Query(ctx, func(row Row) error { return row.Scan(&version) }, "SELECT version FROM wsxd_schema")
	}
	return version, err
}

// apply relies on the statements of one message being one transaction.
func (p *postgres) apply(ctx context.Context, script string, version int) error {
	s := p.heldBy(ctx)
	err := untilLocked(ctx, func() error {
		return s.exchange(ctx, func(ctx context.Context) error {
			_, err := s.conn.Exec(ctx, fmt.Sprintf("%s\n;UPDATE wsxd_schema SET version = %d", postgresScript(script), version))
			return err
		})
	})
	if err != nil {
		return fmt.Errorf("migrating to schema %d: %w", version, err)
	}
	return nil
}
