package live

import (
	"bytes"
	"encoding/json"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/wsxd/wsxd/internal/game"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/redact"
)

var testRedactor = redact.Outbound(redact.Identities{Users: []string{"marta"}, Secrets: []string{"hunter22"}})

func samplePacked(t testing.TB) []byte {
	t.Helper()
	packed, err := sharedEvidence{test: true, TickEvidence: game.TickEvidence{
		Detail: []byte(`{"save":"/home/marta/a","x":0.10000000000000001,"tag":"<b>"}`),
		Steps:  []model.Step{{Tick: 6}, {Tick: 7, Trace: []byte(`[{"site":"hunter22","value":1.50}]`), Input: []byte(`"Marta"`)}},
	}}.pack(testRedactor)
	if err != nil {
		t.Fatal(err)
	}
	return packed
}

func TestPackedEvidenceArrivesRedactedAndOtherwiseWhole(t *testing.T) {
	got, err := unpack(samplePacked(t))
	want := sharedEvidence{test: true, TickEvidence: game.TickEvidence{
		Detail: []byte(`{"save":"/home/%USERNAME%/a","x":0.10000000000000001,"tag":"<b>"}`),
		Steps:  []model.Step{{Tick: 6}, {Tick: 7, Trace: []byte(`[{"site":"%SECRET%","value":1.50}]`), Input: []byte(`"%USERNAME%"`)}},
	}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%v: %s %v", err, got.Detail, got.Steps)
	}
}

func TestPackedEvidenceCutShortOrTooLargeIsRefused(t *testing.T) {
	packed := samplePacked(t)
	for size := range packed {
		if _, err := unpack(packed[:size]); err == nil {
			t.Errorf("%d of %d bytes were accepted", size, len(packed))
		}
	}
	compressor, _ := zstd.NewWriter(nil)
	bomb := compressor.EncodeAll(make([]byte, maxUnpacked+1), []byte{packFormat})
	if _, err := unpack(bomb); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("a bomb: %v", err)
	}
}

func TestAFloodOfStepsTakesNoMemory(t *testing.T) {
	notes := []byte(`{"steps":[` + strings.Repeat("{},", 1<<20) + "{}]}")
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	got, err := parseNotes(notes)
	runtime.ReadMemStats(&after)
	if taken := after.TotalAlloc - before.TotalAlloc; err != nil || len(got.Steps) != game.StepsKept || taken > uint64(len(notes)) {
		t.Errorf("%d steps took %d bytes: %v", len(got.Steps), taken, err)
	}
}

func TestTheEnvironmentLeavesRedacted(t *testing.T) {
	packed := packEnvironment(map[string]string{"build": "1.2.3.4", "env.marta": `C:\Users\Jo Ann\game`}, nil, nil, testRedactor)
	if want := `{"build":"1.2.3.4","env.%USERNAME%":"C:\\Users\\%USERNAME%\\game"}`; string(packed) != want {
		t.Errorf("got %s", packed)
	}
}

func FuzzUnpack(f *testing.F) {
	decompressor, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
	content, _ := decompressor.DecodeAll(samplePacked(f)[1:], nil)
	f.Add(content)
	compressor, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
	f.Fuzz(func(t *testing.T, content []byte) {
		for _, packed := range [][]byte{content, compressor.EncodeAll(content, []byte{packFormat})} {
			got, err := unpack(packed)
			if err == nil && (got.Detail != nil && !json.Valid(got.Detail) || len(got.Steps) > game.StepsKept || bytes.HasPrefix(got.Detail, []byte(" "))) {
				t.Errorf("accepted %q with %d steps", got.Detail, len(got.Steps))
			}
		}
	})
}

func TestAPeersCourseArrivesOnlyIfItIsSound(t *testing.T) {
	sent := &model.Course{Loads: []model.Tick{0, 40}, Rollbacks: []model.Rollback{{From: 5, To: 9, Changed: new(model.Tick(6))}, {From: 7, To: 7}}, RollbacksFrom: 3}
	got, err := parseNotes(sharedEvidence{TickEvidence: game.TickEvidence{Course: sent}}.notes(testRedactor))
	if err != nil || !reflect.DeepEqual(got.Course, sent) {
		t.Errorf("%+v: %v", got.Course, err)
	}
	for _, course := range []string{
		`null`, `{"rollbacks":[{"from":9,"to":5}]}`, `{"rollbacks":[{"from":5,"to":9,"changed":10}]}`,
		`{"loads":[` + strings.Repeat("1,", model.MaxLoads) + `1]}`, `{"rollbacks":[` + strings.Repeat("{},", model.MaxRollbacks) + `{}]}`,
	} {
		if got, err := parseNotes([]byte(`{"test":true,"course":` + course + `}`)); err != nil || got.Course != nil || !got.test {
			t.Errorf("%.60s became %+v: %v", course, got.Course, err)
		}
	}
}
