package transport

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"net/netip"
	"os"
	"testing"
	"time"

	"github.com/pion/stun/v2"
)

// Releases must understand each other. Package path tests the rest of the file.
func TestStreamOfVersion1(t *testing.T) {
	var kept struct{ Stream string }
	check(json.Unmarshal(must(os.ReadFile("testdata/wire-v1.json")), &kept))
	if stream := appendNumberFrame(appendPacketFrame(appendNumberFrame(nil, frameResume, 9), []byte("hi")), frameAck, 5); hex.EncodeToString(stream) != kept.Stream {
		t.Errorf("stream %x", stream)
	}
}

func FuzzReadFrame(f *testing.F) {
	f.Add(appendPacketFrame(nil, []byte("hi")))
	f.Add(appendNumberFrame(nil, frameAck, 5))
	f.Fuzz(func(t *testing.T, stream []byte) {
		got, err := readFrame(bytes.NewReader(stream))
		if err != nil {
			return
		}
		back := appendPacketFrame(nil, got.packet)
		if got.kind > MaxPacket {
			back = appendNumberFrame(nil, got.kind, got.number)
		}
		if !bytes.HasPrefix(stream, back) {
			t.Fatalf("%x reads as %+v", stream, got)
		}
	})
}

// No packet, from the peer's address or the relay's, may crash a member or end its link.
func FuzzReceive(f *testing.F) {
	f.Add(make([]byte, 40))
	f.Add([]byte{0x40, 1, 0, 8, 0xc0, 0, 0, 0, 1, 0, 0, 0})
	f.Add(stun.MustBuild(stun.NewType(stun.MethodData, stun.ClassIndication), stun.RawAttribute{Type: stun.AttrXORPeerAddress}).Raw)
	f.Add(stun.MustBuild(stun.BindingSuccess, stun.RawAttribute{Type: stun.AttrMessageIntegrity}).Raw)
	f.Fuzz(func(t *testing.T, packet []byte) {
		onInternet(t, 1, func(t *testing.T, w *internet) {
			a, b := w.addWithHub(Config{Net: w.public(), Port: 9}), w.add(Config{Net: w.public(), Port: 9})
			introduce(a, b)
			for range 10 {
				a.network.receive(netip.MustParseAddrPort(hubIP+":3478"), bytes.Clone(packet))
				a.network.receive(netip.MustParseAddrPort("203.0.113.3:9"), bytes.Clone(packet))
				time.Sleep(50 * time.Millisecond)
			}
			expectTraffic(t, a, b, 5*time.Second)
		})
	})
}
