package live

import (
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/internal/bounded"
	"github.com/wsxd/wsxd/internal/game"
	"github.com/wsxd/wsxd/internal/game/fetch"
	"github.com/wsxd/wsxd/internal/states"
	"github.com/wsxd/wsxd/internal/timeline"
	"github.com/wsxd/wsxd/peer"
)

const (
	// At most subjectsKept are held, each until it has lain unused for subjectIdle.
	subjectsKept = 3
	subjectIdle  = 30 * time.Second
	// historiesFetched bounds the peers of one verdict that are asked for more than their state.
	historiesFetched = 3
	// ownStatePatience is how long a fetch waits for the state of ours that would make it cheap.
	ownStatePatience = 3 * time.Second
)

// questions is the Comparer's part in fetching by difference, on both sides.
type questions struct {
	subjects []*subject
	fetches  []*fetching
	// server belongs to the jobs of Config.Background, which run one at a time.
	server fetch.Server
}

// subject is our evidence of one tick, as questions and fetches use it.
type subject struct {
	game.Key
	usedAt time.Duration
	// pinned and span outlast what the match's history drops in the meantime.
	pinned timeline.List
	span   states.Span
	// side belongs to the jobs of Config.Background.
	side *fetch.Side
}

// fetching is one peer.Fetch, until its Report.
type fetching struct {
	peer.Fetch
	// subject and fetcher are nil while our own state is awaited.
	subject *subject
	fetcher *fetch.Fetcher
	result  fetch.Result
	since   time.Duration
	// stepping says that a job has the fetcher.
	stepping, ended bool
}

func (c *Comparer) newSubject(m *Match, p *game.Pin) *subject {
	return &subject{
		Key: game.Key{Serial: m.Serial, Tick: p.Tick}, pinned: p.Kept(), span: c.Session.History(m.Match),
		side: &fetch.Side{Tick: p.Tick, Notes: c.shared(m, p).notes},
	}
}

// subjectOf takes a pin that is ready.
func (c *Comparer) subjectOf(m *Match, p *game.Pin) *subject {
	s := c.findSubject(game.Key{Serial: m.Serial, Tick: p.Tick})
	if s == nil {
		s = c.newSubject(m, p)
		c.subjects = bounded.Append(c.subjects, s, subjectsKept)
	}
	return s
}

func (c *Comparer) findSubject(key game.Key) *subject {
	if i := slices.IndexFunc(c.subjects, func(s *subject) bool { return s.Key == key }); i >= 0 {
		return c.subjects[i]
	}
	return nil
}

// work runs a job that reads a subject's side, with the ticks and secrets that have come since.
func (c *Comparer) work(s *subject, job func(), done func(error)) {
	kept := timeline.Layers{s.pinned, s.span}
	if m := c.Find(s.Serial); m != nil {
		kept = timeline.Layers{s.pinned, c.Session.History(m.Match), s.span}
	}
	redactor := c.cfg.Privacy.Outbound()
	s.usedAt = c.now()
	c.cfg.Background(func() error {
		s.side.Kept, s.side.Redactor = kept, redactor
		job()
		return nil
	}, func(err error) {
		if err != nil {
			c.log.Warn("cannot work on the evidence", zap.Uint32("tick", s.Tick), zap.Error(err))
		}
		done(err)
	})
}

// answer answers a peer's question about a pin that is ready.
func (c *Comparer) answer(m *Match, p *game.Pin, want peer.Want) {
	s, now := c.subjectOf(m, p), c.now()
	var answer []byte
	c.work(s, func() { answer = c.server.Answer(now, s.side, []byte(want.Question)) }, func(error) { c.detector.Provide(c.now(), want, answer) })
}

func (c *Comparer) beginFetch(event peer.Fetch) {
	m := c.Find(event.Serial)
	if m == nil {
		c.detector.Fetched(c.now(), event, false)
		return
	}
	c.dropFetches(func(f *fetching) bool { return f.Fetch == event })
	f := &fetching{Fetch: event, since: c.now()}
	c.fetches = append(c.fetches, f)
	p := c.Session.Pin(m.Match, event.Tick)
	p.WhenReady(func() {
		if f.subject == nil && !f.ended {
			c.startFetch(f, c.subjectOf(m, p))
		}
	})
}

func (c *Comparer) startFetch(f *fetching, s *subject) {
	earlier := 0
	for _, other := range c.fetches {
		if failed := other.ended && other.result.State == nil; !failed && other.fetcher != nil && other.Serial == f.Serial && other.Tick == f.Tick {
			earlier++
		}
	}
	f.subject, f.fetcher = s, fetch.New(s.side, earlier < historiesFetched)
	c.step(f, nil, nil)
}

func (c *Comparer) takeAnswer(answer peer.Answer) {
	i := slices.IndexFunc(c.fetches, func(f *fetching) bool { return f.Fetch == answer.Fetch })
	if i < 0 || c.fetches[i].fetcher == nil || c.fetches[i].stepping || c.fetches[i].ended {
		return
	}
	var absent error
	if answer.Absent != "" {
		absent = errors.New(answer.Absent)
	}
	c.step(c.fetches[i], answer.Data, absent)
}

func (c *Comparer) step(f *fetching, answer []byte, absent error) {
	var question []byte
	f.stepping = true
	c.work(f.subject, func() { question = f.fetcher.Step(answer, absent) }, func(error) {
		if f.stepping, f.result = false, f.fetcher.Result; f.ended || question == nil {
			c.endFetch(f)
		} else {
			c.detector.Ask(c.now(), f.Fetch, question)
		}
	})
}

// endFetch keeps what has come.
func (c *Comparer) endFetch(f *fetching) {
	if f.fetcher != nil && !f.stepping {
		f.fetcher.Stop()
	}
	if f.ended {
		return
	}
	if f.ended = true; f.result.Err != nil {
		c.log.Info("cannot fetch a peer's state by its difference from ours", zap.Uint32("tick", f.Tick), zap.Error(f.result.Err))
	}
	c.detector.Fetched(c.now(), f.Fetch, f.result.State != nil)
}

// dropFetches ends and forgets fetches. It returns what they got, by peer, and our history as it was when they began.
func (c *Comparer) dropFetches(drop func(*fetching) bool) (results map[uint64]fetch.Result, ours timeline.Layers) {
	results = map[uint64]fetch.Result{}
	c.fetches = slices.DeleteFunc(c.fetches, func(f *fetching) bool {
		if !drop(f) {
			return false
		}
		if f.result.State != nil {
			results[f.Peer], ours = f.result, append(ours, f.subject.span)
		}
		f.ended = true // the detector is done with it
		c.endFetch(f)
		return true
	})
	return results, ours
}

// forgetQuestions frees what was held for a match that is closed.
func (c *Comparer) forgetQuestions(serial int) {
	c.dropFetches(func(f *fetching) bool { return f.Serial == serial })
	c.subjects = slices.DeleteFunc(c.subjects, func(s *subject) bool { return s.Serial == serial })
}

func (c *Comparer) expireQuestions() {
	for _, f := range c.fetches {
		if f.subject == nil && !f.ended && c.now()-f.since >= ownStatePatience {
			c.startFetch(f, c.newSubject(c.Find(f.Serial), &game.Pin{Tick: f.Tick}))
		}
	}
	c.subjects = slices.DeleteFunc(c.subjects, func(s *subject) bool { return c.now()-s.usedAt >= subjectIdle })
}
