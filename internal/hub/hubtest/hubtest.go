// Package hubtest makes real bundles for tests of the hub.
package hubtest

import (
	"archive/zip"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/wsxd/wsxd/bundle"
)

// Desync describes one incident. Player 0 is the one that goes wrong.
type Desync struct {
	Match string
	// Field is what differs, and so decides the signature.
	Field       string
	Game, Build string
	// Locales has one entry for each player; by default there are three, the first Swedish.
	Locales []string
	// OneSided leaves the peers' states out of every bundle.
	OneSided bool
	At       time.Time
}

// Bundles returns each player's zip.
func (d Desync) Bundles(t testing.TB) (zips [][]byte) {
	t.Helper()
	if d.Locales == nil {
		d.Locales = []string{"sv_SE", "en_US", "en_US"}
	}
	for player := range d.Locales {
		path, _, err := bundle.Write(t.TempDir(), d.evidence(player))
		if err != nil {
			t.Fatal(err)
		}
		content, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		zips = append(zips, content)
	}
	return zips
}

const tick = 40

func (d Desync) side(player int) bundle.Side {
	value := 100 + min(player, 1)
	state := fnv.New64a()
	fmt.Fprint(state, d.Match, value)
	return bundle.Side{
		ID: 9e18 + uint64(player), Name: fmt.Sprint("player-", player), FirstTick: new(uint32(1)),
		Hashes:      &bundle.Hashes{Engine: state.Sum64()},
		Detail:      fmt.Appendf(nil, `{"turn":3,%q:%d}`, cmp.Or(d.Field, "gold"), value),
		Steps:       []bundle.Step{{Tick: tick, Trace: fmt.Appendf(nil, `[{"site":"wind","value":7},{"site":"loot","value":%d}]`, value)}},
		Environment: map[string]string{"locale": d.Locales[player], "os": "linux", "build": cmp.Or(d.Build, "1.0")},
	}
}

func (d Desync) evidence(player int) bundle.Evidence {
	others := len(d.Locales) - 1
	e := bundle.Evidence{
		At: cmp.Or(d.At, time.Now()), PID: 1, Serial: 1, Tick: tick, Exact: true, LastAgreedTick: new(uint32(tick - 1)),
		Game: cmp.Or(d.Game, "pong"), Build: cmp.Or(d.Build, "1.0"), Match: d.Match, Local: d.side(player),
		Groups: []bundle.Group{
			{Engine: bundle.Hash(d.side(0).Hashes.Engine), Players: 1, Ours: player == 0},
			{Engine: bundle.Hash(d.side(1).Hashes.Engine), Players: others, Ours: player != 0},
		},
		Logs: []bundle.Log{{Name: "game.log", Text: []byte("the match " + d.Match + " began\n")}},
	}
	if others > 1 {
		e.Suspect = map[bool]string{true: bundle.SuspectUs, false: bundle.SuspectThem}[player == 0]
	}
	for peer := range d.Locales {
		member := bundle.Member{Side: d.side(peer), Differs: (peer == 0) != (player == 0), ContributorsMatch: true}
		if d.OneSided {
			member.Detail, member.Steps = nil, nil
		}
		if peer != player {
			e.Members = append(e.Members, member)
		}
	}
	return e
}

// Melange returns a bundle with only the keys that the Melange mod writes, and only its own state.
func Melange(t testing.TB, ours, theirs, state string) []byte {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for name, content := range map[string]string{bundle.EntryDetailLocal: state, bundle.EntryReport: fmt.Sprintf(
		`{"format":1,"source":"peer","tick":130,"peer":"hash:0badf00d","engine":{"ours":%q,"theirs":%q,"differs":true},
		"peers":[{"peer":"hash:0badf00d","state":"diverged"}],"detail":{"local":true,"peer":false},"exeBuild":"1077"}`, ours, theirs),
	} {
		entry, _ := archive.Create(name)
		_, _ = entry.Write([]byte(content))
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

// Vary returns a copy of a bundle with a changed report, and as many bytes of noise as asked for.
// It is far quicker than writing a bundle.
func Vary(t testing.TB, original []byte, noise int, change func(*bundle.Report)) []byte {
	t.Helper()
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	read, err := bundle.Read(bytes.NewReader(original), int64(len(original)))
	must(err)
	change(read.Report)
	report, err := json.Marshal(read.Report)
	must(err)
	source, err := zip.NewReader(bytes.NewReader(original), int64(len(original)))
	must(err)

	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	add := func(name string, method uint16, content []byte) {
		entry, err := archive.CreateHeader(&zip.FileHeader{Name: name, Method: method})
		must(err)
		_, err = entry.Write(content)
		must(err)
	}
	add(bundle.EntryReport, zip.Deflate, report)
	for _, file := range source.File {
		if file.Name != bundle.EntryReport {
			must(archive.Copy(file))
		}
	}
	if noise > 0 {
		random := make([]byte, noise)
		_, _ = rand.NewChaCha8([32]byte{}).Read(random)
		add("noise.wsr", zip.Store, random)
	}
	must(archive.Close())
	return out.Bytes()
}
