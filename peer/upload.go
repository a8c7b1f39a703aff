package peer

import (
	"hash/crc32"
	"slices"
	"time"

	"github.com/wsxd/wsxd/proto"
)

// blob is our profile, or our evidence for one tick, shared by all who ask.
type blob struct {
	want     Want
	data     []byte
	checksum uint32
	usedAt   time.Duration
}

func (b *blob) ready() bool { return b.data != nil }

func (b *blob) fill(data []byte) { b.data, b.checksum = data, crc32.ChecksumIEEE(data) }

// upload is a peer's request for a blob.
type upload struct {
	to   *transfers
	item proto.Item
	bare bool
	blob *blob
	// admitted: it has been counted as an answer. over: it has been removed.
	admitted, over, queued bool

	round         uint16
	cursor, limit uint32
	sentBytes     int
	activeAt      time.Duration
}

func (u *upload) sendable() bool {
	// A peer that keeps rewinding gets no more than a few copies' worth.
	const slack = 64 * transferWindow
	return !u.over && u.admitted && u.cursor < min(u.limit, uint32(len(u.blob.data))) &&
		u.sentBytes < 2*len(u.blob.data)+slack
}

// mayWantEvidence applies the limits that can be seen before the evidence is.
func (p *transfers) mayWantEvidence() bool {
	m, now := p.member, p.d.now
	return m.detailAnswers.Wait(now) == 0 && m.wants.Allow(now) || p.count(requestDetail, false)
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
	m, now := p.member, p.d.now
	u := &upload{item: get.Item, round: get.Round, cursor: get.Have, limit: get.Limit}
	_, known := p.match.history.find(get.Item.Tick)
	switch {
	case get.Item == profileItem:
		if p.count(requestProfile, m.replies.Take(now, 1)) {
			p.startUpload(u)
		}
	case get.Item.Subject != proto.SubjectEvidence || !known:
		p.refuse(get.Item, 0)
	case p.mayWantEvidence():
		p.startUpload(u)
	default:
		p.refuse(get.Item, max(m.detailAnswers.Wait(now), m.wants.Wait(now)))
	}
}

func (p *transfers) refuse(item proto.Item, retryAfter time.Duration) {
	if p.member.replies.Take(p.d.now, 1) {
		retryMs := (retryAfter + time.Millisecond - 1).Milliseconds()
		p.send(reliable, &proto.Refusal{MatchKey: p.dialect.key(), Item: item, RetryMs: uint32(retryMs)})
	}
}

func (p *transfers) startUpload(u *upload) {
	u.to, u.activeAt, u.blob = p, p.d.now, p.match.profile
	if u.item != profileItem {
		u.blob = p.match.blobFor(Want{p.match.serial, u.item.Tick, u.bare})
	}
	p.uploads = append(p.uploads, u)
	if u.blob.ready() {
		u.admit()
	}
}

// blobFor returns the blob for a want, and asks for it if it is new.
func (m *match) blobFor(want Want) *blob {
	at := slices.IndexFunc(m.blobs, func(b *blob) bool { return b.want == want })
	if at < 0 {
		at, m.blobs = len(m.blobs), append(m.blobs, &blob{want: want})
		m.d.emit(want)
	}
	m.blobs[at].usedAt = m.d.now
	return m.blobs[at]
}

// Provide answers a Want. The detector keeps data; nil says that there is none.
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
	b, room := m.blobs[at], min(MaxEvidence, evidenceBytes-d.blobBytes())
	if want.Bare {
		room = min(room, proto.MaxDetail)
	}
	if len(data) > 0 && len(data) <= room {
		b.fill(data)
	} else {
		m.blobs = slices.Delete(m.blobs, at, at+1)
	}
	for _, p := range m.remotes {
		for _, u := range slices.Clone(p.transfers.uploads) {
			if u.blob == b {
				u.admit()
			}
		}
	}
	d.serviceAll()
}

func (d *Detector) blobBytes() (total int) {
	for _, m := range d.matches {
		for _, b := range m.blobs {
			total += len(b.data)
		}
	}
	return total
}

// admit answers or refuses an upload whose blob has been looked for. The limit
// is charged here, at the answer, so that slow lookups cannot bunch answers up.
func (u *upload) admit() {
	p, now := u.to, u.to.d.now
	u.admitted = u.blob.ready() && (u.item == profileItem || p.count(requestDetail, p.member.detailAnswers.Allow(now)))
	switch {
	case u.admitted && !u.bare:
		u.activeAt = now
		u.enqueue()
		return
	case u.admitted:
		u.sendDetail()
		return
	case !u.bare && u.blob.ready():
		p.refuse(u.item, p.member.detailAnswers.Wait(now))
	case !u.bare:
		p.refuse(u.item, 0)
	}
	p.removeUpload(u)
}

func (p *transfers) continueUpload(u *upload, get *proto.Get) {
	probe := get.Round == u.round && get.Limit == u.limit
	if get.Round != u.round || get.Have > u.cursor {
		u.round, u.cursor = get.Round, get.Have
	}
	if u.limit = get.Limit; !probe {
		u.activeAt = p.d.now
	}
	if probe && u.admitted && !u.sendable() && p.member.replies.Take(p.d.now, 1) {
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

// pumpUploads serves the open transfers in turn, a piece each.
func (d *Detector) pumpUploads() {
	for len(d.uploadTurns) > 0 && d.ready(d.evidenceBytes) {
		at := slices.IndexFunc(d.uploadTurns, func(u *upload) bool { return d.admitsBulk(u.to.member, bulkEvidence) })
		if at < 0 {
			return
		}
		u := d.uploadTurns[at]
		d.uploadTurns, u.queued = slices.Delete(d.uploadTurns, at, at+1), false
		if u.sendable() {
			before := len(d.buffer)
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
	u.sentBytes += len(data)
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
