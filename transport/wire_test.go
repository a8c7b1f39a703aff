package transport

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"net/netip"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pion/stun/v2"
)

// Releases must understand each other, so the bytes of version 1 are kept.
func TestWireFormatOfVersion1(t *testing.T) {
	var kept struct{ Signal, Probe, Stream string }
	check(json.Unmarshal(must(os.ReadFile("testdata/wire-v1.json")), &kept))
	sender, receiver := token(bytes.Repeat([]byte{1}, 32)), token(bytes.Repeat([]byte{2}, 32))

	offer := signal{Version: 1, Token: sender[:], Search: 3, Ufrag: "UFRAG", Password: "PASSWORD", Answers: "OTHER", RelayOnly: true, DirectOnly: true,
		Candidates: []candidate{{relayCandidate, netip.MustParseAddrPort("[2001:db8::1]:5")}}}
	if got, err := parseSignal([]byte(kept.Signal)); err != nil || !reflect.DeepEqual(got, offer) || string(offer.encode()) != kept.Signal {
		t.Errorf("signal %s: %+v, %v", offer.encode(), got, err)
	}

	question, end := probe{asks: true, relayed: true, counter: 4, finished: 3}, trailer{number: 258, echo: 7, loss: 0.2}
	body, gotEnd := cutTrailer(must(hex.DecodeString(kept.Probe)))
	got, ok := parseProbe(body, receiver, sender)
	if encoded := end.append(question.encode(receiver, sender)); !ok || got != question || gotEnd != end || hex.EncodeToString(encoded) != kept.Probe {
		t.Errorf("probe %x: %+v, %+v", encoded, got, gotEnd)
	}
	for i := range body {
		changed := bytes.Clone(body)
		changed[i] ^= 1
		if _, ok := parseProbe(changed, receiver, sender); ok {
			t.Errorf("a probe with byte %d changed passed", i)
		}
	}

	if stream := appendNumberFrame(appendPacketFrame(appendNumberFrame(nil, frameResume, 9), []byte("hi")), frameAck, 5); hex.EncodeToString(stream) != kept.Stream {
		t.Errorf("stream %x", stream)
	}
}

func TestSignalFromAnotherVersionIsExplained(t *testing.T) {
	if _, err := parseSignal([]byte(`{"v":2,"token":7}`)); err == nil || !strings.Contains(err.Error(), "version 2") {
		t.Error(err)
	}
}

func TestLossMeter(t *testing.T) {
	var m lossMeter
	now := time.Now()
	// One in four is lost; the others come swapped and doubled, and the numbers wrap.
	for group := range 20000 {
		for _, offset := range []int{2, 1, 2, 4} {
			now = now.Add(time.Millisecond)
			m.observe(uint16(4*group+offset), now)
		}
	}
	expectNear(t, "loss", m.loss(), 0.25)
	if m.observe(m.highest+1, now.Add(10*lossMemory)); m.loss() > 0.12 {
		t.Errorf("old loss lingers: %v", m.loss())
	}
}

func TestFlowingDataIsNeverRepeated(t *testing.T) {
	var r repeater
	now, data, acknowledgement := time.Now(), make([]byte, 700), make([]byte, 30)
	var copies []int
	for _, gap := range []time.Duration{time.Hour, 0, 0, 500 * time.Millisecond, 500 * time.Millisecond, time.Second, 0, 0} {
		now = now.Add(gap)
		copies = append(copies, r.extraCopies(data, 0.3, now))
	}
	if !slices.Equal(copies, []int{2, 2, 0, 0, 0, 2, 2, 0}) || r.extraCopies(acknowledgement, 0.3, now) != 2 || r.extraCopies(acknowledgement, 0.1, now) != 0 {
		t.Errorf("copies: %v", copies)
	}
}

func FuzzParseSignal(f *testing.F) {
	f.Add(signal{Token: make([]byte, 32), Search: 1, Ufrag: "u", Password: "p", Candidates: []candidate{
		{hostCandidate, netip.MustParseAddrPort("192.0.2.1:5")}, {hostCandidate, netip.MustParseAddrPort("224.0.0.251:5353")},
	}}.encode())
	f.Fuzz(func(t *testing.T, encoded []byte) {
		s, err := parseSignal(encoded)
		if err != nil {
			return
		}
		_ = token(s.Token)
		for i, c := range s.Candidates {
			if ip := c.Address.Addr(); i >= maxCandidates || !ip.IsValid() || ip.IsMulticast() || ip.IsUnspecified() {
				t.Fatalf("candidate %d is %v", i, c)
			}
		}
	})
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
				a.receiveUDP(netip.MustParseAddrPort(hubIP+":3478"), bytes.Clone(packet))
				a.receiveUDP(netip.MustParseAddrPort("203.0.113.3:9"), bytes.Clone(packet))
				time.Sleep(50 * time.Millisecond)
			}
			expectTraffic(t, a, b, 5*time.Second)
		})
	})
}
