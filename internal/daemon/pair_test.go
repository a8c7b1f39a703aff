package daemon

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

// carrier is a game that carries its daemon's packets.
type carrier struct {
	*Daemon
	net.Conn
	replies *json.Decoder
	keys    json.RawMessage
	carried atomic.Int64
}

func startCarrier(t *testing.T, changes ...func(*Config)) *carrier {
	dir := t.TempDir()
	cfg := Config{
		Dir: dir, AddressFile: filepath.Join(dir, "address"), Socket: "tcp:127.0.0.1:0", SocketToken: "the token",
		NoHTTP: true, GameCarriesPackets: true, Linger: time.Minute,
	}
	for _, change := range changes {
		change(&cfg)
	}
	d, err := Start(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { d.Close() })
	conn, err := net.Dial("tcp", strings.TrimPrefix(d.Address().Socket, "tcp:"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(2 * time.Minute))
	c := &carrier{Daemon: d, Conn: conn, replies: json.NewDecoder(conn)}
	c.send(`{"type":"hello","protocol":1,"game":"pair","token":"the token"}`)
	var welcome struct{ Keys json.RawMessage }
	if err := c.replies.Decode(&welcome); err != nil {
		t.Fatal(err)
	}
	c.keys = welcome.Keys
	return c
}

func (c *carrier) send(format string, args ...any) { fmt.Fprintf(c.Conn, format+"\n", args...) }

// playApart has two games disagree about a state of some size, and returns their bundles.
func playApart(t *testing.T, games [2]*carrier, stateSize int) [2]string {
	return play(t, games, func(_ int, game *carrier) {
		game.send(`{"type":"begin","match":"m"}`)
		game.send(`{"type":"log","text":"the last words"}`)
		state := make([]byte, stateSize)
		rand.Read(state)
		game.send(`{"type":"tick","tick":1,"detail":{"map":"%x"}}`, state)
	})
}

// play has two games play a match in which they disagree, and returns their bundles.
func play(t *testing.T, games [2]*carrier, match func(i int, game *carrier)) (paths [2]string) {
	for i, game := range games {
		game.send(`{"type":"members","self":"%d","members":[{"id":"%d","name":"other","keys":%s}]}`, i+1, 2-i, games[1-i].keys)
		match(i, game)
		game.send(`{"type":"end"}`)
	}
	var bundled sync.WaitGroup
	for i, game := range games {
		bundled.Add(1)
		go func() {
			done := sync.OnceFunc(bundled.Done)
			defer done()
			for {
				var reply struct{ Type, Data, Path string }
				switch err := game.replies.Decode(&reply); {
				case err != nil:
					return
				case reply.Type == "packet":
					game.carried.Add(int64(len(reply.Data) / 2))
					games[1-i].send(`{"type":"packet","peer":"%d","data":%q}`, i+1, reply.Data)
				case reply.Type == "bundle":
					paths[i] = reply.Path
					done()
				}
			}
		}()
	}
	if bundled.Wait(); paths[0] == "" || paths[1] == "" {
		t.Fatalf("the bundles are %q", paths)
	}
	return paths
}

func TestABundleKeepsItsLogAndDateAfterAStepOfTheClock(t *testing.T) {
	t.Parallel()
	games, steps := [2]*carrier{startCarrier(t), startCarrier(t)}, [2]time.Duration{8 * time.Hour, -8 * time.Hour}
	for i, game := range games {
		game.loop.post(func() { game.loop.calendar = func() time.Time { return time.Now().Add(steps[i]) } })
	}
	for i, path := range playApart(t, games, 1) {
		written, err := bundle.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		log, _ := written.ReadEntry("logs/game.log")
		created, _ := time.Parse(time.RFC3339, written.Report.Created)
		if off := created.Sub(time.Now().Add(steps[i])); string(log) != "the last words\n" || off.Abs() > time.Hour {
			t.Errorf("after a step of %v the date is %v off, and the log is %q", steps[i], off, log)
		}
		written.Close()
	}
}

// The bound is on the bytes for the time that passed, so a slow machine cannot fail it.
func TestEvidenceKeepsToTheRateOfAGamesLink(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	const stateSize = 100 << 10
	games, began := [2]*carrier{startCarrier(t), startCarrier(t)}, time.Now()
	playApart(t, games, stateSize)
	carried := games[0].carried.Load()
	if took := time.Since(began); carried < stateSize || float64(carried) > carriedLinkRate*took.Seconds() {
		t.Errorf("%d bytes were carried in %v", carried, took)
	}
}
