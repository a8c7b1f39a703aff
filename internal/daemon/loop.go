package daemon

import (
	"fmt"
	"runtime/debug"
	"time"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/peer"
)

const (
	callQueue   = 256
	packetQueue = 1024
	workerQueue = 128
	upkeepEvery = time.Second
	// pollEvery paces the checks that nothing wakes the loop for, while a game, a move or an exit waits.
	pollEvery = 10 * time.Millisecond
)

// Reasons under which the daemon itself drops things.
const (
	dropReply       = "game_not_reading"
	dropGameAbsent  = "game_not_carrying"
	dropEvidenceJob = "evidence_queue_full"
	dropLogLine     = "log_line"
)

type inbound struct {
	from uint64
	data []byte
}

func (d *Daemon) run() {
	defer close(d.stopped)
	if err := guarded(d.loop); err != nil {
		d.log.Error("wsxd failed and checks nothing more; the game goes on", zap.Error(err))
		d.outcome.Failed = true
		d.background.Go(d.discardInput)
	}
}

// guarded turns a panic into an error: a launched game writes its output
// through this process, and must not die of a fault in it.
func guarded(work func()) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("internal error: %v\n%s", cause, debug.Stack())
		}
	}()
	work()
	return nil
}

func (d *Daemon) discardInput() {
	for {
		select {
		case <-d.socket.Batches():
		case <-d.stop:
			return
		}
	}
}

func (d *Daemon) loop() {
	timer := time.NewTimer(0)
	defer timer.Stop()
	var wakeAt, upkeepAt time.Duration
	for {
		var batches <-chan gamesock.Batch
		if !d.intake.holding {
			batches = d.socket.Batches()
		}
		select {
		case batch := <-batches:
			d.readClock()
			d.handleBatch(batch)
		case packet := <-d.packets:
			d.readClock()
			d.detector.Receive(d.now, packet.from, packet.data)
		case call := <-d.calls:
			d.readClock()
			call()
		case <-timer.C:
			d.readClock()
			wakeAt = peer.Never
		case <-d.stop:
			return
		}
		if d.now >= upkeepAt {
			upkeepAt = d.now + upkeepEvery
			d.upkeep()
		}
		d.decideHolding()
		for !d.intake.holding && d.intake.postponed.Messages != nil {
			d.handleBatch(d.intake.postponed)
			d.decideHolding()
		}
		d.drainDetector()
		d.moveWhenDue()
		if d.game.hangUpBy > 0 {
			d.hangUpWhenDue()
		}
		d.checkWaiter()

		next := min(d.detector.Deadline(), upkeepAt)
		if d.intake.holding || d.waiter != nil || d.network.move != nil || d.game.hangUpBy > 0 {
			next = min(next, d.now+pollEvery)
		}
		// A timer that fires early costs less than moving it on every tick.
		if next < wakeAt {
			wakeAt = next
			timer.Reset(next - d.now)
		}
	}
}

func (d *Daemon) readClock() { d.now = time.Since(d.started) }

func (d *Daemon) wallClock(at time.Duration) time.Time { return d.started.Add(at).UTC() }

func (d *Daemon) upkeep() {
	d.dropSilentMembers()
	d.expirePulls()
	d.finishRecordings()
	d.watchMatch()
}

// drainDetector carries out the detector's effects until it has no more.
func (d *Daemon) drainDetector() {
	for {
		d.detector.Advance(d.now)
		for _, packet := range d.detector.Packets() {
			d.send(packet)
		}
		events := d.detector.Events()
		if len(events) == 0 {
			return
		}
		for _, event := range events {
			d.handleEvent(event)
		}
	}
}

func (d *Daemon) handleEvent(event peer.Event) {
	switch event := event.(type) {
	case peer.Pin:
		d.pinMismatch(event)
	case peer.Want:
		d.provide(event)
	case peer.Environment:
		d.learnEnvironment(event)
	case peer.Verdict:
		d.announce(&event)
	case peer.Report:
		d.collect(&event)
	case peer.Closed:
		d.closeSession(event)
	}
}

// post runs call on the event loop. It reports false once the loop has ended.
func (d *Daemon) post(call func()) bool {
	select {
	case d.calls <- call:
		return true
	case <-d.stop:
		return false
	case <-d.stopped:
		return false
	}
}

// worker runs slow jobs one at a time, off the event loop.
type worker struct{ jobs chan func() }

func (d *Daemon) startWorker() *worker {
	w := &worker{jobs: make(chan func(), workerQueue)}
	d.background.Go(func() {
		for {
			select {
			case job := <-w.jobs:
				if err := guarded(job); err != nil {
					d.log.Error("a background job failed", zap.Error(err))
				}
			case <-d.stop:
				return
			}
		}
	})
	return w
}

// submit reports false if the queue is full.
func (w *worker) submit(job func()) bool {
	select {
	case w.jobs <- job:
		return true
	default:
		return false
	}
}
