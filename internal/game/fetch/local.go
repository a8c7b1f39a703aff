package fetch

import "github.com/wsxd/wsxd/internal/model"

// Twins holds the digests of states that several sides have. They must share a Redactor and a goroutine. Its zero value is ready.
type Twins struct {
	digests map[twinKey]digests
}

type twinKey struct {
	fingerprint uint64
	blind       bool
}

func (s *Side) twinKey(tick model.Tick, blind bool) twinKey {
	if s.Twins == nil || tick == s.Tick { // the verdict's state may have been pulled
		return twinKey{}
	}
	return twinKey{s.Fingerprint(tick), blind}
}

func (t *Twins) find(key twinKey) (d digests, known bool) {
	if key.fingerprint != 0 {
		d, known = t.digests[key]
	}
	return d, known
}

func (t *Twins) add(key twinKey, d digests) {
	if key.fingerprint == 0 {
		return
	}
	if t.digests == nil || len(t.digests) >= 4*maxCompared {
		t.digests = map[twinKey]digests{}
	}
	t.digests[key] = d
}

// Search looks for the first differing tick of two sides on one machine, just as between two. It returns nil if it cannot.
func Search(ours, theirs *Side) *model.Search {
	var server Server
	f := New(ours, true)
	defer f.Stop()
	for question := f.Step(nil, nil); question != nil && f.History.Search == nil; {
		question = f.Step(server.Answer(0, theirs, question), nil)
	}
	return f.History.Search
}
