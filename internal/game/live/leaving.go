package live

import (
	"slices"

	"github.com/wsxd/wsxd/peer"
	"github.com/wsxd/wsxd/proto"
)

// LeaveBehind keeps the matches that were played out in a lobby from the next one. The
// same players have other ids there, so they would count twice, and could be recognised.
func (c *Comparer) LeaveBehind() {
	for _, m := range c.Matches {
		m.leftBehind = m.EndReason != "" && m.Summary().Compared > 0
	}
}

func (c *Comparer) isLeftBehind(packet peer.Packet) bool {
	return slices.ContainsFunc(c.Matches, func(m *Match) bool {
		if !m.leftBehind {
			return false
		}
		decoded, err := new(proto.Decoder).Decode(packet.Data)
		return err == nil && decoded.Key() == proto.ExtendedMatchKey(m.lobbyKey, m.Begin.Match)
	})
}
