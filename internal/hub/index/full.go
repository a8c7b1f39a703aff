package index

import (
	"context"
	"errors"

	engine "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"
)

// IsFull reports whether SQLite failed for want of room on its disk.
func IsFull(err error) bool {
	failure, ok := errors.AsType[*engine.Error](err)
	if !ok {
		return false
	}
	// A quota that is used up shows as a failed write.
	code := failure.Code()
	return code == codes.SQLITE_FULL || code == codes.SQLITE_IOERR_SHMSIZE || code == codes.SQLITE_IOERR_WRITE
}

// ReuseLog moves what it can of SQLite's log into the database, so that the next writes need no new room.
func ReuseLog(db Index) {
	if d, ok := db.(*sqlite); ok {
		d.mu.Lock()
		defer d.mu.Unlock()
		_, _ = d.writer.ExecContext(context.Background(), "PRAGMA wal_checkpoint(PASSIVE)") // If it fails, so does the next write.
	}
}
