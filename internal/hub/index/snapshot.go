package index

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Freeze keeps every hub out of a folder until it is closed, and changes no byte there.
func Freeze(ctx context.Context, dir string) (io.Closer, error) {
	if _, err := os.Stat(filepath.Join(dir, "hub.db")); err != nil {
		return nil, fmt.Errorf("%s is not the folder of a hub on SQLite: %w", dir, err)
	}
	lock, err := openFile(filepath.Join(dir, "hub.lock"), 1, "journal_mode(OFF)", "busy_timeout(1000)")
	if err != nil {
		return nil, err
	}
	if _, err := lock.ExecContext(ctx, "BEGIN EXCLUSIVE"); err != nil {
		lock.Close()
		return nil, fmt.Errorf("cannot lock %s; stop its hub first (%w)", dir, err)
	}
	return lock, nil
}

// Snapshot copies the database of a frozen folder, with what a killed hub left in its log.
// The copy can be migrated while the hub that made the original still opens that.
func Snapshot(dir, to string) error {
	for _, name := range []string{"hub.db", "hub.db-wal"} {
		original, err := os.Open(filepath.Join(dir, name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		defer original.Close()
		file, err := os.OpenFile(filepath.Join(to, name), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, original)
		if err = errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// Amend runs a script on a snapshot that is not yet migrated.
func Amend(ctx context.Context, dir, script string) error {
	db, err := openFile(filepath.Join(dir, "hub.db"), 1)
	if err != nil {
		return err
	}
	_, err = db.ExecContext(ctx, script)
	return errors.Join(err, db.Close())
}
