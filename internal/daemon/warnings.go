package daemon

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/internal/game/match"
	"github.com/wsxd/wsxd/peer"
)

const (
	// quietLimit is how long a game may tick with nothing compared before wsxd warns.
	quietLimit    = 10 * time.Second
	troubleFolder = "cannot write to the output folder"
)

// troubles are the latest error of each kind, which the status shows as warnings.
type troubles []trouble

type trouble struct{ what, cause string }

// trouble reports a failure that stops nothing else. what is one of a few fixed texts.
func (d *Daemon) trouble(what string, err error) {
	d.log.Warn(what, zap.Error(err))
	d.troubles = append(slices.DeleteFunc(d.troubles, func(t trouble) bool { return t.what == what }), trouble{what, err.Error()})
}

// watch follows whether a match is really being checked.
type watch struct {
	compared uint64
	// progressAt and progressTicks are the time and tickLines when compared last rose.
	progressAt    time.Duration
	progressTicks uint64
	// tickLines also counts the ticks that were refused or never confirmed.
	tickLines      uint64
	neverConfirmed int
	quiet          bool
	shortSpan      bool
}

func (d *Daemon) watchMatch() {
	s := d.sessions.latest()
	if s == nil {
		return
	}
	w, summary := &s.watch, d.summarize(s)
	switch {
	case summary.Compared > w.compared:
		w.compared, w.progressAt, w.progressTicks, w.quiet = summary.Compared, d.now, w.tickLines, false
	case w.tickLines == w.progressTicks:
		w.progressAt = d.now
	case !w.quiet && summary.Running && !summary.Diverged && !d.cfg.NoExchange && d.now-w.progressAt > quietLimit:
		w.quiet = true
		d.log.Warn("nothing compared: the game is ticking, but no desync would be noticed",
			zap.Duration("for", quietLimit), zap.String("cause", d.whyNothingCompared(s)))
	}
	if kept, full := d.recent.Span(); !w.shortSpan && full && summary.Running && summary.Ticks > uint64(kept) && kept < 2*d.cfg.BatchTicks {
		w.shortSpan = true
		d.log.Warn(shortSpanWarning, zap.Int("ticks", kept), zap.Int("batchTicks", d.cfg.BatchTicks))
	}
}

const shortSpanWarning = "pushed details span less than two batches, so a bundle may lack them; raise --detail-memory, lower --batch-ticks, or use pulled details"

func (d *Daemon) whyNothingCompared(s *session) string {
	if d.cfg.NoExchange {
		return "this daemon only records (--no-exchange)"
	}
	if waiting := max(s.match.Unconfirmed(), s.watch.neverConfirmed); waiting > 0 && s.summary.Ticks == 0 {
		return fmt.Sprintf("the game set rollback, but has confirmed none of its %d ticks", waiting)
	}
	var causes []string
	for _, p := range d.detector.Peers(s.serial) {
		switch {
		case p.Left:
		case p.State == peer.Exchanging:
			causes = append(causes, s.participant(p.ID).name+" has sent no tick that we have too")
		default:
			causes = append(causes, fmt.Sprintf("%s: %s", s.participant(p.ID).name, p.State))
		}
	}
	switch {
	case s.summary.Ticks == 0 && s.endReason != "":
		return "the match had no tick"
	case len(causes) > 0:
		return strings.Join(causes, "; ")
	case d.cfg.GameCarriesPackets:
		return "the game lists no other member"
	case d.network.client == nil:
		return "this daemon is in no lobby (--host or --join)"
	case !d.network.view.Connected:
		return "the lobby has not been reached"
	default:
		return "nobody else is in the lobby"
	}
}

// differingBuilds is a sentence about the peers that run another build, or "".
func (s *session) differingBuilds(peers []peer.Status) string {
	var others []string
	for _, p := range peers {
		if known := s.participant(p.ID); s.buildDiffers(known) {
			others = append(others, fmt.Sprintf("%s has %.80q", known.name, known.environment[match.BuildKey]))
		}
	}
	if len(others) == 0 {
		return ""
	}
	return fmt.Sprintf("Builds differ: we have %.80q, %s.", s.hello.Build, strings.Join(others, ", "))
}

// uncompared is a sentence about the peers whose comparison stopped for good before our last tick, or "".
func (s *session) uncompared(peers []peer.Status) string {
	var gaps []string
	for _, p := range peers {
		final := s.summary.Settled || p.Left
		if final && p.DivergedTick == nil && p.LastCommonTick != nil && s.summary.LastTick != nil && *p.LastCommonTick < *s.summary.LastTick {
			gaps = append(gaps, fmt.Sprintf("%s after tick %d", s.participant(p.ID).name, *p.LastCommonTick))
		}
	}
	if len(gaps) == 0 {
		return ""
	}
	return fmt.Sprintf("Our game reached tick %d, but nothing was compared with %s.", *s.summary.LastTick, strings.Join(gaps, ", "))
}

func (d *Daemon) warnings(s *session, peers []peer.Status) []string {
	warnings := []string{}
	if s != nil {
		if builds := s.differingBuilds(peers); builds != "" {
			warnings = append(warnings, builds)
		}
		if s.watch.quiet && s.summary.Compared == s.watch.compared && !s.summary.Diverged {
			warnings = append(warnings, fmt.Sprintf("Nothing compared for over %s of play: %s.", quietLimit, d.whyNothingCompared(s)))
		}
		if gaps := s.uncompared(peers); gaps != "" {
			warnings = append(warnings, gaps)
		}
		if s.watch.shortSpan {
			warnings = append(warnings, sentence(shortSpanWarning))
		}
		if n := len(s.checks.failed); n > 0 {
			warnings = append(warnings, fmt.Sprintf("The game's own sync check failed, first at tick %d.", s.checks.failed[0].Tick))
		}
	}
	if d.totals.BadLines > 0 {
		warnings = append(warnings, fmt.Sprintf("Lines from the game were refused (%d), first %s.", d.totals.BadLines, d.game.firstRefusal))
	}
	for _, t := range d.troubles {
		warnings = append(warnings, sentence(t.what+": "+t.cause))
	}
	return warnings
}

// sentence is for wsxd's own texts, which start with an ASCII letter.
func sentence(text string) string { return strings.ToUpper(text[:1]) + text[1:] + "." }
