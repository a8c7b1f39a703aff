package gamesock

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestABadSnapshotIsRefusedWithoutQuotingIt(t *testing.T) {
	for members, want := range map[string]string{
		`"tick":1`:                   `"data" is missing`,
		`"data":"secretAA"`:          `"tick" is missing`,
		`"tick":1,"data":"secret_-"`: "base64",
		`"tick":1,"data":["secret"]`: "base64",
	} {
		bad, ok := parseLine(`{"type":"snapshot",` + members + `}`)[0].(*BadLine)
		if !ok || bad.Type != "snapshot" || !strings.Contains(bad.Err.Error(), want) || strings.Contains(bad.Err.Error(), "secret") {
			t.Errorf("%s: got %+v, want %q", members, bad, want)
		}
	}
}

func TestTheLargestSnapshotFitsALineBothWays(t *testing.T) {
	load := Load{1<<32 - 1, make([]byte, MaxSnapshot)}.line()
	text := bytes.Replace(load, []byte("load"), []byte("snapshot"), 1)
	snapshot, ok := new(parser).parse(nil, line{text: text, terminated: true})[0].(*Snapshot)
	if len(text) > MaxLine || !ok || len(snapshot.Data) != MaxSnapshot {
		t.Errorf("a line of %d bytes; parsed: %v", len(text), ok)
	}
}

// The vector decoder must take and give just what the standard one does.
func FuzzBase64(f *testing.F) {
	for size := range 100 {
		text := base64.StdEncoding.EncodeToString(bytes.Repeat([]byte{byte(size), 255}, size))
		f.Add([]byte(text))
		f.Add([]byte(text + "-" + text[len(text)/2:]))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		got, err := fromBase64(text)
		want, wantErr := base64.StdEncoding.AppendDecode(nil, text)
		if (err == nil) != (wantErr == nil) || err == nil && !bytes.Equal(got, want) {
			t.Errorf("got %x, %v; want %x, %v", got, err, want, wantErr)
		}
	})
}

func BenchmarkSnapshot(b *testing.B) {
	data := make([]byte, 100_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	b.Run("parse", func(b *testing.B) {
		in := line{text: fmt.Appendf(nil, `{"type":"snapshot","tick":1,"data":"%s"}`, base64.StdEncoding.EncodeToString(data)), terminated: true}
		var p parser
		for b.Loop() {
			p.parse(nil, in)
		}
	})
	b.Run("load", func(b *testing.B) {
		for b.Loop() {
			_, _ = encode(Load{1, data})
		}
	})
}
