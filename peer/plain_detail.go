package peer

import (
	"math/bits"

	"github.com/wsxd/wsxd/proto"
)

func chunkCount(size int) int { return (size + proto.ChunkSize - 1) / proto.ChunkSize }

// askDetail sends a plain peer a DETAIL?, once for a tick.
func (p *transfers) askDetail(tick uint32) {
	if item := evidenceItem(tick); p.download(item) == nil {
		p.downloads = append(p.downloads, &download{item: item, askedAt: p.d.now, bare: true})
		p.send(reliable, &proto.DetailRequest{MatchKey: p.dialect.key(), Tick: tick})
	}
}

func (p *transfers) onDetail(chunk *proto.Detail) {
	t := p.activeDownload(evidenceItem(chunk.Tick), true)
	if t == nil {
		return
	}
	offset, total := int(chunk.Index)*proto.ChunkSize, int(chunk.Total)
	if int(chunk.Count) != chunkCount(total) || len(chunk.Data) != min(proto.ChunkSize, total-offset) {
		t.trouble = "the sizes in the peer's DETAIL packets did not agree"
		p.d.dropped[dropMalformed]++
		return
	}
	if chunk.Total != t.total {
		t.total, t.data, t.chunks = chunk.Total, make([]byte, total), 0
	}
	copy(t.data[offset:], chunk.Data)
	if bit := uint64(1) << chunk.Index; t.chunks&bit == 0 {
		t.chunks, t.dataAt = t.chunks|bit, p.d.now
	}
	t.done = bits.OnesCount64(t.chunks) == int(chunk.Count)
}

func (p *transfers) onDetailRequest(tick uint32) {
	m, now := p.member, p.d.now
	if _, found := p.match.history.find(tick); found && (m.detailAnswers.Wait(now) == 0 && m.wants.Allow(now) || p.count(requestDetail, false)) {
		p.activeAt = now
		p.startUpload(&upload{item: evidenceItem(tick), bare: true})
	}
}

// sendDetail answers a DETAIL?. Unless the link has a pace it does so in one go:
// the limit of four a minute is pace enough.
func (u *upload) sendDetail() {
	u.limit, u.activeAt = uint32(len(u.blob.data)), u.to.d.now
	for u.to.member.pace == nil && u.sendable() {
		u.sendChunk()
	}
	u.enqueue()
}

func (u *upload) sendChunk() {
	p, end := u.to, min(u.cursor+proto.ChunkSize, u.limit)
	p.send(reliable, &proto.Detail{
		MatchKey: p.dialect.key(), Tick: u.item.Tick, Total: u.limit, Data: u.blob.data[u.cursor:end],
		Index: uint16(u.cursor / proto.ChunkSize), Count: uint16(chunkCount(int(u.limit))),
	})
	if u.cursor, p.activeAt = end, p.d.now; end == u.limit {
		p.removeUpload(u)
	}
}
