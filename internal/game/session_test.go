package game

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/recording/recorder"
	"github.com/wsxd/wsxd/internal/recording/wsr"
)

// rig is a Session's clock, connection and Comparer.
type rig struct {
	*Session
	t       *testing.T
	now     time.Duration
	stage   Stage
	calls   []string
	replies []gamesock.Reply
	closed  bool
}

type (
	rigConn     struct{ *rig }
	rigComparer struct{ *rig }
)

func (c rigConn) Close() { c.closed = true }

func (c rigConn) Send(reply gamesock.Reply) bool {
	c.replies = append(c.replies, reply)
	return true
}

func (c rigComparer) note(call string, number any) {
	c.calls = append(c.calls, fmt.Sprint(call, " ", number))
}
func (c rigComparer) Begin(m *Match)          { c.note("begin", m.Serial) }
func (c rigComparer) Tick(_ *Match, f *Frame) { c.note("tick", f.Tick) }
func (c rigComparer) End(m *Match)            { c.note("end", m.EndReason) }
func (c rigComparer) Resume(m *Match)         { c.note("resume", m.Serial) }
func (c rigComparer) Forget(m *Match)         { c.note("forget", m.Serial) }
func (c rigComparer) Stage(*Match) Stage      { return c.stage }

func newRig(t *testing.T, messages ...gamesock.Message) *rig {
	r := &rig{t: t, stage: Finished}
	r.Session = NewSession(Config{
		Now: func() time.Duration { return r.now }, Log: zap.NewNop(), Machine: map[string]string{}, GameLog: func(string) {},
		DetailMemory: 1 << 20, PullPatience: 10 * time.Second, Recording: &recorder.Config{Dir: t.TempDir()},
	}, rigComparer{r})
	t.Cleanup(r.Close)
	r.send(hello)
	r.send(messages...)
	return r
}

var (
	hello  = &gamesock.Hello{Game: "g", Build: "b"}
	end    = &gamesock.End{}
	hungUp = &gamesock.Closed{}
)

func (r *rig) send(messages ...gamesock.Message) {
	for _, message := range messages {
		r.Handle(rigConn{r}, message)
	}
	r.Advance()
}

func (r *rig) wait(d time.Duration) {
	r.now += d
	r.Advance()
}

func (r *rig) wantCalls(want string) {
	r.t.Helper()
	if got := strings.Join(r.calls, ", "); got != want {
		r.t.Errorf("the comparer got %q, want %q", got, want)
	}
}

func (r *rig) wantStage(want Stage) {
	r.t.Helper()
	if got := r.Stage(r.Latest()); got != want || r.Finished() != (want == Finished) {
		r.t.Errorf("at %s the stage is %d, want %d", r.now, got, want)
	}
}

// recorded ends the latest recording and reads it.
func (r *rig) recorded() *wsr.Summary {
	r.t.Helper()
	r.Close()
	file, err := os.Open(r.Latest().Recorder.Path())
	if err != nil {
		r.t.Fatal(err)
	}
	defer file.Close()
	summary, err := wsr.Summarize(file)
	if err != nil {
		r.t.Fatal(err)
	}
	return summary
}

// collect announces a desync at a tick that follows an agreed one, and returns where its draft will be.
func (r *rig) collect(at model.Tick) *Draft {
	m, draft := r.Latest(), new(Draft)
	r.Announce(m, gamesock.Desync{Tick: at, Exact: true, LastAgreedTick: new(at - 1)}, false)
	r.Collect(m, model.Window{Tick: at, Exact: true, LastAgreedTick: new(at - 1)}, &model.State{}, func(d *Draft) { *draft = *d })
	return draft
}

func repliesOf[T gamesock.Reply](r *rig) (found []T) {
	for _, reply := range r.replies {
		if typed, ok := reply.(T); ok {
			found = append(found, typed)
		}
	}
	return found
}

func detail(tick model.Tick, text string) *gamesock.Detail {
	return &gamesock.Detail{Tick: tick, Detail: []byte(text)}
}

func TestOnlyFinalTicksReachTheComparerAndTheRecording(t *testing.T) {
	r := newRig(t, &gamesock.Begin{Match: "a", Rollback: true}, &gamesock.Confirm{Tick: 2}, tick(1, 1), tick(2, 1), tick(3, 1), end)
	r.wantCalls("begin 1, tick 1, tick 2, end match-end")
	if got := r.recorded(); got.Ticks != 2 || got.Ending != wsr.EndMatch || got.Header.Match != "a" {
		t.Errorf("recorded %+v", got)
	}
}

func TestMessagesOutOfPlaceAreRefused(t *testing.T) {
	begin := &gamesock.Begin{Match: "a"}
	for want, messages := range map[string][]gamesock.Message{
		"send begin first": {tick(1, 1)},
		"roll back":        {begin, &gamesock.Confirm{}},
		"already begun":    {begin, begin},
		"needs a new id":   {begin, end, begin},
		"ticks must rise":  {begin, tick(2, 1), tick(1, 1)},
	} {
		r := newRig(t, messages...)
		if errs := repliesOf[gamesock.Error](r); len(errs) != 1 || !strings.Contains(errs[0].Message, want) || r.Totals.FirstRefusal != errs[0] {
			t.Errorf("%s: got %v", want, errs)
		}
	}
}

func TestTheTicksOfARefusedMatchDoNotCountAsTheOldOnes(t *testing.T) {
	begin := &gamesock.Begin{Match: "a"}
	r := newRig(t, begin, tick(5, 1), begin, tick(1, 2), tick(6, 2))
	if r.wantCalls("begin 1, tick 5, end replaced"); r.Totals.RefusedMatch == nil {
		t.Error("the refused match went unnoticed")
	}
}

func TestAStoppedSessionIgnoresPlayButTakesChecks(t *testing.T) {
	r := newRig(t, &gamesock.Begin{Match: "a"})
	r.Stop()
	r.send(tick(1, 1), end, &gamesock.Begin{Match: "b"}, &gamesock.Check{})
	if r.wantCalls("begin 1, end stopped"); r.Totals.BadLines != 0 || r.Totals.FailedChecks != 1 {
		t.Errorf("%+v", r.Totals)
	}
}

func TestAMatchIsFinishedWhenNothingMoreCanCome(t *testing.T) {
	r := newRig(t, &gamesock.Begin{Match: "a"}, tick(1, 1), tick(2, 1))
	r.wantStage(Playing)
	r.stage = Deciding
	r.send(end)
	r.wantStage(Deciding)
	r.collect(2)
	r.stage = Finished
	r.wantStage(Working)
	r.BundleDone(r.Latest(), gamesock.Bundle{})
	r.wantStage(Expecting)
	r.send(&gamesock.Check{})
	r.wait(lastCheckGrace)
	r.wantStage(Finished)
	if got := r.recorded(); len(got.Divergences) != 1 || len(got.ChecksFailed) != 1 {
		t.Errorf("recorded %+v", got)
	}
}

func TestAnEarlierMatchIsForgottenOnceReleasedAndWritten(t *testing.T) {
	r := newRig(t, &gamesock.Begin{Match: "a"}, tick(1, 1), tick(2, 1))
	first := r.Latest()
	r.collect(2)
	r.send(&gamesock.Begin{Match: "b"})
	r.Release(first)
	r.wait(time.Hour)
	r.wantCalls("begin 1, tick 1, tick 2, end replaced, begin 2")
	r.BundleDone(first, gamesock.Bundle{Path: "p"})
	r.wait(0)
	if told := repliesOf[gamesock.Bundle](r); r.calls[len(r.calls)-1] != "forget 1" || len(r.Matches) != 1 || told[0].Match != "a" {
		t.Errorf("calls %v, told %v", r.calls, told)
	}
}

func TestAHalfClosedConnectionStaysForItsVerdict(t *testing.T) {
	r := newRig(t, &gamesock.Begin{Match: "a"}, tick(1, 1), tick(2, 1))
	r.stage = Deciding
	r.send(hungUp)
	r.collect(2)
	if r.closed || len(repliesOf[gamesock.Desync](r)) != 1 {
		t.Errorf("closed %v, replies %v", r.closed, r.replies)
	}
	if r.wait(verdictGrace); !r.closed {
		t.Error("the connection stayed for ever")
	}
}

func TestAGameThatResumesIsAskedAndToldAgain(t *testing.T) {
	r := newRig(t, &gamesock.Begin{Match: "a", Pull: true}, tick(1, 1), tick(2, 1), hungUp)
	draft := r.collect(2)
	r.wait(ReconnectGrace - 1)
	r.send(hello, &gamesock.Begin{Match: "a", Resume: true}, tick(2, 1), tick(3, 1))
	r.wantCalls("begin 1, tick 1, tick 2, end crash, resume 1, tick 3")
	if !slices.Equal(repliesOf[gamesock.WantDetail](r), []gamesock.WantDetail{{Tick: 1}, {Tick: 2}}) || len(repliesOf[gamesock.Desync](r)) != 1 {
		t.Errorf("replies %v", r.replies)
	}
	r.send(detail(2, "2"), detail(1, "1"))
	draft.AddRecording()
	if string(draft.Local.Detail) != "2" || string(draft.Agreed) != "1" || *draft.Local.FirstTick != 1 || len(draft.Recording) == 0 {
		t.Errorf("%+v", draft.Evidence)
	}
	if got := r.recorded().DetailTicks; !slices.Equal(got, []uint32{1, 2}) {
		t.Errorf("the recording has the details of %v", got)
	}
}

func TestEveryPullEndsAndSaysWhy(t *testing.T) {
	for want, happen := range map[string]func(*rig){
		"within 10 s": func(r *rig) { r.send(end); r.wait(10 * time.Second) },
		"did not answer": func(r *rig) {
			for number := range uint32(10) {
				r.wait(time.Second)
				r.send(tick(3+number, 1))
			}
		},
		"had gone":      func(r *rig) { r.send(hungUp); r.wait(ReconnectGrace) },
		"another match": func(r *rig) { r.send(&gamesock.Begin{Match: "b"}) },
		"no longer had": func(r *rig) { r.send(&gamesock.Detail{Tick: 1}, &gamesock.Detail{Tick: 2}) },
	} {
		r := newRig(t, &gamesock.Begin{Match: "a", Pull: true}, tick(1, 1), tick(2, 1))
		draft := r.collect(2)
		if happen(r); !strings.Contains(draft.Local.NoDetail, want) || !strings.Contains(draft.Reasons[bundle.EntryDetailAgreed], want) || r.Pulling() {
			t.Errorf("%s: got %q and %v", want, draft.Local.NoDetail, draft.Reasons)
		}
	}
}

func TestPinsAreBoundedAndThoseOfAVerdictStay(t *testing.T) {
	for _, pull := range []bool{false, true} {
		r := newRig(t, &gamesock.Begin{Match: "a", Pull: pull})
		m := r.Latest()
		r.collect(1)
		for number := range uint32(maxPins + 100) {
			r.Pin(m, number)
		}
		if len(m.pins) > maxPins+1 || !pull && len(m.pins) > pinsKept || m.pins[0] == nil || m.pins[1] == nil {
			t.Errorf("with pull %v there are %d pins", pull, len(m.pins))
		}
	}
}

func TestADetailOnItsOwnLineCountsAsPushed(t *testing.T) {
	for _, rollback := range []bool{false, true} {
		r := newRig(t, &gamesock.Begin{Match: "a", Rollback: rollback}, tick(1, 1), detail(1, "1"), tick(2, 1))
		last := &gamesock.Detail{Tick: 2, Detail: []byte("2"), Trace: []byte("[]")}
		if rollback {
			r.send(last, confirm(2))
		}
		draft := r.collect(2)
		if !rollback {
			r.send(last)
		}
		if string(draft.Local.Detail) != "2" || string(draft.Agreed) != "1" || string(draft.Local.Steps[0].Trace) != "[]" {
			t.Errorf("with rollback %v: %+v", rollback, draft.Evidence)
		}
	}
	r := newRig(t, &gamesock.Begin{Match: "a"}, tick(1, 1), detail(1, "1"), end)
	if got := r.recorded().DetailTicks; !slices.Equal(got, []uint32{1}) {
		t.Errorf("the recording has the details of %v", got)
	}
}

func TestTheWaitForAPushedDetailIsShort(t *testing.T) {
	for _, happen := range []func(*rig){func(r *rig) { r.wait(detailGrace) }, func(r *rig) { r.send(tick(3, 1)) }, func(r *rig) { r.send(end) }} {
		r := newRig(t, &gamesock.Begin{Match: "a"}, tick(1, 1), tick(2, 1))
		draft := r.collect(2)
		if happen(r); !strings.Contains(draft.Local.NoDetail, "sent no detail") {
			t.Errorf("after %v: %q", r.calls, draft.Local.NoDetail)
		}
	}
}
