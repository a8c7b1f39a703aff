package peer

import (
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/proto"
)

// dialect is all that depends on what a member speaks: WSX1 alone (plainPeer), or
// wsxd's extension too (extendedPeer). Its methods come in four groups: the HELLOs,
// moving hashes, from a mismatch to its evidence, and how far the comparison has come.
type dialect interface {
	// key tells the match's packets from others.
	key() uint64
	listHash() uint64
	// firstTick is what our HELLO gives as the match's start.
	firstTick() uint32
	// readHello comes before the handshake takes the HELLO in.
	readHello(*proto.Hello)
	// helloUrgent reports whether a HELLO may skip WSX1's spacing.
	helloUrgent() bool
	helloAnswered()

	// receive takes the packets whose meaning depends on the dialect.
	receive(proto.Packet)
	// service does whatever is due with a peer that can be reached.
	service()
	// leftOpen follows a tick of ours that the peer had passed, if a gap remains up to it.
	leftOpen(tick uint32)
	// repeatNow makes every retry due, and startOver goes with a new handshake.
	repeatNow()
	startOver()
	// close comes when the match is no longer served.
	close()

	// weigh takes the peer's hashes for one tick, and reports whether they count as compared.
	weigh(i index, theirs model.Hashes, differ, fresh bool) bool
	// pursue reports whether a mismatch is ripe for its verdict, and accuse follows that.
	pursue(*mismatch) bool
	accuse(*mismatch)
	// roleKnown reports whether the peer has had its chance to say that it is a spectator.
	roleKnown() bool
	// askState asks for the peer's state at one of our ticks and arms retry. It
	// reports false when asking is of no more use.
	askState(tick uint32, retry *backoff) bool
	askEvidence(tick uint32)
	// mayAskAbout reports whether the peer may yet want our evidence for a finding.
	mayAskAbout(*mismatch) bool

	// elsewhere reports whether the peer seems to be in another match.
	elsewhere() bool
	// gone reports whether the peer will send no ticks beyond those it has told of.
	gone() bool
	// missedOpen counts the open ticks from an index on that will not be compared.
	missedOpen(from index) uint64
	// repaired reports whether no gap is left that could still be closed.
	repaired() bool
	// theirTick is the peer's newest in this match.
	theirTick() uint32
	// done reports whether both sides are through with an ended match.
	done() bool
	// oldestUncompared and oldestUnsent are our first indexes that we, and the peer, still need.
	oldestUncompared() index
	oldestUnsent() index
}

func newDialect(p *remote) dialect {
	if p.member.extended {
		return &extendedPeer{remote: p}
	}
	return newPlainPeer(p)
}
