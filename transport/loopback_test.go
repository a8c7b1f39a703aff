package transport

import (
	"slices"
	"testing"
	"time"

	"go.uber.org/goleak"
)

const patience = 30 * time.Second

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestThreeMembersOnLoopback(t *testing.T) {
	p := &party{t: t}
	a, b, c := p.add(Config{LoopbackOnly: true}), p.add(Config{LoopbackOnly: true}), p.add(Config{LoopbackOnly: true})
	p.connect(a, b, c)
	expectTraffic(t, a, b, patience)
	expectTraffic(t, c, a, patience)
	if link := a.to(b); link.Relayed || link.RTT == 0 || link.BytesSent < 2*MaxPacket || link.BytesReceived < 2*MaxPacket {
		t.Errorf("stats: %+v", link)
	}
	c.Close()
	if !eventually(patience, func() bool { return slices.Equal(a.linkEvents(), []bool{true, true, false}) }) {
		t.Errorf("link events: %v", a.linkEvents())
	}
	expectTraffic(t, a, b, patience)
}
