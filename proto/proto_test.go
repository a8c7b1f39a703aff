package proto

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
)

// samples has one packet of each kind, with no two fields alike.
func samples() []Packet {
	state := State{Engine: 21, Mods: 22, Components: [NumComponents]uint64{31, 32, 33, 34, 35, 36}}
	full := state
	full.Contributors = []uint64{41, 0}
	item := Item{Tick: 2, Subject: SubjectEvidence}
	return []Packet{
		&Hello{HashVersion: 2, MatchKey: 1, FirstTick: 3, ListHash: 4, Seen: true, Version: "v", Content: "c", Contributors: []Contributor{{Name: "mod", Version: 5}}},
		&Hashes{MatchKey: 1, FirstTick: 2, Present: 5, Pairs: []Pair{{3, 4}, {}, {6, 7}}},
		&CompsRequest{1, 2},
		&Comps{1, 2, true, full},
		&DetailRequest{1, 2},
		&Detail{MatchKey: 1, Tick: 2, Index: 3, Count: 4, Total: 3074, Data: []byte("{}")},
		&Flag{1, 2, state},
		&Progress{MatchKey: 1, Instance: 2, Sequence: 3, Started: true, Spectator: true, Reply: true, First: 4, Oldest: 5, Newest: 6, Unsent: 7, Need: 8, Served: 9},
		&Fetch{MatchKey: 1, Serial: 2, Ranges: []Range{{3, 4}, {6, math.MaxUint32}}},
		&Sparse{MatchKey: 1, Range: Range{2, 99}, Ticks: []uint32{10, 99}, Pairs: []Pair{{3, 4}, {5, 6}}},
		&Claim{MatchKey: 1, Tick: 2, Have: true, State: full},
		&Get{MatchKey: 1, Item: item, Round: 3, Have: 4, Limit: 5},
		&Piece{MatchKey: 1, Item: item, Round: 3, Total: 9, Checksum: 5, Offset: 6, Data: []byte("abc")},
		&Refusal{MatchKey: 1, Item: item, RetryMs: 3},
	}
}

// questionSamples has the forms that came with questions.
func questionSamples() []Packet {
	item := Item{Tick: 2, Subject: SubjectAnswer, QuestionHash: FNV("why")}
	return []Packet{
		&Get{MatchKey: 1, Item: item, Round: 3, Have: 4, Limit: 5, Question: "why"},
		&Get{MatchKey: 1, Item: item, Round: 3, Have: 4, Limit: 5},
		&Piece{MatchKey: 1, Item: item, Round: 3, Total: 9, Checksum: 5, Offset: 6, Data: []byte("abc")},
		&Refusal{MatchKey: 1, Item: item, RetryMs: 3},
	}
}

var offersQuestions = &Progress{MatchKey: 1, Served: 9, Questions: true}

// resized returns the packet cut or padded to size, with its length field to match.
func resized(data []byte, size int) []byte {
	data = append(slices.Clone(data), 0)[:size]
	if size >= headerSize {
		le.PutUint16(data[6:], uint16(size))
	}
	return data
}

// TestWireFormatIsFixed guards what older releases send and expect.
func TestWireFormatIsFixed(t *testing.T) {
	var got strings.Builder
	for _, packet := range samples() {
		fmt.Fprintf(&got, "%s %x\n", packet.Kind(), packet.Append(nil))
	}
	list := []Contributor{{"mod", 2, 50}}
	fmt.Fprintf(&got, "profile %x\n", (&Profile{list, []byte("{}")}).Append(nil))
	fmt.Fprintf(&got, "extended-match-key %x\n", ExtendedMatchKey(MatchKey(1001, 2002), "match-7f3a9c"))
	fmt.Fprintf(&got, "extended-list-hash %x\n", ExtendedListHash(list))
	wantFixture(t, "testdata/wire-1.txt", got.String())

	got.Reset()
	for _, packet := range append(questionSamples(), offersQuestions) {
		fmt.Fprintf(&got, "%s %x\n", packet.Kind(), packet.Append(nil))
	}
	wantFixture(t, "testdata/wire-1-questions.txt", got.String())
}

func wantFixture(t *testing.T, path, got string) {
	t.Helper()
	want, err := os.ReadFile(path)
	if err != nil || got != strings.ReplaceAll(string(want), "\r\n", "\n") {
		t.Errorf("the wire format has changed (%v):\n%s", err, got)
	}
}

func TestAProgressWithoutOffersHasNone(t *testing.T) {
	var decoder Decoder
	data := offersQuestions.Append(nil)
	for _, size := range []int{len(data), len(data) - 1} {
		if got, err := decoder.Decode(resized(data, size)); err != nil || got.(*Progress).Questions != (size == len(data)) {
			t.Errorf("%d bytes: got %+v, %v", size, got, err)
		}
	}
}

func TestPacketsRoundTripAndAreRefusedWhenCut(t *testing.T) {
	var decoder Decoder
	for _, packet := range append(samples(), questionSamples()...) {
		data := packet.Append([]byte("prefix"))[len("prefix"):]
		if got, err := decoder.Decode(data); err != nil || fmt.Sprint(got) != fmt.Sprint(packet) || got.Key() != 1 {
			t.Errorf("%v: got %+v, %v", packet.Kind(), got, err)
		}
		for size := range len(data) {
			want := ErrMalformed
			if size < headerSize {
				want = ErrNotOurs
			}
			if _, err := decoder.Decode(resized(data, size)); !errors.Is(err, want) {
				t.Errorf("%v cut to %d bytes: %v", packet.Kind(), size, err)
			}
		}
		if _, err := decoder.Decode(resized(data, len(data)+1)); (err == nil) != packet.Kind().Extended() {
			t.Errorf("%v with a further byte: %v; only the extension may grow", packet.Kind(), err)
		}
	}
}

func TestUnknownKinds(t *testing.T) {
	for packet, want := range map[string]error{
		"WSXE\x08\x01\x08\x00":                              ErrUnknownKind,
		"WSXE\x81\x01\x08\x00":                              ErrUnknownKind,
		"WSXE\x01\x02\x08\x00":                              ErrBadProtocol,
		"WSX1\x87\x01\x19\x00" + strings.Repeat("\x00", 17): ErrMalformed,
	} {
		if _, err := new(Decoder).Decode([]byte(packet)); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", packet, err, want)
		}
	}
}

func TestContradictoryExtensionPacketsAreMalformed(t *testing.T) {
	for _, packet := range []Packet{
		&Progress{First: 5, Oldest: 4, Newest: 6},
		&Fetch{Ranges: []Range{{2, 1}}},
		&Sparse{Range: Range{2, 1}},
		&Sparse{Range: Range{1, 9}, Ticks: []uint32{3, 3}, Pairs: make([]Pair, 2)},
		&Sparse{Range: Range{1, 9}, Ticks: []uint32{10}, Pairs: make([]Pair, 1)},
		&Get{Have: 2, Limit: 1},
		&Get{Item: Item{Subject: SubjectAnswer, QuestionHash: FNV("why")}, Question: "how"},
		&Piece{Total: 4, Offset: math.MaxUint32, Data: []byte("ab")},
	} {
		if _, err := new(Decoder).Decode(packet.Append(nil)); !errors.Is(err, ErrMalformed) {
			t.Errorf("%+v: %v", packet, err)
		}
	}
}

func TestHelloIsCleanedAndCutToFit(t *testing.T) {
	hello := Hello{Version: strings.Repeat("v", 40), Content: "a\nb\x7f"}
	for range MaxContributors {
		hello.Contributors = append(hello.Contributors, Contributor{Name: strings.Repeat("n", 70)})
	}
	packet, err := new(Decoder).Decode(hello.Append(nil))
	if err != nil {
		t.Fatal(err)
	}
	got := packet.(*Hello)
	if !got.Cut || len(got.Version) != MaxVersion || got.Content != "a?b?" || len(got.Contributors) != 15 || len(got.Contributors[0].Name) != MaxName {
		t.Errorf("got %+v", got)
	}
}

func TestHashesLeaveOutTheTickTheyCannotCarry(t *testing.T) {
	hashes := Hashes{FirstTick: math.MaxUint32 - 1, Present: 3, Pairs: make([]Pair, 2)}
	packet, err := new(Decoder).Decode(hashes.Append(nil))
	if err != nil || packet.(*Hashes).Present != 1 {
		t.Errorf("got %+v, %v", packet, err)
	}
}

func FuzzDecode(f *testing.F) {
	for _, packet := range slices.Concat(samples(), questionSamples(), []Packet{offersQuestions}) {
		f.Add(packet.Append(nil))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if len(data) <= MaxPacket {
			data = resized(data, len(data))
		}
		packet, err := new(Decoder).Decode(data)
		if err != nil {
			return
		}
		again, err := new(Decoder).Decode(packet.Append(nil))
		if err != nil || fmt.Sprint(again) != fmt.Sprint(packet) {
			t.Fatalf("%+v came back as %+v, %v", packet, again, err)
		}
	})
}

func FuzzParseProfile(f *testing.F) {
	f.Add((&Profile{[]Contributor{{"mod", 2, 50}}, []byte("{}")}).Append(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		if profile, err := ParseProfile(data); err == nil && !bytes.HasPrefix(data, profile.Append(nil)) {
			t.Fatalf("%+v does not encode as it came", profile)
		}
	})
}

func TestStepsFollowWhatOlderPeersRead(t *testing.T) {
	plain := &Sparse{MatchKey: 1, Range: Range{1, 99}}
	for tick := range uint32(MaxSteps) {
		plain.Ticks, plain.Pairs = append(plain.Ticks, tick+1), append(plain.Pairs, Pair{3, 4})
	}
	stepped := *plain
	stepped.Steps = slices.Repeat([]uint64{7}, MaxSteps)
	for _, packets := range [][2]Packet{{plain, &stepped}, {&Claim{Have: true}, &Claim{Have: true, State: State{Steps: 7}}}} {
		old, data := packets[0].Append(nil), packets[1].Append(nil)
		got, err := new(Decoder).Decode(data)
		if err != nil || len(data) == len(old) || !bytes.HasPrefix(data[headerSize:], old[headerSize:]) || !bytes.Equal(got.Append(nil), data) {
			t.Errorf("%v of %d bytes: %v", packets[1].Kind(), len(data), err)
		}
	}
}
