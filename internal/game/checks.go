package game

import (
	"cmp"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/internal/bounded"
	"github.com/wsxd/wsxd/internal/model"
)

const (
	failedChecksKept = 64
	passedChecksKept = 16
)

func (s *Session) takeCheck(check model.Check) error {
	// A game often runs its last check after end.
	m := s.Latest()
	if m == nil {
		return errNoMatch
	}
	m.Recorder.Check(check)
	if m.firstTick == nil && (m.firstCheck == nil || check.Tick < *m.firstCheck) {
		m.firstCheck = &check.Tick
	}
	if check.OK {
		m.passedChecks = bounded.Append(m.passedChecks, check, passedChecksKept)
		return nil
	}
	s.Totals.FailedChecks++
	m.FailedChecks = append(m.FailedChecks[:min(len(m.FailedChecks), failedChecksKept-1)], check)
	s.cfg.Log.Warn("the game's own sync check failed", zap.Uint32("tick", check.Tick), zap.Strings("reasons", Reasons(check)),
		zap.Int64p("ticksAfterDesync", m.TicksAfterDesync(check.Tick)))
	return nil
}

func (m *Match) checks() []model.Check {
	all := slices.Concat(m.passedChecks, m.FailedChecks)
	slices.SortStableFunc(all, func(a, b model.Check) int { return cmp.Compare(a.Tick, b.Tick) })
	return all
}

// TicksAfterDesync is how long before a tick the first desync was, or nil.
func (m *Match) TicksAfterDesync(tick model.Tick) *int64 {
	if m.firstDesync == nil || *m.firstDesync > tick {
		return nil
	}
	return new(int64(tick - *m.firstDesync))
}

// Reasons spells each reason of a check as one text.
func Reasons(check model.Check) []string {
	reasons := []string{}
	for _, reason := range check.Reasons {
		reasons = append(reasons, strings.Trim(reason.Code+": "+reason.Text, ": "))
	}
	return reasons
}
