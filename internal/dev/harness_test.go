package dev

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/daemon"
	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/files/userdir"
	"github.com/wsxd/wsxd/internal/game"
	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/redact"
)

// room is a desk in virtual time, and its host.
type room struct {
	*desk
	t       *testing.T
	clock   time.Duration
	printed strings.Builder
	// reports holds the latest of each game, by its name.
	reports    map[string]*bundle.Report
	backlogged bool
	pids       int
}

func newRoom(t *testing.T, check bool, instances int) *room {
	r := &room{t: t, clock: time.Hour, reports: map[string]*bundle.Report{}}
	r.desk = newDesk(r, game.Config{
		Now: func() time.Duration { return r.clock }, Log: zap.NewNop(), Machine: map[string]string{}, DetailMemory: 2 << 20, PullPatience: 10 * time.Second,
	}, check, instances)
	return r
}

func (*room) Address() userdir.Address { return userdir.Address{} }

func (r *room) Print(line string)          { r.printed.WriteString(line + "\n") }
func (r *room) Backlogged() bool           { return r.backlogged }
func (r *room) Keep(string)                {}
func (r *room) Announce(*status.Finding)   {}
func (r *room) Redactor() *redact.Redactor { return redact.Outbound(redact.Identities{}) }

func (r *room) Write(session *game.Session, m *game.Match, draft *game.Draft, complete func(), written func(string, *bundle.Report)) {
	complete()
	packed, err := bundle.Pack(draft.Evidence)
	if err != nil {
		r.t.Fatal(err)
	}
	r.reports[draft.Local.Name] = packed.Report
	session.BundleDone(m, gamesock.Bundle{Tick: draft.Tick, Path: "zip", Suspect: packed.Report.Suspect})
	written("zip", packed.Report)
}

// wait lets time pass in a few steps.
func (r *room) wait(d time.Duration) {
	for range 4 {
		r.clock += d / 4
		r.Advance()
	}
}

func (r *room) status() *status.Status {
	out := &status.Status{Verdict: status.Idle, Totals: status.Totals{QueueDrops: map[string]uint64{}}}
	r.Describe(out)
	return out
}

func (r *room) finish() daemon.Outcome {
	r.stop()
	r.abandonPulls()
	r.wait(time.Minute)
	r.close()
	outcome := daemon.Outcome{Status: r.status()}
	r.judge(&outcome)
	return outcome
}

func (r *room) mustSay(verdict string, words ...string) {
	r.t.Helper()
	now := r.status()
	if now.Verdict != verdict {
		r.t.Fatalf("the verdict is %q, want %q: %s\n%s", now.Verdict, verdict, now.Summary, &r.printed)
	}
	for _, word := range words {
		if !strings.Contains(now.Summary+r.printed.String(), word) {
			r.t.Errorf("%q is missing from %s\n%s", word, now.Summary, &r.printed)
		}
	}
}

// player is a game's end of a connection.
type player struct {
	room          *room
	instance, pid int
	paused        bool
	desyncs       []gamesock.Desync
	bundles       []gamesock.Bundle
	wanted        []uint32
	keep          *uint32
}

func (p *player) Close()        {}
func (p *player) Instance() int { return p.instance }
func (p *player) Pause(on bool) { p.paused = on }

func (p *player) Send(reply gamesock.Reply) bool {
	switch reply := reply.(type) {
	case gamesock.Desync:
		p.desyncs = append(p.desyncs, reply)
	case gamesock.Bundle:
		p.bundles = append(p.bundles, reply)
	case gamesock.WantDetail:
		p.wanted = append(p.wanted, reply.Tick)
	case gamesock.Keep:
		p.keep = &reply.Tick
	case gamesock.Error:
		p.room.t.Errorf("a line was refused: %s", reply.Message)
	}
	return true
}

func (r *room) connect(instance int) *player {
	r.pids++
	return r.connectAs(instance, r.pids)
}

func (r *room) connectAs(instance, pid int) *player {
	p := &player{room: r, instance: instance, pid: pid}
	return p.send(&gamesock.Hello{Game: "test", Process: pid})
}

// begun connects a game and begins the match "m".
func (r *room) begun(options ...func(*gamesock.Begin)) *player { return r.connect(0).begin(options...) }

func (p *player) send(messages ...gamesock.Message) *player {
	p.room.clock += time.Microsecond
	p.room.handle(p, messages)
	return p
}

func (p *player) begin(options ...func(*gamesock.Begin)) *player {
	begin := &gamesock.Begin{Match: "m", HashVersion: 1}
	for _, option := range options {
		option(begin)
	}
	return p.send(begin)
}

func resuming(b *gamesock.Begin) { b.Resume = true }

func (p *player) end() *player   { return p.send(&gamesock.End{}) }
func (p *player) crash() *player { return p.send(&gamesock.Closed{}) }

// world gives the one value of a game's state.
type world func(tick uint32) uint64

func seeded(seed uint64) world {
	return func(tick uint32) uint64 { return seed*1_000_000 + uint64(tick) }
}

func (w world) wrongFrom(from uint32) world {
	return func(tick uint32) uint64 {
		if tick >= from {
			return w(tick) + 500_000
		}
		return w(tick)
	}
}

func (w world) detail(tick uint32) []byte { return fmt.Appendf(nil, `{"gold":%d}`, w(tick)) }

// play sends ticks with their states, which options may change.
func (p *player) play(w world, from, to uint32, options ...func(*gamesock.Tick)) *player {
	for tick := from; tick <= to; tick++ {
		line := &gamesock.Tick{Tick: tick, Engine: w(tick), HasEngine: true, Detail: w.detail(tick)}
		for _, option := range options {
			option(line)
		}
		p.send(line)
	}
	return p
}

func bare(tick *gamesock.Tick) { tick.Detail = nil }

func (p *player) mustBeTold(tick uint32, suspect string) {
	p.room.t.Helper()
	if len(p.desyncs) != 1 || p.desyncs[0].Tick != tick || len(p.bundles) != 1 || p.bundles[0].Suspect != suspect {
		p.room.t.Fatalf("the game got %+v and %+v, want tick %d and suspect %q\n%s", p.desyncs, p.bundles, tick, suspect, &p.room.printed)
	}
}
