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

// SyncLog is a game's own text log, split into ticks.
type SyncLog struct {
	name  string
	text  []byte
	ticks []logTick // rising
	// rewinds counts how often its tick went back.
	rewinds int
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
	for line := range bytes.Lines(text) {
		if found := pattern.FindSubmatch(bytes.TrimRight(line, "\r\n")); found != nil {
			tick, err := strconv.ParseUint(string(bytes.TrimSpace(found[1])), 10, 32)
			if err != nil {
				return nil, fmt.Errorf("%s, line %d: the tick pattern's first group is %.40q, which is not a tick from 0 to 4294967295", name, number+1, found[1])
			}
			log.start(logTick{tick: model.Tick(tick), start: at, linesBefore: number})
		}
		at, number = at+uint32(len(line)), number+1
		if n := len(log.ticks); n > 0 {
			log.ticks[n-1].end = at
		}
	}
	if len(log.ticks) == 0 {
		return nil, fmt.Errorf("no line of %s matches the tick pattern", name)
	}
	return log, nil
}

func (l *SyncLog) start(next logTick) {
	if n := len(l.ticks); n > 0 && l.last() == next.tick {
		return
	} else if n > 0 && l.last() > next.tick {
		l.rewinds++
		kept, _ := l.find(next.tick)
		l.ticks = l.ticks[:kept]
	}
	l.ticks = append(l.ticks, next)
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
