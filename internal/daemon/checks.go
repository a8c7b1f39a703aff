package daemon

import (
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/game/gamesock"
)

const (
	failedChecksKept = 64
	passedChecksKept = 16
)

// checks are the results of the game's own sync check: the first failures, since
// later ones follow from them, and the latest passes.
type checks struct{ failed, passed []bundle.Check }

func (c *checks) all() []bundle.Check {
	all := slices.Concat(c.passed, c.failed)
	slices.SortStableFunc(all, func(a, b bundle.Check) int { return int(int64(a.Tick) - int64(b.Tick)) })
	return all
}

func (d *Daemon) takeCheck(message *gamesock.Check) error {
	// A game often runs its last check after end.
	s := d.sessions.latest()
	if s == nil {
		return errNoMatch
	}
	check := message.Check
	s.recorder.Check(check)
	if check.OK {
		s.checks.passed = appendBounded(s.checks.passed, check, passedChecksKept)
		return nil
	}
	d.totals.FailedChecks++
	if len(s.checks.failed) == failedChecksKept {
		s.checks.failed = s.checks.failed[:failedChecksKept-1]
	}
	s.checks.failed = append(s.checks.failed, check)
	failed := d.failedCheck(s, check)
	d.log.Warn("the game's own sync check failed", zap.Uint32("tick", check.Tick), zap.Strings("reasons", failed.Reasons),
		zap.Int64p("ticksAfterDesync", failed.TicksAfterDesync))
	return nil
}

func (d *Daemon) failedCheck(s *session, check bundle.Check) status.FailedCheck {
	failed := status.FailedCheck{Tick: check.Tick, Reasons: []string{}}
	for _, reason := range check.Reasons {
		failed.Reasons = append(failed.Reasons, strings.Trim(reason.Code+": "+reason.Text, ": "))
	}
	if first := d.firstFinding(s); first != nil && first.Tick <= check.Tick {
		failed.TicksAfterDesync = new(int64(check.Tick - first.Tick))
	}
	return failed
}
