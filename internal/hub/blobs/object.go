package blobs

import (
	"errors"
	"io"
	"io/fs"
	"slices"
	"sync"
)

const (
	// blockSize makes one request enough for most bundles.
	blockSize = 1 << 20
	// keptBlocks has room for a zip's directory, and for two entries that are read side by side.
	keptBlocks = 4
)

// block is a part of an object.
type block struct {
	of      Info
	offset  int64
	content []byte
}

// object reads a blob of a bucket in blocks, and keeps the last few.
type object struct {
	bucket *bucket
	info   Info
	fetch  func(offset int64) (block, error)

	mu     sync.Mutex
	blocks []block // the last used first
}

func (o *object) ReadAt(p []byte, offset int64) (n int, err error) {
	if offset < 0 {
		return 0, fs.ErrInvalid
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	for n < len(p) {
		if offset >= o.info.Size {
			return n, io.EOF
		}
		b, err := o.blockAt(offset - offset%blockSize)
		if err != nil {
			return n, &fs.PathError{Op: "read", Path: nameOf(o.info.ID), Err: err}
		}
		copied := copy(p[n:], b.content[offset-b.offset:])
		n, offset = n+copied, offset+int64(copied)
	}
	return n, nil
}

func (o *object) blockAt(offset int64) (b block, err error) {
	at := slices.IndexFunc(o.blocks, func(b block) bool { return b.offset == offset })
	if at >= 0 {
		b = o.blocks[at]
	} else {
		b, err = o.fetch(offset)
		if errors.Is(err, fs.ErrNotExist) || err == nil && b.of.Size != o.info.Size {
			err = failed(errors.New("it was removed or replaced while it was read"))
		}
		if err != nil {
			return b, err
		}
		at = min(len(o.blocks), keptBlocks-1)
		o.blocks = append(o.blocks[:at], b)
	}
	copy(o.blocks[1:], o.blocks[:at])
	o.blocks[0] = b
	return b, nil
}

func (*object) Close() error { return nil }
