package live

import (
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/internal/game"
	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/redact"
	"github.com/wsxd/wsxd/internal/rules"
	"github.com/wsxd/wsxd/peer"
	"github.com/wsxd/wsxd/proto"
)

// checked is one of two machines under --check, with its Network and Privacy.
type checked struct {
	*Comparer
	other *checked
	inbox [][]byte
}

func (c *checked) Send(p peer.Packet) {
	c.other.inbox = append(c.other.inbox, append([]byte(nil), p.Data...))
}
func (c *checked) LobbyKey(*gamesock.Begin) uint64 { return 1 }
func (c *checked) ExpectsPeers() bool              { return true }
func (c *checked) Outbound() *redact.Redactor      { return redact.New(redact.Identities{}) }
func (c *checked) Keep(string)                     {}

type deafConn struct{}

func (deafConn) Send(gamesock.Reply) bool { return true }
func (deafConn) Close()                   {}

func (c *checked) play(resume bool, from, to uint32, last gamesock.Message) {
	c.Session.Handle(deafConn{}, &gamesock.Hello{})
	c.Session.Handle(deafConn{}, &gamesock.Begin{Match: "m", Resume: resume})
	for tick := from; tick <= to; tick++ {
		c.Session.Handle(deafConn{}, &gamesock.Tick{Tick: tick, Engine: uint64(tick), HasEngine: true})
	}
	c.Session.Handle(deafConn{}, last)
}

type checkedPair struct {
	now      time.Duration
	machines [2]*checked
}

func newCheckedPair() *checkedPair {
	p := &checkedPair{machines: [2]*checked{{}, {}}}
	for i, c := range p.machines {
		c.other = p.machines[1-i]
		c.Comparer = New(Config{
			Game:     game.Config{Now: func() time.Duration { return p.now }, Log: zap.NewNop(), Machine: map[string]string{}},
			Detector: peer.New(peer.Config{Self: uint64(1 + i), Linger: time.Minute}), Network: c, Privacy: c, Check: true, ExpectPeers: 1,
		})
		keys := map[string]string{proto.MemberKey: proto.MemberKeyValue, proto.ExtensionKey: proto.MemberKeyValue}
		c.SetMembers([]Member{{Member: peer.Member{ID: uint64(2 - i), Keys: keys}}})
	}
	return p
}

func (p *checkedPair) wait(d time.Duration) {
	for end := p.now + d; p.now < end; p.now += 20 * time.Millisecond {
		for i, c := range p.machines {
			for _, packet := range c.inbox {
				c.detector.Receive(p.now, uint64(2-i), packet)
			}
			c.inbox = nil
			c.Advance()
		}
	}
}

func TestCheckWaitsForAPeersGameToReconnect(t *testing.T) {
	for _, returns := range []bool{true, false} {
		p := newCheckedPair()
		ours, theirs := p.machines[0], p.machines[1]
		ours.play(false, 1, 100, &gamesock.End{})
		theirs.play(false, 1, 50, &gamesock.Closed{})
		if p.wait(10 * time.Second); ours.Session.Finished() {
			t.Fatal("the match is finished while the peer's game may still come back")
		}
		if returns {
			theirs.play(true, 51, 100, &gamesock.End{})
		} else {
			p.wait(time.Minute) // the linger
		}
		p.wait(2 * time.Second)
		m := ours.Latest()
		if !ours.Session.Finished() || (m.ComparedToEnd() == 1) != returns || !rules.Passes(m.Coverage()) {
			t.Errorf("returns %v: stage %d, %d peers compared to the end, %+v", returns, ours.Session.Stage(m.Match), m.ComparedToEnd(), m.Coverage())
		}
	}
}
