package store

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"math"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/wsxd/wsxd/internal/hub/index"
)

const (
	maxTesters    = 10_000
	maxTesterName = 64
	tokenPrefix   = "wsxd_"
)

var onTesters = index.Mode{Lock: "testers"}

// Tester holds a token that can upload and join lobbies. A person may hold several.
type Tester struct {
	ID         int64     `json:"id"`
	Name       string    `json:"name"`
	Created    time.Time `json:"created"`
	Revoked    time.Time `json:"revoked,omitzero"`
	Uploads    int       `json:"uploads"`
	LastUpload time.Time `json:"lastUpload,omitzero"`
}

// Admin is the sender of what the admin uploads.
var Admin = Tester{Name: "admin"}

// Tokens are random and long, so a fast hash without salt protects them.
func hashToken(token string) []byte {
	digest := sha256.Sum256([]byte(token))
	return digest[:]
}

// ErrAddedAlready is for a request that was carried out before.
var ErrAddedAlready = errors.New("that name has been given a token meanwhile")

// AddTester returns a new token. Only its hash is kept.
func (s *Store) AddTester(ctx context.Context, name string, now time.Time) (tester Tester, token string, err error) {
	return s.AddTesterOnce(ctx, name, math.MaxInt64, now)
}

// AddTesterOnce is AddTester, unless the name has a token whose id is above the newest that the caller saw.
func (s *Store) AddTesterOnce(ctx context.Context, name string, newestSeen int64, now time.Time) (tester Tester, token string, err error) {
	name = strings.TrimSpace(name)
	if name == "" || utf8.RuneCountInString(name) > maxTesterName || label(name, 4*maxTesterName) != name {
		return Tester{}, "", BadInput("a tester needs a name of 1 to 64 printable characters")
	}
	if strings.EqualFold(name, Admin.Name) {
		return Tester{}, "", BadInput("the name admin is taken")
	}
	token = tokenPrefix + strings.ToLower(rand.Text())
	err = s.write(ctx, onTesters, func(t *transaction) {
		if t.finds("SELECT 1 FROM testers WHERE lower(name) = lower(?) AND id > ?", name, newestSeen) {
			t.err = ErrAddedAlready
		}
		added := t.changes(`INSERT INTO testers (id, name, token_hash, created) SELECT (SELECT coalesce(max(id), 0) + 1 FROM testers), ?, ?, ?
			WHERE (SELECT count(*) FROM testers WHERE revoked IS NULL) < ?`,
			name, hashToken(token), now.UnixMicro(), maxTesters)
		if added == 0 && t.err == nil {
			t.err = BadInput("the limit is 10,000 tokens; revoke some")
		}
	})
	if err != nil {
		return Tester{}, "", err
	}
	tester, err = s.TesterWith(ctx, token)
	return tester, token, err
}

func (s *Store) testers(ctx context.Context, condition string, args ...any) ([]Tester, error) {
	return list(ctx, s.db, func(t *Tester) []any {
		return []any{&t.ID, &t.Name, asTime(&t.Created), asTime(&t.Revoked), &t.Uploads, asTime(&t.LastUpload)}
	}, "SELECT id, name, created, revoked, uploads, last_upload FROM testers "+condition, args...)
}

// Testers lists the valid tokens' holders by name, then the revoked.
func (s *Store) Testers(ctx context.Context) ([]Tester, error) {
	return s.testers(ctx, "ORDER BY revoked IS NOT NULL, lower(name), id LIMIT ?", 2*maxTesters)
}

// TesterWith returns a token's holder, revoked or not.
func (s *Store) TesterWith(ctx context.Context, token string) (Tester, error) {
	return first(s.testers(ctx, "WHERE token_hash = ?", hashToken(token)))
}

// NewestTester returns the highest id, or 0.
func (s *Store) NewestTester(ctx context.Context) (int64, error) {
	return first(list(ctx, s.db, itself[int64], "SELECT coalesce(max(id), 0) FROM testers"))
}

// Revoke ends every token of this name, and returns their holders. What they sent stays.
func (s *Store) Revoke(ctx context.Context, name string, now time.Time) ([]Tester, error) {
	return s.revoke(ctx, "WHERE lower(name) = lower(?)", strings.TrimSpace(name), now)
}

// RevokeToken is Revoke for one token.
func (s *Store) RevokeToken(ctx context.Context, id int64, now time.Time) ([]Tester, error) {
	return s.revoke(ctx, "WHERE id = ?", id, now)
}

func (s *Store) revoke(ctx context.Context, condition string, value any, now time.Time) ([]Tester, error) {
	err := s.write(ctx, onTesters, func(t *transaction) {
		t.exec("UPDATE testers SET revoked = ? "+condition+" AND revoked IS NULL", now.UnixMicro(), value)
	})
	if err != nil {
		return nil, err
	}
	revoked, err := s.testers(ctx, condition+" ORDER BY id", value)
	_, err = first(revoked, err)
	return revoked, err
}

// Usage returns the bytes that a tester stored in the last 24 hours.
func (s *Store) Usage(ctx context.Context, tester Tester, now time.Time) (int64, error) {
	return first(list(ctx, s.db, itself[int64], "SELECT coalesce(sum(bytes), 0) FROM usage WHERE tester = ? AND hour > ?", tester.ID, hourOf(now)-24))
}
