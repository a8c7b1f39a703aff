package game

import (
	"errors"
	"slices"
	"testing"

	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/model"
)

type script = []gamesock.Message

var errBad = errors.New("bad")

func each(from, to, stride uint32, line func(uint32) gamesock.Message) (lines script) {
	for number := from; number <= to; number += stride {
		lines = append(lines, line(number))
	}
	return lines
}

func good(number uint32) gamesock.Message { return tick(number, 1) }

func refused(number uint32) gamesock.Message {
	return &gamesock.BadLine{Err: errBad, Type: "tick", Tick: &number}
}

func unreadable(uint32) gamesock.Message { return &gamesock.BadLine{Err: errBad} }

func confirm(number uint32) gamesock.Message { return &gamesock.Confirm{Tick: number} }

func afterShed(count uint64, number uint32) gamesock.Message {
	return &gamesock.Tick{Tick: number, HasEngine: true, Shed: count}
}

func TestWhatWasPlayedAndNeverBecameFinalIsCounted(t *testing.T) {
	plain, rollback := &gamesock.Begin{Match: "a"}, &gamesock.Begin{Match: "a", Rollback: true}
	resume := &gamesock.Begin{Match: "a", Resume: true}
	join := slices.Concat[script]
	for name, c := range map[string]struct {
		lines       script
		lost        uint64
		cut, missed bool
	}{
		"every tenth tick":             {lines: join(script{plain}, each(10, 100, 10, good))},
		"ticks now and then":           {lines: script{plain, good(1), good(2), good(50)}},
		"a repeat":                     {lines: script{plain, good(1), good(2), good(1), refused(2), good(3), end, good(3)}},
		"a bad detail":                 {lines: script{plain, &gamesock.BadLine{Err: errBad, Type: "tick", Partial: true}, good(5), good(9)}},
		"a bad line of another type":   {lines: script{plain, good(1), &gamesock.BadLine{Err: errBad, Type: "log"}, good(9)}},
		"refused and sent again":       {lines: script{plain, refused(1), good(1), refused(2), good(2)}},
		"noise between ticks":          {lines: script{plain, good(10), good(20), unreadable(0), good(30)}},
		"a refused prediction":         {lines: script{rollback, good(1), refused(2), good(3), good(2), good(3), confirm(3)}},
		"a shed prediction":            {lines: script{rollback, good(1), afterShed(1, 3), afterShed(1, 2), afterShed(1, 3), confirm(3)}},
		"predictions at the end":       {lines: join(script{rollback}, each(1, 20, 1, good), script{confirm(10)})},
		"a reconnection without a gap": {lines: script{plain, good(1), refused(2), hungUp, hello, resume, good(1), good(2)}},
		"a menu before the match":      {lines: script{good(1), good(2), plain, good(1)}},
		"a late start":                 {lines: script{resume, good(50)}, missed: true},
		"a check before the first":     {lines: script{plain, &gamesock.Check{Check: model.Check{Tick: 50, OK: true}}, good(101)}, missed: true},

		"refused in between":     {lines: join(script{plain, good(1)}, each(2, 999, 1, refused), script{good(1000)}), lost: 998},
		"refused to the end":     {lines: join(script{plain, good(1)}, each(2, 9, 1, refused)), lost: 8},
		"refused from the start": {lines: join(script{plain}, each(1, 9, 1, refused), script{good(10)}), lost: 9, missed: true},
		"refused off the beat":   {lines: script{plain, good(10), good(20), refused(25), good(30)}, lost: 1},
		"unreadable":             {lines: join(script{plain, good(1)}, each(2, 9, 1, unreadable), script{good(10)}), lost: 8},
		"wrong contributors":     {lines: script{plain, good(1), &gamesock.Tick{Tick: 2, Contributors: []uint64{1}}, good(3)}, lost: 1},
		"after a wild number":    {lines: join(script{plain, good(1), good(1000)}, each(2, 999, 1, good)), lost: 998},
		"again, and different":   {lines: script{plain, good(1), tick(1, 2)}, lost: 1},
		"after end":              {lines: script{plain, good(1), end, good(2), good(3)}, lost: 2},
		"before begin":           {lines: script{good(1), good(2), plain, good(3)}, lost: 2, missed: true},
		"shed from the start":    {lines: script{plain, afterShed(100, 101), afterShed(100, 102)}, lost: 100, missed: true},
		"shed to the end":        {lines: script{plain, good(1), &gamesock.End{Shed: 4}}, lost: 4},
		"shed until the close":   {lines: script{plain, good(1), &gamesock.Log{Shed: 4}, hungUp}, lost: 4},
		"a refused last version": {lines: script{rollback, good(1), good(2), refused(2), good(3), confirm(3)}, lost: 1},
		"no longer confirmed":    {lines: join(script{rollback, good(1), confirm(1)}, each(2, 1000, 1, good)), lost: 999},
		"confirms fall behind":   {lines: join(script{rollback}, each(1, 1000, 1, good), script{confirm(2)}), lost: 998},
		"confirmed too late":     {lines: join(script{rollback}, each(1, maxUnconfirmed+3, 1, good), script{confirm(1 << 20)}), lost: 3, missed: true},
		"played while away":      {lines: script{plain, good(1), good(2), hungUp, hello, resume, good(9)}, cut: true},
		"away from the start":    {lines: script{plain, hungUp, hello, resume, good(9)}, cut: true, missed: true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, c.lines...)
			r.Stop()
			m := r.Latest()
			if got, want := m.Coverage(), (model.Coverage{Lost: c.lost, Cut: c.cut}); got != want {
				t.Errorf("the coverage is %+v, want %+v", got, want)
			}
			recorded := r.recorded()
			if marked := recorded.Marks.LostFrom != nil; marked != (c.lost > 0 || c.cut) {
				t.Errorf("the recording is marked as having lost ticks: %v", marked)
			}
			if resumed := recorded.Header.Resumed; m.MissedStart != c.missed || resumed != c.missed {
				t.Errorf("missed the start: %v, and by the recording: %v", m.MissedStart, resumed)
			}
		})
	}
}

func TestTheRecordingSaysFromWhichTickItLostSome(t *testing.T) {
	plain, resume := &gamesock.Begin{Match: "a"}, &gamesock.Begin{Match: "a", Resume: true}
	const none = -1
	for name, c := range map[string]struct {
		lines script
		want  int
	}{
		"the first of two holes":    {script{plain, good(1), refused(2), good(3), refused(4), good(5)}, 2},
		"shed":                      {script{plain, good(10), good(20), afterShed(1, 40)}, 21},
		"the end":                   {script{plain, good(1), refused(2), end}, 2},
		"a lower one, seen later":   {script{plain, good(1), good(5), refused(6), good(7), good(3)}, 3},
		"a line cut by a crash":     {script{plain, good(1), unreadable(0), hungUp}, none},
		"shed before it was joined": {script{resume, afterShed(49, 50), afterShed(49, 51)}, none},
		"shed after it was joined":  {script{resume, afterShed(49, 50), afterShed(50, 52)}, 51},
	} {
		got := none
		if from := newRig(t, c.lines...).recorded().Marks.LostFrom; from != nil {
			got = int(*from)
		}
		if got != c.want {
			t.Errorf("%s: lost from %d, want %d", name, got, c.want)
		}
	}
}

func TestAGapBetweenTwoRecordingsIsNoLossOfTheSecond(t *testing.T) {
	r := newRig(t, &gamesock.Begin{Match: "a"}, good(1), good(2), hungUp)
	r.wait(ReconnectGrace)
	r.send(hello, &gamesock.Begin{Match: "a", Resume: true}, good(200), good(201))
	if second := r.recorded(); second.FirstTick != 200 || second.Marks.LostFrom != nil {
		t.Errorf("%+v", second)
	}
}
