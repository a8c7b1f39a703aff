package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/wsxd/wsxd/internal/hub/blobs"
	"github.com/wsxd/wsxd/internal/hub/store"
	"github.com/wsxd/wsxd/internal/render/term"
)

type hubMoveCmd struct {
	FromBlobs string `placeholder:"DIR|URL" help:"The old hub's --blobs, if it had any."`
}

func (m *hubMoveCmd) Run(c *hubCmd) (err error) {
	move := store.Move{Database: c.Database, Progress: moveProgress(), Log: c.logger()}
	if c.Database == "" && c.Blobs == "" {
		return errors.New("say where to move the hub in --dir: --database for its index, --blobs for its zips, or both")
	}
	if move.Dir, err = c.folder(); err != nil {
		return err
	}
	if move.FromBlobs, err = openBlobs("--from-blobs", m.FromBlobs); err != nil {
		return err
	}
	if move.Blobs, err = openBlobs("--blobs", c.Blobs); err != nil {
		return err
	}
	ctx, stop := interruptContext()
	defer stop()
	moved, err := move.Run(ctx)
	switch {
	case err != nil && ctx.Err() != nil:
		return errors.New("the move was interrupted; the same command goes on with it")
	case err != nil:
		return err
	case moved.Earlier:
		fmt.Println("The database has this hub from an earlier move, and was left as it is. To bring over what the old hub has taken since, move it to an empty database.")
		return nil
	}
	if move.Blobs != nil {
		fmt.Printf("Zips: %d (%s) are in %s and checked; %d were there already.\n",
			moved.Zips, humanize.IBytes(uint64(moved.Bytes)), term.Safe(move.Blobs.String()), moved.Zips-moved.Copied)
	}
	if move.Database != "" {
		fmt.Printf("Rows: %d (from %d tables) are in the database and checked.\n", moved.Rows, moved.Tables)
	}
	if moved.Lost > 0 {
		fmt.Printf("Not moved: %d bundles whose zips the old hub lacks or cannot read. Their senders are kept, in case the zips turn up.\n", moved.Lost)
	}
	fmt.Printf("%s is unchanged. Start the hub with the same flags; in another --dir it also needs the old --admin-token.\n", term.Safe(move.Dir))
	if len(moved.Damaged) > 0 {
		return fmt.Errorf("all is moved but these zips, which were damaged in the old hub: %s", strings.Join(moved.Damaged, ", "))
	}
	return nil
}

// moveProgress prints lines, since a move often runs where only a log is kept.
func moveProgress() func(step string, done, total int64) {
	var last string
	var printed time.Time
	return func(step string, done, total int64) {
		if step == last && done < total && time.Since(printed) < 2*time.Second {
			return
		}
		if last, printed = step, time.Now(); total > 0 {
			step = fmt.Sprintf("%s: %d of %d", step, done, total)
		}
		fmt.Fprintln(os.Stderr, step)
	}
}

// openBlobs returns nil for a flag that is not given.
func openBlobs(flag, location string) (_ blobs.Store, err error) {
	if location == "" {
		return nil, nil
	}
	if !blobs.IsURL(location) {
		if location, err = expandPath(strings.TrimSpace(location)); err != nil {
			return nil, fmt.Errorf("%s: %w", flag, err)
		}
	}
	zips, err := blobs.New(blobs.Config{Location: location})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	return zips, nil
}
