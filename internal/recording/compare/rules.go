package compare

import (
	"fmt"
	"slices"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/recording/wsr"
	"github.com/wsxd/wsxd/internal/redact"
	"github.com/wsxd/wsxd/proto"
)

// The rules here hold for two recordings as for a recording and a running game.

// SameText reports whether two declared values may be equal. Redaction hides
// whether they are, which is no evidence that they differ.
func SameText(a, b string) bool { return redact.MayBeEqual(a, b, false) }

// SameContributors reports whether two mods hashes are comparable.
func SameContributors(a, b []wsr.Contributor) bool {
	return slices.EqualFunc(a, b, func(x, y wsr.Contributor) bool {
		return SameText(x.Name, y.Name) && x.Version == y.Version && max(x.Every, 1) == max(y.Every, 1)
	})
}

// SetupDifference returns the first difference of two setups as a line of a
// diff, or "" if there is none or either is not known.
func SetupDifference(a, b []byte) (string, error) {
	if a == nil || b == nil {
		return "", nil
	}
	// One level down, a member called "local" counts like any other.
	wrap := func(setup []byte) []byte { return fmt.Appendf(nil, `{"setup":%s}`, setup) }
	result, err := diff.Compare(wrap(a), wrap(b), diff.Options{OtherKeys: true})
	if err != nil {
		return "", fmt.Errorf("comparing the setups: %w", err)
	}
	if len(result.Changes) == 0 {
		return "", nil
	}
	return result.Changes[0].String(), nil
}

// Differ reports whether two versions of a tick disagree.
func Differ(a, b *wsr.Tick, withMods bool) bool {
	return a.Engine != b.Engine || withMods && a.Mods != b.Mods
}

// ReusedContributor reports a difference in the mods hash that is no desync:
// each differing contributor is 0 on one side, whose mods hash is not the fold
// of its contributors, so that side has merely put off computing them.
func ReusedContributor(list []wsr.Contributor, a, b *wsr.Tick) bool {
	if a.Engine != b.Engine || len(a.Contributors) != len(list) || len(b.Contributors) != len(list) {
		return false
	}
	named := make([]proto.Contributor, len(list))
	for i, c := range list {
		if named[i].Name = c.Name; redact.HasPlaceholder(c.Name) {
			return false // the fold covers the true name
		}
	}
	reuses := func(t *wsr.Tick, i int) bool {
		return t.Contributors[i] == 0 && t.Mods != proto.FoldMods(named, t.Contributors)
	}
	reused := false
	for i := range list {
		if a.Contributors[i] != b.Contributors[i] {
			if reused = reuses(a, i) || reuses(b, i); !reused {
				return false
			}
		}
	}
	return reused
}

// Agreement remembers the last ticks at which two runs agreed: of all, and of
// those at which each occasional contributor was computed.
type Agreement struct {
	periods []periodAgreement // the first has the period 1
}

type periodAgreement struct {
	every uint32
	last  uint32
	seen  bool
}

// NewAgreement starts with no tick agreed.
func NewAgreement(list []wsr.Contributor) *Agreement {
	a := &Agreement{periods: []periodAgreement{{every: 1}}}
	for _, c := range list {
		if period := (periodAgreement{every: max(c.Every, 1)}); !slices.Contains(a.periods, period) {
			a.periods = append(a.periods, period)
		}
	}
	return a
}

// Add notes that the runs agree at tick.
func (a *Agreement) Add(tick uint32) {
	for i := range a.periods {
		if p := &a.periods[i]; p.every == 1 || tick%p.every == 0 {
			p.last, p.seen = tick, true
		}
	}
}

// Last returns the last agreed tick that is a multiple of every, if there is one.
func (a *Agreement) Last(every uint32) *uint32 {
	for _, p := range a.periods {
		if p.every == max(every, 1) && p.seen {
			return new(p.last)
		}
	}
	return nil
}

// Parting describes the first tick at which two runs differ.
type Parting struct {
	Tick uint32 `json:"tick"`
	// Exact is false if the cause may lie anywhere after LastAgreedTick.
	Exact          bool            `json:"exact"`
	LastAgreedTick *uint32         `json:"lastAgreedTick"`
	Engine         bundle.HashPair `json:"engine"`
	Mods           bundle.ModsPair `json:"mods"`
	Differing      []string        `json:"differing"`
	Contrib        string          `json:"contrib"`
}

// Part describes a differing tick. atStart says that one of the runs begins there.
func Part(header *wsr.Header, ours, theirs *wsr.Tick, withMods, atStart bool, agreed *Agreement) Parting {
	pair := func(a, b uint64) bundle.HashPair {
		return bundle.HashPair{Ours: new(bundle.Hash(a)), Theirs: new(bundle.Hash(b)), Differs: a != b}
	}
	p := Parting{Tick: ours.Tick, Engine: pair(ours.Engine, theirs.Engine), Differing: []string{}}
	p.Mods = bundle.ModsPair{HashPair: pair(ours.Mods, theirs.Mods), Compared: withMods}
	p.Mods.Differs = p.Mods.Differs && withMods
	for i, name := range header.ComponentNames() {
		if ours.Components[i] != theirs.Components[i] {
			p.Differing = append(p.Differing, name)
		}
	}
	// The differing hash that is computed most often narrows the window most.
	every := uint32(0)
	for i, c := range header.Contributors {
		if !withMods || i >= min(len(ours.Contributors), len(theirs.Contributors)) || ours.Contributors[i] == theirs.Contributors[i] {
			continue
		}
		if p.Contrib == "" {
			p.Contrib, every = c.Name, c.Every
		}
		every = min(every, c.Every)
	}
	if p.Engine.Differs {
		every = 1
	}
	p.LastAgreedTick = agreed.Last(every)
	p.Exact = atStart || p.LastAgreedTick != nil && *p.LastAgreedTick == p.Tick-1
	return p
}
