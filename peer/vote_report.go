package peer

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"slices"

	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/rules"
)

// dissenters returns the peers that part from us at the tick, the one of which
// most is known first.
func (v *vote) dissenters() []*remote {
	peers := []*remote{v.first}
	for _, p := range v.match.remotes {
		if p != v.first && p.dispute.partedAt(v.tick) {
			peers = append(peers, p)
		}
	}
	rank := func(p *remote) (rank int) {
		t := p.transfers.download(evidenceItem(v.tick))
		for _, merit := range []bool{p.dispute.finding.window.LastAgreedTick != nil, p.dispute.finding.window.Exact, p.dispute.finding.known > hashesOnly, p.authority, !p.spectator, t != nil && t.done} {
			if rank *= 2; merit {
				rank++
			}
		}
		return rank
	}
	slices.SortStableFunc(peers, func(a, b *remote) int { return rank(b) - rank(a) })
	return peers
}

func (v *vote) verdict() Verdict {
	peers := v.dissenters()
	p, m := peers[0], peers[0].dispute.finding
	verdict := Verdict{
		Serial: v.match.serial, Tick: v.tick, Exact: m.window.Exact, LastAgreed: m.window.LastAgreedTick, FromStart: m.window.FromStart(),
		Ours: m.Ours, Theirs: m.Theirs, ComponentsKnown: m.known > hashesOnly,
		ContributorsMatch: p.listsMatch, ModsCompared: p.modsCompared(),
	}
	for _, p := range peers {
		verdict.Peers = append(verdict.Peers, p.member.id)
	}
	if verdict.ComponentsKnown {
		verdict.ComponentMask = m.ComponentMask()
	}
	if verdict.ModsCompared {
		verdict.Contributor = m.Contributor()
	}
	return verdict
}

// announce gives the verdict, once. It reports false, and drops the vote, if that
// only repeats an earlier desync or the match has had its share.
func (v *vote) announce() bool {
	if v.announced {
		return true
	}
	given := 0
	for _, other := range v.match.votes {
		if other.announced {
			given++
		}
	}
	if v.announced = !v.markRepeat() && given < reportsPerMatch; v.announced {
		v.match.d.emit(v.verdict())
	} else {
		v.finish()
	}
	return v.announced
}

func (v *vote) finish() {
	for _, p := range v.match.remotes {
		p.transfers.dropDownload(evidenceItem(v.tick))
	}
	v.reported, v.ballots = true, nil
	v.match.d.wakeAt(v.match.d.now) // the peers are to hear that we are no longer busy
}

func (v *vote) report() {
	if v.reported || !v.announce() {
		return
	}
	m, groups := v.match, v.groups()
	r := Report{Verdict: v.verdict(), Incident: v.incident(), Members: m.statuses()}
	var counts []model.Group
	missingVotes := 0
	for _, c := range groups {
		for _, p := range c.undecided {
			missingVotes += rules.Votes(p.spectator, p.authority)
		}
		counts = append(counts, c.count(v))
		r.Groups = append(r.Groups, c.describe(v))
	}
	for _, p := range m.remotes {
		if slices.ContainsFunc(groups, func(c *stateGroup) bool { return slices.Contains(c.members, p) }) || !v.mayHavePlayed(p) {
			continue
		}
		r.Unheard = append(r.Unheard, p.member.id)
		missingVotes += rules.Votes(p.spectator, p.authority)
	}
	r.Suspect = rules.Suspect(counts, missingVotes)
	v.finish()
	m.d.emit(r)
}

// incident depends only on what every machine knows for certain.
func (v *vote) incident() string {
	text := binary.LittleEndian.AppendUint64([]byte("wsxd incident 1\x00"), v.match.LobbyKey)
	sum := sha256.Sum256(append(binary.LittleEndian.AppendUint32(text, v.tick), v.match.ID...))
	return hex.EncodeToString(sum[:8])
}
