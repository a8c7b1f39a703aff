package peer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/wsxd/wsxd/proto"
)

// TestScripts plays the scenarios in testdata, on links without delay or loss.
// `go test ./peer -run Scripts -rewrite` records what they print. Machines are
// single letters, and the commands are:
//
//	join a b [plain] [spectator] [questions] [rate=KB]   enter the lobby; rate is that of evidence
//	pack a [size=KB] [takes=3m]    its answers have that size, and come that much later
//	think a takes=3m               it asks that long after a Fetch
//	leave a
//	begin a b [match=ID] [every=N] begin a match; the probe contributor has period N
//	      [authority] [other-mods] it is right by definition; its contributors are not the others'
//	missed-start a                 its first ticks never reached its daemon
//	bug a from=T [in=probe] [variant=N]
//	reuse a ticks=(F,T)            it folds in the probe's hash without computing it
//	play a b ticks=(F,T)           in step, at 50 ticks a second
//	end a b
//	interrupt a, resume a          its game goes without a word, and comes back
//	settled a                      print whether it could exit
//	restart a                      a new daemon resumes the match
//	cut a b, mend a b              the link between the two
//	wait for=20s
//	watch a b                      print the packets from a to b
//	status a
//	timed                          from now on reports and closed matches are printed with their time
func TestScripts(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		l := &scriptLobby{T: t, machines: map[string]*scriptMachine{}, cut: map[string]bool{}}
		datadriven.RunTest(t, path, l.run)
	})
}

type scriptLobby struct {
	*testing.T
	machines map[string]*scriptMachine
	cut      map[string]bool
	watched  string
	timed    bool
	// steps are what the hosts have yet to do.
	steps []scriptStep
	clock time.Duration
	out   strings.Builder
}

type scriptStep struct {
	at time.Duration
	do func()
}

type scriptMachine struct {
	*Detector
	name                string
	plain, spectator    bool
	config              Config
	evidence            []byte
	packTime, thinkTime time.Duration
	match               Match
	serial              int
	changes             []func(tick uint32, s *proto.State)
}

func idOf(name string) uint64 { return uint64(name[0]) }

func namesOf(ids []uint64) (names string) {
	for _, id := range slices.Sorted(slices.Values(ids)) {
		names += string(rune(id))
	}
	return names
}

func (l *scriptLobby) all() (machines []*scriptMachine) {
	for _, name := range slices.Sorted(maps.Keys(l.machines)) {
		machines = append(machines, l.machines[name])
	}
	return machines
}

func (l *scriptLobby) run(t *testing.T, d *datadriven.TestData) string {
	l.out.Reset()
	var names []string
	for _, arg := range d.CmdArgs {
		if len(arg.Key) == 1 {
			names = append(names, arg.Key)
		}
	}
	switch d.Cmd {
	case "play":
		var from, to uint32
		d.ScanArgs(t, "ticks", &from, &to)
		for tick := from; tick <= to; tick++ {
			l.wait(20 * ms)
			for _, name := range names {
				m := l.machines[name]
				m.Tick(l.clock, tick, m.state(tick))
			}
		}
	case "wait":
		var span time.Duration
		d.ScanArgs(t, "for", &span)
		l.wait(span)
	case "cut", "mend":
		l.cut[names[0]+names[1]], l.cut[names[1]+names[0]] = d.Cmd == "cut", d.Cmd == "cut"
	case "timed":
		l.timed = true
	case "watch":
		l.watched = strings.Join(names, "")
	default:
		for _, name := range names {
			l.runOn(name, d)
		}
	}
	l.exchange()
	return l.out.String()
}

func (l *scriptLobby) runOn(name string, d *datadriven.TestData) {
	m := l.machines[name]
	switch d.Cmd {
	case "join":
		m = &scriptMachine{name: name, plain: d.HasArg("plain"), spectator: d.HasArg("spectator"), evidence: []byte("{}")}
		var kilobytes int
		d.MaybeScanArgs(l, "rate", &kilobytes)
		m.config = Config{Self: idOf(name), Linger: 15 * time.Second, Questions: d.HasArg("questions"), EvidenceRate: kilobytes << 10}
		l.machines[name] = m
		l.startDaemon(m)
	case "pack":
		var kilobytes int
		if d.MaybeScanArgs(l, "size", &kilobytes) {
			m.evidence = make([]byte, kilobytes<<10)
		}
		d.MaybeScanArgs(l, "takes", &m.packTime)
	case "think":
		d.ScanArgs(l, "takes", &m.thinkTime)
	case "leave":
		delete(l.machines, name)
		l.announceMembers()
	case "begin":
		m.match = Match{ID: "one", LobbyKey: lobbyKey, Contributors: slices.Clone(contributors), Spectator: m.spectator}
		d.MaybeScanArgs(l, "match", &m.match.ID)
		d.MaybeScanArgs(l, "every", &m.match.Contributors[1].Every)
		if m.match.Authority = d.HasArg("authority"); d.HasArg("other-mods") {
			m.match.Contributors[0].Version++
		}
		m.serial, m.changes = m.Begin(l.clock, m.match), nil
	case "missed-start":
		m.MissedStart(l.clock)
	case "restart":
		l.startDaemon(m)
		m.match.Resumed = true
		m.serial = m.Begin(l.clock, m.match)
	case "bug":
		from, variant := uint32(0), uint64(1)
		d.ScanArgs(l, "from", &from)
		d.MaybeScanArgs(l, "variant", &variant)
		inProbe := d.HasArg("in")
		m.changes = append(m.changes, func(tick uint32, s *proto.State) {
			if tick >= from && !inProbe {
				s.Components[2] += variant
			} else if tick >= from && s.Contributors[1] != 0 {
				s.Contributors[1] += variant
			}
			*s = folded(*s)
		})
	case "reuse":
		var from, to uint32
		d.ScanArgs(l, "ticks", &from, &to)
		m.changes = append(m.changes, func(tick uint32, s *proto.State) {
			if from <= tick && tick <= to {
				s.Contributors[1] = 0
			}
		})
	case "end":
		m.End(l.clock)
	case "interrupt":
		m.Interrupt(l.clock)
	case "resume":
		m.Resume(l.clock)
	case "settled":
		fmt.Fprintf(&l.out, "%s settled: %t\n", name, m.Settled())
	case "status":
		for _, s := range m.Peers(m.serial) {
			fmt.Fprintf(&l.out, "%s sees %c %s, %d compared: %s\n", name, s.ID, s.State, s.Compared, s.Reason)
		}
	default:
		d.Fatalf(l, "unknown command %q", d.Cmd)
	}
}

func (m *scriptMachine) state(tick uint32) *proto.State {
	s := seeded(proto.FNV(m.match.ID))(tick)
	if tick%max(m.match.Contributors[1].Every, 1) != 0 {
		s.Contributors[1] = 0
	}
	s = folded(s)
	for _, change := range m.changes {
		change(tick, &s)
	}
	return &s
}

func (l *scriptLobby) startDaemon(m *scriptMachine) {
	m.config.Instance = uint32(l.clock / ms)
	m.Detector = New(m.config)
	l.announceMembers()
}

func (l *scriptLobby) announceMembers() {
	for _, m := range l.all() {
		var members []Member
		for _, other := range l.all() {
			if other != m && (m.plain || other.plain) {
				members = append(members, Member{idOf(other.name), plainKeys})
			} else if other != m {
				members = append(members, Member{idOf(other.name), extendedKeys})
			}
		}
		m.SetMembers(l.clock, members)
	}
}

func (l *scriptLobby) wait(span time.Duration) {
	for range span / (10 * ms) {
		l.exchange()
		l.clock += 10 * ms
		for len(l.steps) > 0 && l.steps[0].at <= l.clock {
			l.steps[0].do()
			l.steps = l.steps[1:]
		}
	}
}

func (l *scriptLobby) after(span time.Duration, do func()) {
	if span == 0 {
		do()
		return
	}
	l.steps = append(l.steps, scriptStep{l.clock + span, do})
	slices.SortStableFunc(l.steps, func(a, b scriptStep) int { return cmp.Compare(a.at, b.at) })
}

func (l *scriptLobby) exchange() {
	for moved := true; moved; {
		moved = false
		for _, m := range l.all() {
			m.Advance(l.clock)
			for _, e := range m.Events() {
				l.handle(m, e)
			}
			for _, p := range m.Packets() {
				moved = true
				l.deliver(m, p)
			}
		}
	}
}

func (l *scriptLobby) deliver(from *scriptMachine, p Packet) {
	to := string(rune(p.To))
	if l.watched == from.name+to {
		packet, _ := new(proto.Decoder).Decode(p.Data)
		fmt.Fprintf(&l.out, "%s -> %s: %s", from.name, to, packet.Kind())
		if hashes, ok := packet.(*proto.Hashes); ok {
			fmt.Fprintf(&l.out, " %d-%d", hashes.FirstTick, spanOf(hashes).To)
		}
		l.out.WriteByte('\n')
	}
	if m := l.machines[to]; m != nil && !l.cut[from.name+to] {
		m.Receive(l.clock, idOf(from.name), p.Data)
	}
}

func (l *scriptLobby) handle(m *scriptMachine, e Event) {
	switch e := e.(type) {
	case Want:
		l.after(m.packTime, func() { m.Provide(l.clock, e, m.evidence) })
	case Fetch:
		l.after(m.thinkTime, func() { m.Ask(l.clock, e, []byte("state?")) })
	case Answer:
		m.Fetched(l.clock, e.Fetch, e.Data != nil)
	case Closed:
		if l.timed {
			fmt.Fprintf(&l.out, "%v: %s closes\n", l.clock.Truncate(time.Second), m.name)
		}
	case Report:
		where := "exact"
		switch {
		case e.FromStart:
			where = "from the start"
		case e.LastAgreed == nil:
			where = "or earlier"
		case !e.Exact:
			where = "after " + strconv.Itoa(int(*e.LastAgreed))
		}
		if l.timed {
			fmt.Fprintf(&l.out, "%v: ", l.clock.Truncate(time.Second))
		}
		fmt.Fprintf(&l.out, "%s reports tick %d (%s) against %s, suspect %s", m.name, e.Tick, where, namesOf(e.Peers), e.Suspect)
		if e.Contributor != "" {
			fmt.Fprintf(&l.out, ", in %s", e.Contributor)
		}
		if len(e.Unheard) > 0 {
			fmt.Fprintf(&l.out, ", unheard %s", namesOf(e.Unheard))
		}
		switch g := e.Groups[1]; {
		case g.Absent != "":
			l.out.WriteString(", without evidence: " + g.Absent)
		case g.Evidence == nil:
			fmt.Fprintf(&l.out, ", by questions to %c", g.From)
		}
		l.out.WriteByte('\n')
	}
}
