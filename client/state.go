package client

import (
	"math"
	"slices"

	"github.com/wsxd/wsxd/internal/record"
)

// Indexes into State.hashes.
const (
	firstContributor = maxComponents
	undeclaredPart   = firstContributor + maxContributors
	localPart        = undeclaredPart + 1
	partCount        = localPart + 1
)

// State turns one description of a tick's state into its hashes and its detail.
//
// The description is a JSON object, written member by member. A top-level
// member named like one of the Match's components or contributors is that part.
// The top-level member "local" is shown but never hashed. Any other counts
// toward the engine hash alone. Inside an array, names are "".
//
// Names, order and exact bits all count, except that all NaNs are alike.
type State struct {
	client    *Client
	active    bool
	recording bool // the record is wanted, and is whole so far
	oversize  bool
	cut       bool // Describe left something out, so the hashes mean nothing
	watched   bool
	tick      uint32
	depth     int
	part      int
	hash      uint64 // of the current part
	hashes    [partCount]uint64
	written   [partCount]bool
	record    []byte
	walker    walker
}

// State starts the description of a tick, which State.Send completes.
func (c *Client) State(tick uint32) *State {
	s := &c.state
	if s.active = false; c.recording() {
		s.start(tick, c.match.Details != NoDetails)
	}
	return s
}

func (s *State) start(tick uint32, recording bool) {
	s.tick, s.active, s.recording, s.oversize, s.watched = tick, true, recording, false, false
	s.depth, s.part, s.record, s.cut = 0, localPart, s.record[:0], false
	s.written = [partCount]bool{}
}

// Active is false when there is no daemon. The game may then skip straight to Send.
func (s *State) Active() bool { return s.active }

// Due reports whether a contributor is hashed at this tick; see Contributor.Every.
func (s *State) Due(contributor string) bool {
	if !s.active {
		return false
	}
	i := s.contributorIndex(contributor)
	return i >= 0 && s.due(i)
}

func (s *State) due(contributor int) bool {
	return s.tick%max(s.client.match.Contributors[contributor].Every, 1) == 0
}

func (s *State) contributorIndex(name string) int {
	return slices.IndexFunc(s.client.match.Contributors, func(c Contributor) bool { return c.Name == name })
}

// Object opens an object, until End.
func (s *State) Object(name string) {
	s.add(record.Object, name, objectMark)
	s.depth++
}

// Array opens an array, until End.
func (s *State) Array(name string) {
	s.add(record.Array, name, arrayMark)
	s.depth++
}

// Watch closes what is open, and opens the watch, until End. That is an object
// of state which is not hashed and raises no alarm, but is compared, back in
// time, once there is a desync.
func (s *State) Watch() {
	if !s.active {
		return
	}
	s.closeAll()
	s.switchPart(localPart)
	if s.hasRoom(0) {
		s.record = record.Append(s.record, record.Watch, "", 0)
	}
	s.depth, s.watched = 1, true
}

func (s *State) closeAll() {
	for s.depth > 0 {
		s.End()
	}
}

// End closes the innermost object or array.
func (s *State) End() {
	if s.active && s.depth > 0 {
		s.depth--
		s.hash = mix(s.hash, endMark)
		if s.recording {
			s.record = append(s.record, byte(record.End))
		}
	}
}

// Int writes a signed integer.
func (s *State) Int(name string, v int64) { s.add(record.Int, name, uint64(v)) }

// Uint writes an unsigned integer. It hashes like an Int of the same bits.
func (s *State) Uint(name string, v uint64) { s.add(record.Uint, name, v) }

// Bool writes true or false.
func (s *State) Bool(name string, v bool) {
	var bit uint64
	if v {
		bit = 1
	}
	s.add(record.Bool, name, bit)
}

// Float32 writes a single-precision number.
func (s *State) Float32(name string, v float32) {
	s.add(record.Float32, name, uint64(math.Float32bits(v)))
}

// Float64 writes a double-precision number.
func (s *State) Float64(name string, v float64) { s.add(record.Float64, name, math.Float64bits(v)) }

// String writes text.
func (s *State) String(name, v string) { addText(s, record.String, name, v) }

// Bytes writes a block of memory, which the detail shows as hex digits.
func (s *State) Bytes(name string, v []byte) { addText(s, record.Bytes, name, v) }

func addText[T string | []byte](s *State, k record.Kind, name string, v T) {
	if !s.active {
		return
	}
	if s.depth == 0 {
		s.enterPart(name)
	}
	s.hash = mix(s.hash, hashText(v)^hashText(name))
	if s.hasRoom(len(v)) {
		s.record = append(record.Append(s.record, k, name, uint64(len(v))), v...)
	}
}

// add is most of a game's cost, so a usual field is written without a further call.
func (s *State) add(k record.Kind, name string, value uint64) {
	if !s.active {
		return
	}
	if k == record.Float32 && uint32(value)<<1 > 0xff<<24 {
		value = canonicalNaN32
	} else if k == record.Float64 && value<<1 > 0x7ff<<53 {
		value = canonicalNaN
	}
	n, at := len(name), len(s.record)
	if n >= 8 || s.depth == 0 || s.recording && (at+record.ShortRoom > min(cap(s.record), record.MaxSize) || s.depth >= record.MaxDepth) {
		s.addAny(k, name, value)
		return
	}
	// The name fits a word, which serves both the hash and the record.
	var word uint64
	if n >= 4 {
		word = uint64(load32(name)) | uint64(load32(name[n-4:]))<<(8*(n-4)&63)
	} else if n > 0 {
		word = uint64(name[0]) | uint64(name[n/2])<<(8*(n/2)&63) | uint64(name[n-1])<<(8*(n-1)&63)
	}
	if s.hash = mix(s.hash, value^mix(uint64(n)*hashCarry, word)); s.recording {
		room := record.StartShort(s.record[at:at+record.ShortRoom], k, n, word)
		s.record = s.record[:at+2+n+record.PutValue(room, k, value)]
	}
}

func (s *State) addAny(k record.Kind, name string, value uint64) {
	if s.depth == 0 {
		s.enterPart(name)
	}
	if s.hash = mix(s.hash, value^hashText(name)); s.hasRoom(0) {
		s.record = record.Append(s.record, k, name, value)
	}
}

func (s *State) hasRoom(n int) bool {
	if s.recording && (len(s.record)+n > record.MaxSize || s.depth >= record.MaxDepth) {
		s.recording, s.oversize = false, true
	}
	return s.recording
}

func (s *State) enterPart(name string) {
	if i := slices.Index(s.client.match.Components, name); i >= 0 {
		s.switchPart(i)
	} else if i := s.contributorIndex(name); i >= 0 {
		s.switchPart(firstContributor + i)
	} else if name == "local" {
		s.switchPart(localPart)
	} else {
		s.switchPart(undeclaredPart)
	}
}

func (s *State) switchPart(part int) {
	s.hashes[s.part] = s.hash
	s.part, s.hash = part, s.partHash(part)
	s.written[part] = true
}

func (s *State) partHash(part int) uint64 {
	if s.written[part] {
		return s.hashes[part]
	}
	return hashSeed
}

// Send closes what is still open and queues the tick, with the input and trace
// given since the last one.
func (s *State) Send() {
	c := s.client
	if s == &c.probe {
		return // a checkpoint is no tick
	}
	if !s.active {
		c.skipTick()
		return
	}
	s.closeAll()
	s.active = false
	if s.cut {
		c.dropTick(s.tick)
		return
	}
	t := s.finish()
	if s.oversize {
		c.stats.ShedDetails++
	}
	if !s.recording {
		s.record = s.record[:0]
	}
	if s.watched {
		c.match.watch = c.match.watch[:0]
	}
	c.sendTick(&t, &s.record)
}

func (s *State) finish() Tick {
	m := &s.client.match
	s.hashes[s.part] = s.hash
	t := Tick{
		Number:       s.tick,
		Components:   s.hashes[:len(m.Components)],
		Contributors: s.hashes[firstContributor:][:len(m.Contributors)],
	}
	for i := range t.Components {
		t.Components[i] = finishHash(s.partHash(i))
	}
	for i, h := range t.Contributors {
		t.Contributors[i] = 0
		if s.written[firstContributor+i] && s.due(i) {
			t.Contributors[i] = finishHash(h)
		}
	}
	if s.written[undeclaredPart] || len(t.Components) == 0 {
		engine := s.partHash(undeclaredPart)
		for _, h := range t.Components {
			engine = mix(engine, h)
		}
		t.Engine = finishHash(engine)
	}
	return t
}
