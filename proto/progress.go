package proto

// Progress tells an extended peer where the sender stands in a match:
//
//	u64 matchKey, u32 instance, u32 sequence,
//	u8 flags (1 started, 2 ended, 4 spectator, 8 resumed, 16 busy, 32 reply, 64 closed, 128 lossy),
//	u32 first, u32 oldest, u32 newest, u32 unsent, u64 need, u16 served,
//	and unless it is 0, u8 more flags (1 questions, 2 authority, 4 interrupted)
type Progress struct {
	MatchKey uint64
	// Instance changes when the sender restarts.
	Instance uint32
	// Sequence rises with each Progress of an instance, so late ones can be told.
	Sequence uint32
	// Started says that the sender has a tick; without it First, Oldest and
	// Newest mean nothing.
	Started   bool
	Ended     bool
	Spectator bool
	// Resumed says that the sender's match began before its tick First.
	Resumed bool
	// Busy says that the sender may still ask the receiver about a mismatch.
	Busy bool
	// Reply asks for a Progress in return.
	Reply bool
	// Closed says that the sender answers nothing more about the match.
	Closed bool
	// First is the sender's first tick, Oldest the first that it still keeps.
	First, Oldest, Newest uint32
	// Unsent is how far back from Newest the ticks are still waiting for their
	// batch, and so are not worth fetching.
	Unsent uint32
	// Need is the lowest tick that the sender may still fetch from the receiver.
	Need uint64
	// Served, unless 0, is the Serial of the Fetch whose answer this packet ends.
	Served uint16
	// Lossy says that the sender's game played ticks whose hashes the sender never got.
	Lossy bool
	// Questions says that the sender serves SubjectAnswer.
	Questions bool
	// Authority says that the sender is right by definition.
	Authority bool
	// Interrupted says that the match ended without the game saying so, and may be resumed.
	Interrupted bool
}

// Kind implements Packet.
func (*Progress) Kind() Kind { return KindProgress }

// Key implements Packet.
func (p *Progress) Key() uint64 { return p.MatchKey }

// Append implements Packet.
func (p *Progress) Append(dst []byte) []byte {
	w := begin(dst, KindProgress)
	w.u64(p.MatchKey)
	w.u32(p.Instance)
	w.u32(p.Sequence)
	w.flags(p.Started, p.Ended, p.Spectator, p.Resumed, p.Busy, p.Reply, p.Closed, p.Lossy)
	w.u32(p.First)
	w.u32(p.Oldest)
	w.u32(p.Newest)
	w.u32(p.Unsent)
	w.u64(p.Need)
	w.u16(p.Served)
	if p.Questions || p.Authority || p.Interrupted {
		w.flags(p.Questions, p.Authority, p.Interrupted)
	}
	return w.finish()
}

func (p *Progress) parse(r *reader) {
	p.MatchKey, p.Instance, p.Sequence = r.u64(), r.u32(), r.u32()
	r.flags(&p.Started, &p.Ended, &p.Spectator, &p.Resumed, &p.Busy, &p.Reply, &p.Closed, &p.Lossy)
	p.First, p.Oldest, p.Newest, p.Unsent = r.u32(), r.u32(), r.u32(), r.u32()
	p.Need, p.Served = r.u64(), r.u16()
	if p.Questions, p.Authority, p.Interrupted = false, false, false; len(r.rest) > 0 {
		r.flags(&p.Questions, &p.Authority, &p.Interrupted)
	}
	r.require(p.First <= p.Oldest && p.Oldest <= p.Newest)
}
