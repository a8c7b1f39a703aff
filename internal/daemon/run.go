package daemon

import (
	"time"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/peer"
)

const (
	upkeepEvery = time.Second
	// nextTickWithin is how soon a running game is expected to wake the loop, which spares the alarm doing so.
	nextTickWithin = 50 * time.Millisecond
	// pollEvery paces the checks that nothing wakes the loop for, while a game, a move or an exit waits.
	pollEvery = 10 * time.Millisecond
)

func (d *Daemon) run(serve func() error) {
	defer close(d.loop.stopped)
	if err := guarded(serve); err != nil {
		d.log.Error("wsxd failed and checks nothing more; the game goes on", zap.Error(err))
		d.outcome.Failed = true
		d.loop.background.Go(d.discardInput)
	}
}

func (d *Daemon) discardInput() {
	for {
		select {
		case <-d.socket.Batches():
		case <-d.loop.stop:
			return
		}
	}
}

func (d *Daemon) serve() error {
	loop, alarm := d.loop, time.After(0)
	var wakeAt, upkeepAt time.Duration
	for {
		var batches <-chan gamesock.Batch
		if !d.backpressure.holding {
			batches = d.socket.Batches()
		}
		select {
		case batch := <-batches:
			loop.readClock()
			d.handleBatch(batch)
		case packet := <-d.network.packets:
			loop.readClock()
			d.detector.Receive(loop.now, packet.from, packet.data)
		case call := <-loop.calls:
			loop.readClock()
			call()
		case <-alarm:
			loop.readClock()
			wakeAt = peer.Never
		case <-loop.stop:
			return nil
		}
		if loop.now >= upkeepAt {
			upkeepAt = loop.now + upkeepEvery
			d.network.dropSilentMembers()
			d.monitor.watchMatch()
			d.findings.retry()
			d.reporter.lookAtAll()
		}
		impatient := d.advance()
		next := min(d.detector.Deadline(), upkeepAt+nextTickWithin)
		if impatient {
			next = min(next, loop.now+pollEvery)
		}
		// Every tick puts the deadline off, but the alarm follows only when it is about to ring.
		// It is made anew, since a timer that is reset still wakes the runtime at its old time.
		if next < wakeAt || next-wakeAt > nextTickWithin && wakeAt-loop.now < nextTickWithin {
			wakeAt, alarm = next, time.After(next-loop.now)
		}
	}
}

// advance gives each part its turn, and reports whether any of them waits for what will not wake the loop.
func (d *Daemon) advance() (impatient bool) {
	holding := d.backpressure.decide()
	for !holding && d.backpressure.postponed.Messages != nil {
		d.handleBatch(d.backpressure.postponed)
		holding = d.backpressure.decide()
	}
	hangingUp := d.comparer.Advance()
	moving := d.network.moveWhenDue()
	if playing := d.session.Running() != nil; playing != d.playing && d.uploads != nil {
		d.playing = playing
		d.uploads.Playing(playing)
	}
	awaited := d.loop.checkWaiter()
	return holding || hangingUp || moving || awaited
}

func (d *Daemon) handleBatch(batch gamesock.Batch) {
	d.backpressure.postponed = gamesock.Batch{}
	for i, message := range batch.Messages {
		switch message := message.(type) {
		case *gamesock.Begin:
			if d.backpressure.postpones(gamesock.Batch{Conn: batch.Conn, Messages: batch.Messages[i:]}) {
				return
			}
		case *gamesock.Hello:
			d.privacy.Keep(message.Build)
			d.network.gameConnected()
			d.uploads.SetGame(message.Game)
		case *gamesock.Packet:
			d.session.Refuse(message.Line, d.network.takeCarriedPacket(message))
		case *gamesock.Members:
			d.session.Refuse(message.Line, d.network.takeCarriedMembers(message))
		case *gamesock.Join:
			d.session.Refuse(message.Line, d.network.joinForGame(message))
		case *gamesock.Leave:
			d.network.planMove(new(move))
		}
		d.session.Handle(batch.Conn, message)
	}
}
