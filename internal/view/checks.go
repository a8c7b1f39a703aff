package view

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/recording/wsr"
	"github.com/wsxd/wsxd/internal/redact"
	"github.com/wsxd/wsxd/internal/render"
)

// Check is what is known of the game's own check on one machine.
type Check struct {
	Machine string `json:"-"`
	// Failed is the first failure, from which the others follow. Passed is the last tick that passed.
	Failed *model.Tick `json:"failed,omitempty"`
	Reason string      `json:"reason,omitempty"`
	Passed *model.Tick `json:"passed,omitempty"`
	// recorded is the last tick of the recording that tells this. It is nil if a bundle does.
	recorded *model.Tick
}

// CheckOf sums up a machine's results.
func CheckOf(results []model.Check) (c Check) {
	for _, result := range results {
		if result.OK {
			c.Passed = &result.Tick
			continue
		}
		if c.Failed == nil {
			var reasons []string
			for _, reason := range result.Reasons {
				reasons = append(reasons, strings.Trim(reason.Code+": "+reason.Text, ": "))
			}
			c.Failed, c.Reason = &result.Tick, phrase(strings.Join(reasons, "; "))
		}
	}
	return c
}

// errOtherMatch is for a recording that does not hold the desync.
var errOtherMatch = errors.New("it is not a recording of this desync")

// AddRecording takes the checks of a player's whole recording, which goes on where the bundle ends.
// It takes only their ticks, since such a recording is not redacted.
func (s *Source) AddRecording(path string) error {
	recording, err := os.Open(path)
	if err != nil {
		return err
	}
	defer recording.Close()
	sum, err := wsr.Summarize(recording)
	if err != nil {
		return err
	}
	r := s.file.Report
	if sum.Header.Match != r.Match && !redact.HasPlaceholder(r.Match) || !slices.ContainsFunc(sum.Divergences, func(d wsr.Divergence) bool { return d.Tick == r.Tick }) {
		return errOtherMatch
	}
	if _, err := recording.Seek(0, io.SeekStart); err != nil {
		return err
	}
	cursor, err := wsr.NewCursor(recording, 0)
	if err != nil {
		return err
	}
	var engine *model.Hash
	for engine == nil && cursor.Next() {
		if cursor.Tick.Tick == r.Tick {
			engine = new(model.Hash(cursor.Tick.Engine))
		}
	}
	check := CheckOf(sum.ChecksFailed)
	check.Machine, check.Reason, check.recorded = s.machineWith(engine), "", &sum.LastTick
	if check.Failed != nil || sum.ChecksPassed > 0 {
		s.Checks = append(s.Checks, check)
	}
	return nil
}

// machineWith names a machine by its hash at the desync.
func (s *Source) machineWith(engine *model.Hash) string {
	if engine == nil || s.engines[0] != nil && s.engines[1] != nil && *s.engines[0] == *s.engines[1] {
		return "A machine"
	}
	for side, known := range s.engines {
		if known != nil && *known == *engine {
			return s.Heads[side]
		}
	}
	if s.Sides.FirstIsRight && s.engines[0] != nil && s.engines[1] != nil {
		return "Another suspect"
	}
	return "Another machine"
}

// addChecks says how far each machine's results are known, and marks the earliest failures.
func (t *Timeline) addChecks(checks []Check) {
	const marksMost = 4
	var told, texts []string
	machines := map[string][]string{}
	marks := len(t.Marks)
	// A failure matters more than a pass, and a bundle has the reason that a recording does not give.
	failed := slices.DeleteFunc(slices.Clone(checks), func(c Check) bool { return c.Failed == nil })
	slices.SortStableFunc(failed, func(a, b Check) int { return cmp.Compare(*a.Failed, *b.Failed) })
	checks = slices.Concat(failed, checks)
	for _, c := range checks {
		var text string
		switch {
		case slices.Contains(told, c.Machine):
			continue
		case c.Failed != nil:
			text = fmt.Sprintf("first failed at tick %d%s", *c.Failed, distance(*c.Failed, t.Tick))
			if len(t.Marks) < marks+marksMost {
				t.mark(*c.Failed, "check", strings.TrimSuffix(c.Machine+": the game's own check failed; "+c.Reason, "; "))
			}
		case c.recorded != nil:
			text = fmt.Sprintf("never failed in its recording, which ends at tick %d", *c.recorded)
		case c.Passed != nil && !slices.ContainsFunc(checks, func(o Check) bool { return o.Machine == c.Machine && o.recorded != nil }):
			text = fmt.Sprintf("last passed at tick %d%s, and later results are not known", *c.Passed, distance(*c.Passed, t.Tick))
		default:
			continue
		}
		if machines[text] == nil {
			texts = append(texts, text)
		}
		told, machines[text] = append(told, c.Machine), append(machines[text], c.Machine)
	}
	for _, text := range texts {
		t.Checks = append(t.Checks, line(strings.Join(machines[text], ", "))+": "+text+".")
	}
	if len(told) == 0 {
		t.Checks = append(t.Checks, "No result is known. The game may send none.")
	}
	if !slices.ContainsFunc(checks, func(c Check) bool { return c.Failed != nil || c.recorded != nil }) {
		t.Checks = append(t.Checks, "A bundle has only its own machine's results, up to when it was written. The player's recording has the later ones.")
	}
}

func distance(check, desync model.Tick) string {
	switch {
	case check > desync:
		return ", " + render.Counted(int64(check-desync), "tick") + " after the hashes differed"
	case check < desync:
		return ", " + render.Counted(int64(desync-check), "tick") + " before the hashes differed"
	}
	return ", when the hashes differed"
}
