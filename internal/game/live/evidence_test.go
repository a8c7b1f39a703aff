package live

import (
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/internal/game"
	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/redact"
	"github.com/wsxd/wsxd/peer"
)

// alone is the Network and Privacy of a machine without peers.
type alone struct{}

func (alone) Send(peer.Packet)                {}
func (alone) LobbyKey(*gamesock.Begin) uint64 { return 1 }
func (alone) ExpectsPeers() bool              { return false }
func (alone) Outbound() *redact.Redactor      { return testRedactor }
func (alone) Keep(string)                     {}

func TestADraftHasTheVoteAndTheDescribedPeerFirst(t *testing.T) {
	c := New(Config{
		Game:     game.Config{Now: func() time.Duration { return 0 }, Log: zap.NewNop(), Machine: map[string]string{}},
		Detector: peer.New(peer.Config{}), Network: alone{}, Privacy: alone{},
	})
	c.SetMembers([]Member{{peer.Member{ID: 7}, "seven"}})
	c.Session.Handle(nil, &gamesock.Hello{})
	c.Session.Handle(nil, &gamesock.Begin{Match: "m"})
	report := &peer.Report{
		Verdict: peer.Verdict{Tick: 5, Peers: []uint64{7}},
		Groups:  []peer.Group{{Ours: true, Players: 1}, {Players: 1, Members: []uint64{7}, Absent: "it left"}},
		Members: []peer.Status{{ID: 8}, {ID: 7}, {ID: 9}}, Unheard: []uint64{8, 9},
	}
	var draft *Draft
	c.Collect(c.Latest(), report, func(d *Draft) { draft = d })
	draft.Unpack()
	if first := draft.Members[0]; draft.Unheard != 2 || len(draft.Groups) != 2 || first.Name != "seven" || !first.Differs || first.NoDetail != "it left" {
		t.Errorf("%+v", draft.Evidence)
	}
}
