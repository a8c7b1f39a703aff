package peer

import (
	"hash/crc32"
	"slices"
	"time"

	"github.com/wsxd/wsxd/proto"
)

// blob is our profile, our evidence for one tick or an answer, shared by all who ask.
type blob struct {
	want Want
	// wantedBy is who asked first.
	wantedBy *member
	data     []byte
	checksum uint32
	usedAt   time.Duration
}

func (b *blob) ready() bool { return b.data != nil }

func (b *blob) fill(data []byte) { b.data, b.checksum = data, crc32.ChecksumIEEE(data) }

// upload is a peer's request for a blob.
type upload struct {
	to       *transfers
	item     proto.Item
	bare     bool
	question string
	blob     *blob
	// admitted: it has been counted as an answer. over: it has been removed.
	admitted, over, queued bool

	round         uint16
	cursor, limit uint32
	activeAt      time.Duration
}

func (u *upload) sendable() bool {
	return !u.over && u.admitted && u.cursor < min(u.limit, uint32(len(u.blob.data)))
}

func (p *transfers) onGet(get *proto.Get) {
	at := slices.IndexFunc(p.uploads, func(u *upload) bool { return u.item == get.Item && !u.bare })
	switch {
	case at >= 0 && get.Have == finished:
		p.removeUpload(p.uploads[at])
	case at >= 0:
		p.continueUpload(p.uploads[at], get)
	case get.Have != finished:
		p.onNewGet(get)
	}
}

func (p *transfers) onNewGet(get *proto.Get) {
	u := &upload{item: get.Item, question: get.Question, round: get.Round, cursor: get.Have, limit: get.Limit}
	_, known := p.match.history.find(get.Item.Tick)
	answerable := get.Item.Subject == proto.SubjectAnswer && p.d.config.Questions
	switch {
	case get.Item == profileItem:
		if p.count(requestProfile, p.member.replies.Take(p.d.now, 1)) {
			p.startUpload(u)
		}
	case get.Item.Subject != proto.SubjectEvidence && !answerable || !known:
		p.refuse(get.Item, 0)
	case answerable && get.Question == "":
		// We have forgotten the transfer. The peer's next probe has the question.
	default:
		if wait := p.chargeRequest(get.Item.Tick); wait > 0 {
			p.count(requestDetail, false)
			p.refuse(get.Item, wait)
		} else {
			p.startUpload(u)
		}
	}
}

// chargeRequest applies the limits that can be seen before the evidence is, and
// returns how long a request beyond them has to wait.
func (p *transfers) chargeRequest(tick uint32) (wait time.Duration) {
	m, now := p.member, p.d.now
	if len(p.uploads) >= maxUploads || p.d.openWants(m) >= maxUploads || !m.uploadStarts.Take(now, 1) {
		return probeAfter
	}
	// Any other tick may have to be pulled from the game.
	atHand := slices.Contains(p.match.pinned, tick) ||
		slices.ContainsFunc(p.match.blobs, func(b *blob) bool { return b.want.Tick == tick && b.want.Question != "" })
	if atHand || m.wants.Allow(now) {
		return 0
	}
	return m.wants.Wait(now)
}

// openWants counts what the host is still packing because of a member.
func (d *Detector) openWants(by *member) (count int) {
	for _, m := range d.matches {
		for _, b := range m.blobs {
			if b.wantedBy == by && !b.ready() {
				count++
			}
		}
	}
	return count
}

func (p *transfers) refuse(item proto.Item, retryAfter time.Duration) {
	if p.member.replies.Take(p.d.now, 1) {
		retryMs := (min(retryAfter, longestRefusal) + time.Millisecond - 1).Milliseconds()
		p.send(reliable, &proto.Refusal{MatchKey: p.dialect.key(), Item: item, RetryMs: uint32(retryMs)})
	}
}

func (p *transfers) startUpload(u *upload) {
	u.to, u.activeAt, u.blob = p, p.d.now, p.match.profile
	if u.item != profileItem {
		u.blob = p.match.blobFor(Want{p.match.serial, u.item.Tick, u.bare, u.question}, p.member)
	}
	p.uploads = append(p.uploads, u)
	if u.blob.ready() {
		u.admit()
	}
}

// blobFor returns the blob for a want, and asks for it if it is new.
func (m *match) blobFor(want Want, by *member) *blob {
	at := slices.IndexFunc(m.blobs, func(b *blob) bool { return b.want == want })
	if at < 0 {
		at, m.blobs = len(m.blobs), append(m.blobs, &blob{want: want, wantedBy: by})
		m.d.emit(want)
	}
	m.blobs[at].usedAt = m.d.now
	return m.blobs[at]
}

// Provide answers a Want. The detector keeps data; none says that there is no such thing.
func (d *Detector) Provide(now time.Duration, want Want, data []byte) {
	d.now = now
	m := d.matchOf(want.Serial)
	if m == nil {
		return
	}
	at := slices.IndexFunc(m.blobs, func(b *blob) bool { return b.want == want && !b.ready() })
	if at < 0 {
		return
	}
	b, largest := m.blobs[at], MaxEvidence
	if want.Bare {
		largest = proto.MaxDetail
	}
	var retryAfter time.Duration
	switch {
	case len(data) == 0 || len(data) > largest:
	case d.makeBlobRoom(len(data)):
		b.fill(data)
		b.usedAt = now
	default:
		retryAfter = longestRefusal
	}
	if !b.ready() {
		m.blobs = slices.DeleteFunc(m.blobs, func(other *blob) bool { return other == b })
	}
	for _, p := range m.remotes {
		for _, u := range slices.Clone(p.transfers.uploads) {
			if u.blob == b && b.ready() {
				u.admit()
			} else if u.blob == b {
				u.turnAway(retryAfter)
			}
		}
	}
	d.serviceAll()
}

// makeBlobRoom reports whether so many more bytes can be held, if need be in
// place of the blobs that nobody is fetching.
func (d *Detector) makeBlobRoom(size int) bool {
	held, count := size, 0
	for _, m := range d.matches {
		for _, b := range m.blobs {
			held, count = held+len(b.data), count+1
		}
	}
	for _, m := range d.matches {
		m.blobs = slices.DeleteFunc(m.blobs, func(b *blob) bool {
			spare := (held > evidenceBytes || count > spareBlobs) && b.ready() && !m.uploading(b)
			if spare {
				held, count = held-len(b.data), count-1
			}
			return spare
		})
	}
	return held <= evidenceBytes
}

func (m *match) uploading(b *blob) bool {
	return slices.ContainsFunc(m.remotes, func(p *remote) bool {
		return slices.ContainsFunc(p.transfers.uploads, func(u *upload) bool { return u.blob == b })
	})
}

// admit answers or refuses an upload whose blob is ready. The limit is charged
// here, at the answer, so that slow lookups cannot bunch answers up.
func (u *upload) admit() {
	p, m, now, size := u.to, u.to.member, u.to.d.now, len(u.blob.data)
	switch {
	case u.item == profileItem:
		u.admitted = true
	case u.bare:
		u.admitted = p.count(requestDetail, m.detailAnswers.Allow(now))
	default:
		u.admitted = p.count(requestDetail, m.uploadBytes.Take(now, size))
	}
	switch {
	case !u.admitted:
		u.turnAway(m.uploadBytes.Wait(now, size))
	case u.bare:
		u.sendDetail()
	default:
		u.activeAt = now
		u.enqueue()
	}
}

func (u *upload) turnAway(retryAfter time.Duration) {
	if !u.bare {
		u.to.refuse(u.item, retryAfter)
	}
	u.to.removeUpload(u)
}

func (p *transfers) continueUpload(u *upload, get *proto.Get) {
	probe := get.Round == u.round && get.Limit == u.limit
	if get.Round != u.round || get.Have > u.cursor {
		// What is sent again counts again. Beyond the limit, a later probe will go back.
		again := int64(min(u.cursor, uint32(len(u.blob.data)))) - int64(get.Have)
		if again > 0 && !p.member.uploadBytes.Take(p.d.now, int(again)) {
			return
		}
		u.round, u.cursor = get.Round, get.Have
	}
	if u.limit = get.Limit; !probe || !u.admitted {
		u.activeAt, u.blob.usedAt = p.d.now, p.d.now
	}
	if probe && !u.sendable() && p.member.replies.Take(p.d.now, 1) {
		u.sendPiece(0)
	}
	u.enqueue()
}

func (u *upload) enqueue() {
	if !u.queued && u.sendable() {
		u.queued = true
		u.to.d.uploadTurns = append(u.to.d.uploadTurns, u)
	}
}

// nextUpload picks whose piece goes next, or -1. Equal shares would have all finish
// last, so most go to the one that lacks least; the rest keep the others alive.
func (d *Detector) nextUpload() int {
	best := -1
	for at, u := range d.uploadTurns {
		if (best < 0 || u.remaining() < d.uploadTurns[best].remaining()) && d.hasRoom(u.to.member, bulkEvidence) {
			if best = at; d.piecesSent%fairShare == 0 {
				break
			}
		}
	}
	return best
}

func (u *upload) remaining() int { return len(u.blob.data) - int(u.cursor) }

// pumpUploads serves the open transfers, a piece at a time.
func (d *Detector) pumpUploads() {
	// One that is over would hold on to its blob until its turn.
	d.uploadTurns = slices.DeleteFunc(d.uploadTurns, func(u *upload) bool { return u.over })
	for len(d.uploadTurns) > 0 && d.ready(d.evidenceBytes) {
		at := d.nextUpload()
		if at < 0 {
			return
		}
		u := d.uploadTurns[at]
		d.uploadTurns, u.queued = slices.Delete(d.uploadTurns, at, at+1), false
		if u.sendable() && d.admitsBulk(u.to.member, bulkEvidence) {
			before := len(d.buffer)
			d.piecesSent++
			if u.bare {
				u.sendChunk()
			} else {
				u.sendPiece(min(proto.ChunkSize, u.limit-u.cursor))
			}
			d.evidenceBytes.Take(d.now, len(d.buffer)-before)
			u.activeAt, u.blob.usedAt = d.now, d.now
			u.enqueue()
		}
	}
}

func (u *upload) sendPiece(size uint32) {
	total := uint32(len(u.blob.data))
	offset := min(u.cursor, total)
	data := u.blob.data[offset:min(offset+size, total)]
	u.to.send(reliable, &proto.Piece{
		MatchKey: u.to.dialect.key(), Item: u.item, Round: u.round,
		Total: total, Checksum: u.blob.checksum, Offset: offset, Data: data,
	})
	u.cursor += uint32(len(data))
}

func (p *transfers) removeUpload(u *upload) {
	u.over = true
	p.uploads = slices.DeleteFunc(p.uploads, func(other *upload) bool { return other == u })
}

func (p *transfers) dropUploads() {
	for _, u := range p.uploads {
		u.over = true
	}
	p.uploads = nil
}

func (p *transfers) sweepUploads() {
	p.uploads = slices.DeleteFunc(p.uploads, func(u *upload) bool {
		u.over = p.d.due(u.activeAt + uploadIdle)
		return u.over
	})
}

// sweepBlobs frees evidence that nobody has asked for in a while.
func (m *match) sweepBlobs() {
	m.blobs = slices.DeleteFunc(m.blobs, func(b *blob) bool { return m.d.due(b.usedAt + uploadIdle) })
}
