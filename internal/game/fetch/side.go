package fetch

import (
	"bytes"
	"fmt"
	"maps"

	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/redact"
	"github.com/wsxd/wsxd/internal/timeline"
)

const (
	// documentBytesKept spares redacting a tick anew for each question.
	documentBytesKept = 48 << 20
	// tickOverhead is charged as work for each tick, however small.
	tickOverhead = 1 << 10
)

// Side is our evidence of one desync. It serves both our fetches and peers', which need much the same of it.
type Side struct {
	// Tick is the verdict's.
	Tick model.Tick
	// Kept may be replaced by one that has more, and Redactor by one that knows more.
	Kept     timeline.Kept
	Redactor *redact.Redactor
	// Notes returns what else goes with Tick: redacted, and with no zero byte.
	Notes func(*redact.Redactor) []byte
	// Twins, if set, shares work with other sides on this machine. It needs Fingerprint, which is
	// equal only for equal states and watches, and 0 if it cannot tell.
	Twins       *Twins
	Fingerprint func(model.Tick) uint64

	documents map[model.Tick]*document
	digests   map[digestKey]digests
	// stretch is the latest, which the other peers are likely to ask for too.
	stretch stretch
	// work counts the bytes that were redacted, hashed or packed.
	work int
}

// moment is the only reader of Kept's text.
func (s *Side) moment(tick model.Tick) model.Moment {
	s.work += tickOverhead
	if d := s.documents[tick]; d != nil {
		_, joined, _ := bytes.Cut(d.text, []byte{0})
		s.work += len(joined)
		return timeline.Parts(tick, joined)
	}
	kept := s.Kept.At(tick)
	s.work += timeline.Size(kept)
	return timeline.Redacted(kept, s.Redactor.JSON)
}

// document is the notes, if it is the verdict's tick, a zero byte, and the moment.
func (s *Side) document(tick model.Tick) *document {
	if d := s.documents[tick]; d != nil {
		return d
	}
	return s.keep(s.moment(tick))
}

// keep does not keep a tick without a state, which a game that pulls may yet supply.
func (s *Side) keep(m model.Moment) *document {
	var notes []byte
	if m.Tick == s.Tick {
		notes = s.Notes(s.Redactor)
	}
	text := append(make([]byte, 0, len(notes)+timeline.Size(m)+4), notes...)
	d := &document{text: timeline.Join(append(text, 0), m)}
	if m.Detail == nil {
		s.work += len(notes)
		return d
	}
	size := len(d.text)
	for _, other := range s.documents {
		size += len(other.text) + tickOverhead
	}
	if s.documents == nil {
		s.documents = map[model.Tick]*document{}
	} else if size > documentBytesKept {
		maps.DeleteFunc(s.documents, func(tick model.Tick, _ *document) bool { return tick != s.Tick })
	}
	s.documents[m.Tick] = d
	return d
}

func parseDocument(tick model.Tick, text []byte) (notes []byte, m model.Moment, err error) {
	notes, joined, _ := bytes.Cut(text, []byte{0})
	if m, err = timeline.Split(tick, joined); err != nil {
		err = fmt.Errorf("the peer's %w", err)
	}
	return notes, m, err
}
