package peer

import (
	"slices"
	"time"

	"github.com/wsxd/wsxd/proto"
)

// handshake is the state of the HELLOs, and what the peer's said.
type handshake struct {
	// heard: a HELLO with our key came. established: it had our hash version too.
	heard, established bool
	// seenUs: the peer's last HELLO said that it has ours. listening: it has
	// shown that in any way.
	seenUs, listening bool
	// What the peer's last word was instead.
	otherKey, otherHashVersion, otherProtocol bool

	helloSent, answerSent bool
	helloAt, answerAt     time.Duration
	// helloDue skips the wait for the next HELLO; answerDue waits for its own limit.
	helloDue, answerDue bool

	protocol         int
	hashVersion      uint32
	version, content string
	listsMatch       bool
	contributors     []proto.Contributor
	spectator        bool
	authority        bool
	environment      []byte
	profileKnown     bool
}

func (p *remote) onHello(hello *proto.Hello) {
	p.dialect.readHello(hello)
	p.describe(hello)
	p.heard, p.established, p.otherKey = true, !p.otherHashVersion, false
	p.seenUs, p.listening = hello.Seen, p.listening || hello.Seen
	p.answerDue = p.answerDue || !hello.Seen
	p.listsMatch = hello.ListHash == p.dialect.listHash()
	if !p.profileKnown && !slices.Equal(p.contributors, hello.Contributors) {
		p.contributors = slices.Clone(hello.Contributors)
	}
}

// onForeignHello takes a HELLO that is not for this match. If it is for one of
// our earlier ones, it says nothing against an exchange that is under way.
func (p *remote) onForeignHello(hello *proto.Hello, earlier bool) {
	if !p.heard {
		p.describe(hello)
	}
	p.otherKey = p.otherKey || !p.heard || !earlier
}

func (p *remote) describe(hello *proto.Hello) {
	p.protocol, p.hashVersion, p.version, p.content = proto.Protocol, hello.HashVersion, hello.Version, hello.Content
	p.otherProtocol, p.otherHashVersion = false, hello.HashVersion != p.match.HashVersion
}

func (p *remote) serviceHello() {
	if p.helloWanted() {
		p.sendHello()
		p.helloWanted() // names the next deadline
	}
}

func (p *remote) helloWanted() bool {
	d := p.d
	switch {
	case !p.helloSent, p.dialect.helloUrgent():
		return true
	case !p.seenUs || p.answerDue || p.helloDue:
		return d.due(p.helloAt + helloEager)
	}
	return p.match == d.latest() && d.due(p.helloAt+helloIdle)
}

func (p *remote) sendHello() {
	d, m := p.d, p.match
	hello := proto.Hello{
		HashVersion: m.HashVersion, MatchKey: p.dialect.key(), FirstTick: p.dialect.firstTick(), ListHash: p.dialect.listHash(),
		Seen: p.heard, Version: d.config.Version, Content: m.Content, Contributors: m.Contributors,
	}
	p.post(unreliable, d.keep(proto.KindHello, hello.Append(d.buffer)))
	if p.answerDue {
		p.answerSent, p.answerAt = true, d.now
		p.dialect.helloAnswered()
	}
	p.helloSent, p.helloAt, p.helloDue, p.answerDue = true, d.now, false, false
}
