package index

import (
	"context"
	"errors"
	"fmt"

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

// logPages is how long SQLite's log grows while there is room.
const logPages = 8000

// EmptyLog moves SQLite's log into the database and gives its room back, which is mostly more than that takes.
func EmptyLog(db Index) { pragma(db, "wal_checkpoint(TRUNCATE)") }

// KeepLogShort has SQLite move each commit into the database at once, or again in bulk. A log that
// has taken the last room can never be moved, since the database must grow first.
func KeepLogShort(db Index, short bool) {
	pages := logPages
	if short {
		pages = 1
	}
	pragma(db, fmt.Sprintf("wal_autocheckpoint(%d)", pages))
}

func pragma(db Index, text string) {
	if d, ok := db.(*sqlite); ok {
		d.mu.Lock()
		defer d.mu.Unlock()
		_, _ = d.writer.ExecContext(context.Background(), "PRAGMA "+text) // If it fails, so does the next write.
	}
}
