package transport

import (
	"encoding/binary"
	"fmt"
	"io"
)

// After the hellos, the stream is a series of frames. Each starts with a big-endian u16:
//
//	0 to MaxPacket  a packet of that many bytes follows; an empty one is acknowledged but not delivered
//	frameResume     u64: the number of the next packet, counted from 0 over all of a link's connections
//	frameAck        u64: how many packets have been delivered
const (
	frameResume = 0xfffe
	frameAck    = 0xffff
)

type frame struct {
	// kind is frameResume, frameAck or a packet's length.
	kind   uint16
	number uint64
	packet []byte
}

func appendPacketFrame(stream, packet []byte) []byte {
	return append(binary.BigEndian.AppendUint16(stream, uint16(len(packet))), packet...)
}

func appendNumberFrame(stream []byte, kind uint16, number uint64) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint16(stream, kind), number)
}

func readFrame(stream io.Reader) (frame, error) {
	var head [8]byte
	if _, err := io.ReadFull(stream, head[:2]); err != nil {
		return frame{}, err
	}
	f := frame{kind: binary.BigEndian.Uint16(head[:])}
	var err error
	switch {
	case f.kind == frameResume || f.kind == frameAck:
		_, err = io.ReadFull(stream, head[:])
		f.number = binary.BigEndian.Uint64(head[:])
	case f.kind <= MaxPacket:
		f.packet = make([]byte, f.kind)
		_, err = io.ReadFull(stream, f.packet)
	default:
		err = fmt.Errorf("a packet of %d bytes is over the limit of %d", f.kind, MaxPacket)
	}
	return f, err
}
