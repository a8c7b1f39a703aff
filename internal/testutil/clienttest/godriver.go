package clienttest

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/wsxd/wsxd/client"
)

// words are a command and its arguments. A missing or malformed one reads as empty or 0.
type words []string

func (w words) text(i int) string {
	if i >= len(w) {
		return ""
	}
	text, _ := url.PathUnescape(w[i])
	return text
}

func (w words) bytes(i int) []byte { return []byte(w.text(i)) }

func (w words) int(i int) int64 {
	n, _ := strconv.ParseInt(w.text(i), 10, 64)
	return n
}

func (w words) hex(i int) uint64 {
	n, _ := strconv.ParseUint(w.text(i), 16, 64)
	return n
}

func (w words) list(i int) words {
	return strings.FieldsFunc(w.text(i), func(r rune) bool { return r == ',' })
}

func (w words) hashes(i int) (hashes []uint64) {
	for j := range w.list(i) {
		hashes = append(hashes, w.list(i).hex(j))
	}
	return hashes
}

type goDriver struct {
	client *client.Client
	state  *client.State
	scopes []client.Scope
	out    io.Writer
	// saved is the game's whole state. Without one, saving fails.
	saved []byte
}

// DriveGo runs a script on the Go client.
func DriveGo(script io.Reader, out io.Writer) {
	d := goDriver{out: out}
	lines := bufio.NewScanner(script)
	for lines.Buffer(nil, 1<<20); lines.Scan(); {
		if w := words(strings.Fields(lines.Text())); len(w) > 0 && !d.describe(w) && !d.trace(w) {
			d.run(w)
		}
	}
	if d.client != nil {
		d.client.Close()
	}
}

func (d *goDriver) describe(w words) bool {
	switch s, name := d.state, w.text(1); w[0] {
	case "state": // TICK
		d.state = d.client.State(uint32(w.int(1)))
	case "object":
		s.Object(name)
	case "array":
		s.Array(name)
	case "watch":
		s.Watch()
	case "pop":
		s.End()
	case "int": // NAME DECIMAL
		s.Int(name, w.int(2))
	case "uint": // NAME HEX
		s.Uint(name, w.hex(2))
	case "bool": // NAME 0|1
		s.Bool(name, w.int(2) != 0)
	case "f32": // NAME BITS
		s.Float32(name, math.Float32frombits(uint32(w.hex(2))))
	case "f64": // NAME BITS
		s.Float64(name, math.Float64frombits(w.hex(2)))
	case "string":
		s.String(name, w.text(2))
	case "bytes":
		s.Bytes(name, w.bytes(2))
	case "zeros": // NAME COUNT
		s.Bytes(name, make([]byte, w.int(2)))
	case "due":
		fmt.Fprintln(d.out, s.Due(name))
	case "send":
		s.Send()
	default:
		return false
	}
	return true
}

func (d *goDriver) trace(w words) bool {
	switch c, name := d.client, w.text(1); w[0] {
	case "trace": // SITE VALUE LOCAL
		c.TraceAt(name, w.int(2), w.int(3) != 0)
	case "tracehere":
		c.Trace(w.int(1))
	case "enter":
		d.scopes = append(d.scopes, c.Scope(name))
	case "exitscope":
		if last := len(d.scopes) - 1; last >= 0 {
			d.scopes[last].End()
			d.scopes = d.scopes[:last]
		}
	case "entity":
		c.Entity(w.int(1))
	case "entityname":
		c.EntityName(name)
	case "checkpoint": // SYSTEM HEX
		c.Checkpoint(name, w.hex(2))
	case "checkpointstate": // SYSTEM PART X: describes {PART: {x: X}}, and even sends that
		c.CheckpointState(name, func(s *client.State) {
			s.Object(w.text(2))
			s.Int("x", w.int(3))
			s.Send()
		})
	default:
		return false
	}
	return true
}

func (d *goDriver) run(w words) {
	switch c, tick := d.client, uint32(w.int(1)); w[0] {
	case "open": // ADDRESS TOKEN BUFFER WAIT SNAPSHOTS
		options := client.Options{
			Game: "driver", Build: "1.0", Env: map[string]string{"flags": "-O2"},
			Address: w.text(1), Token: w.text(2), BufferBytes: int(w.int(3)), Wait: w.int(4) != 0,
		}
		if w.int(5) != 0 {
			options.Save, options.Load = d.save, d.load
		}
		d.client = client.Open(options)
	case "saves": // DATA [COUNT]: the state is DATA, or so many zeros
		d.saved = append(w.bytes(1), make([]byte, w.int(2))...)
	case "begin":
		c.Begin(parseMatch(w))
	case "tick": // TICK ENGINE MODS COMPONENTS CONTRIBUTORS DETAIL
		c.Tick(client.Tick{Number: tick, Engine: w.hex(2), Mods: w.hex(3), Components: w.hashes(4), Contributors: w.hashes(5), Detail: w.bytes(6)})
	case "input":
		c.Input(w.bytes(1))
	case "watchjson":
		c.WatchJSON(w.bytes(1))
	case "inputbytes":
		c.InputBytes(w.bytes(1))
	case "confirm":
		c.Confirm(tick)
	case "detail":
		c.Detail(tick, w.bytes(2))
	case "check": // TICK [CODE TEXT]: fails when it has a reason
		if len(w) == 2 {
			c.Check(tick, true)
		} else {
			c.Check(tick, false, client.Reason{Code: int(w.int(2)), Text: w.text(3)})
		}
	case "log":
		c.Log(w.text(1))
	case "join": // LOBBY SECRET SERVER
		c.Join(w.text(1), w.text(2), w.text(3))
	case "leave":
		c.Leave()
	case "members": // SELF ID NAME, ids in hex
		c.Members(w.hex(1), []client.Member{{ID: w.hex(2), Name: w.text(3), Keys: map[string]string{"mlg.ws": "1", "wsxd.ext": "1"}}})
	case "packet": // FROM DATA
		c.Packet(w.hex(1), w.bytes(2))
	case "flush":
		c.Flush()
	case "end":
		c.End()
	case "next": // MILLISECONDS
		event, _ := c.Next(time.Duration(w.int(1)) * time.Millisecond)
		fmt.Fprintln(d.out, summary(event))
	case "stats":
		s := c.Stats()
		fmt.Fprintln(d.out, s.ShedTicks, s.ShedDetails, s.ShedOther, s.LostBytes, s.Connections, s.QueuedBytes)
	case "close": // prints whether nothing was lost
		fmt.Fprintln(d.out, c.Close() == nil)
	default:
		panic("unknown command " + w[0])
	}
}

func (d *goDriver) save() ([]byte, error) {
	if len(d.saved) == 0 {
		return nil, errors.New("no state")
	}
	return d.saved, nil
}

// load traces, as a game that rebuilds its state might, and logs its tick.
func (d *goDriver) load(tick uint32, data []byte) error {
	if len(data) == 0 {
		return errors.New("no state")
	}
	d.saved = data
	d.client.TraceAt("load", 0, false)
	d.client.Log(fmt.Sprint(tick))
	return nil
}

// parseMatch reads: ID FLAGS COMPONENTS CONTRIBUTORS SETUP KEEP-TICKS KEEP-BYTES.
// Flags are r (rollback), p (pull), n (no details), a (authority), t and i (compare
// the trace and the input), f (a field type of each form) and x (all other options).
// Contributors are a list of name, version, every, name, and so on.
func parseMatch(w words) client.Match {
	flags := w.text(2)
	m := client.Match{
		ID: w.text(1), Rollback: strings.Contains(flags, "r"), Components: w.list(3), Setup: w.bytes(5),
		KeepTicks: int(w.int(6)), KeepBytes: int(w.int(7)),
		Authority: strings.Contains(flags, "a"), CompareTrace: strings.Contains(flags, "t"), CompareInput: strings.Contains(flags, "i"),
	}
	for c := range slices.Chunk(w.list(4), 3) {
		m.Contributors = append(m.Contributors, client.Contributor{Name: c[0], Version: uint32(c.int(1)), Every: uint32(c.int(2))})
	}
	if strings.Contains(flags, "p") {
		m.Details = client.PullDetails
	}
	if strings.Contains(flags, "n") {
		m.Details = client.NoDetails
	}
	if strings.Contains(flags, "f") {
		m.FieldTypes = []client.FieldType{
			{Path: "units[].x", Type: "fixed16"},
			{Path: "units[].mood", Names: []string{"idle", `"angry"`}},
			{Path: "ram", Layout: []client.ByteRange{{Size: 2, Name: "pc"}, {Offset: 2, Size: 14, Name: "stack"}}},
		}
	}
	if strings.Contains(flags, "x") {
		m.TickMs, m.HashVersion, m.Content, m.ModList = 16.667, 3, "c0ffee", []byte(`["a"]`)
		m.Spectator, m.Resume, m.OwnerID, m.LobbyID = true, true, math.MaxUint64, 7
	}
	return m
}

func summary(e client.Event) string {
	switch e.Kind {
	case client.EventConnected:
		text := "connected"
		for _, key := range slices.Sorted(maps.Keys(e.Keys)) {
			text += " " + key + " " + e.Keys[key]
		}
		return text
	case client.EventDisconnected:
		return "disconnected"
	case client.EventError:
		return "error " + Word(e.Message)
	case client.EventDesync:
		text := fmt.Sprintf("desync %d %t %s %s", e.Tick, e.Exact, Word(e.Contributor), Word(e.Message))
		for _, name := range slices.Concat(e.Peers, []string{"/"}, e.Differing) {
			text += " " + Word(name)
		}
		return text
	case client.EventBundle:
		return fmt.Sprintf("bundle %d %s %s", e.Tick, Word(e.Path), Word(e.Suspect))
	case client.EventWantDetail:
		return fmt.Sprintf("want-detail %d", e.Tick)
	case client.EventPacket:
		return fmt.Sprintf("packet %x %t %s", e.Peer, e.Reliable, Word(string(e.Data)))
	case client.EventReplay:
		return fmt.Sprintf("replay %d %d %.0f %s %s", e.Tick, e.LastTick, e.TickMs*1000, Word(e.Match), Word(string(e.Setup)))
	case client.EventInput:
		return fmt.Sprintf("input %d %s %s", e.Tick, Word(string(e.Input)), Word(string(e.Data)))
	case client.EventReplayEnd:
		return "replay-end"
	}
	return "none"
}
