package client_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/patch"
	"github.com/wsxd/wsxd/internal/record"
	"github.com/wsxd/wsxd/internal/testutil/clienttest"
	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

const welcome = `{"type":"welcome","protocol":1,"features":["watch","stream"]}`

// tell returns once the client has handled the lines.
func (f *fakeDaemon) tell(d *clienttest.Driver, lines ...string) {
	f.t.Helper()
	f.say(strings.Join(lines, "\n") + "\n" + `{"type":"replay-end"}` + "\n")
	d.Await("replay-end")
}

func aboutTick(messageType string, tick int) string {
	return fmt.Sprintf(`{"type":%q,"tick":%d}`, messageType, tick)
}

// rebuild gives a connection's next message its detail and watch, as the daemon does.
func (f *fakeDaemon) rebuild(m *message) {
	f.t.Helper()
	if m.State == nil {
		return
	}
	var err error
	if f.base, err = patch.Apply(nil, f.base, m.State, record.MaxSize); err == nil {
		m.Detail, m.Watch, err = record.JSON(f.base)
	}
	if err != nil {
		f.t.Fatalf("%s %d: %v", m.Type, m.Tick, err)
	}
}

// Short names take a faster way into the record.
func TestNamesOfEveryLengthWithValuesOfEveryWidth(t *testing.T) {
	eachClient(t, func(t *testing.T, d *clienttest.Driver) {
		daemon := connect(t, d, "0 1")
		daemon.tell(d, welcome)
		d.Do("begin m; flush")
		daemon.expect("begin")
		for tick := range 64 {
			name, value := "abcdefghijk"[:tick%12]+"é"[:tick/32*2], uint64(1)<<tick
			d.Do("state %d; object o; object %s; int %[2]s %d; uint %[2]s %[4]x; f32 %[2]s 3f8ccccd; f64 %[2]s 3ff199999999999a; bool %[2]s 1; send",
				tick, clienttest.Word(name), -int64(value), value)
			want := fmt.Sprintf(`{"o":{%q:{%[1]q:%d,%[1]q:%[3]d,%[1]q:1.1,%[1]q:1.1,%[1]q:true}}}`, name, -int64(value), value)
			equal(t, "detail", string(daemon.expect("tick").Detail), want)
		}
		daemon.thaw()
	})
}

type soldier struct {
	id, health int
	x          float32
	name       string
}

// army is a state whose soldiers change, come, go and move.
type army struct {
	random   *rand.Rand
	soldiers []soldier
	enlisted int
}

func (a *army) step(size int) {
	r := a.random
	for range r.IntN(3) * r.IntN(3) {
		if at := r.IntN(len(a.soldiers) + 1); len(a.soldiers) > 0 {
			a.soldiers = slices.Delete(a.soldiers, at, min(at+r.IntN(1<<r.IntN(6)), len(a.soldiers)))
		}
	}
	for len(a.soldiers) < size {
		a.enlisted++
		a.soldiers = slices.Insert(a.soldiers, r.IntN(len(a.soldiers)+1), soldier{id: a.enlisted, name: strings.Repeat(fmt.Sprint(r.Int()), r.IntN(3))})
	}
	if r.IntN(10) == 0 {
		r.Shuffle(size, func(i, j int) { a.soldiers[i], a.soldiers[j] = a.soldiers[j], a.soldiers[i] })
	}
	for i, every := 0, 1<<r.IntN(5); i < size; i++ {
		if s := &a.soldiers[i]; r.IntN(every) == 0 {
			s.x, s.health = r.Float32()*1000+1, r.IntN(1<<r.IntN(20))-3
		}
	}
}

// describe returns the calls for a tick, and the detail and watch that they stand for.
func (a *army) describe(tick int) (script, want string) {
	var calls, soldiers []string
	for _, s := range a.soldiers {
		calls = append(calls, fmt.Sprintf("object; int id %d; f32 x %x; int health %d; string name %s; pop", s.id, math.Float32bits(s.x), s.health, clienttest.Word(s.name)))
		soldiers = append(soldiers, fmt.Sprintf(`{"id":%d,"x":%s,"health":%d,"name":%q}`, s.id, record.AppendFloat(nil, float64(s.x), 32), s.health, s.name))
	}
	detail, watch := `{"soldiers":[`+strings.Join(soldiers, ",")+"]}", fmt.Sprintf(`{"enlisted":%d}`, a.enlisted)
	if a.random.IntN(8) == 0 {
		return fmt.Sprintf("watchjson %s; tick %d 1 0 %% %% %s", watch, tick, detail), detail + watch
	}
	return fmt.Sprintf("state %d; array soldiers; %s; watch; int enlisted %d; send", tick, strings.Join(calls, "; "), a.enlisted), detail + watch
}

func TestAllClientsSendTheSamePatches(t *testing.T) {
	t.Parallel()
	var first []message
	for _, c := range clienttest.Clients {
		t.Run(c.Name, func(t *testing.T) {
			if first == nil {
				first = patchesOf(t, "go")
			}
			if c.Name == "go" {
				return
			}
			same := func(a, b message) bool { return bytes.Equal(a.State, b.State) }
			if !c.Has("same-patches") {
				same = func(a, b message) bool { return bytes.Equal(a.Detail, b.Detail) && bytes.Equal(a.Watch, b.Watch) }
			}
			if !slices.EqualFunc(first, patchesOf(t, c.Name), same) {
				t.Error("it sends other patches than Go")
			}
		})
	}
}

func patchesOf(t *testing.T, language string) []message {
	d := builder.Start(t, language)
	daemon := connect(t, d, "0 1")
	daemon.tell(d, welcome)
	received := daemon.thaw()
	game := army{random: rand.New(rand.NewPCG(3, 3))}
	for _, flags := range []string{"%", "p"} {
		d.Do("begin m %s", flags)
		for tick := range 30 {
			game.step(400)
			script, _ := game.describe(tick)
			d.Do("%s", script)
		}
	}
	// Changes at every density, down to every byte.
	d.Do("begin n")
	random, block := game.random, make([]byte, 3000)
	for tick := range 100 {
		for at, gap := random.IntN(len(block)), 1+random.IntN(20); at < len(block); at += 1 + random.IntN(gap) {
			block[at] = byte(random.IntN(256))
		}
		d.Do("state %d; bytes b %s; send", tick, clienttest.Word(string(block[random.IntN(2)*random.IntN(len(block)):])))
	}
	// Long stretches that agree, between changes that are now rare and now dense.
	block = make([]byte, 100_000)
	for tick := 100; tick < 110; tick++ {
		for at, gap := 0, 8<<(tick%10); at < len(block); at += 1 + random.IntN(gap) {
			block[at] = byte(random.IntN(256))
		}
		d.Do("state %d; bytes b %s; send", tick, clienttest.Word(string(block[random.IntN(100):])))
	}
	d.Ask("close")
	messages := received()
	equal(t, "lines", len(messages), 5+3*30+110)
	return messages
}

// The daemon reads in fits, ending anywhere within a line, asks for states, and then dies.
func TestRebuiltStatesEqualTheOriginals(t *testing.T) {
	eachClient(t, func(t *testing.T, d *clienttest.Driver) {
		random := rand.New(rand.NewPCG(13, 13))
		game, daemon := army{random: random}, connect(t, d, fmt.Sprint(smallBuffer, " 0"))
		for connection, flags := range []string{"r", "", "rp"} {
			if connection > 0 {
				pollUntilConnections(d, connection+1)
				daemon.accept()
			}
			daemon.tell(d, welcome)
			if flags != "" { // else the match goes on
				d.Do("begin m%d %s %% %% %% 30", connection, flags)
			}
			var (
				text      []byte
				versions  []string // named by the input
				latest    = map[int]string{}
				next      = 1000*connection + 100
				confirmed = next - 1
			)
			for range 100 {
				end := next + 1
				for next = max(confirmed+1, next-random.IntN(2)*random.IntN(7)); next < end; next++ {
					game.step(10 + random.IntN(2)*random.IntN(200))
					script, want := game.describe(next)
					d.Do("input %d; %s", len(versions), script)
					versions, latest[next] = append(versions, want), want
				}
				confirmed = max(confirmed, next-1-random.IntN(8))
				d.Ask("confirm %d; log frame; flush; stats", confirmed)
				if flags == "rp" {
					daemon.tell(d, aboutTick("want-detail", confirmed-random.IntN(30)))
				}
				if random.IntN(10) == 0 {
					daemon.tell(d, `{"type":"want-whole"}`)
				}
				if random.IntN(2) == 0 {
					text = append(text, daemon.readSome(1+random.IntN(9000))...)
				}
			}
			daemon.conn.Close()
			rebuilt := 0
			for _, m := range daemon.parseAll(text) {
				want := latest[m.Tick]
				if version, err := strconv.Atoi(string(m.Input)); err == nil {
					want = versions[version]
				}
				if m.Detail == nil || string(m.Detail) == "null" {
					continue
				}
				if rebuilt++; string(m.Detail)+string(m.Watch) != want {
					t.Fatalf("connection %d, %s %d:\n got %s%s\nwant %s", connection, m.Type, m.Tick, m.Detail, m.Watch, want)
				}
			}
			if rebuilt < 10 || d.Stats().ShedDetails == 0 {
				t.Errorf("connection %d: %d states were rebuilt, and %d shed", connection, rebuilt, d.Stats().ShedDetails)
			}
		}
	})
}

func TestAGameStreamsWithoutPolling(t *testing.T) {
	eachClient(t, func(t *testing.T, d *clienttest.Driver) {
		daemon := connect(t, d, "0 0")
		daemon.say(welcome + "\n")
		d.Do("begin m; flush")
		daemon.expect("begin")
		for tick, streamed := 0, false; !streamed; tick++ { // Go reads on another goroutine
			d.Do("state %d; int x 1; send; flush", tick)
			streamed = daemon.expect("tick").State != nil
		}
		equal(t, "the first event", d.Ask("next -1"), "connected")
		daemon.thaw()
	})
}

// A client asks for a socket buffer of half its own, which Linux doubles: so this is the usual one.
func TestTheLargestStateGetsThroughASmallBuffer(t *testing.T) {
	const zeros = (record.MaxJSON - len(`{"pad":"","x":1}`)) / 2
	eachClient(t, func(t *testing.T, d *clienttest.Driver) {
		daemon := connect(t, d, "212992 0")
		daemon.tell(d, welcome)
		d.Do("begin m")
		for tick := 1; tick <= 2; tick++ {
			d.Do("state %d; zeros pad %d; int x %[1]d; send", tick, zeros)
		}
		equal(t, "shed while the daemon stood still", d.Stats().ShedDetails, 0)
		received := daemon.thaw()
		for d.Stats().QueuedBytes > 0 {
			d.Ask("next 10")
		}
		d.Ask("close")
		for _, tick := range received()[1:3] {
			equal(t, "size", len(tick.Detail), record.MaxJSON)
			equal(t, "end", string(tick.Detail[record.MaxJSON-6:]), fmt.Sprintf(`"x":%d}`, tick.Tick))
		}
	})
}

// Only Go runs this: it takes the sanitized C client most of a minute.
func TestNoMoreIsKeptThanCanBeSearchedInTime(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	d := builder.Start(t, "go")
	daemon := connect(t, d, "0 1")
	daemon.tell(d, welcome)
	d.Ask("begin m p; flush; stats")
	daemon.expect("begin")
	daemon.tell(d, aboutTick("keep", 0))
	const zeros = 8_000_000
	for tick := range 1<<31/zeros + 2 {
		d.Do("state %d; zeros pad %d; send; flush", tick, zeros)
		equal(t, fmt.Sprint("tick ", tick, " is pushed"), daemon.expect("tick").Detail != nil, tick > 1<<31/zeros)
	}
	daemon.thaw()
}
