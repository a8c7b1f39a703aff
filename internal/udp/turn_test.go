package udp

import (
	"bytes"
	"testing"

	"github.com/pion/stun/v2"
)

func FuzzCutChannelData(f *testing.F) {
	f.Add(ChannelData(0x4001, []byte("hi")))
	f.Add([]byte{0x40, 1, 0, 3, 1, 2})
	f.Add([]byte{0x40, 1, 0, 1, 7, 0, 0, 0})
	f.Fuzz(func(t *testing.T, packet []byte) {
		if channel, data, ok := CutChannelData(packet); ok && !bytes.HasPrefix(packet, ChannelData(channel, data)) {
			t.Fatalf("%x reads as %x on channel %x", packet, data, channel)
		}
	})
}

func TestOnlyWholeAddressesAndSignaturesAreReadable(t *testing.T) {
	for size := range 40 {
		value := make([]byte, size)
		address, signature := stun.RawAttribute{Type: stun.AttrXORPeerAddress, Value: value}, stun.RawAttribute{Type: stun.AttrMessageIntegrity, Value: value}
		if Readable(address) != (size == 8 || size == 20) || Readable(signature) != (size == 20) {
			t.Errorf("%d bytes: address %v, signature %v", size, Readable(address), Readable(signature))
		}
	}
}

func FuzzReadFrame(f *testing.F) {
	f.Add([]byte{0x40, 0, 0, 1, 7, 0, 0, 0, 0x40, 0, 0, 0})
	f.Add([]byte{0, 1, 0xff, 0xec})
	f.Fuzz(func(t *testing.T, data []byte) {
		stream, buffer := bytes.NewReader(data), make([]byte, 64)
		for {
			n, err := ReadFrame(stream, buffer)
			if err != nil {
				return
			}
			if n == 0 || n%4 != 0 || !bytes.Equal(buffer[:n], data[:n]) {
				t.Fatalf("read %x from %x", buffer[:n], data)
			}
			data = data[n:]
		}
	})
}
