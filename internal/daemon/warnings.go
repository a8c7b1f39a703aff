package daemon

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/game/live"
	"github.com/wsxd/wsxd/internal/rules"
	"github.com/wsxd/wsxd/lobby"
	"github.com/wsxd/wsxd/peer"
)

const (
	// quietLimit is how long a game may tick with nothing compared before wsxd warns.
	quietLimit    = 10 * time.Second
	troubleFolder = "cannot write to the output folder"
)

// troubles are the latest error of each kind, which the status shows as warnings.
type troubles struct {
	log  *zap.Logger
	list []trouble
}

type trouble struct{ what, cause string }

// add reports a failure that stops nothing else. what is one of a few fixed texts.
func (t *troubles) add(what string, err error) {
	t.log.Warn(what, zap.Error(err))
	t.remove(what)
	t.list = append(t.list, trouble{what, err.Error()})
}

func (t *troubles) remove(what string) {
	t.list = slices.DeleteFunc(t.list, func(known trouble) bool { return known.what == what })
}

func (t *troubles) sentences() (all []string) {
	for _, known := range t.list {
		all = append(all, sentence(known.what+": "+known.cause))
	}
	return all
}

// watch follows whether the latest match is really being checked.
type watch struct {
	serial   int
	compared uint64
	// progressAt and progressTicks are the time and TickLines when compared last rose.
	progressAt    time.Duration
	progressTicks uint64
	quiet         bool
	shortSpan     bool
	// periods is the warning about contributors with a period.
	periods string
	// lists is the warning about another list to compare.
	lists string
	// lines is the match's TickLines, and playedAt when they last rose.
	lines    uint64
	playedAt time.Duration
	paces    map[uint64]pace
}

func (mon *monitor) watchOf(m *live.Match) *watch {
	if mon.watch.serial != m.Serial {
		mon.watch = watch{serial: m.Serial, progressAt: mon.loop.now}
	}
	return &mon.watch
}

func (mon *monitor) watchMatch() {
	m := mon.comparer.Latest()
	if m == nil {
		return
	}
	w, summary, peers := mon.watchOf(m), m.Summary(), m.Peers()
	w.followPeers(mon.loop.now, m.TickLines, &summary, peers)
	mon.watchPeriods(w, m, peers)
	mon.watchLists(w, m, peers)
	switch {
	case summary.Compared > w.compared:
		w.compared, w.progressAt, w.progressTicks, w.quiet = summary.Compared, mon.loop.now, m.TickLines, false
	case m.TickLines == w.progressTicks:
		w.progressAt = mon.loop.now
	case !w.quiet && summary.Running && !summary.Diverged && !mon.cfg.NoExchange && mon.loop.now-w.progressAt > quietLimit:
		w.quiet = true
		mon.log.Warn("nothing compared: the game is ticking, but no desync would be noticed",
			zap.Duration("for", quietLimit), zap.String("cause", mon.whyNothingCompared(m)))
	}
	if kept, full := mon.session.Kept.Reach(m.Serial); !w.shortSpan && full && summary.Running && summary.Ticks > uint64(kept) && kept < 2*mon.cfg.BatchTicks {
		w.shortSpan = true
		mon.log.Warn(shortSpanWarning, zap.Int("ticks", kept), zap.Int("batchTicks", mon.cfg.BatchTicks))
	}
}

// watchPeriods warns of what WSX1's list hash hides: a plain peer takes our list for its
// own, and then finds the mods hash different at each tick that a period skips.
func (mon *monitor) watchPeriods(w *watch, m *live.Match, peers []peer.Status) {
	plain := slices.IndexFunc(peers, func(p peer.Status) bool { return !p.Extended && p.ContributorsMatch })
	if plain < 0 || w.periods != "" {
		return
	}
	var periodic []string
	for _, c := range m.Begin.Contributors {
		if c.Every > 1 {
			periodic = append(periodic, fmt.Sprintf("%q (every %d)", c.Name, c.Every))
		}
	}
	if len(periodic) == 0 {
		return
	}
	w.periods = fmt.Sprintf(`A peer without wsxd's extension, such as Melange, is not told a contributor's period, and may report a false desync for %s. `+
		`Drop "every" and hash it at each tick, or give it another version than that peer's, so that mods are not compared with it.`, strings.Join(periodic, ", "))
	if w.periods != mon.periodsLogged {
		mon.periodsLogged = w.periods
		mon.log.Warn(w.periods, zap.String("peer", m.Participant(peers[plain].ID).Name))
	}
}

// watchLists warns of the first peer with which traces and inputs go uncompared, though a game asked for that.
func (mon *monitor) watchLists(w *watch, m *live.Match, peers []peer.Status) {
	for i := 0; i < len(peers) && w.lists == ""; i++ {
		if theirs, known := m.CompareOf(&peers[i]); known && !slices.Equal(theirs, m.Begin.Compare) {
			w.lists = fmt.Sprintf(`Traces and inputs are not compared with %s: we count %s, and it counts %s. Give all games the same "compare", and a wsxd newer than 0.1.0.`,
				m.Participant(peers[i].ID).Name, rules.NameSteps(m.Begin.Compare), rules.NameSteps(theirs))
			mon.log.Warn(w.lists)
		}
	}
}

const shortSpanWarning = "pushed details span less than two batches, so a bundle may lack them; raise --detail-memory, lower --batch-ticks, or use pulled details"

func (mon *monitor) whyNothingCompared(m *live.Match) string {
	if mon.cfg.NoExchange {
		return "this daemon only records (--no-exchange)"
	}
	summary := m.Summary()
	if waiting := m.Unconfirmed(); waiting > 0 && summary.Ticks == 0 {
		return fmt.Sprintf("the game set rollback, but has confirmed none of its %d ticks", waiting)
	}
	var causes []string
	for _, p := range mon.detector.Peers(m.Serial) {
		switch {
		case p.Left:
		case p.State == peer.Exchanging:
			causes = append(causes, m.Participant(p.ID).Name+" has sent no tick that we have too")
		default:
			causes = append(causes, fmt.Sprintf("%s: %s", m.Participant(p.ID).Name, p.State))
		}
	}
	switch {
	case summary.Ticks == 0 && m.EndReason != "":
		return "the match had no tick"
	case len(causes) > 0:
		return strings.Join(causes, "; ")
	case mon.cfg.GameCarriesPackets:
		return "the game lists no other member"
	case mon.network.client == nil:
		return "this daemon is in no lobby (--host or --join)"
	case errors.Is(mon.network.view.Err, lobby.ErrUnnamed):
		return "no lobby is named: the game sent no join, and there is no --lobby or lobby in the config file"
	case !mon.network.view.Connected:
		return "the lobby has not been reached"
	default:
		return "nobody else is in the lobby"
	}
}

// warnings leaves empty those that do not apply.
func (mon *monitor) warnings(m *live.Match, peers []status.Peer) (warnings []string) {
	if m != nil {
		w, summary := mon.watchOf(m), m.Summary()
		if w.quiet && summary.Compared == w.compared && !summary.Diverged {
			warnings = append(warnings, fmt.Sprintf("Nothing compared for over %s of play: %s.", quietLimit, mon.whyNothingCompared(m)))
		}
		mon.watchLists(w, m, m.Peers()) // a short match may be over between two looks
		warnings = append(warnings, uncompared(m, peers), w.periods, w.lists)
		if w.shortSpan {
			warnings = append(warnings, sentence(shortSpanWarning))
		}
		if n := len(m.FailedChecks); n > 0 {
			warnings = append(warnings, fmt.Sprintf("The game's own sync check failed, first at tick %d.", m.FailedChecks[0].Tick))
		}
	}
	if totals := mon.session.Totals; totals.BadLines > 0 {
		warnings = append(warnings, fmt.Sprintf("Lines from the game were refused (%d), first line %d: %s.", totals.BadLines, totals.FirstRefusal.Line, totals.FirstRefusal.Message))
	}
	return append(warnings, mon.troubles.sentences()...)
}

// sentence is for wsxd's own texts, which start with an ASCII letter.
func sentence(text string) string { return strings.ToUpper(text[:1]) + text[1:] + "." }
