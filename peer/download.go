package peer

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"time"

	"github.com/wsxd/wsxd/proto"
)

var profileItem = proto.Item{Subject: proto.SubjectProfile}

func evidenceItem(tick uint32) proto.Item {
	return proto.Item{Tick: tick, Subject: proto.SubjectEvidence}
}

const (
	// finished, as both Have and Limit of a Get, ends a transfer.
	finished   = math.MaxUint32
	maxProfile = MaxEnvironment + 16<<10
)

// transfers moves evidence and profiles to and from one peer.
type transfers struct {
	*remote
	downloads []*download
	uploads   []*upload
}

func (p *transfers) repeatNow() {
	for _, t := range p.downloads {
		t.probe = backoff{}
	}
}

// download is something that we have asked a peer for.
//
// From an extended peer it comes in order, within a window that we move. As
// with fetched ticks, a piece is asked for again only when a later one proves
// it lost, so a slow lane never fills with copies.
type download struct {
	item proto.Item
	// signAt is the peer's latest sign that it is working on it, be that data or not.
	askedAt, signAt, dataAt time.Duration
	data                    []byte
	total, checksum         uint32
	done                    bool
	// failure is why it was given up, and trouble why it may yet fail.
	failure, trouble string

	round uint16
	limit uint32
	probe backoff

	// byQuestions marks evidence that the host fetches, and asking is its open question.
	byQuestions bool
	asking      *download
	// A question has its fetch and its text.
	fetch    *download
	question string

	// bare marks a DETAIL record; chunks has a bit for each one that came.
	bare   bool
	chunks uint64
}

func (t *download) active() bool { return !t.done && t.failure == "" }

func (t *download) fail(why string) {
	if t.active() {
		t.failure, t.data = why, nil
	}
}

// noteSign takes a sign of life, which also stands for the question's fetch.
func (t *download) noteSign(now time.Duration, trouble string) {
	t.signAt, t.trouble = now, trouble
	if t.fetch != nil {
		t.fetch.signAt, t.fetch.dataAt = now, max(t.fetch.dataAt, t.dataAt)
	}
}

func (t *download) whyAbsent() string {
	if t.asking != nil {
		return t.asking.whyAbsent()
	}
	fallback := "the peer did not answer in time"
	switch {
	case len(t.data) > 0 && t.bare:
		fallback = "only a part of the peer's detail arrived in time"
	case len(t.data) > 0:
		fallback = fmt.Sprintf("only %d of %d bytes arrived in time", len(t.data), t.total)
	case t.withHost():
		fallback = "the peer's detail was still being put together"
	case t.bare:
		fallback += ": it has no detail for this tick, or one above 64 KB, or has given its four a minute"
	}
	return cmp.Or(t.failure, t.trouble, fallback)
}

func (p *transfers) download(item proto.Item) *download {
	for _, t := range p.downloads {
		if t.item == item {
			return t
		}
	}
	return nil
}

func (p *transfers) startDownload(item proto.Item) { p.start(&download{item: item}) }

func (p *transfers) start(t *download) {
	t.askedAt, t.signAt, t.limit = p.d.now, p.d.now, transferWindow
	p.downloads = append(p.downloads, t)
	p.sendGet(t, t.question)
}

// sendGet needs the question only where the peer may not know of the transfer.
func (p *transfers) sendGet(t *download, question string) {
	p.send(reliable, &proto.Get{
		MatchKey: p.dialect.key(), Item: t.item, Round: t.round, Have: uint32(len(t.data)), Limit: t.limit, Question: question,
	})
	t.probe.arm(p.d.now, probeAfter, 4*probeAfter)
	p.d.wakeAt(t.probe.at)
}

func (p *transfers) sendFinished(item proto.Item) {
	p.send(reliable, &proto.Get{MatchKey: p.dialect.key(), Item: item, Have: finished, Limit: finished})
}

// cancelDownload stops a transfer that has not ended.
func (p *transfers) cancelDownload(item proto.Item) {
	t := p.download(item)
	if t == nil || !t.active() {
		return
	}
	if t.byQuestions {
		p.cancelQuestion(t, t.whyAbsent())
	} else if !t.bare {
		p.sendFinished(item)
	}
	t.fail("the transfer was cancelled")
}

func (p *transfers) dropDownload(item proto.Item) {
	p.cancelDownload(item)
	p.downloads = slices.DeleteFunc(p.downloads, func(t *download) bool { return t.item == item })
}

// abandon is for a peer that is out of reach.
func (p *transfers) abandon() {
	p.dropUploads()
	p.downloads = slices.DeleteFunc(p.downloads, func(t *download) bool { return t.item == profileItem })
	for _, t := range p.downloads {
		if p.member.present {
			t.fail("the peer's match was over before its detail arrived")
		} else {
			t.fail("the peer left before its detail arrived")
		}
	}
	p.deliverAnswers()
}

func (p *transfers) awaitingProfile() bool {
	if p.profileKnown || !p.member.extended || !p.heard || !p.live() {
		return false
	}
	t := p.download(profileItem)
	return t == nil || t.active()
}

func (p *transfers) service() {
	if p.listening && p.awaitingProfile() && p.download(profileItem) == nil {
		p.startDownload(profileItem)
	}
	p.deliverAnswers()
	for _, t := range p.downloads {
		if t.active() && !t.bare && !t.byQuestions && p.d.due(t.probe.at) {
			p.sendGet(t, t.question)
		}
	}
	if len(p.uploads) > 0 {
		p.sweepUploads()
	}
}

func (p *transfers) activeDownload(item proto.Item, bare bool) *download {
	if t := p.download(item); t != nil && t.active() && t.bare == bare && !t.byQuestions {
		return t
	}
	p.d.dropped[dropUnasked]++
	return nil
}

func (p *transfers) onPiece(piece *proto.Piece) {
	t := p.activeDownload(piece.Item, false)
	if t == nil {
		return
	}
	if piece.Total == 0 {
		t.noteSign(p.d.now, "the peer was still packing its detail, or waiting for its game to give it")
		return
	}
	if piece.Total != t.total || piece.Checksum != t.checksum {
		// This is the first piece, or the peer has packed its evidence anew.
		t.data, t.total, t.checksum, t.trouble = nil, piece.Total, piece.Checksum, ""
		if !p.d.hasRoomFor(t) {
			t.fail(fmt.Sprintf("its %d bytes are more than is accepted", t.total))
			p.sendFinished(t.item)
			return
		}
	}
	switch have := uint32(len(t.data)); {
	case piece.Offset > have && piece.Round == t.round:
		t.round++
		t.limit = have + transferWindow
		p.sendGet(t, "")
	case piece.Offset == have && len(piece.Data) > 0:
		p.appendPiece(t, piece.Data)
	}
}

func (p *transfers) appendPiece(t *download, data []byte) {
	t.data, t.dataAt = append(t.data, data...), p.d.now
	t.noteSign(p.d.now, "")
	t.probe = backoff{at: p.d.now + probeAfter}
	have := uint32(len(t.data))
	if have < t.total {
		if have+transferWindow*3/4 >= t.limit {
			t.limit = have + transferWindow
			p.sendGet(t, "")
		}
		return
	}
	p.sendFinished(t.item)
	if crc32.ChecksumIEEE(t.data) != t.checksum {
		t.fail("the peer's detail arrived damaged")
		return
	}
	t.done = true
	if t.item == profileItem {
		p.takeProfile(t.data)
	}
}

func (d *Detector) hasRoomFor(t *download) bool {
	if t.item == profileItem {
		return t.total <= maxProfile
	}
	var reserved uint64
	for _, m := range d.matches {
		for _, p := range m.remotes {
			for _, other := range p.transfers.downloads {
				if other.failure == "" {
					reserved += uint64(other.total)
				}
			}
		}
	}
	return t.total <= MaxEvidence && reserved <= evidenceBytes
}

func (p *transfers) takeProfile(data []byte) {
	profile, err := proto.ParseProfile(data)
	if err != nil {
		p.d.dropped[dropMalformed]++
		return
	}
	p.profileKnown, p.contributors, p.environment = true, profile.Contributors, profile.Environment
	p.dropDownload(profileItem)
	if len(p.environment) > 0 {
		p.d.emit(Environment{p.match.serial, p.member.id, p.environment})
	}
}

func (p *transfers) onRefusal(refusal *proto.Refusal) {
	t := p.activeDownload(refusal.Item, false)
	if t == nil {
		return
	}
	if refusal.RetryMs == 0 {
		t.fail("the peer does not have the detail of this tick: its game gave none, or it is no longer kept")
		return
	}
	// 0.1.0 gives four details a minute, and has closed the match before a long wait is over.
	wait := time.Duration(refusal.RetryMs) * time.Millisecond
	if wait >= reportWait {
		t.fail("the peer has given its four details a minute")
		return
	}
	t.noteSign(p.d.now, "the peer had reached its limit on evidence")
	t.probe.at = p.d.now + wait
}
