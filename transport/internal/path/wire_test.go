package path

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"math"
	"net/netip"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

// Releases must understand each other, so the bytes of version 1 are kept.
func TestWireFormatOfVersion1(t *testing.T) {
	var kept struct{ Signal, Probe string }
	if err := json.Unmarshal(must(os.ReadFile("../../testdata/wire-v1.json")), &kept); err != nil {
		t.Fatal(err)
	}
	sender, receiver := token(bytes.Repeat([]byte{1}, 32)), token(bytes.Repeat([]byte{2}, 32))

	offer := Signal{Version: 1, Token: sender[:], Search: 3, Ufrag: "UFRAG", Password: "PASSWORD", Answers: "OTHER", RelayOnly: true, DirectOnly: true,
		Candidates: []Candidate{{Relayed, netip.MustParseAddrPort("[2001:db8::1]:5")}}}
	if got, err := ParseSignal([]byte(kept.Signal)); err != nil || !reflect.DeepEqual(got, offer) || string(offer.encode()) != kept.Signal {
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
}

func TestSignalFromAnotherVersionIsExplained(t *testing.T) {
	if _, err := ParseSignal([]byte(`{"v":2,"token":7}`)); err == nil || !strings.Contains(err.Error(), "version 2") {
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
	if math.Abs(m.loss()-0.25) > 0.025 {
		t.Errorf("loss is %v", m.loss())
	}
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
	f.Add(Signal{Token: make([]byte, 32), Search: 1, Ufrag: "u", Password: "p", Candidates: []Candidate{
		{Host, netip.MustParseAddrPort("192.0.2.1:5")}, {Host, netip.MustParseAddrPort("224.0.0.251:5353")},
	}}.encode())
	f.Fuzz(func(t *testing.T, encoded []byte) {
		s, err := ParseSignal(encoded)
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
