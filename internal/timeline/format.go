package timeline

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"math"

	"github.com/wsxd/wsxd/internal/laxjson"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/patch"
)

// The stored form, which docs/bundle.md describes:
//
//	"WSXH", u8 version, then for each tick, rising:
//	  uvarint tick, uvarint length, that many bytes of a patch
//
// A patch yields the Join of its moment from that of the one before. The first has a base that the reader must know.
const (
	magic   = "WSXH"
	version = 1

	// MaxMoment leaves room for placeholders that are longer than what they replace.
	MaxMoment = 40 << 20
	// maxUnpacked bounds the work of reading. Gather stays below it.
	maxUnpacked = MaxText + 3*MaxMoment
)

// Join makes one text of a moment's detail, watch, trace and input, with a zero byte between them, which JSON never holds.
func Join(dst []byte, m model.Moment) []byte {
	dst = append(dst, m.Detail...)
	for _, part := range [][]byte{m.Watch, m.Trace, m.Input} {
		dst = append(append(dst, 0), part...)
	}
	return dst
}

// Parts undoes Join for text that is trusted.
func Parts(tick model.Tick, text []byte) model.Moment {
	m := model.Moment{Tick: tick}
	for i, part := range bytes.SplitN(text, []byte{0}, 4) {
		if len(part) > 0 {
			*partsOf(&m)[i] = part
		}
	}
	return m
}

// Split is Parts, and checks that each is JSON.
func Split(tick model.Tick, text []byte) (m model.Moment, err error) {
	m = Parts(tick, text)
	for _, part := range partsOf(&m) {
		if *part == nil {
			continue
		}
		if *part, err = laxjson.Strict(*part); err != nil {
			return model.Moment{Tick: tick}, fmt.Errorf("tick %d is not JSON: %w", tick, err)
		}
	}
	return m, nil
}

func encode(base []byte, rising []model.Moment) []byte {
	out := append([]byte(magic), version)
	var differ patch.Differ
	var change []byte
	var texts [2][]byte
	for i, m := range rising {
		texts[i%2] = Join(texts[i%2][:0], m)
		change, base = differ.Make(change[:0], base, texts[i%2]), texts[i%2]
		out = binary.AppendUvarint(binary.AppendUvarint(out, uint64(m.Tick)), uint64(len(change)))
		out = append(out, change...)
	}
	return out
}

// Read rebuilds the moments of the stored form, rising. An error is the last thing that it yields.
func Read(stored, base []byte) iter.Seq2[model.Moment, error] {
	return func(yield func(model.Moment, error) bool) {
		if err := read(stored, base, func(m model.Moment) bool { return yield(m, nil) }); err != nil {
			yield(model.Moment{}, err)
		}
	}
}

// Open is Read for a bundle's entry, whose base is another entry or else empty.
func Open(entry, base string, readEntry func(name string) ([]byte, error)) iter.Seq2[model.Moment, error] {
	stored, err := readEntry(entry)
	var text []byte
	if err == nil && base != "" {
		text, err = readEntry(base)
	}
	if err != nil {
		return func(yield func(model.Moment, error) bool) { yield(model.Moment{}, err) }
	}
	return Read(stored, text)
}

// maxChecked is more than the histories of the largest bundle that wsxd writes cost to read.
const maxChecked = 2 << 30

// Checker rebuilds the histories of one bundle, within one allowance of work however many it lists.
type Checker struct {
	ReadEntry func(name string) ([]byte, error)
	work      int64
}

// Check returns why a history cannot be read, or nil.
func (c *Checker) Check(entry, base string) error {
	if c.work > maxChecked {
		return fmt.Errorf("the histories before it unpack to more than the limit of %d GiB", maxChecked>>30)
	}
	readEntry := func(name string) ([]byte, error) {
		content, err := c.ReadEntry(name)
		c.work += int64(len(content))
		return content, err
	}
	for m, err := range Open(entry, base, readEntry) {
		if err != nil {
			c.work += MaxMoment // it may have been rebuilt before it was refused
			return err
		}
		c.work += int64(Size(m))
	}
	return nil
}

func read(stored, text []byte, yield func(model.Moment) bool) error {
	rest, known := bytes.CutPrefix(stored, []byte(magic))
	if !known || len(rest) == 0 {
		return errors.New("it is not a history of states")
	}
	if rest[0] != version {
		return fmt.Errorf("it has version %d, and this wsxd reads version %d; try a newer wsxd", rest[0], version)
	}
	in := bytes.NewBuffer(rest[1:])
	for count, next, room := 0, uint64(0), maxUnpacked; in.Len() > 0; count++ {
		tick, tickErr := binary.ReadUvarint(in)
		length, lengthErr := binary.ReadUvarint(in)
		switch {
		case tickErr != nil || lengthErr != nil || length > uint64(in.Len()):
			return errors.New("it is cut short")
		case tick < next || tick > math.MaxUint32:
			return fmt.Errorf("tick %d is out of order", tick)
		case count == MaxTicks:
			return fmt.Errorf("it has more than the limit of %d ticks", MaxTicks)
		}
		var err error
		if text, err = patch.Apply(nil, text, in.Next(int(length)), min(MaxMoment, room)); err != nil {
			return fmt.Errorf("tick %d cannot be rebuilt: %w", tick, err)
		}
		m, err := Split(model.Tick(tick), text)
		if err != nil || !yield(m) {
			return err
		}
		next, room = tick+1, room-len(text)
	}
	return nil
}
