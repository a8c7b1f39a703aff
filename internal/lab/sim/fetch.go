package sim

import (
	"bytes"
	"slices"
	"time"

	"github.com/wsxd/wsxd/peer"
)

// fetch is a daemon's conversation with one peer. It asks for the evidence part by
// part. Now and then it gives up instead.
type fetch struct {
	parts int
	got   [][]byte
	// asking says that a call of Ask awaits its answer, and whole that Fetched was called with ok.
	asking, whole bool
}

// later runs a step of the daemon after a while, unless it has been replaced by then.
func (m *machine) later(longest time.Duration, step func(*peer.Detector)) {
	d := m.detector
	m.at(m.now+time.Duration(m.random.Int64N(int64(longest+30*time.Millisecond))), func() {
		if d != nil && m.detector == d {
			step(d)
			m.drain()
		}
	})
}

func partQuestion(part, parts int) []byte { return []byte{byte(part), byte(parts)} }

func partOf(evidence, question []byte) []byte {
	part, parts := int(question[0]), int(question[1])
	// The question is echoed, since an answer cannot be empty.
	return slices.Concat(question, evidence[len(evidence)*part/parts:len(evidence)*(part+1)/parts])
}

func (m *machine) provide(match int, want peer.Want) {
	if want.Question != "" && !m.Questions {
		m.failf("player %d takes no questions, and got one", m.number)
	}
	m.later(m.PackTime, func(d *peer.Detector) {
		data := m.evidence(m.number, match, want.Tick)
		if want.Question != "" {
			data = partOf(data, []byte(want.Question))
		}
		d.Provide(m.now, want, data)
	})
}

func (m *machine) beginFetch(e peer.Fetch) {
	if !m.Questions || !m.Players[playerOf(e.Peer)].Questions {
		m.failf("player %d is to ask %d, though one takes no questions", m.number, playerOf(e.Peer))
	}
	m.checkAnswered(m.fetches[e]) // a vote that was dropped may be opened again
	f := &fetch{parts: 1 + m.random.IntN(7)}
	m.fetches[e] = f
	m.stepFetch(e, f, m.PackTime, false)
}

// stepFetch asks for the next part, or ends the fetch.
func (m *machine) stepFetch(e peer.Fetch, f *fetch, within time.Duration, failed bool) {
	m.later(within, func(d *peer.Detector) {
		switch {
		case m.fetches[e] != f:
		case failed || len(f.got) == f.parts:
			f.whole = !failed
			d.Fetched(m.now, e, f.whole)
		default:
			f.asking = true
			d.Ask(m.now, e, partQuestion(len(f.got), f.parts))
		}
	})
}

func (m *machine) takeAnswer(e peer.Answer) {
	f := m.fetches[e.Fetch]
	if f == nil || !f.asking || (e.Data == nil) == (e.Absent == "") {
		m.failf("player %d has an answer too many, or one with data and a reason for its absence, or neither", m.number)
		return
	}
	if f.asking = false; e.Data != nil {
		from, question := playerOf(e.Fetch.Peer), partQuestion(len(f.got), f.parts)
		if !bytes.Equal(e.Data, partOf(m.evidence(from, m.serialBase+e.Fetch.Serial-1, e.Fetch.Tick), question)) {
			m.failf("player %d has the wrong answer from %d", m.number, from)
			return
		}
		f.got = append(f.got, e.Data[len(question):])
	}
	m.stepFetch(e.Fetch, f, 0, e.Data == nil || m.random.IntN(30) == 0)
}

// addFetched gives a report's groups the evidence that was fetched for them.
func (m *machine) addFetched(r *peer.Report) {
	for n, g := range r.Groups {
		if f := m.fetches[peer.Fetch{Serial: r.Serial, Tick: r.Tick, Peer: g.From}]; f != nil && f.whole && g.Absent == "" && g.Evidence == nil {
			r.Groups[n].Evidence = slices.Concat(f.got...)
		}
	}
}

func (m *machine) checkAnswered(f *fetch) {
	if f != nil && f.asking {
		m.failf("a question of player %d was never answered", m.number)
	}
}
