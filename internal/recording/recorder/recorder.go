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
)

const (
	// flushAfter leaves a second of the promised two for the disk.
	flushAfter = time.Second
	// batchBytes is the size at which ticks are written without waiting for that.
	batchBytes = 256 << 10
	// maxQueuedBytes bounds ticks and events that wait for the disk.
	maxQueuedBytes = 8 << 20
	// maxQueuedDetailBytes has room for the two largest states around a desync.
	maxQueuedDetailBytes = 40 << 20
	// eventBytes is what an event is taken to weigh in the queue, without its texts.
	eventBytes = 256
	// freeChecks passed and failed checks are recorded; later ones are thinned out.
	freeChecks = 1000
)

// ErrOff is a nil Recorder's answer to Snapshot.
var ErrOff = errors.New("recording is turned off")

// Config describes one match's recording.
type Config struct {
	Dir    string
	Serial int
	// Header gets the present time if its StartUnix is 0.
	Header wsr.Header
	Setup  []byte
	Limits Limits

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
// and input. It keeps few of the details and traces, by reference: they must
// never change.
func (r *Recorder) Tick(t *wsr.Tick, input, detail, trace []byte) {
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
	r.encoder.Add(t, input)
	if r.encoder.Size() >= batchBytes {
		r.seal()
	}
	r.armFlush()
	r.sample(wsr.Detail{Tick: t.Tick, State: detail, Trace: trace})
}

// Lost records that the game played ticks, from this one on, that Tick is not given.
func (r *Recorder) Lost(from uint32) {
	if r.accepting() {
		defer r.mu.Unlock()
		r.noteLoss(from)
	}
}

// Sample treats a detail that followed its tick as if Tick had been given it.
func (r *Recorder) Sample(d wsr.Detail) {
	if r.accepting() {
		defer r.mu.Unlock()
		r.sample(d)
	}
}

func (r *Recorder) sample(d wsr.Detail) {
	if len(d.State) > 0 && r.sampler.wants(d) {
		r.pushDetail(d)
	}
}

// Detail records a state in any case, such as those around a desync. It keeps
// detail and trace by reference.
func (r *Recorder) Detail(tick uint32, detail, trace []byte) {
	if len(detail)+len(trace) > 0 && r.accepting() {
		defer r.mu.Unlock()
		r.pushDetail(wsr.Detail{Tick: tick, State: detail, Trace: trace})
	}
}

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
	return r.queued >= maxQueuedBytes/2
}

// CatchUp waits until there is room for what comes next, for a caller that would rather wait than lose anything.
func (r *Recorder) CatchUp() {
	if r.accepting() {
		defer r.mu.Unlock()
		for r.queued >= maxQueuedBytes/2 || r.queuedState >= maxQueuedDetailBytes/8 {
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
		r.pushDetail(last)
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
		r.push(job{run: func(*file) { close(written) }})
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

func (r *Recorder) pushDetail(d wsr.Detail) {
	if size := eventBytes + len(d.State) + len(d.Trace); r.queuedState+size <= maxQueuedDetailBytes {
		r.push(job{stateBytes: size, run: func(f *file) { f.writeDetail(d) }})
		r.armFlush()
	}
}

func (r *Recorder) push(j job) {
	r.queue = append(r.queue, j)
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
			r.wrote.Broadcast()
			r.mu.Unlock()
		}
		if ending != "" {
			r.file.finish(ending, lostFrom)
			return
		}
	}
}
