package peer

import (
	"slices"
	"time"

	"github.com/wsxd/wsxd/proto"
)

// Between two hosts that take questions, the download of a tick's evidence is a
// fetch: it has no bytes of its own, and its open question is a download under it.

func (p *transfers) startFetch(tick uint32) {
	t := &download{item: evidenceItem(tick), askedAt: p.d.now, signAt: p.d.now, byQuestions: true}
	p.downloads = append(p.downloads, t)
	p.d.emit(Fetch{p.match.serial, tick, p.member.id})
}

// withHost reports a fetch that waits for our host, and not for the peer.
func (t *download) withHost() bool { return t.byQuestions && t.asking == nil }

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

// Ask puts a question of 1 to proto.ChunkSize bytes to the peer of a Fetch, whose host gets
// it in a Want. Each call gets exactly one Answer, which is absent if a further call comes first.
func (d *Detector) Ask(now time.Duration, fetch Fetch, question []byte) {
	d.now = now
	p, t := d.openFetch(fetch)
	if t == nil {
		d.emit(Answer{Fetch: fetch, Absent: "the fetch from the peer has ended"})
		return
	}
	p.cancelQuestion(t, "another question took its place")
	if len(question) == 0 || len(question) > proto.ChunkSize {
		d.emit(Answer{Fetch: fetch, Absent: "the question is empty or too long"})
		return
	}
	item := proto.Item{Tick: fetch.Tick, Subject: proto.SubjectAnswer, QuestionHash: proto.FNV(string(question))}
	t.askedAt, t.signAt, t.asking = now, now, &download{item: item, fetch: t, question: string(question)}
	p.start(t.asking)
	d.serviceAll()
}

// Fetched ends a Fetch, and makes an open question absent. If it went well, the
// Report names the peer as From. Otherwise the peer is asked for its packed evidence.
func (d *Detector) Fetched(now time.Duration, fetch Fetch, ok bool) {
	d.now = now
	p, t := d.openFetch(fetch)
	if t == nil {
		return
	}
	if ok {
		p.cancelQuestion(t, "the fetch from the peer has ended")
		t.done = true
	} else {
		p.dropDownload(t.item)
		p.startDownload(t.item)
	}
	d.serviceAll()
}

// deliverAnswers hands over the answers that are in, or will not come.
func (p *transfers) deliverAnswers() {
	// A fetch precedes its question, whose going thus does not move it.
	for n := 0; n < len(p.downloads); n++ {
		if t := p.downloads[n]; t.asking != nil && !t.asking.active() {
			p.deliverAnswer(t)
		}
	}
}

func (p *transfers) deliverAnswer(fetch *download) {
	q := fetch.asking
	fetch.asking = nil
	p.downloads = slices.DeleteFunc(p.downloads, func(t *download) bool { return t == q })
	p.d.emit(Answer{Fetch{p.match.serial, q.item.Tick, p.member.id}, q.data, q.failure})
}

func (p *transfers) cancelQuestion(fetch *download, why string) {
	if q := fetch.asking; q != nil {
		p.sendFinished(q.item)
		q.fail(why)
		p.deliverAnswer(fetch)
	}
}
