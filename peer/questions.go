package peer

import (
	"slices"
	"time"

	"github.com/wsxd/wsxd/proto"
)

// Between two hosts that take questions, the download of a tick's evidence is a
// fetch: it has no bytes of its own, and each question is a download under it.

func (p *transfers) startFetch(tick uint32) {
	t := &download{item: evidenceItem(tick), askedAt: p.d.now, signAt: p.d.now, byQuestions: true}
	p.downloads = append(p.downloads, t)
	p.d.emit(Fetch{p.match.serial, tick, p.member.id})
}

// withHost reports a fetch that waits for our host, and not for the peer.
func (t *download) withHost() bool { return t.byQuestions && len(t.questions) == 0 }

// openFetch returns a fetch that has not ended, or nil.
func (d *Detector) openFetch(fetch Fetch) (*transfers, *download) {
	if m := d.matchOf(fetch.Serial); m != nil {
		for _, p := range m.remotes {
			if t := p.transfers.download(evidenceItem(fetch.Tick)); p.member.id == fetch.Peer && t != nil && t.byQuestions && t.active() {
				return &p.transfers, t
			}
		}
	}
	return nil, nil
}

// Ask puts a question of 1 to MaxQuestion bytes to the peer of a Fetch, whose host
// gets it in a Want. Each call gets exactly one Answer, in any order. A fetch can have
// 256 questions open.
func (d *Detector) Ask(now time.Duration, fetch Fetch, question []byte) {
	d.now = now
	answer := Answer{Fetch: fetch, Question: slices.Clone(question)}
	p, t := d.openFetch(fetch)
	switch {
	case t == nil:
		answer.Absent = "the fetch from the peer has ended"
	case len(question) == 0 || len(question) > MaxQuestion:
		answer.Absent = "the question is empty or too long"
	case len(t.questions) >= maxQuestions:
		answer.Absent = "too many questions are open"
	default:
		p.ask(t, string(question))
		d.serviceAll()
		return
	}
	d.emit(answer)
}

func (p *transfers) ask(fetch *download, question string) {
	if fetch.withHost() {
		fetch.askedAt, fetch.signAt = p.d.now, p.d.now
	}
	item := proto.Item{Tick: fetch.item.Tick, Subject: proto.SubjectAnswer, QuestionHash: proto.FNV(question)}
	if at := slices.IndexFunc(fetch.questions, func(q *download) bool { return q.item == item }); at >= 0 {
		fetch.questions[at].askers++
	} else {
		fetch.questions = append(fetch.questions, &download{item: item, fetch: fetch, question: question, askers: 1})
	}
}

// Fetched ends a Fetch, and makes its open questions absent. If it went well, the
// Report names the peer as From. Otherwise the peer is asked for its packed evidence.
func (d *Detector) Fetched(now time.Duration, fetch Fetch, ok bool) {
	d.now = now
	p, t := d.openFetch(fetch)
	if t == nil {
		return
	}
	if ok {
		p.cancelQuestions(t)
		t.done = true
	} else {
		p.dropDownload(t.item)
		p.startDownload(t.item)
	}
	d.serviceAll()
}

// serviceQuestions hands over the answers that are in, and sends further questions.
func (p *transfers) serviceQuestions() {
	// A fetch precedes its questions, so their coming and going does not move it.
	for n := 0; n < len(p.downloads); n++ {
		if t := p.downloads[n]; t.byQuestions {
			p.deliverAnswers(t)
			p.sendQuestions(t)
		}
	}
}

func (p *transfers) sendQuestions(fetch *download) {
	for _, q := range fetch.questions[:min(len(fetch.questions), questionWindow)] {
		if p.download(q.item) == nil {
			p.start(q)
		}
	}
}

func (p *transfers) deliverAnswers(fetch *download) {
	fetch.questions = slices.DeleteFunc(fetch.questions, func(q *download) bool {
		if !fetch.active() {
			q.fail(fetch.failure)
		}
		if q.active() {
			return false
		}
		p.downloads = slices.DeleteFunc(p.downloads, func(t *download) bool { return t == q })
		for range q.askers {
			p.d.emit(Answer{Fetch{p.match.serial, q.item.Tick, p.member.id}, []byte(q.question), q.data, q.failure})
		}
		return true
	})
}

func (p *transfers) cancelQuestions(fetch *download) {
	for _, q := range fetch.questions {
		if q.active() && p.download(q.item) != nil {
			p.sendFinished(q.item)
		}
		q.fail(q.whyAbsent())
	}
	p.deliverAnswers(fetch)
}
