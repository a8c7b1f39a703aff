package proto

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

type hash uint64

func (h *hash) UnmarshalText(text []byte) error {
	value, err := strconv.ParseUint(string(text), 16, 64)
	*h = hash(value)
	return err
}

func plainHashes(hashes []hash) []uint64 {
	values := make([]uint64, len(hashes))
	for i, h := range hashes {
		values[i] = uint64(h)
	}
	return values
}

func unhex(t testing.TB, text string) []byte {
	t.Helper()
	data, err := hex.DecodeString(text)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// fields is how Melange's vectors spell a packet of any kind.
type fields struct {
	Kind                                 Kind
	EngineHashVersion, FirstTick, Tick   uint32
	MatchKey, ContributorListHash        hash
	PresentMask, Engine, Mods            hash
	Flags, Have                          uint8
	MelangeVersion, ContentHash16, Bytes string
	Contributors                         []Contributor
	Ticks                                []struct{ Engine, Mods hash }
	Components, ContributorHashes        []hash
	Index, Count                         uint16
	Total                                uint32
}

func (f fields) packet(t *testing.T) Packet {
	key := uint64(f.MatchKey)
	state := State{Engine: uint64(f.Engine), Mods: uint64(f.Mods), Contributors: plainHashes(f.ContributorHashes)}
	copy(state.Components[:], plainHashes(f.Components))
	switch f.Kind {
	case KindHello:
		return &Hello{f.EngineHashVersion, key, f.FirstTick, uint64(f.ContributorListHash), f.Flags&1 != 0, f.Flags&2 != 0, f.MelangeVersion, f.ContentHash16, f.Contributors}
	case KindHashes:
		packet := &Hashes{MatchKey: key, FirstTick: f.FirstTick, Present: uint64(f.PresentMask)}
		for _, tick := range f.Ticks {
			packet.Pairs = append(packet.Pairs, Pair{uint64(tick.Engine), uint64(tick.Mods)})
		}
		return packet
	case KindCompsRequest:
		return &CompsRequest{key, f.Tick}
	case KindComps:
		return &Comps{key, f.Tick, f.Have != 0, state}
	case KindDetailRequest:
		return &DetailRequest{key, f.Tick}
	case KindDetail:
		return &Detail{key, f.Tick, f.Index, f.Count, f.Total, unhex(t, f.Bytes)}
	}
	return &Flag{key, f.Tick, state}
}

func TestMelangePackets(t *testing.T) {
	var vectors []struct {
		Name, Hex, Result string
		Canonical         bool
		Fields            fields
	}
	if err := json.Unmarshal(testenv.Data(t, "wsx1/packets.json"), &vectors); err != nil || len(vectors) != 74 {
		t.Fatalf("read %d vectors: %v", len(vectors), err)
	}
	refusals := map[string]error{"not-ours": ErrNotOurs, "bad-protocol": ErrBadProtocol, "malformed": ErrMalformed}
	var decoder Decoder
	for _, v := range vectors {
		t.Run(v.Name, func(t *testing.T) {
			data := unhex(t, v.Hex)
			got, err := decoder.Decode(data)
			if !errors.Is(err, refusals[v.Result]) {
				t.Fatalf("error %v, want %s", err, v.Result)
			}
			if err != nil {
				return
			}
			if again := got.Append(nil); bytes.Equal(again, data) != v.Canonical {
				t.Errorf("encoded again as %x; canonical: %v", again, v.Canonical)
			}
			// JSON cannot hold that vector's name.
			if want := v.Fields.packet(t); fmt.Sprint(got) != fmt.Sprint(want) && !strings.HasSuffix(v.Name, "invalid-utf8") {
				t.Errorf("decoded %+v\nwant    %+v", got, want)
			}
		})
	}
}

func TestMelangeHashes(t *testing.T) {
	var vectors struct {
		MatchKey []struct {
			Owner uint64 `json:",string"`
			Lobby uint64 `json:",string"`
			Key   hash
		}
		ContributorListHash []struct {
			Contributors []Contributor
			Hash         hash
		}
		ModsFold []struct {
			Contributors []string
			Values       []hash
			Mods         hash
		}
	}
	err := json.Unmarshal(testenv.Data(t, "wsx1/hashes.json"), &vectors)
	if err != nil || len(vectors.MatchKey)*len(vectors.ContributorListHash)*len(vectors.ModsFold) == 0 {
		t.Fatalf("vectors are missing: %v", err)
	}
	check := func(vector any, got uint64, want hash) {
		t.Helper()
		if got != uint64(want) {
			t.Errorf("%+v: got %x, want %x", vector, got, want)
		}
	}
	for _, v := range vectors.MatchKey {
		check(v, MatchKey(v.Owner, v.Lobby), v.Key)
	}
	for _, v := range vectors.ContributorListHash {
		check(v, ContributorListHash(v.Contributors), v.Hash)
		check(v, ExtendedListHash(v.Contributors), v.Hash)
	}
	for _, v := range vectors.ModsFold {
		var list []Contributor
		for _, name := range v.Contributors {
			list = append(list, Contributor{Name: name})
		}
		check(v, FoldMods(list, plainHashes(v.Values)), v.Mods)
	}
}

func TestEngineFoldOfMelangesTicks(t *testing.T) {
	ticks := 0
	for _, line := range testenv.DataLines(t, "wsx1/transcript-engine-worms.jsonl") {
		var event struct {
			Engine     hash
			Components []hash
		}
		if err := json.Unmarshal(line, &event); err != nil {
			t.Fatal(err)
		}
		if event.Components != nil {
			ticks++
			if got := FoldEngine([NumComponents]uint64(plainHashes(event.Components))); got != uint64(event.Engine) {
				t.Fatalf("got %x for %s", got, line)
			}
		}
	}
	if ticks == 0 {
		t.Error("the transcript has no tick")
	}
}
