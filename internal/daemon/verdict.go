package daemon

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/game"
	"github.com/wsxd/wsxd/internal/game/live"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/rules"
	"github.com/wsxd/wsxd/peer"
)

// verdict claims agreement only while ticks are being compared, and says which those are.
func (mon *monitor) verdict(m *live.Match, peers []status.Peer) (verdict, text string) {
	if m == nil {
		return status.Idle, "No match has begun."
	}
	finding, summary := mon.findings.first(m), m.Summary()
	current := slices.DeleteFunc(slices.Clone(peers), func(p status.Peer) bool { return p.Stale || p.LastCommonTick == nil })
	switch {
	case finding != nil:
		return status.Desync, DescribeDesync(finding)
	case summary.Pending:
		return status.Checking, "Hashes differ; the first differing tick is being looked for."
	case summary.Diverged:
		return status.Desync, describeEarlierDesync(peers)
	case summary.Compared == 0:
		return status.NothingCompared, "Nothing compared: " + mon.whyNothingCompared(m) + "."
	case len(current) == 0 && summary.Running:
		verdict, text = status.NotComparing, fmt.Sprintf("A desync would go unseen now. The %d ticks compared so far agree.", summary.Compared)
	case !rules.Passes(m.Coverage()):
		verdict, text = status.PartlyCompared, fmt.Sprintf("Partly compared: %d ticks agree, but %s.", summary.Compared, DescribeLoss(m.Coverage()))
	case len(current) == 0:
		verdict, text = status.PartlyCompared, fmt.Sprintf("Partly compared: %d ticks agree, but no peer was compared to the end.", summary.Compared)
	default:
		slowest := slices.MinFunc(current, func(a, b status.Peer) int { return cmp.Compare(*a.LastCommonTick, *b.LastCommonTick) })
		verdict, text = status.InSync, fmt.Sprintf("In sync with %d of %d peers up to tick %d: %d ticks compared, %d missed.",
			len(current), len(peers), *slowest.LastCommonTick, summary.Compared, summary.Missed)
	}
	if m.PartialTicks > 0 {
		text += " " + DescribePartial("our game", m.Match)
	}
	return verdict, text + " " + uncompared(m, peers)
}

// DescribePartial is a sentence on a match that has PartialTicks.
func DescribePartial(who string, m *game.Match) string {
	return fmt.Sprintf("The %s went uncompared in %d of %s's ticks, marked partial or refused.", rules.NameSteps(m.Begin.Compare), m.PartialTicks, who)
}

// describeEarlierDesync is for a desync that the detector knows to be an old one, and so does not report.
func describeEarlierDesync(peers []status.Peer) string {
	var names []string
	for _, p := range peers {
		if p.DivergedTick != nil {
			names = append(names, p.Name)
		}
	}
	return fmt.Sprintf("Desync with %s, from before one of us joined or restarted. It gets no bundle now: look for one written when it happened.",
		cmp.Or(strings.Join(names, ", "), "a member that has left"))
}

// DescribeLoss words what keeps a coverage from passing.
func DescribeLoss(c model.Coverage) string {
	switch {
	case !c.Cut && c.Lost == 0:
		return c.LostBy + " lost ticks that its game played"
	case !c.Cut:
		return fmt.Sprintf("%d that the game played were refused, shed, missed or never confirmed", c.Lost)
	case c.Lost == 0:
		return "a peer lost ticks that its game played, or ours played on while it was not connected"
	}
	return fmt.Sprintf("at least %d that the game played were lost, some while it was not connected", c.Lost)
}

// differingBuilds is a sentence about the peers that run another build, or "".
func differingBuilds(m *live.Match, peers []peer.Status) string {
	if m == nil {
		return ""
	}
	var others []string
	for _, p := range peers {
		if known := m.Participant(p.ID); m.BuildDiffers(known) {
			others = append(others, fmt.Sprintf("%s has %.80q", known.Name, known.Build()))
		}
	}
	if len(others) == 0 {
		return ""
	}
	return fmt.Sprintf("Builds differ: we have %.80q, %s.", m.Hello.Build, strings.Join(others, ", "))
}

// uncompared is a sentence about the peers whose comparison has stopped before our last tick, or "".
func uncompared(m *live.Match, peers []status.Peer) string {
	var gaps []string
	summary := m.Summary()
	for _, p := range peers {
		// A peer that cannot keep its id comes back as another member of its name.
		back := p.Left && slices.ContainsFunc(peers, func(other status.Peer) bool { return other.Name == p.Name && !other.Left && other.Compared > 0 })
		if (p.Stale || summary.Settled) && !back && p.DivergedTick == nil && p.LastCommonTick != nil && *p.LastCommonTick < *summary.LastTick {
			gaps = append(gaps, fmt.Sprintf("%s after tick %d", p.Name, *p.LastCommonTick))
		}
	}
	if len(gaps) == 0 {
		return ""
	}
	return fmt.Sprintf("Our game reached tick %d, but nothing was compared with %s.", *summary.LastTick, strings.Join(gaps, ", "))
}
