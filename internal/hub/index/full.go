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

// EmptyLog moves SQLite's log into the database and gives its room back, which is mostly more than that takes.
func EmptyLog(db Index) {
	if d, ok := db.(*sqlite); ok {
		d.mu.Lock()
		defer d.mu.Unlock()
		_, _ = d.writer.ExecContext(context.Background(), "PRAGMA wal_checkpoint(TRUNCATE)") // If it fails, so does the next write.
	}
}
