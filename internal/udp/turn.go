package udp

import (
	"crypto/sha1"
	"encoding/binary"
	"errors"
	"io"
	"net"

	"github.com/pion/stun/v2"
)

// A TURN channel's packet is a u16 number whose top bits are 01, a u16 length, and the data.
const channelHeader = 4

// ChannelData wraps data for a TURN channel.
func ChannelData(channel uint16, data []byte) []byte {
	packet := binary.BigEndian.AppendUint16(make([]byte, 0, channelHeader+len(data)), channel)
	return append(binary.BigEndian.AppendUint16(packet, uint16(len(data))), data...)
}

// CutChannelData unwraps a TURN channel's packet, which may be padded.
func CutChannelData(packet []byte) (channel uint16, data []byte, ok bool) {
	if len(packet) < channelHeader || packet[0]>>6 != 1 {
		return 0, nil, false
	}
	end := channelHeader + int(binary.BigEndian.Uint16(packet[2:]))
	if end > len(packet) {
		return 0, nil, false
	}
	return binary.BigEndian.Uint16(packet), packet[channelHeader:end], true
}

// ReadFrame reads one STUN message or channel packet from a stream, with its padding.
// pion's reader takes sizes beyond the buffer, and holds back the shortest frames.
func ReadFrame(stream io.Reader, buffer []byte) (int, error) {
	const stunHeader = 20
	if _, err := io.ReadFull(stream, buffer[:channelHeader]); err != nil {
		return 0, err
	}
	size := (int(binary.BigEndian.Uint16(buffer[2:])) + 3) &^ 3
	if buffer[0]>>6 == 0 {
		size += stunHeader
	} else {
		size += channelHeader
	}
	if buffer[0]>>6 > 1 || size > len(buffer) {
		return 0, errors.New("not a TURN frame of a usable size")
	}
	if _, err := io.ReadFull(stream, buffer[channelHeader:size]); err != nil {
		return 0, err
	}
	return size, nil
}

// Readable rules out the sizes for which pion/stun would read outside an attribute.
func Readable(attribute stun.RawAttribute) bool {
	switch size := len(attribute.Value); attribute.Type {
	case stun.AttrMessageIntegrity:
		return size == sha1.Size
	case stun.AttrXORMappedAddress, stun.AttrXORPeerAddress, stun.AttrXORRelayedAddress, stun.AttrAlternateServer:
		return size == 4+net.IPv4len || size == 4+net.IPv6len
	}
	return true
}
