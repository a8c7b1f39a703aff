package store

import (
	"archive/zip"
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/files/repack"
	"github.com/wsxd/wsxd/internal/files/retain"
	"github.com/wsxd/wsxd/internal/lazy"
)

// ErrTooLarge refuses an upload for its size alone.
var ErrTooLarge error = &lazy.Error{Make: func() error {
	return fmt.Errorf("%w: the limit for an upload is %d MiB", bundle.ErrTooLarge, bundle.MaxSize>>20)
}}

// Receipt says that a bundle is durably stored.
type Receipt struct {
	ID        string `json:"sha256"`
	Duplicate bool   `json:"duplicate"`
	Incident  string `json:"incident"`
	// StoredAs is the id of the same bundle in another packing, which is kept in this one's place.
	StoredAs string `json:"storedAs,omitempty"`
}

// indexed is a row of the bundles table.
type indexed struct {
	id          string
	fingerprint string
	incident    string // empty until it is indexed
	former      string // its incident before the index was cleared
	formerBug   string // its bug by an older rule, until it is regrouped
	size        int64
	received    time.Time
	tester      string // empty if the sender is not known
	summary     summary
}

// Add stores the zip in body. A refusal wraps bundle.ErrInvalid or
// bundle.ErrTooLarge and leaves nothing behind.
func (s *Store) Add(ctx context.Context, sender Tester, body io.Reader, now time.Time) (Receipt, error) {
	source := bufio.NewReader(body)
	if magic, err := source.Peek(2); err != nil && !errors.Is(err, io.EOF) {
		return Receipt{}, err
	} else if string(magic) != "PK" {
		return Receipt{}, fmt.Errorf("%w: the body must be the zip itself", bundle.ErrInvalid)
	}
	if err := cmp.Or(s.claimBlobs(ctx), s.keepReserve(ctx)); err != nil {
		return Receipt{}, err
	}
	temp, err := retain.Temp(s.incoming)
	if err != nil {
		return Receipt{}, err
	}
	defer os.Remove(temp.Name())
	row, err := s.receive(temp, source, now)
	if err = errors.Join(err, temp.Close()); err != nil {
		return Receipt{}, err
	}
	// What has arrived whole is stored, though its sender has left.
	var receipt Receipt
	err = s.withIncident(context.WithoutCancel(ctx), row.summary.Incident, func(ctx context.Context) (err error) {
		receipt, err = s.keep(ctx, sender, row, temp.Name())
		return err
	})
	return receipt, err
}

// keep stores and indexes an upload, under the lock of the incident that it reports.
func (s *Store) keep(ctx context.Context, sender Tester, row indexed, file string) (Receipt, error) {
	// It may be indexed, or be a stored zip that is still to be.
	if err := s.recall(ctx, &row); err != nil {
		return Receipt{}, err
	}
	receipt := Receipt{ID: row.id, Duplicate: row.incident != "", Incident: row.incident}
	var err error
	known, held := row, false
	if !receipt.Duplicate {
		known, err = s.otherPacking(ctx, row)
	}
	if err == nil {
		held, err = s.holds(ctx, known)
	}
	switch {
	case held && !receipt.Duplicate:
		return Receipt{ID: row.id, Duplicate: true, Incident: known.incident, StoredAs: known.id}, nil
	case !held && (err == nil || errors.Is(err, ErrNotFound)):
		err = s.blobs.Put(ctx, row.id, file)
	}
	if err != nil {
		return Receipt{}, err
	}
	// A zip that was lost and comes again keeps its sender, and is kept as long as a new one.
	credit := func(t *transaction) {
		t.exec("UPDATE senders SET received = ? WHERE bundle = ?", row.received.UnixMicro(), row.id)
	}
	if row.tester == "" {
		row.tester, credit = sender.Name, func(t *transaction) { creditSender(t, sender, row) }
	} else if receipt.Duplicate {
		return receipt, nil
	}
	if receipt.Duplicate { // A hub that died between storing and indexing learns the sender from the second try.
		err = s.learnSender(ctx, row, credit)
	} else {
		receipt.Incident, err = s.index(ctx, synced, row, credit)
	}
	return receipt, err
}

func (s *Store) learnSender(ctx context.Context, row indexed, credit func(*transaction)) error {
	rows, count, err := s.bundlesOf(ctx, row.incident)
	if err != nil || len(rows) == 0 {
		return cmp.Or(err, errCleared)
	}
	if i := slices.IndexFunc(rows, func(other indexed) bool { return other.id == row.id }); i >= 0 {
		rows[i].tester = row.tester
	}
	joined, err := s.join(ctx, row.incident, rows, count)
	if err != nil {
		return err
	}
	return s.write(ctx, synced, func(t *transaction) {
		requireIndexed(t, row.id)
		s.noteLateNews(t, joined.Incident, joined.save(t), row.received)
		credit(t)
	})
}

func (s *Store) receive(temp *os.File, source io.Reader, now time.Time) (indexed, error) {
	digest := sha256.New()
	size, err := io.Copy(io.MultiWriter(temp, digest), io.LimitReader(source, bundle.MaxSize+1))
	if err != nil {
		return indexed{}, err
	}
	if size > bundle.MaxSize {
		return indexed{}, ErrTooLarge
	}
	s.unpacking <- struct{}{}
	defer func() { <-s.unpacking }()
	zip, err := bundle.Read(temp, size)
	if err == nil {
		err = zip.Verify()
	}
	if err != nil {
		return indexed{}, err
	}
	row := indexed{id: hex.EncodeToString(digest.Sum(nil)), size: size, received: now, summary: s.summarizeAfresh(zip, now)}
	row.fingerprint, err = fingerprint(temp, size)
	return row, err
}

// fingerprint takes a zip that bundle.Read has found within the limits.
func fingerprint(content io.ReaderAt, size int64) (string, error) {
	archive, err := zip.NewReader(content, size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return "", err
	}
	return repack.Fingerprint(archive, bundle.EntryReport)
}

// otherPacking finds a bundle with the same content.
func (s *Store) otherPacking(ctx context.Context, row indexed) (indexed, error) {
	return first(list(ctx, s.db, func(twin *indexed) []any { return []any{&twin.id, &twin.incident, &twin.size} },
		"SELECT id, incident, size FROM bundles WHERE fingerprint = ? ORDER BY id LIMIT 1", row.fingerprint))
}

func (s *Store) holds(ctx context.Context, row indexed) (bool, error) {
	stored, err := s.blobs.Stat(ctx, row.id)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil && stored.Size == row.size, err
}

func creditSender(t *transaction, sender Tester, row indexed) {
	t.exec("INSERT INTO senders VALUES (?, ?, ?) ON CONFLICT DO NOTHING", row.id, sender.ID, row.received.UnixMicro())
	hour := hourOf(row.received)
	t.exec("UPDATE testers SET uploads = uploads + 1, last_upload = ? WHERE id = ?", row.received.UnixMicro(), sender.ID)
	t.exec("INSERT INTO usage VALUES (?, ?, ?) ON CONFLICT (tester, hour) DO UPDATE SET bytes = usage.bytes + excluded.bytes", sender.ID, hour, row.size)
	t.exec("DELETE FROM usage WHERE tester = ? AND hour <= ?", sender.ID, hour-24)
}

// noteBuild remembers when a build was first seen, for longer than its bundles are kept.
func noteBuild(t *transaction, game, build string, seen time.Time) {
	const remembered = 10_000
	changed := t.changes("INSERT INTO builds VALUES (?1, ?2, ?3) ON CONFLICT (game, build) DO UPDATE SET first_seen = ?3 WHERE ?3 < builds.first_seen",
		game, build, seen.UnixMicro())
	if changed > 0 {
		t.exec("DELETE FROM builds WHERE first_seen < (SELECT first_seen FROM builds ORDER BY first_seen DESC LIMIT 1 OFFSET ?)", remembered)
	}
}
