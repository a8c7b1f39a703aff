package blobs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/wsxd/wsxd/internal/files/private"
	"github.com/wsxd/wsxd/internal/files/retain"
)

// Folder is a store beside the hub's database. It is there whenever that is, so it needs no Claim.
type Folder string

func (f Folder) String() string { return string(f) }

// Path is where a blob is kept.
func (f Folder) Path(id string) string {
	return filepath.Join(string(f), filepath.FromSlash(nameOf(id)))
}

func (f Folder) incoming() string { return filepath.Join(string(f), "incoming") }

// IsFull reports whether a file could not be written for want of room.
func IsFull(err error) bool {
	const handleDiskFull, diskFull = syscall.Errno(39), syscall.Errno(112)
	if runtime.GOOS == "windows" {
		return errors.Is(err, handleDiskFull) || errors.Is(err, diskFull)
	}
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// failed marks an error of the disk. It hides fs.ErrNotExist, which would speak of the zip.
func failed(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%w: %s", ErrUnavailable, err.Error())
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}

func failedOrAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return failed(err)
}

// Put implements Store.
func (f Folder) Put(_ context.Context, id, localFile string) error {
	if !isID(id) {
		return fs.ErrInvalid
	}
	shard := filepath.Dir(f.Path(id))
	if _, err := os.Stat(shard); err != nil {
		if err := os.MkdirAll(shard, 0o700); err != nil {
			return failed(err)
		}
		retain.SyncDir(string(f))
		retain.SyncDir(filepath.Dir(string(f)))
	}
	err := syncAndRename(localFile, f.Path(id))
	if _, renaming := errors.AsType[*os.LinkError](err); renaming { // It may be on another file system.
		err = f.copyIn(localFile, f.Path(id))
	}
	retain.SyncDir(shard)
	return failed(err)
}

func syncAndRename(from, to string) error {
	file, err := os.OpenFile(from, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	if err := errors.Join(file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(from, to)
}

func (f Folder) copyIn(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	temp, err := retain.Temp(f.incoming())
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = io.Copy(temp, source)
	if err = errors.Join(err, temp.Close()); err != nil {
		return err
	}
	return syncAndRename(temp.Name(), to)
}

// Open implements Store.
func (f Folder) Open(_ context.Context, id string) (*Blob, error) {
	if !isID(id) {
		return nil, fs.ErrNotExist
	}
	file, err := os.Open(f.Path(id))
	if err != nil {
		return nil, failedOrAbsent(err)
	}
	info, err := file.Stat()
	if err != nil {
		return nil, failed(errors.Join(err, file.Close()))
	}
	return &Blob{Info: Info{id, info.Size(), info.ModTime()}, content: openFile{file}}, nil
}

type openFile struct{ *os.File }

func (f openFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.File.ReadAt(p, offset)
	if err != nil && offset >= 0 && !errors.Is(err, io.EOF) {
		err = failed(err)
	}
	return n, err
}

// Stat implements Store.
func (f Folder) Stat(_ context.Context, id string) (Info, error) {
	if !isID(id) {
		return Info{}, fs.ErrNotExist
	}
	info, err := os.Stat(f.Path(id))
	if err != nil {
		return Info{}, failedOrAbsent(err)
	}
	return Info{id, info.Size(), info.ModTime()}, nil
}

// Delete implements Store.
func (f Folder) Delete(_ context.Context, id string) error {
	if !isID(id) {
		return nil
	}
	if err := os.Remove(f.Path(id)); !errors.Is(err, fs.ErrNotExist) {
		return failed(err)
	}
	return nil
}

// Each implements Store.
func (f Folder) Each(ctx context.Context, visit func(Info) error) error {
	return f.walk(ctx, blobsOnly(visit))
}

func (f Folder) walk(ctx context.Context, visit func(Info) error) error {
	shards, err := os.ReadDir(string(f))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, shard := range shards {
		if len(shard.Name()) != 2 || shard.Type().IsRegular() {
			continue
		}
		files, err := os.ReadDir(filepath.Join(string(f), shard.Name()))
		if err != nil {
			return failed(err)
		}
		for _, file := range files {
			info, err := f.Stat(ctx, idOf(shard.Name()+"/"+file.Name()))
			if err != nil && !errors.Is(err, fs.ErrNotExist) { // Else it is no blob, or was just removed.
				return err
			}
			if err := errors.Join(ctx.Err(), visit(info)); err != nil {
				return err
			}
		}
	}
	return failed(err)
}

// Sweep implements Store. Should it hit a copy that still runs, that Put fails.
func (f Folder) Sweep(_ context.Context, before time.Time) error {
	files, err := os.ReadDir(f.incoming())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, file := range files {
		if info, err := file.Info(); err == nil && retain.IsTemp(file.Name()) && info.ModTime().Before(before) {
			os.Remove(filepath.Join(f.incoming(), file.Name()))
		}
	}
	return failed(err)
}

// Claim implements Store.
func (Folder) Claim(context.Context) error { return nil }

// Check implements Store.
func (Folder) Check(context.Context) error { return nil }

func (f Folder) writeMark(context.Context) error {
	err := private.MkdirAll(string(f))
	if err == nil {
		err = os.WriteFile(filepath.Join(string(f), markName), nil, 0o600)
	}
	if IsFull(err) {
		return failed(err)
	} else if err != nil {
		return fmt.Errorf("%w: %s", ErrMisconfigured, err.Error())
	}
	retain.SyncDir(string(f))
	return nil
}

func (f Folder) findMark(context.Context) error {
	_, err := os.Stat(filepath.Join(string(f), markName))
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTDIR) {
		return fmt.Errorf("%w: %s", ErrMisconfigured, err.Error())
	}
	return failedOrAbsent(err)
}
