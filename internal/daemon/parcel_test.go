package daemon

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/redact"
)

var testGate = redact.Outbound(redact.Identities{Users: []string{"marta"}, Secrets: []string{"hunter22"}})

func samplePacked(t testing.TB) []byte {
	t.Helper()
	packed, err := parcel{
		detail: []byte(`{"save":"/home/marta/a","x":0.10000000000000001,"tag":"<b>"}`), test: true,
		steps: []model.Step{{Tick: 6}, {Tick: 7, Trace: []byte(`[{"site":"hunter22","value":1.50}]`), Input: []byte(`"Marta"`)}},
	}.pack(testGate)
	if err != nil {
		t.Fatal(err)
	}
	return packed
}

func TestAParcelArrivesRedactedAndOtherwiseWhole(t *testing.T) {
	got, err := unpackParcel(samplePacked(t))
	want := parcel{
		detail: []byte(`{"save":"/home/%USERNAME%/a","x":0.10000000000000001,"tag":"<b>"}`), test: true,
		steps: []model.Step{{Tick: 6}, {Tick: 7, Trace: []byte(`[{"site":"%SECRET%","value":1.50}]`), Input: []byte(`"%USERNAME%"`)}},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%v: %s %v", err, got.detail, got.steps)
	}
}

func TestAParcelCutShortOrTooLargeIsRefused(t *testing.T) {
	packed := samplePacked(t)
	for size := range packed {
		if _, err := unpackParcel(packed[:size]); err == nil {
			t.Errorf("%d of %d bytes were accepted", size, len(packed))
		}
	}
	compressor, _ := zstd.NewWriter(nil)
	bomb := compressor.EncodeAll(make([]byte, maxParcel+1), []byte{parcelFormat})
	if _, err := unpackParcel(bomb); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("a bomb: %v", err)
	}
}

func TestTheEnvironmentLeavesRedacted(t *testing.T) {
	packed := packEnvironment(map[string]string{"build": "1.2.3.4", "env.marta": `C:\Users\Jo Ann\game`}, testGate)
	if want := `{"build":"1.2.3.4","env.%USERNAME%":"C:\\Users\\%USERNAME%\\game"}`; string(packed) != want {
		t.Errorf("got %s", packed)
	}
}

func FuzzParcel(f *testing.F) {
	decompressor, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
	content, _ := decompressor.DecodeAll(samplePacked(f)[1:], nil)
	f.Add(content)
	compressor, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
	f.Fuzz(func(t *testing.T, content []byte) {
		for _, packed := range [][]byte{content, compressor.EncodeAll(content, []byte{parcelFormat})} {
			got, err := unpackParcel(packed)
			if err == nil && (got.detail != nil && !json.Valid(got.detail) || len(got.steps) > stepsKept || bytes.HasPrefix(got.detail, []byte(" "))) {
				t.Errorf("accepted %q with %d steps", got.detail, len(got.steps))
			}
		}
	})
}
