package daemon

import "testing"

func TestOnlyAGamesOwnLinkIsPaced(t *testing.T) {
	for _, c := range []struct {
		config Config
		want   int
	}{
		{Config{}, 0},
		{Config{GameCarriesPackets: true}, 256 << 10 / 4},
		{Config{GameCarriesPackets: true, EvidenceRate: 1000}, 256 << 10 / 4},
		{Config{GameCarriesPackets: true, EvidenceRate: 1 << 20}, 1 << 20},
	} {
		if got := c.config.linkRate(); got != c.want {
			t.Errorf("evidence rate %d, carried %v: got %d", c.config.EvidenceRate, c.config.GameCarriesPackets, got)
		}
	}
}
