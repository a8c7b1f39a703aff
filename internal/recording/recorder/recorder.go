// Package recorder writes one match to a .wsr file, off the caller's goroutine.
package recorder

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/recording/wsr"
	"github.com/wsxd/wsxd/internal/states"
)

const (
	// flushAfter leaves a second of the promised two for the disk.
	flushAfter = time.Second
	// batchBytes is the size at which ticks are written without waiting for that.
	batchBytes = 256 << 10
	// maxQueuedBytes bounds ticks and events that wait for the disk.
	maxQueuedBytes = 8 << 20
	// maxQueuedDetailBytes bounds the states that wait for the disk. The two around a desync may take as much again.
	maxQueuedDetailBytes = 40 << 20
	// stateWorkRatio is how many bytes of a whole state count as one in that queue.
	stateWorkRatio = 64
	// eventBytes is what an event is taken to weigh in the queue, without its texts.
	eventBytes = 256
	// freeChecks passed and failed checks are recorded; later ones are thinned out.
	freeChecks = 1000
)

// ErrOff is a nil Recorder's answer to Snapshot.
var ErrOff = errors.New("recording is turned off")

// ErrStatesMissing is reported of a recording that was to keep every state. Its ticks are unharmed.
var ErrStatesMissing = errors.New("not all states are recorded")

// Config describes one match's recording.
type Config struct {
	Dir    string
	Serial int
	// Header gets the present time if its StartUnix is 0.
	Header wsr.Header
	Setup  []byte
	Limits Limits
	// States keeps the state of every tick.
	States bool

	// OnCreate and OnError are optional, and are called on the recorder's
	// goroutine. Each kind of error is reported once.
	OnCreate func(path string)
	OnError  func(err error)
}

// Recorder records one match. Only Snapshot, Wait and CatchUp block. All methods are safe
// for concurrent use, and those that record do nothing after End or on nil.
type Recorder struct {
	wake     chan struct{}
	finished chan struct{}
	file     *file

	mu          sync.Mutex
	wrote       sync.Cond
	encoder     wsr.Encoder
	flushTimer  *time.Timer
	flushArmed  bool
	queue       []job
	queued      int
	queuedState int
	ledger      states.Ledger
	lostStates  bool
	nextTick    int64
	dropping    bool
	lostFrom    *uint32
	sampler     sampler
	checks      [2]thinner // failed, passed
	ending      string
}

// job is a step for the recorder's goroutine.
type job struct {
	run               func(*file)
	bytes, stateBytes int
	state             *states.State
}

// Start begins a recording. It does no I/O itself.
func Start(cfg Config) *Recorder { return start(cfg, createFile) }

func start(cfg Config, create createFunc) *Recorder {
	if cfg.Header.StartUnix == 0 {
		cfg.Header.StartUnix = time.Now().Unix()
	}
	r := &Recorder{wake: make(chan struct{}, 1), finished: make(chan struct{}), file: &file{cfg: cfg}}
	r.wrote.L = &r.mu
	r.flushTimer = time.AfterFunc(flushAfter, r.flush)
	go r.run(create)
	return r
}

// accepting locks the recorder if it still records.
func (r *Recorder) accepting() bool {
	if r == nil {
		return false
	}
	r.mu.Lock()
	if r.ending != "" {
		r.mu.Unlock()
		return false
	}
	return true
}

// Tick records a final tick, unless it lies before an earlier one. It copies t
// and the input. It keeps the trace by reference: that must never change.
func (r *Recorder) Tick(t *wsr.Tick, sent states.Sent) {
	if !r.accepting() {
		return
	}
	defer r.mu.Unlock()
	if int64(t.Tick) < r.nextTick {
		return
	}
	r.nextTick = int64(t.Tick) + 1
	if r.queued >= maxQueuedBytes {
		r.drop(t.Tick)
		return
	}
	r.encoder.Add(t, sent.Input)
	if r.encoder.Size() >= batchBytes {
		r.seal()
	}
	r.armFlush()
	r.takeState(detail{t.Tick, sent.State, sent.Trace}, true)
}

// Lost records that the game played ticks, from this one on, that Tick is not given.
func (r *Recorder) Lost(from uint32) {
	if r.accepting() {
		defer r.mu.Unlock()
		r.noteLoss(from)
	}
}

// Late takes a state that followed its tick. One that was not pushed is kept only if all are.
func (r *Recorder) Late(tick uint32, sent states.Sent, pushed bool) {
	if r.accepting() {
		defer r.mu.Unlock()
		r.takeState(detail{tick, sent.State, sent.Trace}, pushed)
	}
}

func (r *Recorder) takeState(d detail, pushed bool) {
	if pushed && d.state.HasDetail() && r.sampler.wants(d) {
		r.pushState(d, maxQueuedDetailBytes, (*file).writeDetail)
	}
	if d.state == nil || !r.file.cfg.States || r.pushState(d, maxQueuedDetailBytes, (*file).writeState) || r.lostStates {
		return
	}
	r.lostStates = true
	r.push(job{run: func(f *file) { f.lackStates(fmt.Sprintf("the disk or the processor was too slow at tick %d", d.tick)) }})
}

// Detail records a state in any case, such as those around a desync, unless it reports a full queue.
func (r *Recorder) Detail(tick uint32, state *states.State, trace []byte) bool {
	if !r.accepting() {
		return false
	}
	defer r.mu.Unlock()
	return r.pushState(detail{tick, state, trace}, 2*maxQueuedDetailBytes, (*file).writeDetail)
}

// KeepsStates reports whether that of every tick is recorded.
func (r *Recorder) KeepsStates() bool { return r != nil && r.file.cfg.States }

// Divergence records a desync.
func (r *Recorder) Divergence(d wsr.Divergence) {
	if r.accepting() {
		defer r.mu.Unlock()
		r.pushEvent(eventBytes, func(w *wsr.Writer) error { return w.Divergence(d) })
	}
}

// Check records a result of the game's own check.
func (r *Recorder) Check(c model.Check) {
	if !r.accepting() {
		return
	}
	defer r.mu.Unlock()
	kind, size := 0, eventBytes
	if c.OK {
		kind = 1
	}
	for _, reason := range c.Reasons {
		size += eventBytes + len(reason.Code) + len(reason.Text)
	}
	if r.checks[kind].admits(c.Tick) {
		r.pushEvent(size, func(w *wsr.Writer) error { return w.Check(c) })
	}
}

// Backlogged reports that the disk is behind by half of the buffer. A caller
// that may hold the game back can pause; a full buffer drops ticks.
func (r *Recorder) Backlogged() bool {
	if !r.accepting() {
		return false
	}
	defer r.mu.Unlock()
	return r.queued >= maxQueuedBytes/2 || r.file.cfg.States && r.stateBacklog() >= maxQueuedDetailBytes/2
}

// CatchUp waits until there is room for what comes next, for a caller that would rather wait than lose anything.
func (r *Recorder) CatchUp() {
	if r.accepting() {
		defer r.mu.Unlock()
		for r.queued >= maxQueuedBytes/2 || r.stateBacklog() >= maxQueuedDetailBytes/8 {
			r.wrote.Wait()
		}
	}
}

// End notes how the match ended, as one of wsr's End constants, and finishes
// the file in the background.
func (r *Recorder) End(reason string) {
	if !r.accepting() {
		return
	}
	defer r.mu.Unlock()
	r.flushTimer.Stop()
	r.seal()
	if last, ok := r.sampler.takeLast(); ok {
		r.pushState(last, maxQueuedDetailBytes, (*file).writeDetail)
	}
	if r.ending = reason; reason == "" {
		r.ending = wsr.EndStopped
	}
	r.signal()
}

// Finished reports whether Wait would return at once.
func (r *Recorder) Finished() bool {
	select {
	case <-r.finished:
		return true
	default:
		return false
	}
}

// Wait returns once the file is finished after End, or with ctx's error.
func (r *Recorder) Wait(ctx context.Context) error {
	if r == nil {
		return nil
	}
	select {
	case <-r.finished:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Snapshot returns all that was recorded before the call, unredacted. It waits
// for the disk, and also works after End.
func (r *Recorder) Snapshot(ctx context.Context) (io.ReadCloser, error) {
	if r == nil {
		return nil, ErrOff
	}
	written := r.finished
	if r.accepting() {
		written = make(chan struct{})
		r.seal()
		r.push(job{run: func(f *file) {
			f.flushStates()
			close(written)
		}})
		r.mu.Unlock()
	}
	select {
	case <-written:
		return r.file.openWritten()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Path is the file's path, or "" while there is none.
func (r *Recorder) Path() string {
	if r == nil {
		return ""
	}
	return r.file.progress().path
}

func (r *Recorder) drop(tick uint32) {
	if r.noteLoss(tick); !r.dropping {
		r.dropping = true
		r.push(job{run: func(f *file) {
			f.report(fmt.Errorf("the disk is too slow: the recording lacks ticks from %d on", tick))
		}})
	}
}

// noteLoss marks the first loss at once, and leaves any lower one to the file's last marks.
func (r *Recorder) noteLoss(tick uint32) {
	if r.lostFrom == nil {
		r.seal()
		r.push(job{run: func(f *file) { f.markLoss(tick) }})
	} else if *r.lostFrom < tick {
		return
	}
	r.lostFrom = &tick
}

// armFlush sets the timer only while something waits, so that an idle recorder never wakes.
func (r *Recorder) armFlush() {
	if !r.flushArmed {
		r.flushArmed = true
		r.flushTimer.Reset(flushAfter)
	}
}

func (r *Recorder) flush() {
	if r.accepting() {
		defer r.mu.Unlock()
		r.flushArmed = false
		r.seal()
		r.push(job{run: (*file).flushStates})
		r.push(job{run: (*file).startSync})
	}
}

// seal queues the ticks encoded so far.
func (r *Recorder) seal() {
	if batch := r.encoder.Take(); batch != nil {
		r.push(job{bytes: batch.Size(), run: func(f *file) { f.writeBatch(batch) }})
	}
}

func (r *Recorder) pushEvent(size int, write func(*wsr.Writer) error) {
	if r.queued < maxQueuedBytes {
		r.push(job{bytes: size, run: func(f *file) { f.writeOptional(write) }})
		r.armFlush()
	}
}

// stateBacklog is the memory of the states that wait.
func (r *Recorder) stateBacklog() int { return r.queuedState + r.ledger.Bytes() }

func (r *Recorder) pushState(d detail, room int, write func(*file, detail)) bool {
	if r.stateBacklog() >= room {
		return false
	}
	// However little a state takes here, it is work to rebuild, which a bundle must not wait for without end.
	r.push(job{stateBytes: eventBytes + len(d.trace) + d.state.Size()/stateWorkRatio, state: d.state, run: func(f *file) { write(f, d) }})
	r.armFlush()
	return true
}

func (r *Recorder) push(j job) {
	r.queue = append(r.queue, j)
	r.ledger.Add(j.state)
	r.queued, r.queuedState = r.queued+j.bytes, r.queuedState+j.stateBytes
	r.signal()
}

func (r *Recorder) signal() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

func (r *Recorder) run(create createFunc) {
	defer close(r.finished)
	r.file.open(create)
	for range r.wake {
		r.mu.Lock()
		jobs, ending, lostFrom := r.queue, r.ending, r.lostFrom
		r.queue = nil
		r.mu.Unlock()
		for i, j := range jobs {
			j.run(r.file)
			jobs[i] = job{}
			r.mu.Lock()
			r.queued, r.queuedState = r.queued-j.bytes, r.queuedState-j.stateBytes
			r.ledger.Remove(j.state)
			r.wrote.Broadcast()
			r.mu.Unlock()
		}
		if ending != "" {
			r.file.finish(ending, lostFrom)
			return
		}
	}
}
