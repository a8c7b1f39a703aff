package store

import (
	"archive/zip"
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/files/repack"
	"github.com/wsxd/wsxd/internal/files/retain"
)

// ErrTooLarge refuses an upload for its size alone.
var ErrTooLarge = fmt.Errorf("%w: the limit for an upload is %d MiB", bundle.ErrTooLarge, bundle.MaxSize>>20)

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
	tester      string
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
	temp, err := retain.Temp(s.incoming)
	if err != nil {
		return Receipt{}, err
	}
	defer os.Remove(temp.Name())
	row, err := s.receive(temp, source, now)
	if err = errors.Join(err, temp.Close()); err != nil {
		return Receipt{}, err
	}
	row.tester = sender.Name

	defer s.lockIncident(row.summary.Incident)()
	receipt := Receipt{ID: row.id}
	if twin, err := s.otherPacking(ctx, row); err == nil && s.holds(ctx, twin) {
		receipt.Duplicate, receipt.Incident, receipt.StoredAs = true, twin.incident, twin.id
		return receipt, nil
	} else if err != nil && !errors.Is(err, ErrNotFound) {
		return Receipt{}, err
	}
	if receipt.Incident, err = s.incidentOf(ctx, row.id); err == nil {
		receipt.Duplicate = true
	} else if !errors.Is(err, ErrNotFound) {
		return Receipt{}, err
	}
	if !receipt.Duplicate || !s.holds(ctx, row) {
		if err := s.blobs.Put(row.id, temp.Name()); err != nil {
			return Receipt{}, err
		}
	}
	// A hub that died between storing and indexing learns the sender from the second try.
	credit := func(t *transaction) { creditSender(t, sender, row) }
	if receipt.Duplicate {
		return receipt, s.write(ctx, recoverable, credit)
	}
	// It may be a stored zip that is still to be indexed.
	if err := s.recallPlace(ctx, &row); err != nil {
		return Receipt{}, err
	}
	receipt.Incident, err = s.index(ctx, row, credit)
	return receipt, err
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

// otherPacking finds a bundle with the same content, unless these very bytes are stored.
func (s *Store) otherPacking(ctx context.Context, row indexed) (indexed, error) {
	return first(list(ctx, s.db, func(twin *indexed) []any { return []any{&twin.id, &twin.incident, &twin.size} },
		"SELECT id, incident, size FROM bundles WHERE fingerprint = ?1 AND NOT EXISTS (SELECT 1 FROM bundles WHERE id = ?2) LIMIT 1", row.fingerprint, row.id))
}

func (s *Store) holds(ctx context.Context, row indexed) bool {
	blob, err := s.blobs.Open(row.id)
	if err != nil {
		return false
	}
	defer blob.Close()
	return blob.Size == row.size
}

func (s *Store) dropUnfinishedUploads() {
	files, _ := os.ReadDir(s.incoming)
	for _, file := range files {
		if retain.IsTemp(file.Name()) {
			os.Remove(filepath.Join(s.incoming, file.Name()))
		}
	}
}

func (s *Store) incidentOf(ctx context.Context, id string) (string, error) {
	return first(list(ctx, s.db, itself[string], "SELECT incident FROM bundles WHERE id = ?", id))
}

func creditSender(t *transaction, sender Tester, row indexed) {
	if t.changes("INSERT OR IGNORE INTO senders VALUES (?, ?, ?)", row.id, sender.ID, row.received.UnixMicro()) == 0 {
		return
	}
	hour := hourOf(row.received)
	t.exec("UPDATE testers SET uploads = uploads + 1, last_upload = ? WHERE id = ?", row.received.UnixMicro(), sender.ID)
	t.exec("INSERT INTO usage VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET bytes = bytes + excluded.bytes", sender.ID, hour, row.size)
	t.exec("DELETE FROM usage WHERE tester = ? AND hour <= ?", sender.ID, hour-24)
}

// noteBuild remembers when a build was first seen, for longer than its bundles are kept.
func noteBuild(t *transaction, game, build string, seen time.Time) {
	const remembered = 10_000
	changed := t.changes("INSERT INTO builds VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET first_seen = ?3 WHERE ?3 < first_seen",
		game, build, seen.UnixMicro())
	if changed > 0 {
		t.exec("DELETE FROM builds WHERE first_seen < (SELECT first_seen FROM builds ORDER BY first_seen DESC LIMIT 1 OFFSET ?)", remembered)
	}
}
