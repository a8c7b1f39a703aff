package index

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/semaphore"

	"github.com/wsxd/wsxd/internal/lazy"
)

// Each kind of work has connections of its own, so none can starve another.
const (
	maxReaders = 6
	maxWriters = 4
	maxHolders = 6
	maxJobs    = 4 // of TryHold
)

const (
	// answerWithin is how long a silent server is taken for a slow one.
	answerWithin = 4 * time.Second
	// longestWait is for a turn behind others, while the server answers.
	longestWait = 30 * time.Second
)

// postgres runs what is done under a lock on the connection that holds the lock.
// So the two are lost together, and a holder never waits for a second connection.
type postgres struct {
	readers, writers       *pgxpool.Pool
	writing, holding, jobs *semaphore.Weighted
	// locks queue this hub's own waiters, who then need no connection.
	locks   locks
	dialect dialect

	mu sync.Mutex
	// up ends when the server is found to be away, and with it every wait for a turn.
	up   context.Context
	down context.CancelFunc
}

// OpenPostgres connects to the database at a URL, and migrates it. No error holds the URL's password.
func OpenPostgres(ctx context.Context, address string, schema Schema) (Index, error) {
	config, err := parseURL(address)
	if err != nil {
		return nil, err
	}
	p := &postgres{writing: semaphore.NewWeighted(maxWriters), holding: semaphore.NewWeighted(maxHolders), jobs: semaphore.NewWeighted(maxJobs)}
	p.up, p.down = context.WithCancel(context.Background())
	if p.readers, err = newPool(ctx, config, maxReaders, ""); err != nil {
		return nil, err
	}
	// Writes keep their plans, so one that was made while a table was small must suit a large one.
	if p.writers, err = newPool(ctx, config, maxWriters+maxHolders+maxJobs, "SET enable_seqscan = off"); err != nil {
		p.readers.Close()
		return nil, err
	}
	if err := p.migrate(ctx, schema); err != nil {
		if p.Close(); codeOf(err) == notPermitted {
			err = fmt.Errorf("%w; the user must own the database", err)
		}
		return nil, fmt.Errorf("cannot use the database %q on %s: %w", config.ConnConfig.Database, config.ConnConfig.Host, err)
	}
	return p, nil
}

func newPool(ctx context.Context, config *pgxpool.Config, size int32, settings string) (*pgxpool.Pool, error) {
	config = config.Copy()
	config.MaxConns, config.MinConns, config.MaxConnIdleTime = size, 0, time.Minute
	config.ConnConfig.ConnectTimeout = answerWithin
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		ctx, cancel := context.WithTimeout(ctx, answerWithin)
		defer cancel()
		// A wait for a lock is answered before it looks like silence. A hub that
		// froze or lost its network loses its locks. A commit is on the disk.
		_, err := conn.Exec(ctx, `SET lock_timeout = '2s'; SET jit = off; SET client_encoding = 'UTF8';
			SET idle_in_transaction_session_timeout = '20s'; SET idle_session_timeout = '10min';
			SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3; SET tcp_user_timeout = 25000;
			SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';`+settings)
		return err
	}
	return pgxpool.NewWithConfig(ctx, config)
}

func (p *postgres) Shared() bool { return true }

func (p *postgres) Close() error {
	var closing sync.WaitGroup
	closing.Go(p.readers.Close)
	closing.Go(p.writers.Close)
	closing.Wait()
	return nil
}

func (p *postgres) Query(ctx context.Context, each func(Row) error, query string, args ...any) error {
	s, release, err := p.session(ctx, p.readers, nil)
	if err != nil {
		return err
	}
	defer release()
	s.mu.Lock()
	defer s.mu.Unlock()
	pipe := &pipeline{ctx: ctx, session: s}
	if strings.Contains(query, " LIKE ") { // Rare words and common ones need different plans.
		pipe.queue("SELECT set_config('plan_cache_mode', 'force_custom_plan', true)")
	}
	return pipe.Query(each, query, args...)
}

func (p *postgres) Write(ctx context.Context, mode Mode, change func(Tx) error) error {
	if mode.Lock != "" && p.heldBy(ctx) == nil {
		// A holder has its connection already, and queues at the server.
		release, err := p.turn(ctx, "write "+mode.Lock, true)
		if err != nil {
			return err
		}
		defer release()
	}
	s, release, err := p.session(ctx, p.writers, p.writing)
	if err != nil {
		return err
	}
	defer release()
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.rollBack()
	tx := &pipeline{ctx: ctx, session: s}
	if err = tx.begin(mode); err == nil {
		err = change(tx)
	}
	if err == nil {
		err = tx.commit()
	}
	return err
}

func (p *postgres) Hold(ctx context.Context, name string, work func(context.Context) error) error {
	return p.hold(ctx, name, true, work)
}

func (p *postgres) TryHold(ctx context.Context, name string, work func(context.Context) error) error {
	return p.hold(ctx, name, false, work)
}

func (p *postgres) hold(ctx context.Context, name string, wait bool, work func(context.Context) error) error {
	name = "hold " + name
	leave, err := p.turn(ctx, name, wait)
	if err != nil {
		return err
	}
	defer leave()
	slots := p.jobs
	if wait {
		slots = p.holding
	}
	s, release, err := p.session(ctx, p.writers, slots)
	if err != nil {
		return err
	}
	defer release()
	if err := s.lock(ctx, lockKey(name), wait); err != nil {
		return err
	}
	defer s.unlock(lockKey(name))
	return work(context.WithValue(ctx, p, s))
}

func lockKey(name string) int64 {
	hash := fnv.New64a()
	hash.Write([]byte("wsxd " + name))
	return int64(hash.Sum64())
}

func (p *postgres) heldBy(ctx context.Context) *session {
	s, _ := ctx.Value(p).(*session)
	return s
}

// session returns the connection of the lock that ctx is under, or else one from a pool.
func (p *postgres) session(ctx context.Context, pool *pgxpool.Pool, slots *semaphore.Weighted) (_ *session, release func(), err error) {
	if s := p.heldBy(ctx); s != nil {
		return s, func() {}, nil
	}
	leave := func() {}
	if slots != nil {
		leave = func() { slots.Release(1) }
		if !slots.TryAcquire(1) {
			if _, err := p.queue(ctx, func(ctx context.Context) (func(), error) { return leave, slots.Acquire(ctx, 1) }); err != nil {
				return nil, nil, err
			}
		}
	}
	failed := func(ctx context.Context, err error) error {
		if err = away(ctx, err); slots != nil { // A slow search says nothing of the server.
			p.noteOutage(err)
		}
		return err
	}
	limited, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	conn, err := pool.Acquire(limited)
	if err != nil {
		defer leave()
		return nil, nil, failed(ctx, err)
	}
	s := &session{conn: conn.Conn(), dialect: &p.dialect, failed: failed}
	return s, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.conn = nil
		conn.Release()
		leave()
	}, nil
}

func (p *postgres) turn(ctx context.Context, name string, wait bool) (release func(), err error) {
	return p.queue(ctx, func(ctx context.Context) (func(), error) { return p.locks.take(ctx, name, wait) })
}

var errOutage error = &lazy.Error{Make: func() error {
	return fmt.Errorf("%w: it failed those who came before", ErrUnavailable)
}}

// queue bounds a wait for a turn, and ends it at an outage, lest each in line find a silent server out for itself.
func (p *postgres) queue(ctx context.Context, take func(context.Context) (func(), error)) (release func(), err error) {
	p.mu.Lock()
	up := p.up
	p.mu.Unlock()
	waiting, cancel := context.WithTimeout(ctx, longestWait)
	defer cancel()
	defer context.AfterFunc(up, cancel)()
	switch release, err = take(waiting); {
	case up.Err() != nil:
		if err == nil {
			release()
		}
		return nil, errOutage
	case errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil:
		return nil, fmt.Errorf("%w: too much waits for it", ErrUnavailable)
	}
	return release, err
}

func (p *postgres) noteOutage(err error) {
	if !errors.Is(err, errSilent) {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.down()
	p.up, p.down = context.WithCancel(context.Background())
}

var errSilent error = &lazy.Error{Make: func() error { return fmt.Errorf("%w: no answer in %v", ErrUnavailable, answerWithin) }}

// away words the failure of a connection. It wraps no cause, lest a missing socket pass for a missing file.
func away(ctx context.Context, err error) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case pgconn.Timeout(err), errors.Is(err, context.DeadlineExceeded):
		return errSilent
	}
	return fmt.Errorf("%w: %s", ErrUnavailable, strings.ReplaceAll(triedTLS.Get().ReplaceAllString(err.Error(), "\n"), "\n\t", " "))
}

// triedTLS is no cause if a try without TLS follows, as it does by default.
var triedTLS = lazy.Regexp(`\n.*server refused TLS connection\n`)
