package daemon

import (
	"hash/maphash"

	"github.com/wsxd/wsxd/proto"
)

// veil shifts the two numbers in Progress that last as long as the detector, by
// another amount for each of our member ids: they would link us across lobbies.
type veil struct {
	seed    maphash.Seed
	decoder proto.Decoder
}

func (v *veil) apply(memberID uint64, data []byte) []byte {
	packet, _ := v.decoder.Decode(data) // nil on an error
	progress, isProgress := packet.(*proto.Progress)
	if !isProgress {
		return data
	}
	shift := maphash.Comparable(v.seed, memberID)
	progress.Instance += uint32(shift)
	progress.Sequence += uint32(shift >> 32)
	return progress.Append(nil)
}
