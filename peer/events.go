package peer

import "github.com/wsxd/wsxd/proto"

// Packet is a packet to send.
type Packet struct {
	To       uint64
	Reliable bool
	Data     []byte
}

// Event is a Pin, Want, Environment, Verdict, Fetch, Answer, Report or Closed.
// Each names its match by the serial that Begin returned.
type Event interface{ event() }

func (Pin) event()         {}
func (Want) event()        {}
func (Environment) event() {}
func (Verdict) event()     {}
func (Fetch) event()       {}
func (Answer) event()      {}
func (Closed) event()      {}

// Pin says that a mismatch was seen, so the evidence of its tick should be
// secured now. The mismatch may yet move to an earlier tick or come to nothing.
type Pin struct {
	Serial int
	Tick   uint32
	// Agreed is the last agreed tick known so far.
	Agreed *uint32
}

// Want says that a peer asks for our evidence. It must be answered by one call
// of Provide.
type Want struct {
	Serial int
	Tick   uint32
	// Bare asks for the detail's JSON alone, rather than the packed evidence.
	Bare bool
	// Question, unless empty, is what a peer passed to Ask, and asks for the answer
	// to that. It comes from a stranger. Peers with the same question share one Want.
	Question string
}

// Fetch says that the host should get a peer's evidence by calls of Ask, and then
// call Fetched. The Report waits for that. A fetch can also end by itself, as when
// the peer leaves or another member's evidence comes first; every Answer is then absent.
type Fetch struct {
	Serial int
	Tick   uint32
	Peer   uint64
}

// Answer is the result of one call of Ask.
type Answer struct {
	Fetch Fetch
	// Data is what the peer's host provided, or else Absent says why there is none.
	Data   []byte
	Absent string
}

// Environment delivers an extended peer's Match.Environment.
type Environment struct {
	Serial int
	Peer   uint64
	Data   []byte
}

// Verdict is a desync. There is one for each diverging tick and at most three
// for a match, and a Report on the same tick always follows. There is none for a
// member that joins or restarts after a desync, and so differs from one side of it.
type Verdict struct {
	Serial int
	Tick   uint32
	// Exact says that the cause is at Tick, and not just after LastAgreed.
	Exact bool
	// LastAgreed is the last earlier tick at which both sides computed the hash
	// that now differs, and agreed.
	LastAgreed *uint32
	// FromStart says that one side's match starts at Tick.
	FromStart bool
	// Peers are the members that part from us at Tick. The other fields describe
	// the first of them.
	Peers        []uint64
	Ours, Theirs proto.State
	// ComponentsKnown is false if only Theirs.Engine and Theirs.Mods arrived.
	ComponentsKnown bool
	// ComponentMask has bit i set if component i differs.
	ComponentMask uint8
	// ContributorsMatch says that both sides list the same contributors.
	ContributorsMatch bool
	ModsCompared      bool
	// Contributor is the name of the first differing contributor, if any.
	Contributor string
}

// Report is a Verdict with its evidence, as far as that could be had in time.
// It may name more peers than the Verdict did.
type Report struct {
	Verdict
	// Incident is the same on every machine that reports this desync.
	Incident string
	// Suspect is "us", "them" or "unknown".
	Suspect string
	// Groups has ours first, and then that of Peers[0].
	Groups  []Group
	Members []Status
	// Unheard lists the members that may have played the tick and are in no group.
	// Suspect is "unknown" if those could turn the vote.
	Unheard []uint64
}

// Group is the members that share one state at the tick of a Report.
type Group struct {
	Engine, Mods uint64
	// Steps is as in proto.State. Groups may differ in that alone.
	Steps uint64
	// Players and Spectators count us too; Members does not list us.
	Players, Spectators int
	// Authorities are among those.
	Authorities int
	Ours        bool
	Members     []uint64
	// Evidence is what member From provided. Our own group has none. Neither has one
	// whose Fetch from that member succeeded: the host has it, and Absent is empty.
	Evidence []byte
	From     uint64
	// Bare says that Evidence is a detail's JSON alone.
	Bare bool
	// Absent says why another group has no Evidence.
	Absent string
}

// Closed says that a match is no longer compared or served, and gives its final
// figures. It follows the match's Reports.
type Closed struct {
	Serial  int
	Summary Summary
	Members []Status
}
