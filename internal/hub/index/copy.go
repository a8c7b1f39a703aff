package index

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"database/sql/driver"
	"encoding/binary"
	"fmt"
	"strings"
)

// rowsInFlight bounds what a copy holds in memory.
const rowsInFlight = 500

// Table is a table of a SQLite database.
type Table struct {
	Name string
	Rows int64

	columns, types []string
	// lastID is the highest that AUTOINCREMENT has given.
	lastID int64
}

func quoted(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// Tables asks SQLite for its tables, so that none that is added later can be forgotten.
func Tables(ctx context.Context, db Index) (tables []Table, err error) {
	err = db.Query(ctx, func(row Row) error {
		var name, column, kind string
		if err := row.Scan(&name, &column, &kind); err != nil {
			return err
		}
		if len(tables) == 0 || tables[len(tables)-1].Name != name {
			tables = append(tables, Table{Name: name})
		}
		t := &tables[len(tables)-1]
		t.columns, t.types = append(t.columns, quoted(column)), append(t.types, kind)
		return nil
	}, `SELECT t.name, c.name, c.type FROM sqlite_schema t, pragma_table_info(t.name) c
		WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY t.name, c.cid`)
	var counted bool
	if err == nil {
		err = db.Query(ctx, into(&counted), "SELECT count(*) FROM sqlite_schema WHERE name = 'sqlite_sequence'")
	}
	for i := 0; i < len(tables) && err == nil; i++ {
		t := &tables[i]
		if t.Rows, err = Count(ctx, db, t.Name); err == nil && counted {
			err = db.Query(ctx, into(&t.lastID), "SELECT seq FROM sqlite_sequence WHERE name = ?", t.Name)
		}
	}
	return tables, err
}

// Count says how many rows a table has.
func Count(ctx context.Context, db Index, table string) (rows int64, err error) {
	err = db.Query(Patient(ctx), into(&rows), "SELECT count(*) FROM "+quoted(table))
	return rows, err
}

func into(value any) func(Row) error { return func(row Row) error { return row.Scan(value) } }

// CopyTo replaces the table's rows in PostgreSQL, reads them back, and fails unless they are the same.
// It calls progress for each row that is written.
func (t Table) CopyTo(ctx context.Context, from Index, to Tx, progress func()) error {
	columns := strings.Join(t.columns, ", ")
	all := fmt.Sprintf("SELECT %s FROM %s", columns, quoted(t.Name))
	insert := fmt.Sprintf("INSERT INTO %s (%s) VALUES (?%s)", quoted(t.Name), columns, strings.Repeat(", ?", len(t.columns)-1))
	var sent, found digest
	_, err := to.Change("DELETE FROM " + quoted(t.Name))
	if err == nil {
		err = from.Query(ctx, t.each(func(values []any) (err error) {
			progress()
			if sent.add(values); sent.rows%rowsInFlight != 0 {
				return to.Exec(insert, values...)
			}
			_, err = to.Change(insert, values...)
			return err
		}), all)
	}
	if err == nil && t.lastID > 0 {
		_, err = to.Change(`SELECT setval(pg_get_serial_sequence(?1, attname), ?2) FROM pg_attribute
			WHERE attrelid = to_regclass(?1) AND attidentity != ''`, quoted(t.Name), t.lastID)
	}
	if err == nil {
		err = to.Query(t.each(func(values []any) error {
			found.add(values)
			return nil
		}), all)
	}
	if err == nil && found != sent {
		err = fmt.Errorf("the %d rows that were read back are not the %d that were written", found.rows, sent.rows)
	}
	if err != nil {
		return fmt.Errorf("table %s: %w", t.Name, err)
	}
	return nil
}

// each gives a row's values the types of their columns, which SQLite does not enforce.
func (t Table) each(visit func(values []any) error) func(Row) error {
	return func(row Row) error {
		values := make([]any, len(t.types))
		for i, kind := range t.types {
			switch kind {
			case "INTEGER":
				values[i] = new(sql.NullInt64)
			case "REAL":
				values[i] = new(sql.NullFloat64)
			case "BLOB":
				values[i] = new([]byte)
			default:
				values[i] = new(sql.NullString)
			}
		}
		if err := row.Scan(values...); err != nil {
			return err
		}
		for i, value := range values {
			if nullable, is := value.(driver.Valuer); is {
				values[i], _ = nullable.Value()
			} else {
				values[i] = *value.(*[]byte)
			}
		}
		return visit(storable(values))
	}
}

// digest stands for rows in any order.
type digest struct {
	rows int64
	sum  [2]uint64
}

func (d *digest) add(values []any) {
	hash := sha256.Sum256(fmt.Appendf(nil, "%#v", values))
	d.rows++
	d.sum[0] += binary.BigEndian.Uint64(hash[:])
	d.sum[1] += binary.BigEndian.Uint64(hash[8:])
}
