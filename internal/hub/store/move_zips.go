package store

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/wsxd/wsxd/internal/hub/blobs"
)

const zipsAtOnce = 8

var errDamaged = errors.New("its content has another SHA-256")

func (m Move) copyZips(ctx context.Context, work string, moved *Moved) error {
	m.Progress("listing", 0, 0)
	var zips []blobs.Info
	there := map[string]bool{}
	err := m.FromBlobs.Each(ctx, func(zip blobs.Info) error {
		zips, there[zip.ID] = append(zips, zip), false
		return nil
	})
	if err != nil {
		return err
	}
	err = m.Blobs.Each(ctx, func(zip blobs.Info) error {
		if _, ours := there[zip.ID]; !ours {
			return fmt.Errorf("%s holds another hub's zips, such as %s; give an empty folder, bucket or prefix", m.Blobs, zip.ID)
		}
		there[zip.ID] = true
		return nil
	})
	if err == nil || errors.Is(err, blobs.ErrUnclaimed) {
		err = m.Blobs.Claim(ctx)
	}
	if err != nil {
		return err
	}
	// An index that is rebuilt from the target goes by the order in which they came there.
	slices.SortFunc(zips, func(a, b blobs.Info) int { return a.Stored.Compare(b.Stored) })
	var mu sync.Mutex
	copying, running := errgroup.WithContext(ctx)
	copying.SetLimit(zipsAtOnce)
	for i := 0; i < len(zips) && running.Err() == nil; i++ {
		zip := zips[i]
		copying.Go(func() error {
			var err error
			fresh := !there[zip.ID] || readChecked(running, m.Blobs, zip.ID, io.Discard) != nil
			if fresh {
				err = m.copyZip(running, work, zip.ID)
			}
			mu.Lock()
			defer mu.Unlock()
			switch {
			case errors.Is(err, errDamaged):
				moved.Damaged = append(moved.Damaged, zip.ID)
			case err != nil:
				return fmt.Errorf("zip %s: %w", zip.ID, err)
			case fresh:
				moved.Copied++
				fallthrough
			default:
				moved.Zips, moved.Bytes = moved.Zips+1, moved.Bytes+zip.Size
			}
			m.Progress("zips", moved.Zips+int64(len(moved.Damaged)), int64(len(zips)))
			return nil
		})
	}
	if err := copying.Wait(); err != nil {
		return err
	}
	slices.Sort(moved.Damaged)
	return ctx.Err()
}

// copyZip fails with errDamaged only for the source's fault.
func (m Move) copyZip(ctx context.Context, work, id string) error {
	temp, err := os.CreateTemp(work, "zip")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	if err = errors.Join(readChecked(ctx, m.FromBlobs, id, temp), temp.Close()); err != nil {
		return err
	}
	if err := m.Blobs.Put(ctx, id, temp.Name()); err != nil {
		return err
	}
	if err = readChecked(ctx, m.Blobs, id, io.Discard); errors.Is(err, errDamaged) {
		return fmt.Errorf("%s gives back other bytes than it was given", m.Blobs)
	}
	return err
}

func readChecked(ctx context.Context, from blobs.Store, id string, to io.Writer) error {
	blob, err := from.Open(ctx, id)
	if err != nil {
		return err
	}
	defer blob.Close()
	hash := sha256.New()
	_, err = io.Copy(io.MultiWriter(to, hash), io.NewSectionReader(blob, 0, blob.Size))
	if err == nil && hex.EncodeToString(hash.Sum(nil)) != id {
		return errDamaged
	}
	return err
}

// readOnly shows a store without some zips, which are sorted, and lets nothing change it.
type readOnly struct {
	blobs.Store
	hidden []string
}

func (r readOnly) hides(id string) bool {
	_, found := slices.BinarySearch(r.hidden, id)
	return found
}

func (readOnly) Put(context.Context, string, string) error { return fs.ErrPermission }
func (readOnly) Delete(context.Context, string) error      { return nil }
func (readOnly) Sweep(context.Context, time.Time) error    { return nil }
func (readOnly) Claim(context.Context) error               { return nil }

func (r readOnly) Stat(ctx context.Context, id string) (blobs.Info, error) {
	if r.hides(id) {
		return blobs.Info{}, fs.ErrNotExist
	}
	return r.Store.Stat(ctx, id)
}

func (r readOnly) Each(ctx context.Context, visit func(blobs.Info) error) error {
	return r.Store.Each(ctx, func(zip blobs.Info) error {
		if r.hides(zip.ID) {
			return nil
		}
		return visit(zip)
	})
}
