package sim

import (
	"bytes"
	"encoding/binary"
	"slices"
	"time"

	"github.com/wsxd/wsxd/peer"
)

// fetch is a daemon's conversation with one peer. It asks for the first part of the
// evidence, and then for the other parts at once. Now and then it gives up instead.
type fetch struct {
	parts [][]byte
	// open counts the calls of Ask that await their answer, by question.
	open map[string]int
	// closed: Fetched has been called. whole: with ok.
	closed, whole bool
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

func partQuestion(part, parts int) []byte {
	return binary.BigEndian.AppendUint16([]byte{byte(part)}, uint16(parts))
}

func partOf(evidence, question []byte) []byte {
	part, parts := int(question[0]), int(binary.BigEndian.Uint16(question[1:]))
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
	f := &fetch{parts: make([][]byte, 1+m.random.IntN(7)), open: map[string]int{}}
	if old := m.fetches[e]; old != nil {
		f.open = old.open // a vote that was dropped has been opened again
	}
	m.fetches[e] = f
	m.later(m.PackTime, func(d *peer.Detector) { m.ask(d, e, f, 0, 1) })
}

func (m *machine) ask(d *peer.Detector, e peer.Fetch, f *fetch, from, to int) {
	for part := from; part < to && m.fetches[e] == f; part++ {
		question := partQuestion(part, len(f.parts))
		f.open[string(question)]++
		d.Ask(m.now, e, question)
	}
}

func (m *machine) takeAnswer(e peer.Answer) {
	f := m.fetches[e.Fetch]
	if f == nil || f.open[string(e.Question)] == 0 || (e.Data == nil) == (e.Absent == "") {
		m.failf("player %d has an answer too many, or one with data and a reason for its absence, or neither", m.number)
		return
	}
	f.open[string(e.Question)]--
	if e.Data != nil && !bytes.Equal(e.Data, partOf(m.evidence(playerOf(e.Fetch.Peer), m.serialBase+e.Fetch.Serial-1, e.Fetch.Tick), e.Question)) {
		m.failf("player %d has the wrong answer from %d", m.number, playerOf(e.Fetch.Peer))
	}
	part := int(e.Question[0])
	if f.closed || !bytes.Equal(e.Question, partQuestion(part, len(f.parts))) {
		return
	}
	failed := e.Data == nil || m.random.IntN(30) == 0
	if !failed {
		f.parts[part] = e.Data[len(e.Question):]
	}
	if f.closed = failed || !slices.ContainsFunc(f.parts, func(p []byte) bool { return p == nil }); f.closed {
		m.later(0, func(d *peer.Detector) {
			if f.whole = !failed; m.fetches[e.Fetch] == f {
				d.Fetched(m.now, e.Fetch, f.whole)
			}
		})
	} else if part == 0 {
		m.later(0, func(d *peer.Detector) { m.ask(d, e.Fetch, f, 1, len(f.parts)) })
	}
}

// addFetched gives a report's groups the evidence that was fetched for them.
func (m *machine) addFetched(r *peer.Report) {
	for n, g := range r.Groups {
		if f := m.fetches[peer.Fetch{Serial: r.Serial, Tick: r.Tick, Peer: g.From}]; f != nil && f.whole && g.Absent == "" && g.Evidence == nil {
			r.Groups[n].Evidence = slices.Concat(f.parts...)
		}
	}
}

func (m *machine) checkAllAnswered() {
	for _, f := range m.fetches {
		for _, open := range f.open {
			if open > 0 {
				m.failf("a question of player %d was never answered", m.number)
			}
		}
	}
}
