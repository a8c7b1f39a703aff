package fetch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"golang.org/x/time/rate"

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
	if len(question) == 0 || question[0] < askManifest || question[0] > askStretch {
		return nil, errors.New("the question is not known to that version of wsxd")
	}
	kind, in := question[0], reader{rest: question[1:]}
	tick := in.number()
	switch essential := kind <= askChunks && tick == s.Tick; {
	case in.err != nil:
		return nil, fmt.Errorf("the question was not understood: %w", in.err)
	case allowance <= 0 || !essential && allowance < workBurst/2:
		return nil, errSpent
	case kind == askDigests || kind == askBlindDigests:
		return s.answerDigests(&in, kind == askBlindDigests)
	}
	d := s.document(tick)
	s.work += len(d.text)
	switch {
	case len(d.text) > maxDocument:
		return nil, fmt.Errorf("the evidence is larger than the limit of %d MiB", maxDocument>>20)
	case kind == askChunks:
		return d.chosenChunks(in.rest), nil
	case kind == askManifest:
		oldest := s.Tick
		if ticks := s.ticks(); len(ticks) > 0 {
			oldest = ticks[0]
		}
		return d.appendManifest(binary.AppendUvarint(nil, uint64(oldest))), nil
	}
	stretch := timeline.Gather(s.ticks(), tick, s.Tick, s.moment)
	stored, _ := stretch.Store(d.text, maxStretch)
	if len(stored) > maxStretch {
		return nil, fmt.Errorf("the changes from tick to tick are beyond the limit of %d MiB", maxStretch>>20)
	}
	return append(binary.AppendUvarint(nil, uint64(stretch.Wanted)), stored...), nil
}

func (s *Side) ticks() []uint32 {
	const workPerTick = 16
	ticks := s.Kept.Ticks()
	s.work += workPerTick * len(ticks)
	return ticks
}
