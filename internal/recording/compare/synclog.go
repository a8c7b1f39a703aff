package compare

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/model"
)

// deepestRollback is how many logged ticks a rollback may undo. More is another match, or a loaded game.
const deepestRollback = 256

// Going back to a log's very start looks just like a second match. It passes for a rollback only
// if it spans this many ticks at most, and the log then runs so many times as far.
const (
	deepestToStart = 16
	runAfterStart  = 10
)

// SyncLog is a game's own text log, split into ticks.
type SyncLog struct {
	name  string
	text  []byte
	ticks []logTick // rising
	// rewinds counts how often its tick went back.
	rewinds int
	// lost says where its tick went back without a rollback to explain it, which hides lines from the comparison.
	lost string
	// restart is the longest run, of restartSpan ticks, that was undone from the log's very start.
	restart     undoneTick
	restartSpan model.Tick
}

// undoneTick is a tick that was dropped when, at a line, the log went back to another.
type undoneTick struct {
	tick, backTo model.Tick
	line         uint32
}

type logTick struct {
	tick                    model.Tick
	start, end, linesBefore uint32
}

// ParseSyncLog splits a text of less than 4 GiB. A line belongs to the tick that the pattern's first group
// last gave. When the tick goes back, as after a rollback, what follows replaces the ticks from there on.
func ParseSyncLog(name string, text []byte, pattern *regexp.Regexp) (*SyncLog, error) {
	if pattern.NumSubexp() == 0 {
		return nil, fmt.Errorf(`the tick pattern needs a group around the number, as in 'frame (\d+)'`)
	}
	log := &SyncLog{name: name, text: text}
	var at, number uint32
	var undone []undoneTick
	for line := range bytes.Lines(text) {
		if found := pattern.FindSubmatch(bytes.TrimRight(line, "\r\n")); found != nil {
			tick, err := strconv.ParseUint(string(bytes.TrimSpace(found[1])), 10, 32)
			if err != nil {
				return nil, fmt.Errorf("%s, line %d: the tick pattern's first group is %.40q, which is not a tick from 0 to 4294967295", name, number+1, found[1])
			}
			undone = log.start(logTick{tick: model.Tick(tick), start: at, linesBefore: number}, undone)
		}
		at, number = at+uint32(len(line)), number+1
		if n := len(log.ticks); n > 0 {
			log.ticks[n-1].end = at
		}
	}
	if len(log.ticks) == 0 {
		return nil, fmt.Errorf("no line of %s matches the tick pattern", name)
	}
	for _, u := range undone {
		if _, again := log.find(u.tick); !again && log.lost == "" {
			log.lost = fmt.Sprintf("line %d goes back to tick %d, and tick %d does not come again", u.line, u.backTo, u.tick)
		}
	}
	if span := log.restartSpan; log.lost == "" && (span > deepestToStart || span*runAfterStart > log.last()-log.first()) {
		log.lost = fmt.Sprintf("line %d goes back from tick %d to the start, as a second match would", log.restart.line, log.restart.tick)
	}
	return log, nil
}

// start adds to undone the ticks that next replaces.
func (l *SyncLog) start(next logTick, undone []undoneTick) []undoneTick {
	if n := len(l.ticks); n > 0 && l.last() == next.tick {
		return undone
	} else if n > 0 && l.last() > next.tick {
		l.rewinds++
		kept, _ := l.find(next.tick)
		if n-kept > deepestRollback && l.lost == "" {
			l.lost = fmt.Sprintf("line %d goes back from tick %d to %d, too far for a rollback", next.linesBefore+1, l.last(), next.tick)
		}
		if span := l.last() - next.tick; kept == 0 && span > l.restartSpan {
			l.restart, l.restartSpan = undoneTick{l.last(), next.tick, next.linesBefore + 1}, span
		}
		for _, t := range l.ticks[kept:] {
			undone = append(undone, undoneTick{t.tick, next.tick, next.linesBefore + 1})
		}
		l.ticks = l.ticks[:kept]
	}
	l.ticks = append(l.ticks, next)
	return undone
}

func (l *SyncLog) first() model.Tick { return l.ticks[0].tick }
func (l *SyncLog) last() model.Tick  { return l.ticks[len(l.ticks)-1].tick }

func (l *SyncLog) find(tick model.Tick) (int, bool) {
	return slices.BinarySearchFunc(l.ticks, tick, func(t logTick, tick model.Tick) int { return cmp.Compare(t.tick, tick) })
}

// dump is empty for a tick at which the game logged nothing.
func (l *SyncLog) dump(tick model.Tick) diff.Dump {
	i, found := l.find(tick)
	if !found {
		return diff.Dump{}
	}
	t := l.ticks[i]
	return diff.Dump{Text: l.text[t.start:t.end], LinesBefore: int(t.linesBefore)}
}
