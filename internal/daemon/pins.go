package daemon

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/game/match"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/peer"
	"github.com/wsxd/wsxd/proto"
)

const (
	// pullPatience is shorter than a bundle's wait, so that the bundle can say what happened.
	pullPatience = 10 * time.Second
	// A match pins at most so many ticks and bytes, apart from those of its verdicts.
	pinsKept     = 48
	pinBytesKept = 128 << 20

	gameGone = "the game had gone, so the detail could not be pulled; pushed details outlive a crash"
)

// pin is our evidence of one tick, held apart from the history that moves on.
type pin struct {
	parcel
	at time.Duration
	// forBundle protects the pin from eviction.
	forBundle bool
	// waiters run once the game has answered want-detail, or failed to; there are some only until then.
	waiters []func()
	pulling bool

	packed  []byte
	packing []peer.Want
}

func (p *pin) pending() bool { return p.pulling || len(p.packing) > 0 }

func (p *pin) whenReady(then func()) {
	if p.pulling {
		p.waiters = append(p.waiters, then)
	} else {
		then()
	}
}

func (p *pin) finishPull(detail []byte, noDetail string) {
	p.detail, p.noDetail, p.packed, p.pulling = detail, noDetail, nil, false
	waiters := p.waiters
	p.waiters = nil
	for _, then := range waiters {
		then()
	}
}

func (d *Daemon) pinMismatch(event peer.Pin) {
	if s := d.sessions.find(event.Serial); s != nil {
		d.secure(s, event.Tick)
		if event.Agreed != nil {
			d.secure(s, *event.Agreed)
		}
	}
}

// secure pins a tick's evidence, asking the game for it if need be.
func (d *Daemon) secure(s *session, tick uint32) *pin {
	if p := s.pins[tick]; p != nil {
		return p
	}
	s.makeRoomForPin()
	key := match.Key{Serial: s.serial, Tick: tick}
	p := &pin{at: d.now}
	s.pins[tick] = p
	p.detail, p.noDetail = d.recent.Detail(key)
	p.steps = d.recent.Steps(key, stepsKept, stepBytesKept)
	p.test = s.testTick != nil && *s.testTick == tick
	switch {
	case p.detail != nil || !s.match.Begin.Pull:
	case s != d.sessions.latest():
		p.noDetail = "the game had begun another match, so the detail could not be pulled"
	case d.mayResume(s):
		p.pulling = true
	case d.game.conn == nil:
		p.noDetail = gameGone
	case !d.reply(gamesock.WantDetail{Tick: tick}):
		p.noDetail = "the game was not reading its socket, so the detail could not be pulled"
	default:
		p.pulling = true
	}
	return p
}

func (s *session) makeRoomForPin() {
	for {
		var oldest *pin
		var oldestTick uint32
		size := 0
		for tick, p := range s.pins {
			size += len(p.detail) + len(p.packed)
			if !p.forBundle && !p.pending() && (oldest == nil || p.at < oldest.at) {
				oldest, oldestTick = p, tick
			}
		}
		if oldest == nil || len(s.pins) < pinsKept && size < pinBytesKept {
			return
		}
		delete(s.pins, oldestTick)
	}
}

func (d *Daemon) takeDetail(message *gamesock.Detail) {
	s := d.sessions.latest()
	if s == nil {
		return
	}
	p := s.pins[message.Tick]
	if p == nil {
		// Nobody asked: some games push a tick's detail on a line of its own.
		if last, started := s.match.Last(); started && last == message.Tick && message.Detail != nil {
			d.recent.Add(s.serial, &match.Frame{Tick: last, Detail: message.Detail})
		}
		return
	}
	if p.detail != nil {
		return
	}
	if message.Trace != nil {
		p.steps = withTrace(p.steps, message.Tick, message.Trace)
	}
	noDetail := ""
	if message.Detail == nil {
		noDetail = cmp.Or(message.DetailError, "the game no longer had the state of this tick")
	}
	p.finishPull(message.Detail, noDetail)
}

// withTrace leaves steps as they are, since a worker may be reading them.
func withTrace(steps []model.Step, tick uint32, trace []byte) []model.Step {
	steps = slices.Clone(steps)
	if len(steps) == 0 || steps[len(steps)-1].Tick != tick {
		steps = append(steps, model.Step{Tick: tick})
	}
	steps[len(steps)-1].Trace = trace
	return steps
}

func (d *Daemon) repeatPulls(s *session) {
	for _, tick := range slices.Sorted(maps.Keys(s.pins)) {
		if s.pins[tick].pulling {
			d.reply(gamesock.WantDetail{Tick: tick})
		}
	}
}

func (d *Daemon) expirePulls() {
	if s := d.sessions.latest(); s != nil && d.game.conn == nil && !d.mayResume(s) {
		d.abandonPulls(gameGone)
	}
	d.failPulls(d.now-pullPatience, "the game did not answer want-detail within 10 s")
}

func (d *Daemon) abandonPulls(reason string) { d.failPulls(d.now, reason) }

func (d *Daemon) failPulls(askedBy time.Duration, reason string) {
	if s := d.sessions.latest(); s != nil {
		for _, p := range s.pins {
			if p.pulling && p.at <= askedBy {
				p.finishPull(nil, reason)
			}
		}
	}
}

// provide answers a peer's request for our evidence.
func (d *Daemon) provide(want peer.Want) {
	s := d.sessions.find(want.Serial)
	if s == nil {
		d.detector.Provide(d.now, want, nil)
		return
	}
	p := d.secure(s, want.Tick)
	p.whenReady(func() {
		switch {
		case want.Bare && len(p.detail) > proto.MaxDetail:
			d.detector.Provide(d.now, want, nil)
		case want.Bare:
			d.detector.Provide(d.now, want, throughGate(d.privacy.outbound(), p.detail))
		case p.packed != nil:
			d.detector.Provide(d.now, want, p.packed)
		default:
			d.packFor(p, want)
		}
	})
}

// packFor packs a pin once, however many peers are waiting for it.
func (d *Daemon) packFor(p *pin, want peer.Want) {
	if p.packing = append(p.packing, want); len(p.packing) > 1 {
		return
	}
	deliver := func(packed []byte) {
		wants := p.packing
		p.packed, p.packing = packed, nil
		for _, want := range wants {
			d.detector.Provide(d.now, want, packed)
		}
	}
	evidence, gate := p.parcel, d.privacy.outbound()
	queued := d.packer.submit(func() {
		packed, err := evidence.pack(gate)
		if err != nil {
			d.log.Warn("cannot pack evidence for a peer", zap.Uint32("tick", want.Tick), zap.Error(err))
		}
		d.post(func() { deliver(packed) })
	})
	if !queued {
		d.totals.QueueDrops[dropEvidenceJob]++
		deliver(nil)
	}
}
