package index

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// Codes of PostgreSQL's errors.
const (
	lockTimedOut = "55P03"
	notPermitted = "42501"
	readOnly     = "25006"
)

// maxPipelined keeps what is sent at once well within answerWithin.
const maxPipelined = 256

// session is a connection while it is out of its pool.
type session struct {
	dialect *dialect
	// failed words the end of the connection.
	failed func(context.Context, error) error
	mu     sync.Mutex
	conn   *pgx.Conn // nil once it is back
}

// exchange is one round trip.
func (s *session) exchange(ctx context.Context, talk func(context.Context) error) error {
	if s.conn == nil || s.conn.IsClosed() {
		return fmt.Errorf("%w: the connection has ended", ErrUnavailable)
	}
	limited := ctx
	if !isPatient(ctx) {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, answerWithin)
		defer cancel()
	}
	err := talk(limited)
	if err == nil {
		return nil
	}
	code := codeOf(err)
	if code == readOnly { // The server has become a standby, and a new connection may find its successor.
		s.close()
	}
	switch {
	case s.conn.IsClosed(), limited.Err() != nil:
		return s.failed(ctx, err)
	case code == lockTimedOut, code != "" && slices.Contains([]string{"08", "40", "53", "57", "58"}, code[:2]):
		// The connection, a deadlock, the server's resources, its operator, its system.
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return err
}

func codeOf(err error) string {
	if refusal, is := errors.AsType[*pgconn.PgError](err); is && len(refusal.Code) == 5 {
		return refusal.Code
	}
	return ""
}

func (s *session) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	s.conn.Close(ctx)
}

// tidy ends the connection, and with it its locks, unless the statement succeeds.
func (s *session) tidy(query string, args ...any) {
	if _, err := (&pipeline{ctx: context.Background(), session: s}).Change(query, args...); err != nil && s.conn != nil {
		s.close()
	}
}

func (s *session) rollBack() {
	if s.conn != nil && s.conn.PgConn().TxStatus() != 'I' {
		s.tidy("ROLLBACK")
	}
}

// untilLocked repeats an attempt for as long as the server answers that another has the lock.
func untilLocked(ctx context.Context, attempt func() error) error {
	for start := time.Now(); ; {
		if err := attempt(); codeOf(err) != lockTimedOut || !isPatient(ctx) && time.Since(start) > longestWait {
			return err
		}
	}
}

func (s *session) lock(ctx context.Context, key int64, wait bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	pipe := &pipeline{ctx: ctx, session: s}
	if !wait {
		return pipe.Query(func(row Row) error {
			var taken bool
			if err := row.Scan(&taken); err != nil || taken {
				return err
			}
			return ErrHeld
		}, "SELECT pg_try_advisory_lock(?)", key)
	}
	return untilLocked(ctx, func() error {
		_, err := pipe.Change("SELECT pg_advisory_lock(?)", key)
		if err != nil { // A lock that was granted as the wait ran out would outlast the error.
			s.tidy("SELECT pg_advisory_unlock(?)", key)
		}
		return err
	})
}

func (s *session) unlock(key int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tidy("SELECT pg_advisory_unlock(?)", key)
}

// pipeline is a Tx that saves statements up until it needs an answer.
type pipeline struct {
	ctx     context.Context
	session *session
	batch   pgx.Batch
}

func (p *pipeline) queue(query string, args ...any) *pgx.QueuedQuery {
	args = storable(args)
	return p.batch.Queue(p.session.dialect.translate(query, args), args...)
}

func (p *pipeline) flush() error {
	batch := p.batch
	p.batch = pgx.Batch{}
	// What was asked of a cancelled caller is not sent, which would cost the connection.
	if err := p.ctx.Err(); err != nil {
		return err
	}
	return p.session.exchange(p.ctx, func(ctx context.Context) error { return p.session.conn.SendBatch(ctx, &batch).Close() })
}

func (p *pipeline) begin(mode Mode) error {
	return untilLocked(p.ctx, func() error {
		p.session.rollBack()
		p.queue("BEGIN ISOLATION LEVEL READ COMMITTED")
		if mode.Lazy {
			p.queue("SET LOCAL synchronous_commit = off")
		}
		if mode.Lock == "" {
			return nil
		}
		p.queue("SELECT pg_advisory_xact_lock(?)", lockKey("write "+mode.Lock))
		return p.flush()
	})
}

func (p *pipeline) commit() error {
	p.queue("COMMIT").Exec(func(tag pgconn.CommandTag) error {
		if tag.String() != "COMMIT" {
			return pgx.ErrTxCommitRollback
		}
		return nil
	})
	return p.flush()
}

func (p *pipeline) Exec(query string, args ...any) error {
	if p.queue(query, args...); p.batch.Len() < maxPipelined {
		return nil
	}
	return p.flush()
}

func (p *pipeline) Change(query string, args ...any) (changed int64, err error) {
	p.queue(query, args...).Exec(func(tag pgconn.CommandTag) error {
		changed = tag.RowsAffected()
		return nil
	})
	err = p.flush()
	return changed, err
}

func (p *pipeline) Query(each func(Row) error, query string, args ...any) error {
	// An error that pgx saw would make it prepare the statements anew.
	var refused error
	p.queue(query, args...).Query(func(rows pgx.Rows) error {
		for refused == nil && rows.Next() {
			refused = each(postgresRow{rows})
		}
		return nil
	})
	if err := p.flush(); err != nil {
		return err
	}
	return refused
}

// postgresRow reads a truth from an INTEGER too, as SQLite does.
type postgresRow struct{ rows pgx.Rows }

func (r postgresRow) Scan(into ...any) error {
	for i, target := range into {
		if flag, is := target.(*bool); is {
			into = slices.Clone(into)
			into[i] = truth{flag}
		}
	}
	return r.rows.Scan(into...)
}

type truth struct{ into *bool }

func (t truth) Scan(value any) error {
	var read sql.NullBool
	err := read.Scan(value)
	*t.into = read.Bool
	return err
}
