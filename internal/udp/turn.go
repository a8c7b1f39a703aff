package udp

import (
	"crypto/sha1"
	"encoding/binary"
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

// Readable rules out the sizes for which pion/stun would read outside an attribute.
func Readable(attribute stun.RawAttribute) bool {
	switch size := len(attribute.Value); attribute.Type {
	case stun.AttrMessageIntegrity:
		return size == sha1.Size
	case stun.AttrXORMappedAddress, stun.AttrXORPeerAddress, stun.AttrXORRelayedAddress:
		return size == 4+net.IPv4len || size == 4+net.IPv6len
	}
	return true
}
