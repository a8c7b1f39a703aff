package fetch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/timeline"
)

// All peers together may have us work through workBurst bytes, and then workRate a second.
// The last half is kept for the states at verdicts.
const (
	workBurst = 1 << 30
	workRate  = 4 << 20
	// answerOverhead is charged for each answer, however small.
	answerOverhead = 64 << 10
)

var errSpent = errors.New("wsxd had spent the time that it allows for answering")

// Server answers questions within one allowance of work.
type Server struct{ work *rate.Limiter }

// Answer answers a peer's question about a desync, if only with a refusal.
func (srv *Server) Answer(now time.Duration, ours *Side, question []byte) []byte {
	if srv.work == nil {
		srv.work = rate.NewLimiter(workRate, workBurst)
	}
	at, before := time.Unix(0, int64(now)), ours.work
	content, err := ours.answer(question, srv.work.TokensAt(at))
	if !errors.Is(err, errSpent) {
		srv.work.ReserveN(at, ours.work-before+len(content)+answerOverhead)
	}
	if err != nil {
		return append([]byte{refused}, err.Error()...)
	}
	return Compress([]byte{granted}, content)
}

func (s *Side) answer(question []byte, allowance float64) ([]byte, error) {
	if len(question) == 0 || question[0] < askManifest || question[0] > askSums {
		return nil, errors.New("the question is not known to that version of wsxd")
	}
	kind, in := question[0], reader{rest: question[1:]}
	tick := in.number()
	switch essential := kind <= askChunks && tick == s.Tick; {
	case in.err != nil:
		return nil, fmt.Errorf("the question was not understood: %w", in.err)
	case allowance <= 0 || !essential && allowance < workBurst/2:
		return nil, errSpent
	case kind == askDigests || kind == askBlindDigests || kind == askSums:
		return s.answerDigests(&in, kind)
	}
	d := s.document(tick)
	switch {
	case len(d.text) > maxDocument:
		return nil, fmt.Errorf("the evidence is larger than the limit of %d MiB", maxDocument>>20)
	case kind == askStretch:
		return s.answerStretch(tick, d)
	case d.least != leastChunk(len(d.text)):
		s.work += len(d.text)
	}
	if kind == askChunks {
		return d.chosenChunks(in.rest), nil
	}
	oldest := s.Tick
	if ticks := s.ticks(); len(ticks) > 0 {
		oldest = ticks[0]
	}
	return d.appendManifest(binary.AppendUvarint(nil, uint64(oldest))), nil
}

// WantsAftermath reports whether the answer to a question gains from the ticks that follow the verdict's.
func WantsAftermath(question string) bool { return question != "" && question[0] == askStretch }

// stretch is an answer, with what it was made of. It is empty if it was too large.
type stretch struct {
	base      *document
	aftermath int
	answer    []byte
}

func (s *Side) answerStretch(first model.Tick, base *document) ([]byte, error) {
	ticks := s.ticks()
	at, _ := slices.BinarySearch(ticks, s.Tick)
	if aftermath := min(len(ticks)-at, 1+timeline.Aftermath); s.stretch.base != base || s.stretch.aftermath != aftermath {
		s.stretch, s.work = stretch{base: base, aftermath: aftermath}, s.work+len(base.text)
		start, _ := slices.BinarySearch(ticks, min(first, s.Tick))
		picked := timeline.Gather(ticks[max(0, start-sentRunUp):], first, s.Tick, s.moment)
		if stored, _ := picked.Store(base.text, maxStretch); len(stored) <= maxStretch {
			s.stretch.answer = append(binary.AppendUvarint(nil, uint64(picked.Wanted)), stored...)
		}
	}
	if s.stretch.answer == nil {
		return nil, fmt.Errorf("the changes from tick to tick are beyond the limit of %d MiB", maxStretch>>20)
	}
	return s.stretch.answer, nil
}

func (s *Side) ticks() []uint32 {
	const workPerTick = 16
	ticks := s.Kept.Ticks()
	s.work += workPerTick * len(ticks)
	return ticks
}
