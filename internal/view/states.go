package view

import (
	"bytes"
	"compress/gzip"

	"github.com/wsxd/wsxd/internal/laxjson"
	"github.com/wsxd/wsxd/internal/patch"
)

// Beyond patchesUsual bytes only the origin's and the desync's states are added.
const (
	patchesUsual = 24 << 20
	patchesMost  = 48 << 20
)

// stored is where a text's patch lies among the unzipped States. Its base is the text with that index, or else empty.
type stored struct {
	Base int `json:"base"`
	From int `json:"from"`
	To   int `json:"to"`
}

// packer stores the states of all ticks for the tree. Ours is a patch from that of the tick
// before, and theirs from ours, so a page with many ticks is little larger than with one.
type packer struct {
	texts  []stored
	zipped bytes.Buffer
	zipper *gzip.Writer
	size   int
	// leftOut says that a text found no room.
	leftOut bool
}

// base is the text from which the next of its kind starts.
type base struct {
	index int
	text  []byte
}

const none = -1

// add returns the indexes of two sides' texts. One that is missing, is no JSON or finds no room has none.
func (p *packer) add(from *base, texts [2][]byte, essential bool) [2]int {
	indexes, room := [2]int{none, none}, patchesUsual
	if essential {
		room = patchesMost
	}
	for side, text := range texts {
		text, err := laxjson.Strict(text)
		if err != nil {
			continue
		}
		if from.text != nil && bytes.Equal(text, from.text) {
			indexes[side] = from.index
			continue
		}
		change := patch.Make(nil, from.text, text)
		if p.size+len(change) > room {
			p.leftOut = true
			continue
		}
		if p.zipper == nil {
			p.zipper, _ = gzip.NewWriterLevel(&p.zipped, gzip.BestSpeed)
		}
		_, _ = p.zipper.Write(change) // A buffer takes everything.
		indexes[side] = len(p.texts)
		p.texts, p.size = append(p.texts, stored{from.index, p.size, p.size + len(change)}), p.size+len(change)
		if indexes[0] == none || side == 0 {
			*from = base{indexes[side], text}
		}
	}
	return indexes
}

func (p *packer) finish() []byte {
	if p.zipper != nil {
		_ = p.zipper.Close()
	}
	return bytes.Clone(p.zipped.Bytes()) // without the buffer's spare room, since a hub holds on to it
}
